"""Importance weights, and the per-episode outcomes made from them.

Returns are scaled into [0, 1]. docs/guarantee.md proves what each outcome's mean is.
"""

from dataclasses import dataclass

import numpy as np

_LARGEST_LOG_WEIGHT = 100.0


@dataclass(frozen=True)
class Weighting:
    """For each episode, its weight and what a cap on that weight removed."""

    weight: np.ndarray
    lost: np.ndarray | float = 0.0
    """The probability that the cap removed."""
    credit: np.ndarray | float = 0.0
    """What that probability is paid: the lowest return still possible when it was removed."""
    cap: float = np.inf

    @classmethod
    def plain(cls, log_weights: np.ndarray) -> "Weighting":
        return cls(weights_from(log_weights))

    @property
    def surplus(self) -> np.ndarray:
        """Mean 0 when capped, and also otherwise if the logger tries all that the policy does."""
        return self.weight + self.lost - 1

    def value(self, returns: np.ndarray, baseline: float = 0.0) -> np.ndarray:
        """Outcomes whose mean is at most the policy's value. Uncapped, the paper's Eq. 2."""
        paid = self.credit + self.weight * returns
        return paid - baseline * self.surplus if baseline else paid

    def lowest_value(self, baseline: float = 0.0) -> float:
        return -(self.cap - 1) * baseline if baseline else 0.0

    def gain(self, returns: np.ndarray, baseline: float = 0.0) -> np.ndarray:
        """Outcomes whose mean is at most the gain over the logger: paired, or capped."""
        return self.value(returns, baseline) - returns

    def lowest_gain(self, baseline: float = 0.0) -> float:
        return self.lowest_value(baseline) - 1

    def uncredited(self) -> "Weighting":
        """For quantities, such as 1 - R, to which the floors of the return do not apply."""
        return Weighting(self.weight, self.lost, 0.0, self.cap)


def weights_from(log_weights: np.ndarray) -> np.ndarray:
    """Lowering a weight only lowers an outcome, so avoiding overflow this way is safe."""
    return np.exp(np.minimum(log_weights, _LARGEST_LOG_WEIGHT))


def running_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each row, the sum of the rows strictly before it in its episode."""
    before = np.cumsum(values, axis=0) - values
    return before - np.repeat(before[offsets[:-1]], np.diff(offsets), axis=0)
