"""IQL, CQL and TD3+BC. d3rlpy makes every update; the batches come straight from the log."""

import io
from abc import abstractmethod
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from distsafe import progress
from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.policies.encoding import Encoding
from distsafe.search.sampling import sampled
from distsafe.seeds import stream, subseed
from distsafe_baselines.baseline import Baseline, Learned
from distsafe_baselines.relaxation import Box, Corners, greedy
from distsafe_baselines.transitions import Transitions, reward_moments

with redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):  # The old gym prints a notice.
    from d3rlpy import algos
    from d3rlpy.dataset import TransitionMiniBatch
    from d3rlpy.models import VectorEncoderFactory

_ENCODED_DECISIONS = 200_000
_CHECKED_DECISIONS = 20_000


class _Offline(Baseline):
    learning_rate: float = Field(1e-3, gt=0, le=1)
    steps: int = Field(1500, ge=1, le=100_000_000)
    batch_size: int = Field(256, ge=2, le=65_536)
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(
        (64, 64), min_length=1, max_length=8
    )
    tau: float = Field(0.02, gt=0, le=1)
    """How fast target networks follow. Discrete CQL copies its own every 1 / tau steps."""

    @abstractmethod
    def _config(self, space: ActionSpace, gamma: float) -> Any: ...

    def learn(self, log: Log, gamma: float, seed: int) -> Learned:
        rng = stream(seed, "d3rlpy batches")
        encoding = Encoding.fit(sampled(log, _ENCODED_DECISIONS, rng).observations)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(subseed(seed, "d3rlpy"))
            learner = self._config(log.space, gamma).create(device="cpu:0")
            box = None
            if not isinstance(learner, algos.DiscreteCQL):
                box = Corners.of(log.space) if log.space.is_discrete else Box.of(log)
            self._train(learner, log, encoding, box, rng)

        layers = self._layers(learner.impl.policy if box else learner.impl.q_function, encoding)
        policy = box.policy(encoding, layers) if box else greedy(log.space, encoding, layers)
        seen = sampled(log, _CHECKED_DECISIONS, rng).observations
        theirs = learner.predict(_inputs(encoding, seen))
        if isinstance(box, Box):
            error = np.abs(policy.outputs(seen)[:, : log.space.dimensions] - theirs).max()
            return Learned(policy, {"largest_action_error": float(error)})
        chosen = box.decode(theirs) if box else theirs
        agreement = policy.probs(seen)[np.arange(len(seen)), chosen].mean()
        policy = replace(policy, needs_mask=log.mask is not None)
        return Learned(policy, {"agreement": float(agreement)})

    def _train(
        self,
        learner: Any,
        log: Log,
        encoding: Encoding,
        box: Corners | Box | None,
        rng: np.random.Generator,
    ) -> None:
        """d3rlpy's own `fit` would print, write logs, and build each transition in Python."""
        transitions, (shift, unit) = Transitions.of(log), reward_moments(log)
        actions = box.encode(log.actions) if box else log.actions[:, None].astype(np.float32)
        size = actions.shape[1] if box else len(log.space.labels)
        learner.create_impl((max(encoding.width, 1),), size)
        for _ in progress.track(range(self.steps), "Training", self.steps):
            picked = rng.integers(len(transitions.rows), size=self.batch_size)
            rows, following = transitions.rows[picked], transitions.following[picked]
            batch = TransitionMiniBatch(
                observations=_inputs(encoding, log.observations.take(rows)),
                actions=actions[rows],
                rewards=((log.rewards[rows, None] - shift) / unit).astype(np.float32),
                next_observations=_inputs(encoding, log.observations.take(following)),
                next_actions=actions[following],
                terminals=(rows == following)[:, None].astype(np.float32),
                intervals=np.ones((len(rows), 1), dtype=np.float32),
                transitions=[],
            )
            if not np.isfinite(list(learner.update(batch).values())).all():
                raise InputError(
                    f"Training diverged. Lower learning_rate from {self.learning_rate}."
                )

    def _layers(self, network: torch.nn.Module, encoding: Encoding) -> list[np.ndarray]:
        """The matrices up to the first output, each with its bias as the last row."""
        linear = [module for module in network.modules() if isinstance(module, torch.nn.Linear)]
        layers = [torch.vstack([m.weight.T, m.bias]).detach().numpy() for m in linear]
        return [layers[0][-1 - encoding.width :], *layers[1 : len(self.hidden) + 1]]

    def _actor_critic(self, gamma: float) -> dict[str, Any]:
        return {
            "gamma": gamma,
            "tau": self.tau,
            "actor_learning_rate": self.learning_rate,
            "critic_learning_rate": self.learning_rate,
            "actor_encoder_factory": self._encoder(),
            "critic_encoder_factory": self._encoder(),
        }

    def _encoder(self) -> VectorEncoderFactory:
        return VectorEncoderFactory(list(self.hidden))


class Iql(_Offline):
    expectile: float = Field(0.7, gt=0, lt=1)
    weight_temp: float = Field(3.0, gt=0)

    def _config(self, space: ActionSpace, gamma: float) -> Any:
        return algos.IQLConfig(
            **self._actor_critic(gamma),
            value_encoder_factory=self._encoder(),
            expectile=self.expectile,
            weight_temp=self.weight_temp,
        )


class Cql(_Offline):
    alpha: float = Field(0.1, ge=0)
    """The weight of the conservative penalty."""

    def _config(self, space: ActionSpace, gamma: float) -> Any:
        if not space.is_discrete:
            return algos.CQLConfig(**self._actor_critic(gamma), conservative_weight=self.alpha)
        return algos.DiscreteCQLConfig(
            gamma=gamma,
            learning_rate=self.learning_rate,
            encoder_factory=self._encoder(),
            target_update_interval=round(1 / self.tau),
            alpha=self.alpha,
        )


class Td3Bc(_Offline):
    alpha: float = Field(10.0, ge=0)
    """The weight of the critic against that of cloning."""

    def _config(self, space: ActionSpace, gamma: float) -> Any:
        return algos.TD3PlusBCConfig(**self._actor_critic(gamma), alpha=self.alpha)


def _inputs(encoding: Encoding, observations: Observations) -> np.ndarray:
    """d3rlpy needs at least one input, so a log without observations gets a column of zeros."""
    if not encoding.width:
        return np.zeros((len(observations), 1), dtype=np.float32)
    features = encoding.encode(observations)
    return features.expand(features.distinct)
