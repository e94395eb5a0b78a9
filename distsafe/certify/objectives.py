"""Rewards that steer a search, which raises a mean, toward a goal on CVaR or with conditions."""

from dataclasses import replace

import numpy as np

from distsafe.certify.goal import Goal
from distsafe.estimators.outcomes import running_sums
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale

_PRICES = (0.5, 1.5)
"""What a standard deviation of a condition's column costs, in those of the return."""


def steering_logs(log: Log, goal: Goal) -> list[tuple[Log, ReturnScale]]:
    """The log as it is, and then with each other reward that is worth a search."""
    earned = goal.scale.discounted(log)
    others = []
    if goal.cvar:
        returns = log.per_episode(earned)
        above_worst = returns[returns > returns.min()].min(initial=returns.max())
        ceiling = max(np.quantile(returns, min(2 * goal.cvar, 1)), above_worst)
        before = running_sums(earned, log.offsets)
        earned = np.minimum(before + earned, ceiling) - np.minimum(before, ceiling)
        earned[log.offsets[:-1]] += min(ceiling, 0)
        others.append(earned)
    if goal.conditions:
        spread = log.per_episode(earned).std()
        benefit = sum(
            (1 if c.higher_is_better else -1) * values / max(log.per_episode(values).std(), 1e-12)
            for c in goal.conditions
            for values in [log.extras[c.column]]
        )
        others += [earned + price * spread * benefit for price in _PRICES]
    return [(log, goal.scale), *(_with_rewards(log, rewards) for rewards in others)]


def _with_rewards(log: Log, rewards: np.ndarray) -> tuple[Log, ReturnScale]:
    """The range may come from the sample here, since it only guides the search."""
    totals = log.per_episode(rewards)
    steered = replace(log, rewards=rewards, extras={**log.extras, TRUE_REWARD: log.rewards})
    return steered, ReturnScale(
        totals.min() - 1e-9, totals.max() + 1e-9 + 1e-6 * np.abs(totals).max()
    )


TRUE_REWARD = "\0reward"


def restored(log: Log) -> Log:
    """Episodes of a steering log with their own rewards again."""
    return replace(log, rewards=log.extras.get(TRUE_REWARD, log.rewards))
