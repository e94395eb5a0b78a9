"""A table's values as checked arrays. Every refusal names the column, row and value."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distsafe.errors import InputError
from distsafe.logs import text
from distsafe.logs.arrays import is_list, is_number, matches, plain, text_scalar, to_numpy
from distsafe.logs.columns import Columns
from distsafe.logs.hashing import hash_column

_TRUE, _FALSE = r"1(\.0*)?|true|t|yes|y", r"|0(\.0*)?|false|f|no|n"


@dataclass(frozen=True)
class Origin:
    """The files that a log's rows came from."""

    files: Sequence[str]
    first_rows: Sequence[int]
    untyped: bool
    """Whether the files, like CSV, do not tell numbers from text."""

    def place(self, row: int) -> str:
        file = bisect_right(self.first_rows, row) - 1
        place = f"row {row - self.first_rows[file] + 1}"
        return f"{place} of {self.files[file]}" if len(self.files) > 1 else place


class Cells:
    def __init__(self, table: pa.Table, rows: np.ndarray, columns: Columns, origin: Origin) -> None:
        """`rows` numbers the table's rows within the whole log."""
        self.rows, self.columns, self.origin = rows, columns, origin
        self._raw = dict(zip(table.column_names, map(plain, table.columns), strict=True))
        self._typed: dict[str, pa.Array] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in self._raw

    def table(self) -> pa.Table:
        return pa.Table.from_arrays(list(self._raw.values()), list(self._raw))

    def raw(self, name: str) -> pa.Array:
        return self._raw[name]

    def typed(self, name: str) -> pa.Array:
        """The column, with text read as what it spells."""
        if name not in self._typed:
            raw = self.raw(name)
            self._typed[name] = text.typed(raw) if pa.types.is_string(raw.type) else raw
        return self._typed[name]

    def present(self, name: str) -> pa.Array:
        """The column, which may have no gaps."""
        raw = self.raw(name)
        if raw.null_count or pa.types.is_floating(raw.type):
            self.require(~to_numpy(raw.is_null(nan_is_null=True)), name, "Fill it in.")
        return raw

    def numbers(self, name: str, minus_infinity: bool = False) -> np.ndarray:
        """One finite number a row, in the column's own type."""
        self.present(name)
        column = self.typed(name)
        if pa.types.is_string(column.type):
            remedy = "Write a plain number, such as 1234.5."
            self.require(matches(column, text.NUMBER), name, remedy)
            column = column.cast(pa.float64())
        if not is_number(column.type):
            self.refuse(0, name, "Write one number.")
        values = to_numpy(column)
        if values.dtype.kind == "f":
            valid = values < np.inf if minus_infinity else np.isfinite(values)
            self.require(valid, name, "Write a finite number.")
        return values

    def block(self, name: str) -> np.ndarray:
        """A matrix from a column of lists, which may be nested, or of single numbers."""
        entries = self.typed(name)
        if not is_list(entries.type):
            return self.numbers(name)[:, None]
        while is_list(entries.type):
            self._require_entries(to_numpy(entries.is_valid()), name, "Fill it in.")
            lengths = to_numpy(pc.list_value_length(entries))
            remedy = f"Every list needs as many entries as the first, {lengths[0]}."
            self._require_entries(lengths == lengths[0], name, remedy)
            entries = plain(entries.flatten())
        if not is_number(entries.type):
            self.refuse(0, name, "Write a list of numbers.")
        if entries.null_count:
            self._require_entries(to_numpy(entries.is_valid()), name, "Fill in every entry.")
        values = to_numpy(entries)
        self._require_entries(np.isfinite(values), name, "Write finite numbers.")
        return values.reshape(len(self), -1)

    def matrix(self, role: str) -> np.ndarray:
        """A role's values, from one column of lists or several of numbers."""
        if role in self.columns.single:
            return self.block(self.columns.single[role])
        return np.stack([self.numbers(name) for name in self.columns.of(role)], axis=1)

    def flags(self, name: str) -> np.ndarray:
        """True or false for each row. A gap is false."""
        raw = self.raw(name)
        if pa.types.is_boolean(raw.type):
            return to_numpy(pc.and_kleene(raw, raw.is_valid()))
        coded = self.categories(name)
        codes, true = to_numpy(coded.indices), matches(coded.dictionary, _TRUE)
        valid = true | matches(coded.dictionary, _FALSE)
        self.require(valid[codes], name, "Write true or false, or 1 or 0.")
        return true[codes]

    def categories(self, name: str) -> pa.DictionaryArray:
        """The column as text, in which a gap is the empty text."""
        if pa.types.is_nested(self.raw(name).type):
            self.refuse(0, name, "Write a single value.")
        coded = self.raw(name).dictionary_encode(null_encoding="encode")
        spellings = pc.coalesce(coded.dictionary.cast(pa.string()), text_scalar(""))
        return spellings.dictionary_encode().take(coded.indices)

    def hashes(self, name: str) -> np.ndarray:
        ids = self.present(name)
        if pa.types.is_nested(ids.type):
            self.refuse(0, name, "An id is one number or text.")
        if pa.types.is_floating(ids.type):
            values = to_numpy(ids)
            exact = np.abs(values) <= 2.0 ** (np.finfo(values.dtype).nmant + 1)
            self.require(exact, name, "An id this large has lost digits. Store ids as text.")
        return hash_column(ids)

    def require(self, valid: np.ndarray | np.bool_, name: str, remedy: str) -> None:
        if not valid.all():
            self.refuse(int(valid.argmin()), name, remedy)

    def refuse(self, row: int, name: str, remedy: str) -> NoReturn:
        value = self.raw(name)[row].as_py()
        found = "no value" if value is None else f"{value!r:.100}"
        raise InputError(f"Column {name!r} has {found} in {self.place(row)}. {remedy}")

    def place(self, row: int) -> str:
        place = self.origin.place(int(self.rows[row]))
        ids = self._raw.get(self.columns.single.get("episode", ""))
        if ids is None or not ids[row].is_valid:
            return place
        return f"{place} (episode {ids[row].as_py()!r:.100})"

    def _require_entries(self, valid: np.ndarray, name: str, remedy: str) -> None:
        if not valid.all():
            self.refuse(int(valid.argmin()) * len(self) // len(valid), name, remedy)
