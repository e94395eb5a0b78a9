"""How a network's outputs become a distribution over actions."""

from dataclasses import dataclass

import numpy as np

from distsafe.errors import InputError
from distsafe.policies.policy import draw, logp_of

LOG_SPREAD_LIMIT = 8.0


class Categorical:
    """Outputs are logits, -inf for actions that are not allowed."""

    def probs(self, outputs: np.ndarray) -> np.ndarray:
        # Reducing over a short last axis is slow in NumPy, so actions go first.
        logits = np.array(outputs.T, dtype=np.float64, order="C")
        logits -= logits.max(axis=0)
        probs = np.exp(logits, out=logits)
        probs /= probs.sum(axis=0)
        return probs.T

    def assess(self, outputs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probs = self.probs(outputs)
        return logp_of(probs, actions), probs

    def draw(self, outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return draw(self.probs(outputs), rng)

    def score(self, outputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The gradient of each action's log-probability in the outputs."""
        score = -self.probs(outputs)
        score[np.arange(len(actions)), actions] += 1
        return score

    def curvature(self, score: np.ndarray) -> np.ndarray:
        """Unbiased for the diagonal of the Fisher information, and 0 off the action taken."""
        return np.maximum(score, 0)

    def kl(self, outputs: np.ndarray, others: np.ndarray) -> np.ndarray:
        probs = self.probs(outputs)
        ratios = np.maximum(probs, 1e-300) / np.maximum(self.probs(others), 1e-300)
        return (probs * np.log(ratios)).sum(axis=1)


@dataclass(frozen=True)
class Gaussian:
    """Outputs are the means, then the log standard deviations, of the standardised action."""

    centre: tuple[float, ...]
    spread: tuple[float, ...]

    def probs(self, outputs: np.ndarray) -> np.ndarray:
        raise InputError("This policy's actions are continuous: it has densities, not a list.")

    def moments(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each action's means and standard deviations, in the user's units."""
        means, log_spreads = np.split(outputs.astype(np.float64), 2, axis=1)
        spreads = np.exp(log_spreads.clip(-LOG_SPREAD_LIMIT, LOG_SPREAD_LIMIT))
        return self.centre + means * self.spread, spreads * self.spread

    def assess(self, outputs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, None]:
        means, spreads = self.moments(outputs)
        densities = -(((actions - means) / spreads) ** 2) / 2 - np.log(spreads * np.sqrt(2 * np.pi))
        return densities.sum(axis=1), None

    def draw(self, outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(*self.moments(outputs))

    def score(self, outputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        means, spreads = self.moments(outputs)
        deviations = (actions - means) / spreads
        return np.hstack([deviations / spreads * self.spread, deviations**2 - 1])

    def curvature(self, score: np.ndarray) -> np.ndarray:
        return score**2

    def kl(self, outputs: np.ndarray, others: np.ndarray) -> np.ndarray:
        (means, spreads), (other_means, other_spreads) = self.moments(outputs), self.moments(others)
        distance = (spreads**2 + (means - other_means) ** 2) / other_spreads**2
        return (np.log(other_spreads / spreads) + (distance - 1) / 2).sum(axis=1)


Head = Categorical | Gaussian
