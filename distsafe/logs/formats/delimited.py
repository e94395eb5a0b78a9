"""CSV and its kin, as people and spreadsheets save them. Every column is read as text."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from distsafe.logs.arrays import text_bytes, text_scalar
from distsafe.logs.columns import fold
from distsafe.logs.formats.decimals import DecimalMarks
from distsafe.logs.formats.table import BATCH_BYTES, Table, open_bytes

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50


def open_delimited(path: Path, landmarks: Collection[str]) -> Table:
    """The header is the first line that has one of the `landmarks` as a name."""
    file = _find_header(path, landmarks)
    stated = [name for name in file.names if fold(name).startswith("distsafe_")]
    first = next(file.batches(stated), None) if stated else None
    empty = pa.nulls(1, pa.string())
    columns = [first[name][:1] if first and name in stated else empty for name in file.names]
    return Table(str(path), pa.Table.from_arrays(columns, file.names), file.batches, untyped=True)


@dataclass(frozen=True)
class _File:
    path: Path
    separator: str
    names: list[str]
    header_bytes: int
    has_rows: bool

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Columns that are not asked for still show which rows are empty, and the decimal mark."""
        if not self.has_rows:
            return
        marks = DecimalMarks(self.path)
        numbered = [str(position) for position in range(len(self.names))]
        with open_bytes(self.path) as stream:
            stream.read(self.header_bytes)
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False, column_names=numbered, block_size=BATCH_BYTES
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=self._on_misfit,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbered, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            for batch in reader:
                table = pa.Table.from_arrays(list(map(_trimmed, batch.columns)), self.names)
                yield marks.to_points(_without_empty_rows(table), columns)

    def _on_misfit(self, row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(self.separator + " \t\x1a") else "skip"


def _find_header(path: Path, landmarks: Collection[str]) -> _File:
    with io.TextIOWrapper(open_bytes(path), "utf-8", newline="") as text:
        lines = list(islice(text, _TITLE_LINES + 1))
    candidates, position = [], 0
    for number, line in enumerate(lines[:_TITLE_LINES]):
        position += len(line.encode())
        line = line.removeprefix("\ufeff").strip("\r\n")
        separator = max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", line).count)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        names = [cell.strip() for cell in cells]
        file = _File(path, separator, names, position, number + 1 < len(lines))
        known, several = any(fold(name) in landmarks for name in names), sum(map(bool, names)) > 1
        if known and several:
            return file
        candidates.append(((known, several, any(names)), file))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _trimmed(texts: pa.Array) -> pa.Array:
    data, _ = text_bytes(texts)
    if not ((data <= 32) | (data > 127)).any():
        return texts
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, text_scalar("")), pa.nulls(len(texts), texts.type), texts)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    if not all(column.null_count for column in table.columns):
        return table
    return table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
