"""The rows of all a log's files, as one sequence of batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import plain
from distsafe.logs.cells import Cells, Origin
from distsafe.logs.columns import Columns, fold
from distsafe.logs.declared import Declared
from distsafe.logs.formats.files import reading
from distsafe.logs.formats.table import Table

_TEXT = (pa.string(), pa.large_string())


class Rows:
    def __init__(self, tables: list[Table], assign: Callable[[Sequence[str]], Columns]) -> None:
        self.tables = tables
        self.columns = assign(tables[0].head.column_names)
        self.declared = Declared.covering([Declared.of(t.head, t.name) for t in tables])
        self.spellings = [self._spelling(table, assign) for table in tables]
        """What each file calls the first file's columns."""
        self._first_rows = [0]
        # A table whose rewards are text has lost the types of its other columns too.
        as_text = any(tables[0].head[name].type in _TEXT for name in self.columns.of("reward"))
        untyped = as_text or any(table.untyped for table in tables)
        self.origin = Origin([table.name for table in tables], self._first_rows, untyped)
        """It can place every row that has been read so far."""

    @property
    def have_fixed_types(self) -> bool:
        """Whether the first batch shows the type of every column."""
        schema = self.tables[0].head.schema
        return all(table.parquet and table.head.schema == schema for table in self.tables)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns of every file, under the names that the first file gives them."""
        row = 0
        for number, (table, spelling) in enumerate(zip(self.tables, self.spellings, strict=True)):
            self._first_rows[number : number + 1] = [row]
            own = [spelling.get(name, name) for name in names]
            with reading(table.name):
                for batch in named_batches(table.batches(own), own, names):
                    row += len(batch)
                    yield batch

    def in_chunks(self, names: Sequence[str], size: int) -> Iterator[Cells]:
        """All rows, in chunks of at least `size` but for the last."""
        gathered: list[pa.Table] = []
        first_row = count = 0
        for batch in self.batches(names):
            gathered.append(batch)
            count += len(batch)
            if count >= size:
                yield self.cells(gathered, first_row)
                gathered, first_row, count = [], first_row + count, 0
        if gathered:
            yield self.cells(gathered, first_row)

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


def named_batches(
    batches: Iterable[pa.Table], own: Sequence[str], names: Sequence[str]
) -> Iterator[pa.Table]:
    """The columns `own`, called `names`. One that a batch lacks is empty."""
    for batch in filter(len, batches):
        held = dict(zip(batch.column_names, batch.columns, strict=True))
        columns = [plain(held[name]) if name in held else pa.nulls(len(batch)) for name in own]
        yield pa.Table.from_arrays(columns, names)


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
