"""Observations as the inputs of a network."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.limits import require_within
from distsafe.logs.arrays import to_numpy
from distsafe.logs.observations import Observations

CLIP = 10.0
TABLE_STATES = 8_192
CATEGORIES_PER_COLUMN = 128
WIDTH = 8_192


@dataclass(frozen=True)
class Features:
    """Network inputs, with repeated observations held once."""

    distinct: np.ndarray
    index: np.ndarray | None = None
    """Each decision's row of `distinct`, or None where they are one to one."""

    def expand(self, per_distinct: np.ndarray) -> np.ndarray:
        return per_distinct if self.index is None else per_distinct[self.index]


@dataclass(frozen=True)
class Encoding:
    """Standardised numbers, then one-hot levels, then one-hot categories.

    Numbers are clipped to CLIP standard deviations, and a missing one counts as the mean. A level
    or category that is not listed is all zeros.
    """

    numbers: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Each numeric column's mean and standard deviation."""
    levels: Mapping[str, list[float]] = field(default_factory=dict)
    """Numeric columns that name states, with their sorted values."""
    categories: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def fit(cls, observations: Observations) -> "Encoding":
        names, numbers = observations.names, observations.numbers
        with np.errstate(invalid="ignore"):
            varies = np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)
        varying = np.flatnonzero(varies)
        lone = len(varying) + len(observations.categories) == 1
        most = TABLE_STATES if lone else CATEGORIES_PER_COLUMN
        categories = {n: _commonest(c, most) for n, c in observations.categories.items()}
        if levels := _state_levels(numbers[:, varying], most):
            found = zip((names[column] for column in varying), levels, strict=True)
            encoding = cls({}, dict(found), categories)
        else:
            means = np.asarray(np.nanmean(numbers[:, varying], axis=0, dtype=np.float64))
            spreads = np.asarray(np.nanstd(numbers[:, varying], axis=0, dtype=np.float64))
            moments = zip(varying, means.tolist(), spreads.tolist(), strict=True)
            encoding = cls({names[c]: (mean, sd) for c, mean, sd in moments}, {}, categories)
        require_within(encoding.width, WIDTH, "encoded inputs", "Pick fewer columns with --obs.")
        return encoding

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.levels, *self.categories]

    @property
    def width(self) -> int:
        return len(self.numbers) + sum(self._sizes)

    @property
    def is_table(self) -> bool:
        """Whether the observation is one state out of a list, or there is none."""
        return not self.numbers and len(self._sizes) <= 1

    def encode(self, observations: Observations) -> Features:
        codes = self._codes(observations)
        if not self.numbers:
            distinct, index = _distinct_rows(codes)
            return Features(self._one_hot(distinct), index)
        means, spreads = np.array(list(self.numbers.values()), dtype=np.float32).T
        inputs = _select(observations, list(self.numbers)) - means
        inputs /= spreads
        inputs.clip(-CLIP, CLIP, out=inputs)
        if np.isnan(inputs.sum()):
            inputs[np.isnan(inputs)] = 0
        return Features(np.hstack([inputs, self._one_hot(codes)]) if self._sizes else inputs)

    @property
    def _sizes(self) -> list[int]:
        return [*map(len, self.levels.values()), *map(len, self.categories.values())]

    def _codes(self, observations: Observations) -> np.ndarray:
        """Each row's position in each list of levels and categories, or -1."""
        codes = np.empty((len(observations), len(self._sizes)), dtype=np.int64)
        for column, (name, levels) in enumerate(self.levels.items()):
            values, known = _select(observations, [name])[:, 0], np.array(levels, np.float32)
            nearest = np.searchsorted(known, values).clip(max=len(known) - 1)
            codes[:, column] = np.where(known[nearest] == values, nearest, -1)
        for column, (name, labels) in enumerate(self.categories.items(), len(self.levels)):
            if name not in observations.categories:
                raise _missing(name, "text")
            text, position = observations.categories[name], {v: i for i, v in enumerate(labels)}
            found = np.array([position.get(v, -1) for v in text.dictionary.to_pylist()], np.int64)
            codes[:, column] = found[to_numpy(text.indices)]
        return codes

    def _one_hot(self, codes: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0, *self._sizes])
        inputs = np.zeros((len(codes), starts[-1]), dtype=np.float32)
        rows, columns = np.nonzero(codes >= 0)
        inputs[rows, starts[columns] + codes[rows, columns]] = 1
        return inputs


def _select(observations: Observations, names: list[str]) -> np.ndarray:
    if tuple(names) == observations.names:
        return observations.numbers
    position = {name: column for column, name in enumerate(observations.names)}
    for name in names:
        if name not in position:
            raise _missing(name, "numeric")
    return observations.numbers.take([position[name] for name in names], axis=1)


def _missing(name: str, kind: str) -> InputError:
    return InputError(
        f"The policy needs the {kind} observation column {name!r}. Add it, or make it {kind}."
    )


def _commonest(column: pa.DictionaryArray, most: int) -> list[str]:
    labels = column.dictionary.to_pylist()
    counts = np.bincount(to_numpy(column.indices), minlength=len(labels))
    ranked = sorted(np.flatnonzero(counts), key=lambda label: (-counts[label], labels[label]))
    return sorted(labels[label] for label in ranked[:most])


def _state_levels(numbers: np.ndarray, most: int) -> list[list[float]]:
    """Each column's values, if the rows are whole numbers that name a few recurring states."""
    if not 0 < numbers.shape[1] <= 8 or not (numbers == np.round(numbers)).all():
        return []
    levels, codes = zip(*(np.unique(c, return_inverse=True) for c in numbers.T), strict=True)
    states = len(_distinct_rows(np.stack(codes, axis=1))[0])
    if states > min(TABLE_STATES, len(numbers) / 3) or max(map(len, levels)) > most:
        return []
    return [values.tolist() for values in levels]


def _distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    index, count = np.zeros(len(codes), dtype=np.int64), 1
    for column in codes.T:
        seen, index = np.unique(index * (TABLE_STATES + 1) + column + 1, return_inverse=True)
        count = len(seen)
    distinct = np.zeros((count, codes.shape[1]), dtype=np.int64)
    distinct[index] = codes
    return distinct, index
