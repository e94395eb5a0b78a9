"""What every policy offers."""

from abc import ABC, abstractmethod

import numpy as np

from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations


class Policy(ABC):
    """A policy over discrete actions defines `probs`; a continuous one overrides the other two."""

    space: ActionSpace

    @abstractmethod
    def probs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        """A float64 distribution over `space.labels` for each row, 0 where `mask` is false."""

    def on_log(self, log: Log) -> tuple[np.ndarray, np.ndarray | None]:
        """The log-probabilities of the logged actions, and the whole distributions if discrete."""
        known = len(self.space.labels)
        if log.space.labels[:known] != self.space.labels or not self.space.is_discrete:
            raise InputError(
                f"The policy's actions are {self.space}, and the log's are {log.space}. "
                "Use a policy made for this log's actions."
            )
        mask = None if log.mask is None else log.mask[:, :known]
        if mask is not None and not mask.any(axis=1).all():
            raise InputError(
                "Some decisions in the log allow none of the policy's actions. Use a policy made "
                "for this log's actions."
            )
        probs = self.probs(log.observations, mask)
        if known < len(log.space.labels):
            probs = np.pad(probs, ((0, 0), (0, len(log.space.labels) - known)))
        return logp_of(probs, log.actions), probs

    def sample(
        self, observations: Observations, rng: np.random.Generator, mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """An action for each row, its log-probability, and the whole distributions if discrete."""
        probs = self.probs(observations, mask)
        actions = draw(probs, rng)
        return actions, logp_of(probs, actions), probs


class UniformPolicy(Policy):
    def __init__(self, space: ActionSpace) -> None:
        self.space = space

    def probs(self, observations: Observations, mask: np.ndarray | None = None) -> np.ndarray:
        count = len(self.space.labels)
        if mask is None:
            return np.broadcast_to(1 / count, (len(observations), count))
        return mask / mask.sum(axis=1, keepdims=True)


def logp_of(probs: np.ndarray, actions: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probs[np.arange(len(actions)), actions])


def draw(probs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One index for each row of `probs`, never one of probability 0."""
    cumulative = np.cumsum(probs.T, axis=0)
    return (cumulative <= rng.random(len(probs)) * cumulative[-1]).sum(axis=0)
