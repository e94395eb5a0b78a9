"""Perturbed copies of a policy."""

from dataclasses import dataclass

import numpy as np

from distsafe.seeds import stream


@dataclass(frozen=True)
class Cloud:
    """Eq. 4. A member travels as its number, from which its parameters follow."""

    centre: np.ndarray
    spread: np.ndarray
    seed: int
    opposite_pairs: bool

    def parameters(self, number: int) -> np.ndarray:
        draw, mirrored = divmod(number, 2) if self.opposite_pairs else (number, 0)
        noise = stream(self.seed, "perturbation", draw).standard_normal(
            len(self.centre), np.float32
        )
        return self.centre + (-self.spread if mirrored else self.spread) * noise
