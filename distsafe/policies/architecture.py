"""A ReLU network over one flat vector of parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

Slope = Callable[[np.ndarray], np.ndarray]
"""The gradient of a loss in a network's outputs, given those."""


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    skip: bool = True
    """Whether the last layer, the readout, also sees the inputs. Needed without hidden layers."""

    @classmethod
    def parse(cls, fields: dict) -> "Architecture":
        return cls(**{**fields, "hidden": tuple(fields["hidden"])})

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's matrix, whose last row is its bias. The readout's rows: hidden, inputs."""
        readout = sum(self.hidden[-1:]) + self.inputs * self.skip
        widths = [*pairwise((self.inputs, *self.hidden)), (readout, self.outputs)]
        return [(rows + 1, columns) for rows, columns in widths]

    @property
    def size(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    def layers(self, parameters: np.ndarray) -> list[np.ndarray]:
        """Views of `parameters` as the layers' matrices."""
        layers, start = [], 0
        for rows, columns in self.shapes:
            layers.append(parameters[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return layers

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """Random hidden layers under a readout of zeros."""
        parameters = np.zeros(self.size, dtype=np.float32)
        for layer in self.layers(parameters)[:-1]:
            layer[:] = rng.normal(0, len(layer) ** -0.5, layer.shape)
        return parameters

    def readout_inputs(self, parameters: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
        return self._read(self._activations(parameters, inputs))

    def forward(self, parameters: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self._outputs(parameters, self._activations(parameters, inputs))

    def gradient(
        self, parameters: np.ndarray, inputs: np.ndarray, slope_at: Slope, of_inputs: bool = False
    ) -> np.ndarray:
        """A loss's gradient in the parameters or else in the inputs.

        Loading torch for this would take longer than a whole `improve` on a usual log.
        """
        activations, gradient = self._activations(parameters, inputs), np.empty_like(parameters)
        slope = slope_at(self._outputs(parameters, activations)).astype(np.float32)
        layers, changes = self.layers(parameters), self.layers(gradient)
        changes[-1][:] = np.vstack(
            [*(part.T @ slope for part in self._read(activations)), _sum(slope)]
        )
        skipped = slope @ layers[-1][-1 - self.inputs : -1].T if of_inputs and self.skip else 0
        for depth in reversed(range(len(self.hidden))):
            slope = slope @ layers[depth + 1][: self.hidden[depth]].T
            slope *= activations[depth + 1] > 0
            changes[depth][:-1], changes[depth][-1] = activations[depth].T @ slope, _sum(slope)
        if of_inputs:
            return np.add(skipped, slope @ layers[0][:-1].T if self.hidden else 0)
        return gradient

    def fit(
        self,
        start: np.ndarray,
        batch: Callable[[], tuple[np.ndarray, Slope]],
        steps: int,
        rate: float,
        penalty: float,
    ) -> np.ndarray:
        """Adam on a loss plus half of `penalty` times the parameters' squared length."""
        parameters, momentum, squares = start.copy(), np.zeros_like(start), np.zeros_like(start)
        for step in range(1, steps + 1):
            gradient = self.gradient(parameters, *batch()) + penalty * parameters
            momentum += 0.1 * (gradient - momentum)
            squares += 0.01 * (gradient**2 - squares)
            scheduled = rate * min(step / 50, 1 - step / steps)
            parameters -= scheduled * momentum / np.sqrt(squares / (1 - 0.99**step) + 1e-16)
        # Subnormal numbers, which the penalty leaves in unused weights, slow arithmetic greatly.
        return np.where(np.abs(parameters) > 1e-12, parameters, 0)

    def _activations(self, parameters: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
        activations = [inputs]
        for layer in self.layers(parameters)[:-1]:
            hidden = activations[-1] @ layer[:-1]
            hidden += layer[-1]
            activations.append(hidden.clip(0, np.inf, out=hidden))
        return activations

    def _read(self, activations: list[np.ndarray]) -> list[np.ndarray]:
        return activations[-1:] * bool(self.hidden) + activations[:1] * self.skip

    def _outputs(self, parameters: np.ndarray, activations: list[np.ndarray]) -> np.ndarray:
        readout = self.layers(parameters)[-1]
        outputs, start = readout[-1], 0
        for part in self._read(activations):
            outputs = outputs + part @ readout[start : start + part.shape[1]]
            start += part.shape[1]
        return outputs


def _sum(rows: np.ndarray) -> np.ndarray:
    """Several times faster than `sum` on narrow rows."""
    return np.ones(len(rows), dtype=rows.dtype) @ rows
