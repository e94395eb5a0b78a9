"""Our actions in d3rlpy's box from -1 to 1, and its networks back as our policies."""

from dataclasses import dataclass

import numpy as np

from distsafe.logs.log import ActionSpace, Log
from distsafe.policies.architecture import Architecture
from distsafe.policies.encoding import Encoding
from distsafe.policies.heads import LOG_SPREAD_LIMIT, Categorical, Gaussian, Head
from distsafe.policies.network import NetworkPolicy

_SHARPNESS = 1e6
"""Scores times this are logits whose softmax is the argmax, except at a tie."""
_KNOTS = np.linspace(-5, 5, 101)
"""Straight lines between these stay within 0.001 of tanh."""


@dataclass(frozen=True)
class Corners:
    """Each discrete action as a corner of the box. A point stands for the nearest corner."""

    space: ActionSpace
    corners: np.ndarray

    @classmethod
    def of(cls, space: ActionSpace) -> "Corners":
        count = len(space.labels)
        corners = np.array([[-1], [1]]) if count == 2 else 2 * np.eye(count) - 1
        return cls(space, corners.astype(np.float32))

    def encode(self, actions: np.ndarray) -> np.ndarray:
        return self.corners[actions]

    def decode(self, points: np.ndarray) -> np.ndarray:
        return (points @ self.corners.T).argmax(axis=1)

    def policy(self, encoding: Encoding, layers: list[np.ndarray]) -> NetworkPolicy:
        """The actor's last tanh is left out, as it never changes which corner is nearest."""
        return greedy(self.space, encoding, [*layers[:-1], layers[-1] @ self.corners.T])


@dataclass(frozen=True)
class Box:
    """Continuous actions, with the extremes of the log as the sides of the box."""

    space: ActionSpace
    head: Gaussian

    @classmethod
    def of(cls, log: Log) -> "Box":
        low, high = log.actions.min(axis=0), log.actions.max(axis=0)
        centre, reach = (low + high) / 2, np.maximum((high - low) / 2, 1e-6)
        return cls(log.space, Gaussian(tuple(centre.tolist()), tuple(reach.tolist())))

    def encode(self, actions: np.ndarray) -> np.ndarray:
        return ((actions - self.head.centre) / self.head.spread).astype(np.float32)

    def policy(self, encoding: Encoding, layers: list[np.ndarray]) -> NetworkPolicy:
        """One more layer of ReLUs draws the actor's tanh, and the spread is the least possible."""
        size = self.space.dimensions
        hinges = np.repeat(layers[-1], len(_KNOTS), axis=1)
        hinges[-1] -= np.tile(_KNOTS, size)
        bends = np.diff(np.diff(np.tanh(_KNOTS)) / np.diff(_KNOTS), prepend=0, append=0)
        readout = np.zeros((size * len(_KNOTS) + 1, 2 * size))
        readout[:-1, :size] = np.kron(np.eye(size), bends[:, None])
        readout[-1] = np.repeat([np.tanh(_KNOTS[0]), -LOG_SPREAD_LIMIT], size)
        return _network(self.space, encoding, self.head, [*layers[:-1], hinges, readout])


def greedy(space: ActionSpace, encoding: Encoding, layers: list[np.ndarray]) -> NetworkPolicy:
    """The policy that takes the allowed action with the highest output."""
    readout = layers[-1] - layers[-1].mean(axis=1, keepdims=True)
    return _network(space, encoding, Categorical(), [*layers[:-1], _SHARPNESS * readout])


def _network(
    space: ActionSpace, encoding: Encoding, head: Head, layers: list[np.ndarray]
) -> NetworkPolicy:
    *hidden, outputs = (layer.shape[1] for layer in layers)
    architecture = Architecture(encoding.width, tuple(hidden), outputs, skip=False)
    parameters = np.concatenate([layer.ravel() for layer in layers], dtype=np.float32)
    return NetworkPolicy(space, encoding, architecture, head, parameters)
