"""Samples and their moments, in forms that merge across pieces of a long log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

EXACT_SIZE = 4096
_DROPPED_BITS = 46  # Leaves 64 cells between one power of two and the next.
_LARGEST = 2.0**40
_FIRST_CELL, _LAST_CELL = np.array([1 / _LARGEST, _LARGEST]).view(np.int64) >> _DROPPED_BITS
_EDGES = (np.arange(_FIRST_CELL, _LAST_CELL + 1) << _DROPPED_BITS).view(np.float64)
_EDGES[0] = 0.0


@dataclass(frozen=True)
class Sample:
    """Outcomes that cannot be below `lowest`, held as their excess over it, with counts."""

    excess: np.ndarray
    counts: np.ndarray
    lowest: float

    @classmethod
    def of(cls, outcomes: np.ndarray, lowest: float = 0.0) -> "Sample":
        return cls(excess_over(outcomes, lowest), np.ones(len(outcomes)), lowest)

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def size(self) -> int:
        return round(self.total)

    def __add__(self, other: "Sample") -> "Sample":
        excess = np.concatenate([self.excess, other.excess])
        return Sample(excess, np.concatenate([self.counts, other.counts]), self.lowest).condensed()

    def condensed(self) -> "Sample":
        """A bounded-size stand-in whose betting bound is never higher.

        The values in each cell of a grid become two, the cell's lower edge and one more, with the
        same count, mean and variance. The log of the wealth has a positive third derivative in a
        value, so from the edge up it lies above the parabola that meets it there and touches it at
        the other value. That parabola has the same sum before and after.
        """
        if len(self.excess) <= EXACT_SIZE:
            return self
        bits = self.excess.clip(0, _LARGEST).view(np.int64)
        cells = bits >> _DROPPED_BITS
        # Cell 0 starts at 0, and takes all that is too small to matter.
        cells -= _FIRST_CELL
        np.maximum(cells, 0, out=cells)
        above = bits.view(np.float64)
        above -= _EDGES.take(cells, mode="clip")
        weighted = above * self.counts
        counts, sums = np.bincount(cells, self.counts), np.bincount(cells, weighted)
        squares = np.bincount(cells, np.multiply(weighted, above, out=weighted))
        edges, spread = _EDGES[: len(counts)], squares > 0
        gaps = squares[spread] / sums[spread]
        raised = np.minimum(sums[spread] / gaps, counts[spread])
        counts[spread] -= raised
        used = counts > 0
        excess = np.concatenate([edges[used], edges[spread] + gaps])
        return Sample(excess, np.concatenate([counts[used], raised]), self.lowest)


@dataclass(frozen=True)
class Moments:
    size: int
    mean: float
    squared_deviations: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        if not len(values):
            return cls(0, 0.0, 0.0)
        mean = float(values.mean())
        deviations = values - mean
        return cls(len(values), mean, float(deviations @ deviations))

    @property
    def variance(self) -> float:
        return self.squared_deviations / max(self.size - 1, 1)

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(self.variance / max(self.size, 1)))

    @property
    def effective_size(self) -> float:
        """Of weights: the square of their sum over the sum of their squares."""
        squares = self.squared_deviations + self.size * self.mean**2
        return (self.size * self.mean) ** 2 / squares if squares else 0.0

    def __add__(self, other: "Moments") -> "Moments":
        size, shift = self.size + other.size, other.mean - self.mean
        share = other.size / max(size, 1)
        between = shift**2 * self.size * share
        within = self.squared_deviations + other.squared_deviations
        return Moments(size, self.mean + shift * share, within + between)


def excess_over(outcomes: np.ndarray, lowest: float) -> np.ndarray:
    """`outcomes - lowest`, refusing values that would void a bound."""
    excess = np.asarray(outcomes, dtype=np.float64) - lowest
    least = excess.min(initial=0.0)
    if not least >= -1e-9 * (1 + abs(lowest)):
        raise ValueError(f"An outcome of {least + lowest} is below the lowest, {lowest}.")
    return np.maximum(excess, 0.0, out=excess) if least < 0 else excess
