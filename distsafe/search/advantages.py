"""Per-decision advantages from a linear critic (generalised advantage estimation)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from distsafe.logs.log import Log
from distsafe.search.basis import Basis, ridge

_CRITIC_PENALTY = 2.0
_CRITIC_TRACES = (1.0, 0.7, 0.7, 0.7)


class Episodes:
    """A log with what every fit needs of it."""

    def __init__(self, log: Log, basis: Basis, discount: float) -> None:
        self.log, self.basis, self.discount = log, basis, discount
        self.gram = basis.gram()
        ended = np.ones(log.episodes, dtype=bool) if log.terminated is None else log.terminated
        self.cut_short = (log.offsets[1:] - 1)[~ended & (log.lengths > 1)]

    def errors(self, values: np.ndarray) -> np.ndarray:
        """Each decision's reward and next value, less its own value."""
        following = np.append(values[1:], 0.0)
        following[self.log.offsets[1:] - 1] = 0
        return self.log.rewards + self.discount * following - values

    def traced(self, errors: np.ndarray, trace: float) -> np.ndarray:
        return _sums_to_go(errors, self.log.offsets, self.discount * trace)


@dataclass(frozen=True)
class Critic:
    by_step: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, pieces: Sequence[Episodes]) -> "Critic":
        """Regress on whole returns, then refine on ones that lean on the critic itself."""
        gram = np.sum([piece.gram for piece in pieces], axis=0)
        steps = max(piece.log.lengths.max() for piece in pieces)
        visits = np.sum([np.bincount(p.log.steps, minlength=steps) for p in pieces], axis=0)
        critic = cls(np.zeros(steps), np.zeros(pieces[0].basis.matrix.shape[1]))
        for trace in _CRITIC_TRACES[:steps]:
            misses = [(p, p.traced(p.errors(critic.values(p)), trace)) for p in pieces]
            by_step = np.sum([np.bincount(p.log.steps, m, steps) for p, m in misses], 0) / visits
            rest = np.sum([p.basis.project(m - by_step[p.log.steps]) for p, m in misses], axis=0)
            change = ridge(gram, rest[:, None], _CRITIC_PENALTY)[:, 0]
            critic = cls(critic.by_step + by_step, critic.coefficients + change)
        return critic

    def values(self, piece: Episodes) -> np.ndarray:
        by_step = self.by_step.take(piece.log.steps, mode="clip")
        return by_step + piece.basis.predict(self.coefficients)

    def advantages(self, piece: Episodes, traces: Sequence[float]) -> np.ndarray:
        """A column for each trace: 0 trusts the critic, and 1 only the rewards that followed."""
        errors = piece.errors(self.values(piece))
        errors[piece.cut_short] = 0  # A time limit is no terminal state: its value goes on.
        advantages = np.stack([piece.traced(errors, trace) for trace in traces], axis=1)
        return advantages * piece.discount ** piece.log.steps[:, None]


@numba.njit(cache=True)
def _sums_to_go(values: np.ndarray, offsets: np.ndarray, decay: float) -> np.ndarray:
    sums = np.empty(len(values))
    for episode in range(len(offsets) - 1):
        total = 0.0
        for row in range(offsets[episode + 1] - 1, offsets[episode] - 1, -1):
            total = values[row] + decay * total
            sums[row] = total
    return sums
