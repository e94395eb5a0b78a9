"""RLlib's PPO learner on one of our policies. Unlike its Algorithm, it needs no running Ray."""

import logging
from typing import Any
from unittest.mock import patch

import gymnasium
import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.policy.sample_batch import SampleBatch

from distsafe.logs.log import Log
from distsafe.policies.architecture import Architecture
from distsafe.policies.heads import LOG_SPREAD_LIMIT, Gaussian
from distsafe.policies.network import NetworkPolicy

_MASK = "allowed"
_BARRED = -1e9


class _Module(TorchRLModule, ValueFunctionAPI):
    """An actor and a critic, each a flat vector laid out by an `Architecture`."""

    def setup(self) -> None:
        given: Any = self.model_config
        self.shapes = given["shapes"]
        self.actor, self.critic = (
            torch.nn.Parameter(torch.tensor(start)) for start in given["parameters"]
        )

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        outputs = _forward(self.shapes[0], self.actor, batch[Columns.OBS])
        if _MASK in batch:
            outputs = outputs.masked_fill(~batch[_MASK], _BARRED)
        if isinstance(self.action_space, gymnasium.spaces.Box):
            means, log_spreads = outputs.chunk(2, dim=1)
            outputs = torch.hstack([means, log_spreads.clamp(-LOG_SPREAD_LIMIT, LOG_SPREAD_LIMIT)])
        return {Columns.ACTION_DIST_INPUTS: outputs}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return _forward(self.shapes[1], self.critic, batch[Columns.OBS])[:, 0]


class Learner:
    """Built anew for each batch from plain values, so a resumed run is the same run."""

    def __init__(
        self,
        policy: NetworkPolicy,
        critic: Architecture,
        memory: dict[str, Any],
        learning_rate: float,
        clip: float,
    ) -> None:
        self.policy, space = policy, policy.space
        spec = RLModuleSpec(
            _Module,
            observation_space=gymnasium.spaces.Box(-np.inf, np.inf, (critic.inputs,)),
            action_space=gymnasium.spaces.Discrete(len(space.labels))
            if space.is_discrete
            else gymnasium.spaces.Box(-np.inf, np.inf, (space.dimensions,)),
            model_config={
                "shapes": (policy.architecture, critic),
                "parameters": (policy.parameters, np.array(memory["critic"], dtype=np.float32)),
            },
        )
        config = PPOConfig().training(
            lr=learning_rate, clip_param=clip, use_kl_loss=False, vf_clip_param=np.inf
        )
        self.learner = PPOTorchLearner(config=config, module_spec=spec.as_multi_rl_module_spec())
        # RLlib warns of its own use of a deprecated class.
        with patch.object(logging.getLogger("ray._common.deprecation"), "disabled", True):
            self.learner.build()
        self.module: Any = self.learner.module[DEFAULT_MODULE_ID]
        self._weights = self.learner.get_parameters(self.module)
        self.adam = self.learner.get_optimizer(DEFAULT_MODULE_ID).state
        for weights, moments in zip(self._weights, memory["adam"], strict=False):
            self.adam[weights] = {name: torch.tensor(values) for name, values in moments.items()}

    def columns(self, log: Log, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """What PPO needs of the policy's own episodes, apart from advantages and targets."""
        actions, head = log.actions, self.policy.head
        if isinstance(head, Gaussian):
            actions = ((actions - head.centre) / head.spread).astype(np.float32)
        columns = {Columns.OBS: inputs, Columns.ACTIONS: actions}
        columns |= {} if log.mask is None else {_MASK: log.mask}
        with torch.no_grad():
            batch = {name: torch.from_numpy(column) for name, column in columns.items()}
            outputs = self.module.forward_train(batch)[Columns.ACTION_DIST_INPUTS]
            chosen = self.module.get_train_action_dist_cls().from_logits(outputs)
            return columns | {
                Columns.ACTION_DIST_INPUTS: outputs.numpy(),
                Columns.ACTION_LOGP: chosen.logp(batch[Columns.ACTIONS]).numpy(),
                Columns.VF_PREDS: self.module.compute_values(batch).numpy(),
            }

    def update(self, columns: dict[str, np.ndarray], minibatch_size: int) -> None:
        """One pass over the rows, in their order."""
        batch = SampleBatch(columns).as_multi_agent(DEFAULT_MODULE_ID)
        self.learner.update(batch, minibatch_size=minibatch_size)

    def trained(self) -> tuple[NetworkPolicy, dict[str, Any]]:
        """The policy, and the rest of the learner's memory as JSON values."""
        adam = [
            {name: values.tolist() for name, values in self.adam[weights].items()}
            for weights in self._weights
        ]
        policy = self.policy.with_parameters(self.module.actor.detach().numpy())
        return policy, {"critic": self.module.critic.tolist(), "adam": adam}


def _forward(shape: Architecture, parameters: Any, inputs: torch.Tensor) -> torch.Tensor:
    layers: list[Any] = shape.layers(parameters)
    hidden = inputs
    for layer in layers[:-1]:
        hidden = torch.addmm(layer[-1], hidden, layer[:-1]).relu_()
    read = torch.hstack([hidden] * bool(shape.hidden) + [inputs] * shape.skip)
    return torch.addmm(layers[-1][-1], read, layers[-1][:-1])
