"""What improvement needs from an environment, and batched collection."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace, Log
from distsafe.parallel import Executor
from distsafe.policies.policy import Policy
from distsafe.seeds import stream


class Environment(ABC):
    """Picklable, since it travels to workers."""

    return_range: tuple[float, float] | None = None
    min_reward: float | None = None
    batch_episodes = 1024
    """Episodes per random stream. Fixed, so that results do not depend on the worker count."""
    episodes_per_run = 1
    """Episodes that measure a policy's mean return, for each run that scores it."""

    @abstractmethod
    def behaviour(self) -> Policy:
        """The policy in use before any improvement."""

    @abstractmethod
    def rollout(self, policy: Policy, episodes: int, rng: np.random.Generator) -> Log:
        """Independent episodes. `collect` fills in the log's keys."""

    def score_runs(self, policy: Policy, runs: int, rng: np.random.Generator) -> np.ndarray:
        """The figure by which policies are compared, for each of `runs` fresh runs."""
        log = self.rollout(policy, runs, rng)
        return log.per_episode(log.rewards)

    def exact_value(self, policy: Policy) -> float | None:
        """The mean return of a logged episode, where it can be computed."""
        return None


def collect(env: Environment, policy: Policy, episodes: int, seed: int, executor: Executor) -> Log:
    batches = _batches(episodes, env.batch_episodes)
    log = Log.concatenate(executor.map(_rollout, (env, policy, seed), batches, "Logging episodes"))
    keys = stream(seed, "episode keys").integers(2**64, size=episodes, dtype=np.uint64)
    return replace(log, keys=keys)


def score(env: Environment, policy: Policy, runs: int, seed: int, executor: Executor) -> np.ndarray:
    batches = _batches(runs, env.batch_episodes // 2)
    return np.concatenate(executor.map(_score, (env, policy, seed), batches, "Scoring"))


def _batches(total: int, size: int) -> list[tuple[int, int]]:
    if total < 1:
        raise InputError(f"Asked for {total} episodes. Ask for at least 1.")
    return list(enumerate(min(size, total - start) for start in range(0, total, size)))


def _rollout(job: tuple[Environment, Policy, int], batch: tuple[int, int]) -> Log:
    env, policy, seed = job
    return env.rollout(policy, batch[1], stream(seed, "rollout", batch[0]))


def _score(job: tuple[Environment, Policy, int], batch: tuple[int, int]) -> np.ndarray:
    env, policy, seed = job
    return env.score_runs(policy, batch[1], stream(seed, "score", batch[0]))


def require_actions(policy: Policy, space: ActionSpace) -> None:
    if policy.space != space:
        raise InputError(
            f"The policy's actions are {policy.space}, and the environment's are {space}. "
            "Use a policy made for this environment."
        )
