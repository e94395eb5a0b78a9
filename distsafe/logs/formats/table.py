"""What every format offers: rows in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

BATCH_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Table:
    name: str
    head: pa.Table
    """Every column and the metadata, and the first row at least of columns that hold metadata."""
    batches: Callable[[Sequence[str]], Iterator[pa.Table]]
    """Batches with at least those of the given columns that have a value in them."""
    untyped: bool = False
    """Whether numbers come as text."""
    parquet: Path | None = None
    """The file, if stretches of its rows can be read from it as they are."""


def in_memory(name: str, table: pa.Table) -> Table:
    table = flattened(table)
    rows = max(1, BATCH_BYTES * len(table) // max(table.nbytes, 1))

    def batches(columns: Sequence[str]) -> Iterator[pa.Table]:
        return (table.slice(start, rows) for start in range(0, len(table), rows))

    return Table(name, table.slice(0, 1), batches)


def flattened(table: pa.Table) -> pa.Table:
    """Records become columns: the field `age` of `obs` is `obs.age`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def open_bytes(path: Path) -> pa.NativeFile:
    """The file's bytes, decompressed if its suffix says so."""
    return pa.input_stream(str(path))
