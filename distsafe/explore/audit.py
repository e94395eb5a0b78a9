"""Exact regret and deficits, where the true model is known."""

from typing import NamedTuple

import numpy as np

from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_values import optimal_values
from distsafe.explore.compiled import inlined_kernel, kernel
from distsafe.explore.shield import Memory


class Truth(NamedTuple):
    starts: np.ndarray
    successors: np.ndarray
    probs: np.ndarray
    rewards: np.ndarray
    initial: np.ndarray
    optimal: np.ndarray
    baseline: np.ndarray
    """The true values of the agent's baseline, as of the version below."""
    baseline_version: np.ndarray


def truth_of(mdp: TabularMDP) -> Truth:
    optimal = optimal_values(mdp)
    model = mdp.starts, mdp.successors, mdp.probs, mdp.rewards, mdp.initial
    return Truth(*model, optimal, np.zeros_like(optimal), np.array([-1]))


@kernel
def follow_baseline(truth: Truth, memory: Memory) -> None:
    """Bring `truth.baseline` up to date with the agent's baseline."""
    if truth.baseline_version[0] == memory.progress[0].baseline_version:
        return
    truth.baseline_version[0] = memory.progress[0].baseline_version
    states, actions = memory.known.allowed.shape
    for step in range(memory.known.horizon - 1, -1, -1):
        for state in range(states):
            pair = state * actions + memory.plan.baseline[step, state]
            truth.baseline[step, state] = _action_value(truth, pair, truth.baseline, step + 1)


@kernel
def losses(truth: Truth, step: int, state: int, pair: int) -> tuple[float, float]:
    """What an action gives up against the optimal policy, and against the baseline."""
    regret = truth.optimal[step, state] - _action_value(truth, pair, truth.optimal, step + 1)
    deficit = truth.baseline[step, state] - _action_value(truth, pair, truth.baseline, step + 1)
    return max(regret, 0.0), max(deficit, 0.0)


@inlined_kernel
def _action_value(truth: Truth, pair: int, values: np.ndarray, step: int) -> float:
    total = 0.0
    for outcome in range(truth.starts[pair], truth.starts[pair + 1]):
        payoff = truth.rewards[outcome] + values[step, truth.successors[outcome]]
        total += truth.probs[outcome] * payoff
    return total
