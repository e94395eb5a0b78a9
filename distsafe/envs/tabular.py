"""A finite-horizon MDP, stored by the outcomes that can happen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numba
import numpy as np
import scipy.sparse

from distsafe import limits
from distsafe.errors import InputError
from distsafe.logs.log import offsets_of

Disclosure = Literal["nothing", "arrival_rewards", "outcomes"]
"""What an exploring agent is told besides the sizes, allowed actions and reward range.

`arrival_rewards`: the reward for entering each state. `outcomes`: the (next state, reward) pairs
that each action can lead to. It is never told a probability.
"""

_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class TabularMDP:
    """Pair `state * actions + action` owns the outcomes from starts[pair] up to starts[pair + 1].

    An action without outcomes is not allowed, and a state without actions is terminal.
    Build one with `from_outcomes`.
    """

    states: int
    actions: int
    horizon: int
    initial: np.ndarray
    starts: np.ndarray
    successors: np.ndarray
    probs: np.ndarray
    rewards: np.ndarray
    disclosure: Disclosure

    @classmethod
    def from_outcomes(
        cls,
        outcomes: np.ndarray,
        *,
        initial: np.ndarray,
        actions: int,
        horizon: int,
        terminal: tuple[int, ...] = (),
        disclosure: Disclosure = "nothing",
    ) -> "TabularMDP":
        """Check and store rows of (state, action, next state, probability, reward).

        `initial` has a probability for each state. A next state may repeat with other rewards.
        """
        outcomes, initial = np.asarray(outcomes, float), np.asarray(initial, float)
        states = len(initial)
        require_sizes(states, actions, horizon)
        if outcomes.ndim != 2 or outcomes.shape[1] != 5:
            raise InputError("Give each outcome as (state, action, next, probability, reward).")
        _check_rows(outcomes, states, actions)
        outcomes = outcomes[outcomes[:, 3] > 0]
        pairs = (outcomes[:, 0] * actions + outcomes[:, 1]).astype(np.int64)
        order = np.argsort(pairs, kind="stable")
        pairs, (successors, probs, rewards) = pairs[order], outcomes[order, 2:].T
        totals = np.bincount(pairs, probs, states * actions)
        _check_totals(totals.reshape(states, actions), initial, terminal)
        return cls(
            states,
            actions,
            horizon,
            initial / initial.sum(),
            offsets_of(np.bincount(pairs, minlength=states * actions)),
            successors.astype(np.int64),
            probs / totals[pairs],
            rewards.copy(),
            disclosure,
        )

    @cached_property
    def allowed(self) -> np.ndarray:
        return np.diff(self.starts).reshape(self.states, self.actions) > 0

    @cached_property
    def terminal(self) -> np.ndarray:
        return self.allowed.sum(axis=1) == 0

    @cached_property
    def outcome_pairs(self) -> np.ndarray:
        return np.repeat(np.arange(self.states * self.actions), np.diff(self.starts))

    @cached_property
    def mean_rewards(self) -> np.ndarray:
        return np.bincount(self.outcome_pairs, self.probs * self.rewards, self.allowed.size)

    @cached_property
    def transitions(self) -> scipy.sparse.csr_array:
        shape = (self.allowed.size, self.states)
        return scipy.sparse.csr_array((self.probs, self.successors, self.starts), shape)

    def draw_starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.states, count, p=self.initial)

    def draw_steps(
        self, states: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next state and the reward after each of these allowed actions."""
        pairs = states * self.actions + actions
        drawn = _draw_outcomes(self.starts, self.probs, pairs, rng.random(len(pairs)))
        return self.successors[drawn], self.rewards[drawn]


@numba.njit(cache=True, inline="always")
def draw_outcome(starts: np.ndarray, probs: np.ndarray, pair: int, uniform: float) -> int:
    outcome = starts[pair]
    while outcome < starts[pair + 1] - 1 and uniform >= probs[outcome]:
        uniform -= probs[outcome]
        outcome += 1
    return outcome


@numba.njit(cache=True)
def _draw_outcomes(
    starts: np.ndarray, probs: np.ndarray, pairs: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    drawn = np.empty_like(pairs)
    for row in range(len(pairs)):
        drawn[row] = draw_outcome(starts, probs, pairs[row], uniforms[row])
    return drawn


def require_sizes(states: int, actions: int, horizon: int) -> None:
    for name, size in (
        ("number of states", states),
        ("number of actions", actions),
        ("horizon", horizon),
    ):
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"The {name} is {size!r}. Give a whole number of at least 1.")
    limits.require_within(
        int(states) * int(actions) * int(horizon),
        limits.TABULAR_CELLS,
        "combinations of step, state and action",
        "Merge states or shorten the horizon.",
    )


def _check_rows(outcomes: np.ndarray, states: int, actions: int) -> None:
    def numbered(column: np.ndarray, count: int) -> tuple[np.ndarray, str]:
        fine = (column >= 0) & (column < count) & (column == np.floor(column))
        return fine, f"a whole number from 0 to {count - 1}"

    state, action, successor, prob, reward = outcomes.T
    rules = {
        "state": numbered(state, states),
        "action": numbered(action, actions),
        "next state": numbered(successor, states),
        "probability": ((prob >= 0) & (prob <= 1 + _ROUNDING), "a number from 0 to 1"),
        "reward": (np.isfinite(reward), "a finite number"),
    }
    for column, (name, (fine, wanted)) in enumerate(rules.items()):
        if not fine.all():
            row = np.argmin(fine)
            raise InputError(f"Outcome {row} has {name} {outcomes[row, column]:g}. Give {wanted}.")


def _check_totals(totals: np.ndarray, initial: np.ndarray, terminal: tuple[int, ...]) -> None:
    for state, action in np.argwhere((totals > 0) & (abs(totals - 1) > _ROUNDING))[:1]:
        raise InputError(
            f"The probabilities of action {action} in state {state} sum to "
            f"{totals[state, action]:.9g}. Make them sum to 1."
        )
    idle = set(np.flatnonzero(~totals.any(axis=1)).tolist())
    if unlisted := idle - set(terminal):
        raise InputError(
            f"State {min(unlisted)} has no action. Give it outcomes, or list it as terminal."
        )
    if misplaced := set(terminal) - idle:
        raise InputError(
            f"Terminal state {min(misplaced)} has outcomes or does not exist. "
            "List only states without outcomes as terminal."
        )
    if not ((initial >= 0).all() and abs(initial.sum() - 1) <= _ROUNDING):
        raise InputError(
            f"The initial probabilities sum to {initial.sum():.9g}, and the least is "
            f"{initial.min():g}. Give numbers of at least 0 that sum to 1."
        )
    if initial[list(idle)].any():
        raise InputError("Episodes can start in a terminal state. Give those probability 0.")
