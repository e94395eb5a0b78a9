"""One network under many parameter vectors, over a whole log, at close to the machine's peak."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from distsafe.errors import InputError
from distsafe.policies.architecture import Architecture

_CPU_BLOCK_ROWS, _GPU_BLOCK_ROWS = 2048, 2**18
_GROUP, _OUTPUT_VALUES = 10, 2**23


@dataclass(frozen=True)
class Blocks:
    """Inputs with a decision in each column and a last row of ones, in blocks that fit in cache."""

    values: np.ndarray
    rows: int
    device: str

    @classmethod
    def of(cls, inputs: np.ndarray, device: str) -> "Blocks":
        rows, width = inputs.shape
        count = -(-rows // (_CPU_BLOCK_ROWS if device == "cpu" else _GPU_BLOCK_ROWS))
        # An odd number of cache lines a row keeps the rows of a block from evicting one another.
        size = (-(-rows // (16 * count)) | 1) * 16
        padded = np.ones((count * size, width + 1), dtype=np.float32)
        padded[:rows, :width] = inputs
        return cls(padded.reshape(count, size, -1).transpose(0, 2, 1).copy(), rows, device)


class Scorer:
    """Holds the buffers that every pass reuses."""

    def __init__(self, architecture: Architecture, blocks: Blocks) -> None:
        if blocks.device == "cuda" and not torch.cuda.is_available():
            raise InputError("The device is 'cuda', but torch finds no GPU here. Use 'cpu'.")
        self.architecture, self.device, self.rows = architecture, blocks.device, blocks.rows
        count, _, size = blocks.values.shape
        self.blocks = self.tensor(blocks.values).unbind()
        self.hidden = [torch.ones(w + 1, size, device=self.device) for w in architecture.hidden]
        group = int(np.clip(_OUTPUT_VALUES // (architecture.outputs * count * size), 1, _GROUP))
        self.outputs = torch.empty(group, architecture.outputs, count * size, device=self.device)
        self.output_blocks = [each.split(size, dim=1) for each in self.outputs]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore"):  # Shared arrays are read-only, and stay so.
            return torch.from_numpy(array).to(self.device)

    def forward(self, policies: Sequence[np.ndarray]) -> Iterator[torch.Tensor]:
        """For each, a row per output and a column per input row, valid until the next is taken."""
        for at in range(0, len(policies), len(self.outputs)):
            group = [
                self._weights(parameters) for parameters in policies[at : at + len(self.outputs)]
            ]
            self._fill(group)
            yield from self.outputs[: len(group), :, : self.rows]

    def _weights(self, parameters: np.ndarray) -> list[torch.Tensor]:
        """Each hidden layer's, then the readout's on the last layer, then on the inputs."""
        *inner, readout = self.architecture.layers(parameters)
        last = self.architecture.hidden[-1] if inner else len(readout) - 1
        main = np.vstack([readout[:last], readout[-1]])
        skip = np.vstack([readout[last:-1], 0 * readout[-1]])
        return [self.tensor(layer.T.copy()) for layer in (*inner, main, skip)]

    @torch.inference_mode()
    def _fill(self, group: list[list[torch.Tensor]]) -> None:
        """A block is fetched from memory once for the whole group."""
        buffers = [(with_ones[:-1], with_ones) for with_ones in self.hidden]
        for number, block in enumerate(self.blocks):
            for (*inner, main, skip), outputs in zip(group, self.output_blocks, strict=False):
                below = block
                for weights, (units, with_ones) in zip(inner, buffers, strict=True):
                    torch.mm(weights, below, out=units).relu_()
                    below = with_ones
                torch.mm(main, below, out=outputs[number])
                if inner and self.architecture.skip:
                    outputs[number].addmm_(skip, block)
