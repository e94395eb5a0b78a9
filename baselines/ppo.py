"""PPO, the online reference. It deploys every update, and pays for each episode that it plays."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from ray.rllib.core.columns import Columns

from distsafe.certify.deployment import Deployment, DeploymentSettings
from distsafe.experiment import Algorithm
from distsafe.logs.log import Log
from distsafe.policies.architecture import Architecture
from distsafe.policies.cloning import as_network
from distsafe.policies.network import NetworkPolicy
from distsafe.search.advantages import Episodes
from distsafe.search.basis import Basis
from distsafe.seeds import stream
from distsafe_baselines.ppo_learner import Learner
from distsafe_baselines.transitions import reward_moments

_SMALLEST_BATCH = 40
_CRITIC_HIDDEN = (32,)


class PpoSettings(DeploymentSettings):
    cycles: int = Field(20, ge=1, le=10_000)
    """The most updates, which share the episodes equally."""
    learning_rate: float = Field(3e-3, gt=0, le=1)
    epochs: int = Field(1, ge=1, le=1000)
    minibatches: int = Field(32, ge=1, le=100_000)
    """In each epoch."""
    clip: float = Field(0.2, gt=0)
    gamma: float = Field(0.99, ge=0, lt=1)
    trace: float = Field(0.9, ge=0, le=1)
    """The lambda of generalised advantage estimation."""


class Ppo(Deployment):
    guaranteed = False
    promise = "None: every update is deployed without a test."
    settings: PpoSettings

    @property
    def done(self) -> bool:
        return not self.episodes_left

    def cycle(self) -> tuple[NetworkPolicy, dict[str, Any]]:
        settings, rng = self.settings, stream(self.cycle_seed, "PPO")
        most = settings.cycles - len(self.cycles)
        cycles = int(np.clip(self.episodes_left // _SMALLEST_BATCH, 1, most))
        log = self.log(self.episodes_left // cycles)
        self.forget_batches_before(len(self.batches))
        policy = as_network(self.policies[-1], log, self.cycle_seed)
        critic = Architecture(policy.encoding.width, _CRITIC_HIDDEN, 1)
        if not self.cycles:
            self.state["learner"] = {"critic": critic.initial(rng).tolist(), "adam": []}
            self.state["rewards"] = list(reward_moments(log))

        learner = Learner(
            policy, critic, self.state["learner"], settings.learning_rate, settings.clip
        )
        features = policy.encoding.encode(log.observations)
        columns = learner.columns(log, features.expand(features.distinct))
        values = columns.pop(Columns.VF_PREDS)
        advantages = self._advantages(log, values)
        columns[Columns.VALUE_TARGETS] = values + advantages
        columns[Columns.ADVANTAGES] = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        for _ in range(settings.epochs):
            order = rng.permutation(log.decisions)
            shuffled = {name: column.take(order, axis=0) for name, column in columns.items()}
            learner.update(shuffled, math.ceil(log.decisions / settings.minibatches))
        policy, self.state["learner"] = learner.trained()
        return policy, {}

    def _advantages(self, log: Log, values: np.ndarray) -> np.ndarray:
        shift, unit = self.state["rewards"]
        standardised = replace(log, rewards=(log.rewards - shift) / unit)
        episodes = Episodes(standardised, Basis(values[:, None]), self.settings.gamma)
        errors = episodes.errors(values)
        errors[episodes.cut_short] = 0
        return episodes.traced(errors, self.settings.trace).astype(np.float32)


PPO = Algorithm(PpoSettings, Ppo)
