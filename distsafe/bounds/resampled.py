"""Bounds that resample the data."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

DRAWS = 1999
_BLOCK_VALUES = 2**20


def gaffke_bound(excess: np.ndarray, delta: float, rng: np.random.Generator) -> float:
    """Gaffke's lower bound on the mean of independent values that are at least 0."""
    rank = int(delta * (DRAWS + 1))
    if rank < 1:
        return 0.0
    values, counts = np.unique(np.append(excess, 0.0), return_counts=True)

    def means(draws: int) -> np.ndarray:
        # Equal values pool their Dirichlet shares into one Gamma draw.
        shares = rng.standard_gamma(counts, (draws, len(values)))
        return shares @ values / shares.sum(axis=1)

    return float(np.sort(_in_blocks(means, len(values)))[rank - 1])


def bca_bound(values: np.ndarray, delta: float, rng: np.random.Generator) -> float:
    """Efron's bias-corrected and accelerated bootstrap. Approximate: it carries no guarantee."""
    size, mean = len(values), values.mean()
    deviations = values - mean
    if not deviations.any():
        return float(mean)
    means = _in_blocks(lambda draws: values[rng.integers(size, size=(draws, size))].mean(1), size)
    normal = NormalDist()
    below = (np.sum(means < mean) + np.sum(means == mean) / 2 + 0.5) / (DRAWS + 1)
    bias = normal.inv_cdf(below)
    scaled = deviations / np.abs(deviations).max()
    acceleration = np.sum(scaled**3) / (6 * np.sum(scaled**2) ** 1.5)
    shifted = bias + normal.inv_cdf(delta)
    level = normal.cdf(bias + shifted / max(1 - acceleration * shifted, 1e-9))
    return float(np.quantile(means, level))


def _in_blocks(means: Callable[[int], np.ndarray], width: int) -> np.ndarray:
    block = max(_BLOCK_VALUES // width, 1)
    return np.concatenate([means(min(block, DRAWS - done)) for done in range(0, DRAWS, block)])
