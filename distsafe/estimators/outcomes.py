"""Per-episode outcomes from importance weights. Returns are scaled into [0, 1]."""

from dataclasses import dataclass

import numpy as np

_LARGEST_LOG_WEIGHT = 100.0


@dataclass(frozen=True)
class Outcomes:
    """Values that are never below `lowest`, and whose mean is at most what they stand for."""

    values: np.ndarray
    lowest: float
    noise: np.ndarray
    """The part of the values that comes from the weights alone. Its mean is 0 if the logged
    probabilities are right and, for plain weights, the logger tries all that the policy does."""

    @property
    def centred(self) -> np.ndarray:
        """Better as an estimate, but without a lowest value."""
        return self.values - self.noise

    def less(self, returns: np.ndarray | float) -> "Outcomes":
        """Outcomes for a gain, from ones for a value. Of the trajectory outcome, the paired one."""
        return Outcomes(self.values - returns, self.lowest - 1, self.noise)

    def __add__(self, other: "Outcomes") -> "Outcomes":
        values, noise = self.values + other.values, self.noise + other.noise
        return Outcomes(values, self.lowest + other.lowest, noise)


def trajectory_outcomes(weights: np.ndarray, returns: np.ndarray, centre: float = 0.0) -> Outcomes:
    """Eq. 2 of the Hi-CoLA paper, for the policy's value. `centre` is a typical return."""
    noise = centre * (weights - 1) if centre else np.broadcast_to(0.0, weights.shape)
    return Outcomes(weights * returns, 0.0, noise)


def weights_from(log_weights: np.ndarray) -> np.ndarray:
    """Lowering a weight only lowers an outcome, so avoiding overflow this way is safe."""
    return np.exp(np.minimum(log_weights, _LARGEST_LOG_WEIGHT))


def running_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each row, the sum of the rows strictly before it in its episode."""
    before = np.cumsum(values, axis=0) - values
    return before - np.repeat(before[offsets[:-1]], np.diff(offsets), axis=0)
