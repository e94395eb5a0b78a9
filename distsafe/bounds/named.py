"""Every bound on a mean behind one signature."""

import numpy as np

from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.cut import split_cut_bound
from distsafe.bounds.resampled import bca_bound, gaffke_bound
from distsafe.bounds.sample import Moments, Sample, excess_over
from distsafe.bounds.student import t_bound
from distsafe.errors import unknown_name

GUARANTEED = ("betting", "cut", "gaffke")
NAMES = (*GUARANTEED, "t", "bca")


def lower_bound(
    name: str,
    outcomes: np.ndarray,
    delta: float,
    rng: np.random.Generator | int = 0,
    lowest: float = 0.0,
) -> float:
    """A lower bound at confidence 1 - delta on the mean of outcomes that are at least `lowest`."""
    if name == "betting":
        sample = Sample.of(outcomes, lowest).condensed()
        return betting_bound([(sample, Bets.spread(sample.size, delta))], delta)
    if name == "t":
        return max(t_bound(Moments.of(outcomes), delta), lowest)
    randomised = {"cut": split_cut_bound, "gaffke": gaffke_bound, "bca": bca_bound}
    if name not in randomised:
        raise unknown_name("bound", name, NAMES)
    excess = excess_over(outcomes, lowest)
    return lowest + randomised[name](excess, delta, np.random.default_rng(rng))
