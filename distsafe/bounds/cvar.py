"""CVaR, the mean of the worst `level` share of returns in [0, 1]."""

import heapq

import numpy as np

from distsafe.bounds.betting import Bets, betting_bound
from distsafe.bounds.sample import Sample

CELLS = 2**14


def empirical_cvar(values: np.ndarray, level: float) -> float:
    return _tail_mean(np.sort(values), np.ones(len(values)), level)


def histogram_cvar(counts: np.ndarray, level: float) -> float:
    return _tail_mean(np.arange(CELLS + 1) / CELLS, counts, level)


def _tail_mean(ascending: np.ndarray, counts: np.ndarray, level: float) -> float:
    shares = np.clip(level * counts.sum() - (np.cumsum(counts) - counts), 0, counts)
    return float(ascending @ shares / shares.sum())


def cvar_from_ceiling(mean_below_ceiling: float, ceiling: float, level: float) -> float:
    """A lower bound on CVaR from one on the mean of min(R, ceiling), for any ceiling."""
    return max(ceiling - (ceiling - mean_below_ceiling) / level, 0.0)


def histogram(returns: np.ndarray) -> np.ndarray:
    """Counts of returns, each rounded up, which keeps an upper bound valid."""
    return np.bincount(np.ceil(returns * CELLS).astype(np.int64), minlength=CELLS + 1)


def cvar_upper_bound(counts: np.ndarray, level: float, delta: float) -> float:
    """An upper bound on CVaR from a `histogram` of the returns.

    CVaR is t - E[max(t - R, 0)] / level at t the true quantile. That t is unknown but fixed, so one
    betting bound covers it, and the largest result over all t is an upper bound at no further cost.
    """
    cells = np.flatnonzero(counts)
    returns, weights = cells / CELLS, counts[cells].astype(np.float64)
    bets = Bets.spread(int(weights.sum()), delta)

    def shortfall(threshold: float) -> float:
        below = returns < threshold
        excess = np.append(threshold - returns[below], 0.0)
        sample = Sample(excess, np.append(weights[below], weights[~below].sum()), 0.0)
        return betting_bound([(sample, bets)], delta) / level

    # The shortfall rises with t, so `right - shortfall(left)` bounds a whole interval of t.
    intervals = [(-1.0, 0.0, 1.0)]
    for _ in range(300):
        negated, left, right = intervals[0]
        if right - left <= 1 / CELLS:
            break
        middle = (left + right) / 2
        heapq.heapreplace(intervals, (negated + right - middle, left, middle))
        heapq.heappush(intervals, (shortfall(middle) - right, middle, right))
    return -intervals[0][0]
