"""Small decision problems whose values are known exactly."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy.special import expit, softmax

from distsafe.logs.observations import Observations
from distsafe.policies.policy import Policy, draw


@dataclass(frozen=True)
class Bandit:
    """Equally likely contexts. `chances[context, action]` is a distribution over `payoffs`."""

    logger: np.ndarray
    chances: np.ndarray
    payoffs: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))

    @classmethod
    def of_means(cls, logger, means) -> "Bandit":
        means = np.atleast_2d(means).astype(float)
        return cls(np.broadcast_to(logger, means.shape), np.stack([1 - means, means], axis=2))

    def columns(self, rows: int, rng: np.random.Generator, whole: bool = True) -> dict:
        context = rng.integers(len(self.logger), size=rows)
        probs = self.logger[context]
        action = draw(probs, rng)
        columns = {
            "episode": rng.integers(2**62, size=rows),
            "obs_context": context,
            "action": action,
            "reward": self.payoffs[draw(self.chances[context, action], rng)],
        }
        if whole:
            return columns | {f"prob_{k}": probs[:, k].copy() for k in range(probs.shape[1])}
        return columns | {"prob": probs[np.arange(rows), action]}

    def table(self, rows: int, rng: np.random.Generator, whole: bool = True) -> pa.Table:
        return pa.table(self.columns(rows, rng, whole))

    def probs_of(self, policy: Policy | None) -> np.ndarray:
        if policy is None:
            return self.logger
        contexts = np.arange(len(self.logger), dtype=np.float32)[:, None]
        probs = np.zeros(self.logger.shape)
        probs[:, list(policy.space.labels)] = policy.probs(Observations(("obs_context",), contexts))
        return probs

    def distribution(self, policy: Policy | None = None) -> np.ndarray:
        """Of the payoff, under the policy or else the logger."""
        return np.einsum("ca,cap->p", self.probs_of(policy), self.chances) / len(self.logger)

    def gain(self, policy: Policy) -> float:
        return float((self.distribution(policy) - self.distribution()) @ self.payoffs)

    def cvar(self, level: float, policy: Policy | None = None) -> float:
        below = np.minimum(np.cumsum(self.distribution(policy)), level)
        return float(np.diff(below, prepend=0) @ self.payoffs / level)


def wide_bandit(seed: int, rows: int, whole: bool):
    """Ten actions, 64 features, clicks from a logistic model, and a mildly informed logger."""
    rng = np.random.default_rng(seed)
    effects, offsets = rng.normal(0, 1.5 / 8, (64, 10)), rng.normal(0, 0.5, 10)
    habits = 0.2 * effects + rng.normal(0, 0.5 / 8, (64, 10))
    seen, fresh = rng.normal(size=(rows, 64)), rng.normal(size=(20_000, 64))
    probs = softmax(seen @ habits, axis=1)
    action = draw(probs, rng)
    clicks = rng.random(rows) < expit(seen @ effects + offsets)[np.arange(rows), action]
    columns = {f"obs_{k}": seen[:, k].copy() for k in range(64)}
    columns |= {
        "action": action,
        "reward": clicks.astype(float),
        "prob": probs[np.arange(rows), action],
    }
    columns |= {f"prob_{k}": probs[:, k].copy() for k in range(10 * whole)}

    def true_gain(policy: Policy) -> float:
        change = policy.probs(Observations.of_matrix(fresh)) - softmax(fresh @ habits, axis=1)
        return float(np.mean(np.sum(change * expit(fresh @ effects + offsets), axis=1)))

    return pa.table(columns), {"return_range": (0, 1)}, true_gain
