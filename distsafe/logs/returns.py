"""Episodes' returns, checked against their declared range and scaled into [0, 1]."""

import math
from dataclasses import dataclass

import numpy as np

from distsafe.errors import InputError
from distsafe.estimators.outcomes import running_sums
from distsafe.logs.log import Log

RANGE_SLACK = 1e-6  # Of the range: sums of single-precision rewards miss its ends by about this.


@dataclass(frozen=True)
class ReturnScale:
    low: float
    high: float
    discount: float = 1.0
    min_reward: float | None = None
    column: str | None = None
    """A column of `Log.extras` to sum in place of the reward."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.high - self.low) and self.low < self.high):
            raise InputError(
                f"The {self._range_name} is {self.low} to {self.high}. Give two finite numbers, "
                "the lower first."
            )
        if not 0 < self.discount <= 1:
            raise InputError(f"The discount is {self.discount}. Give one above 0 and at most 1.")
        if self.min_reward is not None and not math.isfinite(self.min_reward):
            raise InputError(f"The minimum reward is {self.min_reward}. Give a finite number.")

    @property
    def width(self) -> float:
        return self.high - self.low

    def scaled(self, value: float) -> float:
        return (value - self.low) / self.width

    def unscaled(self, value: float) -> float:
        return self.low + value * self.width

    def discounted(self, log: Log) -> np.ndarray:
        """Each decision's share of its episode's return, in the user's units."""
        rewards = log.rewards if self.column is None else log.extras[self.column]
        return rewards if self.discount == 1 else rewards * self.discount**log.steps

    def returns(self, log: Log) -> np.ndarray:
        self._check_rewards(log)
        totals = log.per_episode(self.discounted(log))
        returns = (totals - self.low) / self.width
        outside = ~((returns >= -RANGE_SLACK) & (returns <= 1 + RANGE_SLACK))
        if outside.any():
            episode = int(outside.argmax())
            raise InputError(
                f"Episode {log.name_of(episode)} has a {'total' if self.column else 'return'} of "
                f"{totals[episode]:g}, outside the declared {self._range_name} of {self.low:g} to "
                f"{self.high:g}. Declare the lowest and highest that any episode could have."
            )
        return np.clip(returns, 0, 1, out=returns)

    def floors(self, log: Log) -> np.ndarray:
        """For each decision, the lowest scaled return that was possible before it was taken."""
        if self.min_reward is None or self.min_reward < 0:
            return np.zeros(log.decisions)
        earned = running_sums(self.discounted(log), log.offsets)
        return np.clip((earned - self.low) / self.width, 0, 1)

    @property
    def _range_name(self) -> str:
        return f"range of {self.column!r}" if self.column else "return range"

    def _check_rewards(self, log: Log) -> None:
        if self.min_reward is None or not log.decisions:
            return
        row = int(log.rewards.argmin())
        if log.rewards[row] < self.min_reward - RANGE_SLACK * abs(self.min_reward):
            episode = int(np.searchsorted(log.offsets, row, side="right")) - 1
            raise InputError(
                f"Episode {log.name_of(episode)} has a reward of {log.rewards[row]:g}, below the "
                f"declared minimum reward of {self.min_reward:g}. Lower it or leave it out."
            )
