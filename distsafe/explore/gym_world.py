"""Episodes of a Gymnasium environment with finitely many states."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from distsafe.envs.tabular import TabularMDP
from distsafe.errors import InputError
from distsafe.explore.agent import SafeAgent
from distsafe.explore.audit import follow_baseline, losses, truth_of
from distsafe.explore.task import TabularTask, Transitions
from distsafe.explore.world import CHARGED, DEFICIT, REGRET, RETURN
from distsafe.logs.log import Log


class GymWorld:
    """The states are the observations, in order, and one more that termination leads to."""

    def __init__(
        self, name: str, horizon: int | None, reward_range: tuple[float, float] | None
    ) -> None:
        self.env = env = gymnasium.make(name, max_episode_steps=horizon, disable_env_checker=True)
        assert env.spec is not None
        self._parts = _discrete_parts(env.observation_space)
        if not self._parts or not isinstance(env.action_space, spaces.Discrete):
            raise InputError(
                f"{name} has observations {env.observation_space} and actions {env.action_space}. "
                "Exploration needs both to be discrete; wrap the environment so that they are."
            )
        if env.spec.max_episode_steps is None:
            raise InputError(f"{name} has no time limit. Give one with the setting horizon.")
        self._first_action, actions = int(env.action_space.start), int(env.action_space.n)
        self._end = math.prod(int(part.n) for part in self._parts)
        mdp = _published_model(env, self._end, actions, env.spec.max_episode_steps)
        self.truth = None if mdp is None else truth_of(mdp)
        if mdp is not None:
            self.task = TabularTask.of_mdp(mdp, reward_range)
        elif reward_range is not None:
            sizes = self._end + 1, actions, env.spec.max_episode_steps
            self.task = TabularTask(*sizes, reward_range, terminal=[self._end])
        else:
            raise InputError(
                f"{name} does not publish its rewards. Declare the lowest and the highest reward "
                "of one step with the setting reward_range, such as [0, 1]."
            )

    def random_transitions(self, episodes: int, rng: np.random.Generator) -> Transitions:
        def choose(_: int) -> int:
            return int(rng.integers(self.task.actions))

        steps = [step for _ in range(episodes) for step in self._episode(choose, rng)]
        return Transitions(*np.array(steps).T)

    def renumbered(self, log: Log) -> Log:
        seen, space = log.observations, self.env.observation_space
        first = int(space.start) if isinstance(space, spaces.Discrete) else 0
        # A logged next state would not show that termination leads to the added state.
        return replace(log, observations=replace(seen, numbers=seen.numbers - first), extras={})

    def play(self, agent: SafeAgent, episodes: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.zeros((episodes, 4))
        for row in rows:
            if self.truth is not None:
                follow_baseline(self.truth, agent.memory)
            for step, (state, action, successor, reward) in enumerate(
                self._episode(agent.act, rng)
            ):
                agent.observe(successor, reward)
                row[RETURN] += reward
                if self.truth is not None:
                    pair = state * self.task.actions + action
                    row[[REGRET, DEFICIT]] += losses(self.truth, step, state, pair)
            row[CHARGED] = agent.budget_used
            agent.end_episode()
        return rows

    def _episode(
        self, choose: Callable[[int], int], rng: np.random.Generator
    ) -> Iterator[tuple[int, int, int, float]]:
        state = self._state(self.env.reset(seed=int(rng.integers(2**63)))[0])
        truncated = False
        while state != self._end and not truncated:
            action = choose(state)
            seen, reward, terminated, truncated, _ = self.env.step(action + self._first_action)
            successor = self._end if terminated else self._state(seen)
            yield state, action, successor, float(reward)
            state = successor

    def _state(self, observation: Any) -> int:
        state = 0
        for part, value in zip(self._parts, np.ravel(observation).tolist(), strict=True):
            if not part.contains(value):
                raise InputError(
                    f"Unknown state {observation!r}: it is outside {self.env.observation_space}. "
                    "Correct the environment's observation space."
                )
            state = state * int(part.n) + int(value - part.start)
        return state


def _discrete_parts(space: Any) -> list[Any]:
    composite = isinstance(space, spaces.Tuple | spaces.MultiDiscrete)
    parts = [space[i] for i in range(len(space))] if composite else [space]
    return parts if all(isinstance(part, spaces.Discrete) for part in parts) else []


def _published_model(env: Any, end: int, actions: int, horizon: int) -> TabularMDP | None:
    """The table `P` of Gymnasium's toy-text environments, unless a wrapper may change the rules."""
    inner = env.unwrapped
    if env.spec.additional_wrappers or not all(
        hasattr(inner, name) for name in ("P", "initial_state_distrib")
    ):
        return None
    outcomes = [
        (state, action, end if terminated else successor, prob, reward)
        for state in range(end)
        for action in range(actions)
        for prob, successor, reward, terminated in inner.P[state][action]
    ]
    return TabularMDP.from_outcomes(
        np.array(outcomes),
        initial=np.append(inner.initial_state_distrib, 0),
        actions=actions,
        horizon=horizon,
        terminal=(end,),
    )
