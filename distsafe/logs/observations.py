"""What a policy saw: numbers and categories, by column name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from distsafe.logs.arrays import to_arrow


@dataclass(frozen=True)
class Observations:
    names: tuple[str, ...]
    numbers: np.ndarray
    """float32, a row per decision and a column per name."""
    categories: Mapping[str, pa.DictionaryArray] = field(default_factory=dict)
    """Text columns, dictionary-encoded and without nulls."""

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Observations":
        """Unnamed numbers, called obs_0, obs_1, ... like the entries of a list column."""
        names = tuple(f"obs_{column}" for column in range(matrix.shape[1]))
        return cls(names, np.asarray(matrix, dtype=np.float32))

    @classmethod
    def concatenate(cls, parts: Sequence["Observations"]) -> "Observations":
        categories = {
            name: pa.chunked_array([part.categories[name] for part in parts]).combine_chunks()
            for name in parts[0].categories
        }
        return cls(parts[0].names, np.concatenate([part.numbers for part in parts]), categories)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> "Observations":
        categories = {name: column.take(to_arrow(rows)) for name, column in self.categories.items()}
        return Observations(self.names, self.numbers.take(rows, axis=0), categories)

    def columns(self) -> dict[str, np.ndarray | pa.Array]:
        numbers = dict(zip(self.names, np.ascontiguousarray(self.numbers.T), strict=True))
        return {**numbers, **{name: c.dictionary_decode() for name, c in self.categories.items()}}
