"""Samples and their moments, in forms that merge across pieces of a long log."""

from dataclasses import dataclass

import numpy as np

EXACT_SIZE = 4096
_DROPPED_BITS = 42  # Leaves 1,024 grid points between one power of two and the next.
_SMALLEST, _LARGEST = 2.0**-40, 2.0**40


@dataclass(frozen=True)
class Sample:
    """Outcomes that cannot be below `lowest`, held as their excess over it, with counts."""

    excess: np.ndarray
    counts: np.ndarray
    lowest: float

    @classmethod
    def of(cls, outcomes: np.ndarray, lowest: float = 0.0) -> "Sample":
        return cls(excess_over(outcomes, lowest), np.ones(len(outcomes)), lowest)

    @property
    def size(self) -> int:
        return round(self.counts.sum())

    def __add__(self, other: "Sample") -> "Sample":
        excess = np.concatenate([self.excess, other.excess])
        return Sample(excess, np.concatenate([self.counts, other.counts]), self.lowest).condensed()

    def condensed(self) -> "Sample":
        """A bounded-size stand-in whose betting bound is never higher.

        Each value is shared between its two neighbours on a grid, keeping its mean. The log of
        the wealth is concave in each value, so this can only lower it.
        """
        if len(self.excess) <= EXACT_SIZE:
            return self
        kept = self.excess >= _SMALLEST
        bits = np.minimum(self.excess[kept], _LARGEST).view(np.int64)
        counts = self.counts[kept]
        zeros = self.counts.sum() - counts.sum() if not kept.all() else 0.0
        cells = bits >> _DROPPED_BITS
        first = cells.min() if len(cells) else 0
        cells -= first
        upper = counts * (bits & (2**_DROPPED_BITS - 1)) / 2**_DROPPED_BITS
        moved_up = np.bincount(cells, upper)
        totals = np.append(np.bincount(cells, counts) - moved_up, 0) + np.append(0, moved_up)
        used = np.flatnonzero(totals > 0)
        grid = ((used + first) << _DROPPED_BITS).view(np.float64)
        return Sample(np.append(0.0, grid), np.append(zeros, totals[used]), self.lowest)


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
    if len(excess) and not excess.min() >= -1e-9 * (1 + abs(lowest)):
        raise ValueError(f"An outcome of {excess.min() + lowest} is below the lowest, {lowest}.")
    return np.maximum(excess, 0.0, out=excess)
