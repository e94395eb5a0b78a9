"""The betting bound on a mean (Waudby-Smith and Ramdas, 2024), with bets fixed beforehand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distsafe.bounds.sample import Sample

_TOLERANCE = 1e-9
_LOG_RATIOS = np.arange(-5.0, 5.5, 1.0)
_PRIOR = 1 / (1 + (_LOG_RATIOS / 2) ** 2)
_PRIOR /= _PRIOR.sum()


@dataclass(frozen=True)
class Bets:
    """Fractions of the wealth to stake, in (0, 1), and the capital that starts on each."""

    fractions: np.ndarray
    capital: np.ndarray
    anchor: float | None = None
    """If given, the fractions are those against this mean, and against any other each bet buys the
    same amount of the outcome. The bound then also covers the average of means that drift."""

    @classmethod
    def around(cls, favourite: float, anchor: float | None = None) -> "Bets":
        """Most of the capital on a bet chosen on other data, and a hedge either side."""
        odds = favourite / (1 - favourite) * np.array([0.3, 1.0, 3.0])
        return cls(odds / (1 + odds), np.array([0.1, 0.8, 0.1]), anchor)

    @classmethod
    def spread(cls, size: int, delta: float, capital: float = 1.0, typical: float = 0.0) -> "Bets":
        """A prior that knows only the sample's size.

        The best bet is near sqrt(2 ln(1/delta) / size) times the mean over the standard
        deviation, so this is a wide prior on the log of that ratio, centred on `typical`.
        """
        odds = math.sqrt(-2 * math.log(delta) / max(size, 1)) * np.exp(_LOG_RATIOS + typical)
        return cls(odds / (1 + odds), capital * _PRIOR)


def betting_bound(wagers: Sequence[tuple[Sample, Bets]], delta: float) -> float:
    """A lower bound on a quantity that is at least the mean of each wager's outcomes.

    The capital of all wagers together must be at most 1. The bound is the value at which their
    wealth reaches 1/delta. The log of that wealth is convex and falling in the value, so Newton's
    method closes in from the safe side.
    """
    edge = max(sample.lowest for sample, _ in wagers)
    if not wagers[0][0].size:
        return edge
    value = max(_first_guess(sample, edge, delta) for sample, _ in wagers)
    bound = edge
    for _ in range(200):
        if value - edge < 1e-12:
            break
        log_wealth, slope = _log_wealth(wagers, value)
        surplus = log_wealth + math.log(delta)
        step = surplus / max(-slope, 1e-300)
        if surplus >= 0:
            bound = value
            if step < _TOLERANCE * (value - edge):
                break
        # The nudge keeps rounding from leaving the last step on the unsafe side.
        value = max(value + step - _TOLERANCE / 2 * (value - edge), edge + (value - edge) / 8)
    return float(bound)


def log_growth(excess: np.ndarray, fractions: np.ndarray, stake: float) -> np.ndarray:
    """What each outcome adds to each bet's log-wealth, against a mean excess of `stake`."""
    return np.log(_factors(excess, fractions, stake))


def _factors(excess: np.ndarray, fractions: np.ndarray, stake: float) -> np.ndarray:
    factors = np.multiply.outer(fractions / stake, excess)
    factors += (1 - fractions)[:, None]
    return factors


def _first_guess(sample: Sample, edge: float, delta: float) -> float:
    """Near where a normal sample's bound would be. It only saves steps."""
    mean = sample.counts @ sample.excess / sample.total
    deviations = sample.excess - mean
    error = math.sqrt(sample.counts @ deviations**2) / sample.total
    mean += sample.lowest
    return max(mean - math.sqrt(3 - 2 * math.log(delta)) * error, (mean + edge) / 2)


def _log_wealth(wagers: Sequence[tuple[Sample, Bets]], value: float) -> tuple[float, float]:
    """The log of the total wealth, and its derivative in the value."""
    logs, slopes = [], []
    for sample, bets in wagers:
        stake, fractions = value - sample.lowest, bets.fractions
        if bets.anchor is not None:
            odds = fractions / (1 - fractions) * stake / (bets.anchor - sample.lowest)
            fractions = odds / (1 + odds)
        factors = _factors(sample.excess, fractions, stake)
        logs.append(np.log(bets.capital) + np.log(factors) @ sample.counts)
        if bets.anchor is None:
            kept = (1 - fractions) * (np.reciprocal(factors, out=factors) @ sample.counts)
        else:
            kept = (1 - fractions) * sample.total
        slopes.append((kept - sample.total) / stake)
    each = np.concatenate(logs)
    total = np.logaddexp.reduce(each)
    return float(total), float(np.exp(each - total) @ np.concatenate(slopes))
