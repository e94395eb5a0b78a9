"""The rows of all a log's files, as one sequence of batches."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import plain
from distsafe.logs.cells import Cells, Origin
from distsafe.logs.columns import Columns, fold
from distsafe.logs.declared import Declared
from distsafe.logs.formats.files import reading
from distsafe.logs.formats.table import Table


class Rows:
    def __init__(self, tables: list[Table], assign: Callable[[Sequence[str]], Columns]) -> None:
        self.tables = tables
        self.columns = assign(tables[0].head.column_names)
        self.declared = Declared.covering([Declared.of(t.head, t.name) for t in tables])
        self._spellings = [self._spelling(table, assign) for table in tables]
        self._first_rows = [0]
        untyped = any(table.untyped for table in tables)
        self.origin = Origin([table.name for table in tables], self._first_rows, untyped)
        """It can place every row that has been read so far."""

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns of every file, under the names that the first file gives them."""
        row = 0
        for number, (table, spelling) in enumerate(zip(self.tables, self._spellings, strict=True)):
            self._first_rows[number : number + 1] = [row]
            own = [spelling[name] for name in names]
            with reading(table.name):
                for batch in filter(len, table.batches(own)):
                    row += len(batch)
                    held, gap = set(batch.column_names), pa.nulls(len(batch))
                    yield pa.Table.from_arrays([batch[n] if n in held else gap for n in own], names)

    def cells(self, batches: Sequence[pa.Table], first_row: int = 0) -> Cells:
        if not batches:
            raise InputError(f"There are no rows in {self.tables[0].name}.")
        table = joined(batches)
        return Cells(table, first_row + np.arange(len(table)), self.columns, self.origin)

    def _spelling(self, table: Table, assign: Callable[[Sequence[str]], Columns]) -> dict[str, str]:
        try:
            own = assign(table.head.column_names).names
        except InputError as error:
            raise InputError(f"In {table.name}: {error}") from None
        folded, exact = {fold(name): name for name in own}, set(own)
        if differing := folded.keys() ^ map(fold, self.columns.names):
            raise InputError(
                f"Only one of {self.tables[0].name} and {table.name} has the column "
                f"{min(differing)!r}. Give files with the same columns."
            )
        return {name: name if name in exact else folded[fold(name)] for name in self.columns.names}


def joined(batches: Sequence[pa.Table]) -> pa.Table:
    """One table. A column that is text in some batches and numbers in others becomes text."""
    if all(batch.schema == batches[0].schema for batch in batches):
        return pa.concat_tables(batches)
    names = batches[0].column_names
    return pa.Table.from_arrays(
        [_joined([b[name] for b in batches], name) for name in names], names
    )


def _joined(pieces: list[pa.ChunkedArray], name: str) -> pa.ChunkedArray:
    arrays = [pa.nulls(len(p)) if p.null_count == len(p) else plain(p) for p in pieces]
    tables = [pa.Table.from_arrays([array], [name]) for array in arrays]
    try:
        return pa.concat_tables(tables, promote_options="permissive")[name]
    except pa.ArrowException:
        with reading(f"the column {name!r}, whose type differs between files"):
            return pa.chunked_array([array.cast(pa.string()) for array in arrays])
