"""The bound of Thomas et al. (2015), which is Eq. 3 of the Hi-CoLA paper."""

import numpy as np

from distsafe.bounds.sample import Moments


def cut_bound(excess: np.ndarray, delta: float, cut: float, size: int | None = None) -> float:
    """A lower bound on the mean of values that are at least 0, for a cut chosen on other data.

    With `size`, it is instead the bound predicted for a sample of that size.
    """
    size = len(excess) if size is None else size
    if size < 2:
        return 0.0
    moments = Moments.of(np.minimum(excess, cut))
    confidence = np.log(2 / delta)
    spread = np.sqrt(2 * confidence * moments.variance / size)
    return float(moments.mean - 7 * cut * confidence / (3 * (size - 1)) - spread)


def best_cut(excess: np.ndarray, delta: float, size: int) -> float:
    """The cut that promises the highest bound on `size` other values like these."""
    largest = excess.max(initial=0.0)
    if largest == 0:
        return 1.0
    cuts = np.geomspace(excess.mean() / 4, largest, 32)
    return float(max(cuts, key=lambda cut: cut_bound(excess, delta, cut, size)))


def split_cut_bound(excess: np.ndarray, delta: float, rng: np.random.Generator) -> float:
    """The cut bound, with a random twentieth of the values set aside to choose the cut."""
    aside, rest = np.split(rng.permutation(excess), [len(excess) // 20])
    return max(cut_bound(rest, delta, best_cut(aside, delta, len(rest))), 0.0)
