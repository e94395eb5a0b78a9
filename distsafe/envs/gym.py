"""Any Gymnasium environment, as a source of logs."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from distsafe.envs.environment import Environment, require_actions
from distsafe.envs.lockstep import Round, assemble
from distsafe.errors import InputError
from distsafe.limits import ACTIONS, require_within
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.policies.architecture import Architecture
from distsafe.policies.encoding import Encoding
from distsafe.policies.heads import Gaussian
from distsafe.policies.network import NetworkPolicy
from distsafe.policies.policy import Policy, UniformPolicy

LONGEST_EPISODE = 100_000


class GymEnvironment(Environment):
    batch_episodes = 64

    def __init__(self, name: str) -> None:
        with gymnasium.make(name) as env:
            # The spec travels to workers, where the id may not be registered.
            self.spec: Any = env.spec
            self.actions = _Actions.of(env.action_space)
            self.observation_space = env.observation_space

    def behaviour(self) -> Policy:
        """Uniform, or a Gaussian that spans the box."""
        box = self.actions.original
        if not isinstance(box, spaces.Box):
            return UniformPolicy(self.actions.space)
        low, high = (np.nan_to_num(b.ravel(), posinf=2, neginf=-2) for b in (box.low, box.high))
        head = Gaussian(tuple(((low + high) / 2).tolist()), tuple(((high - low) / 4).tolist()))
        shape = Architecture(0, (), 2 * len(low))
        return NetworkPolicy(
            self.actions.space, Encoding(), shape, head, np.zeros(shape.size, "f4")
        )

    def rollout(self, policy: Policy, episodes: int, rng: np.random.Generator) -> Log:
        require_actions(policy, self.actions.space)
        envs = [gymnasium.make(self.spec, disable_env_checker=True) for _ in range(episodes)]
        seen = [env.reset(seed=int(rng.integers(2**63)))[0] for env in envs]
        active, terminated = np.arange(episodes), np.zeros(episodes, dtype=bool)
        rounds: list[Round] = []
        while len(active):
            require_within(len(rounds), LONGEST_EPISODE, "steps in an episode", "Set a time limit.")
            observations = self._observations(seen)
            actions, logp, probs = policy.sample(observations, rng)
            steps = [
                envs[e].step(self.actions.native(a)) for e, a in zip(active, actions, strict=True)
            ]
            rewards = np.array([float(step[1]) for step in steps])
            rounds.append(Round(active, observations, actions, logp, probs, rewards))
            terminated[active] = [step[2] for step in steps]
            going = [not (step[2] or step[3]) for step in steps]
            seen, active = (
                [step[0] for step, on in zip(steps, going, strict=True) if on],
                active[going],
            )
        for env in envs:
            env.close()
        return assemble(rounds, self.actions.space, terminated)

    def _observations(self, seen: list[Any]) -> Observations:
        if isinstance(self.observation_space, spaces.Discrete):
            return Observations(("obs_state",), np.array(seen, dtype=np.float32)[:, None])
        return Observations.of_matrix(
            np.array([spaces.flatten(self.observation_space, s) for s in seen])
        )


@dataclass(frozen=True)
class _Actions:
    original: spaces.Space
    space: ActionSpace
    choices: list[Any]

    @classmethod
    def of(cls, original: spaces.Space) -> "_Actions":
        if isinstance(original, spaces.Box):
            return cls(original, ActionSpace(dimensions=original.low.size), [])
        if isinstance(original, spaces.Discrete):
            choices = (int(np.sum(original.start)) + np.arange(int(original.n))).tolist()
            return cls(original, ActionSpace.of_count(len(choices)), choices)
        if isinstance(original, spaces.MultiDiscrete) and original.nvec.ndim == 1:
            require_within(
                int(original.nvec.prod(dtype=float)), ACTIONS, "joint actions", "Use fewer."
            )
            ends = np.add(original.start, original.nvec)
            joint = list(product(*map(range, np.ravel(original.start).tolist(), ends.tolist())))
            labels = tuple(",".join(map(str, choice)) for choice in joint)
            return cls(original, ActionSpace(labels), [np.array(choice) for choice in joint])
        raise InputError(f"The actions are {original}. Use Discrete, MultiDiscrete or Box actions.")

    def native(self, action: Any) -> Any:
        """A box clips the action; the log keeps it as it was drawn, which its density describes."""
        box = self.original
        if isinstance(box, spaces.Box):
            return action.reshape(box.shape).clip(box.low, box.high).astype(box.dtype)
        return self.choices[action]
