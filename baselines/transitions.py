"""A log as one-step transitions."""

from dataclasses import dataclass

import numpy as np

from distsafe.logs.log import Log


@dataclass(frozen=True)
class Transitions:
    """A time limit is no terminal state: the decision before it has no successor, so is unused."""

    rows: np.ndarray
    following: np.ndarray
    """The row of the next decision, or the row itself at a terminal state."""

    @classmethod
    def of(cls, log: Log) -> "Transitions":
        last = log.offsets[1:] - 1
        ended = np.ones(log.episodes, dtype=bool) if log.terminated is None else log.terminated
        rows = np.arange(log.decisions)
        following = rows + 1
        following[last] = last
        cut_short = last[~ended & (log.lengths > 1)]
        return cls(np.delete(rows, cut_short), np.delete(following, cut_short))

    @property
    def terminal(self) -> np.ndarray:
        return self.rows == self.following


def reward_moments(log: Log) -> tuple[float, float]:
    """A shift and a unit for rewards. Where episodes can end, a shift would change the task."""
    spread = float(log.rewards.std()) or 1.0
    return (0.0 if Transitions.of(log).terminal.any() else float(log.rewards.mean())), spread
