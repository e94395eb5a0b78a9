"""Flex-route transit: batched rollouts, the rule policy and the Gymnasium environment."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import gymnasium
import numpy as np

from distsafe.envs import transit_rules as rules
from distsafe.envs.environment import Environment, require_actions
from distsafe.envs.lockstep import Round, assemble
from distsafe.envs.transit_scenario import SCENARIOS, Scenario
from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.policies.cloning import clone
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import Policy
from distsafe.seeds import stream

ACTIONS = ActionSpace.of_count(2)
CLONED_DECISIONS = 6000


class RulePolicy(Policy):
    """The paper's rule. Action 1 is to deviate or to dispatch."""

    space = ACTIONS

    def probs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        stops = (len(observations.names) - 2) // 3
        seen = observations.numbers
        queues = seen[:, stops : 2 * stops]
        worth_it = queues[:, 1::2] > queues[:, 2::2] / 2
        chance = 0.9 * (seen[:, 0] > 0) + (
            seen[:, 1 : stops // 2 + 1] * np.where(worth_it, 0.6, 0.2)
        ).sum(axis=1)
        return np.stack([1 - chance, chance], axis=1)


class Transit(Environment):
    min_reward = 0.0
    episodes_per_run = 4

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.return_range = (0.0, float(scenario.most_riders))

    def behaviour(self) -> NetworkPolicy:
        return _cloned_rule(self.scenario)

    def rollout(self, policy: Policy, episodes: int, rng: np.random.Generator) -> Log:
        rounds = self._play(policy, episodes, self.scenario.episode_minutes, rng)
        return assemble(list(rounds), ACTIONS, terminated=np.zeros(episodes, dtype=bool))

    def score_runs(self, policy: Policy, runs: int, rng: np.random.Generator) -> np.ndarray:
        """Riders per hour over long runs."""
        riders = np.zeros(runs)
        for played in self._play(policy, runs, self.scenario.score_minutes, rng):
            riders[played.episodes] += played.rewards
        return riders * 60 / self.scenario.score_minutes

    def _play(
        self, policy: Policy, count: int, minutes: int, rng: np.random.Generator
    ) -> Iterator[Round]:
        require_actions(policy, ACTIONS)
        line = rules.line_of(self.scenario, minutes)
        names = rules.observation_names(line.links)
        runs, seen = rules.start(line, self.scenario.vehicles, count, rng)
        active = np.arange(count)
        while len(active):
            observations = Observations(names, seen)
            actions, logp, probs = policy.sample(observations, rng)
            seen, rewards, going = rules.advance(line, runs, active, actions, rng)
            yield Round(active, observations, actions, logp, probs, rewards)
            active = active[going]


@cache
def _cloned_rule(scenario: Scenario) -> NetworkPolicy:
    """Its seed is fixed, so that every log of a scenario has the same behaviour policy."""
    env, rng = Transit(scenario), stream(0, "rule policy")
    decisions_each = env.rollout(RulePolicy(), 16, rng).decisions / 16
    return clone(env.rollout(RulePolicy(), round(CLONED_DECISIONS / decisions_each) + 1, rng), 0)


class TransitGym(gymnasium.Env):
    """One run at a time. The end of the episode is a time limit."""

    def __init__(self, scenario: str | Scenario) -> None:
        self.scenario = SCENARIOS[scenario] if isinstance(scenario, str) else scenario
        self.line = rules.line_of(self.scenario, self.scenario.episode_minutes)
        width = len(rules.observation_names(self.line.links))
        self.observation_space = gymnasium.spaces.Box(0, np.finfo(np.float32).max, (width,))
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.runs, seen = rules.start(self.line, self.scenario.vehicles, 1, self.np_random)
        self.seen = seen[0]
        return self.seen, {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        if action not in (0, 1):
            raise InputError(f"The action is {action!r}. Transit takes 0 or 1.")
        only, actions = np.zeros(1, dtype=np.int64), np.array([action], dtype=np.int64)
        seen, rewards, going = rules.advance(self.line, self.runs, only, actions, self.np_random)
        self.seen = seen[0] if going[0] else self.seen.copy()
        return self.seen, float(rewards[0]), False, not going[0], {}
