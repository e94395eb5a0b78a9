"""Exact values of a tabular MDP, by backward induction."""

import numpy as np

from distsafe.envs.tabular import TabularMDP


def action_values(mdp: TabularMDP, next_values: np.ndarray) -> np.ndarray:
    """The mean of reward + next value, by state and action; 0 where not allowed."""
    return (mdp.mean_rewards + mdp.transitions @ next_values).reshape(mdp.allowed.shape)


def policy_values(mdp: TabularMDP, probs: np.ndarray) -> np.ndarray:
    """Values by step (the horizon included) and state, for `probs` by [step,] state and action."""
    probs = np.broadcast_to(probs, (mdp.horizon, *mdp.allowed.shape))
    values = np.zeros((mdp.horizon + 1, mdp.states))
    for step in reversed(range(mdp.horizon)):
        values[step] = (probs[step] * action_values(mdp, values[step + 1])).sum(axis=1)
    return values


def optimal_values(mdp: TabularMDP) -> np.ndarray:
    """The highest values by step (the horizon included) and state."""
    values = np.zeros((mdp.horizon + 1, mdp.states))
    for step in reversed(range(mdp.horizon)):
        best = action_values(mdp, values[step + 1]).max(axis=1, where=mdp.allowed, initial=-np.inf)
        values[step] = np.where(mdp.terminal, 0, best)
    return values


def return_range(mdp: TabularMDP) -> tuple[float, float]:
    """The lowest and the highest return that any episode can have."""
    first_outcomes = mdp.starts[:: mdp.actions][:-1][~mdp.terminal]

    def highest(rewards: np.ndarray) -> float:
        best = np.zeros(mdp.states)
        for _ in range(mdp.horizon):
            best[~mdp.terminal] = np.maximum.reduceat(
                rewards + best[mdp.successors], first_outcomes
            )
        return float(best[mdp.initial > 0].max())

    return 0.0 - highest(-mdp.rewards), highest(mdp.rewards)
