"""Single-product inventory control, from Xu et al., Safely Bridging Offline and Online RL."""

import numpy as np

from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_env import TabularEnvironment, TabularGym

CAPACITY = 5
HORIZON = 20
WORST_PROFIT, BEST_PROFIT = -17, 35


def make() -> TabularEnvironment:
    """The state is the stock and the action the order. Profits are scaled into [0, 1]."""
    levels = range(CAPACITY + 1)
    outcomes = [
        (stock, order, stock + order - sold, prob, _reward(stock, order, sold))
        for stock in levels
        for order in levels[: CAPACITY - stock + 1]
        for sold, prob in enumerate(_sales(stock + order))
    ]
    mdp = TabularMDP.from_outcomes(
        np.array(outcomes),
        initial=np.eye(len(levels))[0],
        actions=len(levels),
        horizon=HORIZON,
        disclosure="outcomes",
    )
    return TabularEnvironment(mdp)


def make_gym() -> TabularGym:
    return TabularGym(make().mdp)


def _sales(on_hand: int) -> np.ndarray:
    """The distribution of units sold, when demand is uniform on 0 to the capacity."""
    demand = np.arange(CAPACITY + 1)
    return np.bincount(np.minimum(demand, on_hand)) / len(demand)


def _reward(stock: int, order: int, sold: int) -> float:
    ordering_cost = 2 + 2 * order if order else 0
    profit = 8 * sold - ordering_cost - (stock + order)
    return (profit - WORST_PROFIT) / (BEST_PROFIT - WORST_PROFIT)
