"""A ReLU network over one flat vector of parameters, for NumPy arrays and torch tensors alike."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

Array = Any


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    skip: bool = True
    """Whether the last layer, the readout, also sees the inputs. Needed without hidden layers."""

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's matrix, whose last row is its bias. The readout's rows: hidden, inputs."""
        readout = sum(self.hidden[-1:]) + self.inputs * self.skip
        widths = [*pairwise((self.inputs, *self.hidden)), (readout, self.outputs)]
        return [(rows + 1, columns) for rows, columns in widths]

    @property
    def size(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    def layers(self, parameters: Array) -> list[Array]:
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

    def readout_inputs(self, layers: list[Array], inputs: Array) -> list[Array]:
        hidden = inputs
        for layer in layers[:-1]:
            hidden = (hidden @ layer[:-1] + layer[-1]).clip(min=0)
        return [hidden] * bool(self.hidden) + [inputs] * self.skip

    def forward(self, parameters: Array, inputs: Array) -> Array:
        layers = self.layers(parameters)
        outputs, start = layers[-1][-1], 0
        for part in self.readout_inputs(layers, inputs):
            outputs = outputs + part @ layers[-1][start : start + part.shape[1]]
            start += part.shape[1]
        return outputs
