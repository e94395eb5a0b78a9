"""A policy laid over a log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distsafe.estimators.outcomes import Outcomes, trajectory_outcomes, weights_from
from distsafe.logs.log import Log
from distsafe.policies.policy import Policy

WEIGHT_LEVELS = 2.0 ** (np.arange(-16, 17) / 2)


@dataclass(frozen=True)
class Quantity:
    """Something in [0, 1] that each episode earned."""

    totals: np.ndarray
    floors: np.ndarray | None = None
    """The least that was certain before each decision, where that is more than 0."""

    def below(self, ceiling: float) -> "Quantity":
        """min(quantity, ceiling) / ceiling."""
        if ceiling == 1:
            return self
        floors = None if self.floors is None else np.minimum(self.floors / ceiling, 1)
        return Quantity(np.minimum(self.totals / ceiling, 1), floors)

    def flipped(self) -> "Quantity":
        return Quantity(1 - self.totals)


@dataclass(frozen=True)
class Weighed:
    log: Log
    logp: np.ndarray
    probs: np.ndarray | None

    @classmethod
    def by(cls, policy: Policy, log: Log) -> "Weighed":
        return cls(log, *policy.on_log(log))

    @property
    def can_cap(self) -> bool:
        return self.probs is not None and self.log.probs is not None

    @cached_property
    def weights(self) -> np.ndarray:
        return weights_from(self.log.per_episode(self.logp - self.log.logp))

    @property
    def weight_counts(self) -> np.ndarray:
        """The episodes nearest to each of WEIGHT_LEVELS, on a logarithmic scale."""
        clipped = self.weights.clip(WEIGHT_LEVELS[0], WEIGHT_LEVELS[-1])
        level = np.rint(2 * np.log2(clipped / WEIGHT_LEVELS[0])).astype(np.int64)
        return np.bincount(level, minlength=len(WEIGHT_LEVELS))

    @cached_property
    def rounding_slack(self) -> np.ndarray:
        """The most by which each true log-probability can be above the logged one."""
        log = self.log
        renormalising = 0 if log.probs is None else log.probs.shape[1]
        return np.log1p(log.rounding * (np.exp(-np.maximum(log.logp, -50)) + renormalising))

    @cached_property
    def rounding_error(self) -> np.ndarray:
        """For each episode, the most by which rounding can have moved its weight, as a share."""
        return np.expm1(np.minimum(self.log.per_episode(self.rounding_slack), 50))

    def outcomes(
        self, quantity: Quantity, centre: float, cap: float | None = None, share: float = 0.0
    ) -> Outcomes:
        """For the policy's mean quantity: trajectory outcomes without a cap, else capped ones.

        The baseline is `share` of `centre`, and `cap` the largest weight before anything is earned.
        """
        if cap is None:
            return trajectory_outcomes(self.weights, quantity.totals, centre)
        from distsafe.estimators.capped import Decisions, capped_outcomes

        log, (probs, logged) = self.log, self._distributions
        floors = np.zeros(log.decisions) if quantity.floors is None else quantity.floors
        expected = np.maximum(centre - floors, 0)
        decisions = Decisions(logged, log.actions, floors, expected, log.offsets, quantity.totals)
        return capped_outcomes(probs, decisions, share, (cap - 1) * share * centre)

    @cached_property
    def _distributions(self) -> tuple[np.ndarray, np.ndarray]:
        """In one layout, so that the kernel is compiled once."""
        return np.array(self.probs, np.float64, order="C"), np.array(self.log.probs, order="C")


@dataclass(frozen=True)
class Units:
    """Turns per-episode values into independent samples: one mean for each unit."""

    index: np.ndarray | None
    sizes: np.ndarray | None

    @classmethod
    def of(cls, log: Log) -> "Units":
        if log.units is None:
            return cls(None, None)
        _, index, sizes = np.unique(log.units, return_inverse=True, return_counts=True)
        return cls(index, sizes)

    def means(self, values: np.ndarray) -> np.ndarray:
        if self.index is None or self.sizes is None:
            return values
        return np.bincount(self.index, values) / self.sizes

    def pooled(self, outcomes: Outcomes) -> Outcomes:
        return Outcomes(self.means(outcomes.values), outcomes.lowest, self.means(outcomes.noise))
