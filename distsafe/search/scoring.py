"""One network under many parameter vectors, over a whole log, at close to the machine's peak."""

import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from distsafe.errors import InputError
from distsafe.policies.architecture import Architecture

_CPU_BLOCK_ROWS, _GPU_BLOCK_ROWS = 8192, 2**18
_GROUP, _OUTPUT_VALUES = 10, 2**23
Layer = Callable[[torch.Tensor], torch.Tensor]


class Scorer:
    """Holds the inputs, in blocks that fit in cache, and the buffer that every pass reuses."""

    def __init__(self, architecture: Architecture, inputs: np.ndarray, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("The device is 'cuda', but torch finds no GPU here. Use 'cpu'.")
        self.architecture, self.device = architecture, device
        size = _CPU_BLOCK_ROWS if device == "cpu" else _GPU_BLOCK_ROWS
        self.blocks = self.tensor(inputs).split(size)
        group = int(np.clip(_OUTPUT_VALUES // (architecture.outputs * len(inputs)), 1, _GROUP))
        self.outputs = torch.empty(group, architecture.outputs, len(inputs), device=device)
        self.output_blocks = [each.split(size, dim=1) for each in self.outputs]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore"):  # Shared arrays are read-only, and stay so.
            return torch.from_numpy(array).to(self.device)

    def forward(self, policies: Sequence[np.ndarray]) -> Iterator[torch.Tensor]:
        """For each, a row per output and a column per input row, valid until the next is taken."""
        for at in range(0, len(policies), len(self.outputs)):
            group = policies[at : at + len(self.outputs)]
            self._fill(group)
            yield from self.outputs[: len(group)]

    @torch.inference_mode()
    def _fill(self, group: Sequence[np.ndarray]) -> None:
        """A block is fetched from memory once for the whole group."""
        shape, networks = self.architecture, []
        for parameters in group:
            *inner, readout = (self.tensor(layer).T for layer in shape.layers(parameters))
            parts = readout.contiguous().split(
                [*shape.hidden[-1:], shape.inputs * shape.skip, 1], 1
            )
            networks.append((list(map(_hidden_layer, inner)), parts))
        for number, block in enumerate(self.blocks):
            for (hidden, parts), outputs in zip(networks, self.output_blocks, strict=False):
                units = block
                for layer in hidden:
                    units = layer(units)
                torch.addmm(parts[-1], parts[0], units.T, out=outputs[number])
                if hidden and shape.skip:
                    outputs[number].addmm_(parts[1], block.T)


def _hidden_layer(matrix: torch.Tensor) -> Layer:
    """From a row of weights and then a bias for each unit."""
    weights, bias = matrix[:, :-1].contiguous(), matrix[:, -1].contiguous()
    if weights.is_cuda or not torch.backends.mkldnn.is_available():
        return lambda inputs: torch.addmm(bias, inputs, weights.T).relu_()
    # torch.compile's own CPU kernel. It fuses the ReLU, and on AMD runs twice as fast as torch.mm.
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, _CPU_BLOCK_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "relu", [], "")
