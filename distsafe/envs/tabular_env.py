"""A tabular MDP as a source of logs and as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from distsafe.envs.environment import Environment, require_actions
from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_values import policy_values, return_range
from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace, Log, offsets_of
from distsafe.logs.observations import Observations
from distsafe.policies.policy import Policy, UniformPolicy, draw, logp_of

STATE_COLUMN = "obs_state"
NEXT_STATE_COLUMN = "next_state"


class TablePolicy(Policy):
    """A distribution over actions for each value of `obs_state`."""

    def __init__(self, table: np.ndarray) -> None:
        self.table = table
        self.space = ActionSpace.of_count(table.shape[1])

    def probs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        states = observations.numbers[:, observations.names.index(STATE_COLUMN)]
        return self.table[states.astype(np.int64)]


class TabularEnvironment(Environment):
    """Logs hold `obs_state` and `next_state`. The behaviour is uniform unless a table is given."""

    def __init__(self, mdp: TabularMDP, behaviour: np.ndarray | None = None) -> None:
        self.mdp = mdp
        self.space = ActionSpace.of_count(mdp.actions)
        self.return_range = return_range(mdp)
        self.min_reward = float(mdp.rewards.min())
        self._behaviour = UniformPolicy(self.space) if behaviour is None else TablePolicy(behaviour)

    def behaviour(self) -> Policy:
        return self._behaviour

    def exact_value(self, policy: Policy) -> float:
        return float(self.mdp.initial @ policy_values(self.mdp, self._table(policy))[0])

    def rollout(self, policy: Policy, episodes: int, rng: np.random.Generator) -> Log:
        mdp, table = self.mdp, self._table(policy)
        running, states = np.arange(episodes), mdp.draw_starts(episodes, rng)
        steps: list[tuple[np.ndarray, ...]] = []
        while len(running) and len(steps) < mdp.horizon:
            actions = draw(table[states], rng)
            successors, rewards = mdp.draw_steps(states, actions, rng)
            steps.append((running, states, actions, rewards, successors))
            going_on = ~mdp.terminal[successors]
            running, states = running[going_on], successors[going_on]
        owners, *columns = map(np.concatenate, zip(*steps, strict=True))
        order = np.argsort(owners, kind="stable")
        states, actions, rewards, successors = (column[order] for column in columns)
        offsets, probs = offsets_of(np.bincount(owners)), table[states]
        return Log(
            offsets=offsets,
            space=self.space,
            observations=_observations(states),
            actions=actions,
            rewards=rewards,
            logp=logp_of(probs, actions),
            keys=np.zeros(episodes, np.uint64),
            probs=probs,
            mask=self._mask(states),
            terminated=mdp.terminal[successors[offsets[1:] - 1]],
            extras={NEXT_STATE_COLUMN: successors.astype(np.float64)},
        )

    def _mask(self, states: np.ndarray) -> np.ndarray | None:
        return None if self.mdp.allowed[~self.mdp.terminal].all() else self.mdp.allowed[states]

    def _table(self, policy: Policy) -> np.ndarray:
        """The policy's distribution in every state, so that a network runs once per state."""
        require_actions(policy, self.space)
        live = np.flatnonzero(~self.mdp.terminal)
        table = np.zeros(self.mdp.allowed.shape)
        table[live] = policy.probs(_observations(live), self._mask(live))
        for state, action in np.argwhere((table > 0) & ~self.mdp.allowed)[:1]:
            raise _not_allowed(self.mdp, state, action)
        return table


class TabularGym(gymnasium.Env):
    """`info["action_mask"]` marks the allowed actions. Any other plays the nearest allowed one."""

    def __init__(self, mdp: TabularMDP) -> None:
        self.mdp = mdp
        self.observation_space = gymnasium.spaces.Discrete(mdp.states)
        self.action_space = gymnasium.spaces.Discrete(mdp.actions)
        self._state = 0
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.mdp.draw_starts(1, self.np_random)[0])
        self._steps_left = self.mdp.horizon
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        if not self.action_space.contains(action):
            raise _not_allowed(self.mdp, self._state, action)
        # Gymnasium's checker and most learners sample the whole action space.
        allowed = np.flatnonzero(self.mdp.allowed[self._state])
        played = allowed[[np.argmin(abs(allowed - action))]]
        successors, rewards = self.mdp.draw_steps(np.array([self._state]), played, self.np_random)
        self._state = int(successors[0])
        terminated = bool(self.mdp.terminal[self._state])
        self._steps_left = 0 if terminated else self._steps_left - 1
        truncated = not terminated and not self._steps_left
        return self._state, float(rewards[0]), terminated, truncated, self._info()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.mdp.allowed[self._state].astype(np.int8)}


def _observations(states: np.ndarray) -> Observations:
    return Observations((STATE_COLUMN,), states[:, None].astype(np.float32))


def _not_allowed(mdp: TabularMDP, state: int, action: int) -> InputError:
    allowed = np.flatnonzero(mdp.allowed[state]).tolist()
    return InputError(f"Action {action} is not allowed in state {state}. Choose from {allowed}.")
