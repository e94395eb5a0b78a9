"""What an agent knows before it has seen anything, and the checks of what it then sees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from distsafe.envs.tabular import TabularMDP, require_sizes
from distsafe.errors import InputError
from distsafe.explore.checks import Place, nowhere, numbered, numbers, shaped
from distsafe.explore.compiled import allocating_kernel
from distsafe.logs.log import offsets_of

_ROUNDING = 1e-6
"""The share of the largest reward by which a stored reward may be off."""


class Known(NamedTuple):
    """A task as arrays. A support lists the outcomes that a pair can have, sorted by state."""

    horizon: int
    allowed: np.ndarray
    merged: np.ndarray
    """Each state itself, but one state for all the terminal ones, which no value tells apart."""
    terminal: np.ndarray
    live: np.ndarray
    """The states that are not terminal."""
    support_of: np.ndarray
    support_starts: np.ndarray
    support_states: np.ndarray
    support_rewards: np.ndarray
    """All 0 where rewards are not known."""
    rewards_known: bool
    min_reward: float
    max_reward: float


class Transitions(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    successors: np.ndarray
    rewards: np.ndarray


class TabularTask:
    """States and actions are numbered from 0. Every reward lies in `reward_range`.

    `allowed` marks the actions of each state. The more that is declared, the sooner an agent can
    explore: either `arrival_rewards`, the reward for entering each state, or `outcomes`, every
    possible (state, action, next state, reward).
    """

    def __init__(
        self,
        states: int,
        actions: int,
        horizon: int,
        reward_range: tuple[float, float],
        *,
        terminal: Sequence[int] = (),
        allowed: ArrayLike | None = None,
        arrival_rewards: ArrayLike | None = None,
        outcomes: ArrayLike | None = None,
    ) -> None:
        require_sizes(states, actions, horizon)
        self.states, self.actions, self.horizon = int(states), int(actions), int(horizon)
        low, high = map(float, shaped("reward_range", reward_range, (2,)))
        if low > high:
            raise InputError(f"The reward range is ({low:g}, {high:g}). Give the lower end first.")
        self.reward_range = low, high
        if np.asarray(terminal).dtype == bool:
            raise InputError("terminal is a mask. List the terminal states by number, as in [2].")
        ends = np.isin(np.arange(states), numbered("terminal state", terminal, states))
        shape = (self.states, self.actions)
        mask = shaped("allowed", np.ones(shape) if allowed is None else allowed, shape) != 0
        mask[ends] = False
        for state in np.flatnonzero(~mask.any(axis=1) & ~ends)[:1]:
            raise InputError(f"State {state} allows no action. Allow one, or list it as terminal.")
        if ends.all():
            raise InputError("Every state is terminal. Leave at least one in which to act.")
        merged = np.where(ends, np.argmax(ends), np.arange(states))
        if outcomes is None:
            support_of = np.zeros(mask.size, np.int64)
            rewards = np.zeros(states)
            if arrival_rewards is not None:
                rewards = self._in_range(shaped("arrival_rewards", arrival_rewards, (states,)))
            rows = np.column_stack([np.zeros(states), merged, rewards])
        elif arrival_rewards is None:
            support_of, rows = self._declared_supports(outcomes, mask, merged)
        else:
            raise InputError("Both outcomes and arrival_rewards are given. Give one of them.")
        supports, successors, rewards = np.unique(rows, axis=0).T
        self.known = Known(
            self.horizon,
            mask,
            merged,
            ends,
            np.flatnonzero(~ends),
            support_of,
            offsets_of(np.bincount(supports.astype(np.int64))),
            successors.astype(np.int64),
            rewards.copy(),
            outcomes is not None or arrival_rewards is not None,
            low,
            high,
        )

    @classmethod
    def of_mdp(
        cls, mdp: TabularMDP, reward_range: tuple[float, float] | None = None
    ) -> "TabularTask":
        """As much of a model as it discloses."""
        arrival_rewards = outcomes = None
        if mdp.disclosure == "outcomes":
            pairs = np.divmod(mdp.outcome_pairs, mdp.actions)
            outcomes = np.column_stack([*pairs, mdp.successors, mdp.rewards])
        elif mdp.disclosure == "arrival_rewards":
            arrival_rewards = np.full(mdp.states, mdp.rewards.min())
            arrival_rewards[mdp.successors] = mdp.rewards
            for state in mdp.successors[arrival_rewards[mdp.successors] != mdp.rewards][:1]:
                raise InputError(
                    f"Entering state {state} pays different rewards, so there are no arrival "
                    "rewards to disclose. Set the disclosure to 'outcomes' or 'nothing'."
                )
        task = cls(
            mdp.states,
            mdp.actions,
            mdp.horizon,
            reward_range or (mdp.rewards.min(), mdp.rewards.max()),
            terminal=np.flatnonzero(mdp.terminal).tolist(),
            allowed=mdp.allowed,
            arrival_rewards=arrival_rewards,
            outcomes=outcomes,
        )
        task._in_range(mdp.rewards)
        return task

    @classmethod
    def of_known(cls, known: Known) -> "TabularTask":
        """The task whose arrays were saved."""
        states, actions = known.allowed.shape
        task = cls(states, actions, known.horizon, (known.min_reward, known.max_reward))
        task.known = known
        return task

    def acting_state(self, state: int) -> int:
        """`state` as an int, if an action can be taken in it."""
        (checked,) = numbered("state", [state], self.states)
        if self.known.terminal[checked]:
            raise InputError(f"State {state} is terminal. Start the next episode in another one.")
        return int(checked)

    def checked(self, seen: Transitions, where: Place = nowhere) -> Transitions:
        """Transitions in the form in which they are counted, if the task allows them all."""
        known = self.known
        states = numbered("state", seen.states, self.states, where)
        actions = numbered("action", seen.actions, self.actions, where)
        successors = numbered("next state", seen.successors, self.states, where)
        rewards = numbers("reward", seen.rewards)
        if not states.shape == actions.shape == successors.shape == rewards.shape:
            raise InputError("Give one number for each state, action, next state and reward.")
        rewards = self._in_range(rewards, where)
        for row in np.flatnonzero(~known.allowed[states, actions])[:1]:
            raise InputError(
                f"Action {actions[row]} is not allowed in state {states[row]}{where(row)}. "
                "Correct the data, or the task's allowed actions and terminal states."
            )
        merged = known.merged[successors]
        if not known.rewards_known:
            return Transitions(states, actions, merged, rewards)
        declared = _nearest_rewards(known, states * self.actions + actions, merged, rewards)
        for row in np.flatnonzero(abs(declared - rewards) > self._slack)[:1]:
            raise InputError(
                f"Action {actions[row]} in state {states[row]} led to state {successors[row]} with "
                f"reward {rewards[row]:.9g}{where(row)}, which the task declares impossible. "
                "Correct the data, or the declared outcomes and rewards."
            )
        return Transitions(states, actions, merged, declared)

    @property
    def _slack(self) -> float:
        return _ROUNDING * max(map(abs, self.reward_range))

    def _in_range(self, rewards: np.ndarray, where: Place = nowhere) -> np.ndarray:
        low, high = self.reward_range
        clipped = rewards.clip(low, high)
        for row in np.flatnonzero(~(abs(rewards - clipped) <= self._slack))[:1]:
            raise InputError(
                f"The reward {rewards[row]:.9g}{where(row)} is outside the declared range "
                f"[{low:g}, {high:g}]. Correct it, or start again with a wider reward_range."
            )
        return clipped

    def _declared_supports(
        self, outcomes: ArrayLike, allowed: np.ndarray, merged: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        table = numbers("outcomes", outcomes)
        state, action, successor, reward = shaped("outcomes", table, (*table.shape[:1], 4)).T
        pairs = numbered("state", state, self.states) * self.actions
        pairs += numbered("action", action, self.actions)
        listed = np.bincount(pairs, minlength=allowed.size) > 0
        for state, action in np.argwhere(listed.reshape(allowed.shape) != allowed)[:1]:
            raise InputError(
                f"Action {action} in state {state} has outcomes but is not allowed, or the "
                "reverse. List outcomes for exactly the allowed actions."
            )
        support_of = np.cumsum(listed) - 1
        successors = merged[numbered("next state", successor, self.states)]
        return support_of, np.column_stack([support_of[pairs], successors, self._in_range(reward)])


@allocating_kernel
def _nearest_rewards(
    known: Known, pairs: np.ndarray, successors: np.ndarray, rewards: np.ndarray
) -> np.ndarray:
    """The closest reward declared for each pair and successor; infinite where there is none."""
    nearest = np.full(len(pairs), np.inf)
    for row in range(len(pairs)):
        support = known.support_of[pairs[row]]
        first, last = known.support_starts[support], known.support_starts[support + 1]
        outcome = first + np.searchsorted(known.support_states[first:last], successors[row])
        while outcome < last and known.support_states[outcome] == successors[row]:
            declared = known.support_rewards[outcome]
            if abs(declared - rewards[row]) < abs(nearest[row] - rewards[row]):
                nearest[row] = declared
            outcome += 1
    return nearest
