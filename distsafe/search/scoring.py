"""One network under many parameter vectors, over a whole log, at close to the machine's peak."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch

from distsafe.errors import InputError
from distsafe.policies.architecture import Architecture

_CPU_BLOCK_ROWS, _GPU_BLOCK_ROWS = 2048, 2**18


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
        self.outputs = torch.empty(architecture.outputs, count * size, device=self.device)
        self.output_blocks = self.outputs.split(size, dim=1)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore"):  # Shared arrays are read-only, and stay so.
            return torch.from_numpy(array).to(self.device)

    @torch.inference_mode()
    def forward(self, parameters: np.ndarray) -> torch.Tensor:
        """A row for each output and a column for each input row. The next call overwrites it."""
        shape = self.architecture
        *inner, readout = shape.layers(parameters)
        last = sum(shape.hidden[-1:])
        stages = [
            (self.tensor(layer.T.copy()), buffer[:-1], buffer)
            for layer, buffer in zip(inner, self.hidden, strict=True)
        ]
        main = self.tensor(
            np.vstack([readout[:last], readout[-1]]).T.copy() if inner else readout.T.copy()
        )
        skip = self.tensor(np.vstack([readout[last:-1], 0 * readout[-1]]).T.copy())
        for block, outputs in zip(self.blocks, self.output_blocks, strict=True):
            below = block
            for weights, units, with_ones in stages:
                torch.mm(weights, below, out=units).relu_()
                below = with_ones
            torch.mm(main, below, out=outputs)
            if inner and shape.skip:
                outputs.addmm_(skip, block)
        return self.outputs[:, : self.rows]
