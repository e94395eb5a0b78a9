"""A ReLU network over one flat vector of parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Of a network's outputs: the mean loss, and its gradient in them."""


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

    def gradients(
        self, parameters: np.ndarray, inputs: np.ndarray, loss: Loss, of_inputs: bool = False
    ) -> tuple[float, np.ndarray]:
        """The loss, and its gradient in the parameters or else in the inputs.

        Loading torch for this would take longer than a whole `improve` on a usual log.
        """
        activations, gradient = self._activations(parameters, inputs), np.empty_like(parameters)
        value, slope = loss(self._outputs(parameters, activations))
        slope = slope.astype(np.float32)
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
            return value, skipped + (slope @ layers[0][:-1].T if self.hidden else 0)
        return value, gradient

    def fit(
        self, start: np.ndarray, inputs: np.ndarray, loss: Loss, penalty: float, iterations: int
    ) -> np.ndarray:
        """Parameters that minimise the loss plus half of `penalty` times their squared length."""
        from scipy.optimize import minimize

        def penalised(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.gradients(parameters.astype(np.float32), inputs, loss)
            return value + penalty * parameters @ parameters / 2, gradient + penalty * parameters

        options = {"maxiter": iterations, "ftol": 1e-8, "gtol": 1e-6}
        found = minimize(
            penalised, start.astype(float), jac=True, method="L-BFGS-B", options=options
        )
        return found.x.astype(np.float32)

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
