"""Rewrites decimal commas and grouped digits as plain numbers, or refuses where it cannot tell."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from distsafe.errors import InputError
from distsafe.logs.arrays import matches, plain, text_bytes

_SPACE = "[ '\u2019\u00a0\u202f]"


def _number(mark: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(([{group}]|{_SPACE})\d{{3}})+"
    return rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"


_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}


class DecimalMarks:
    """A file has decimal commas if some column can only be read so, and none only with points."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._mark: str | None = None

    def to_points(self, table: pa.Table) -> pa.Table:
        columns = dict(zip(table.column_names, map(plain, table.columns), strict=True))
        if self._mark != "," and not any(map(_may_be_marked, columns.values())):
            return table
        marks = {name: _possible_marks(texts) for name, texts in columns.items()}
        if self._mark is None:
            self._mark = "," if "," in marks.values() and "." not in marks.values() else "."
        for name, texts in columns.items():
            if marks[name] == ".," and (unclear := self._unclear(texts)):
                raise InputError(
                    f"Column {name!r} of {self._path} has {unclear!r}, where the mark may be a "
                    "decimal mark or may group thousands. Save numbers without grouping, and "
                    "with one decimal mark throughout."
                )
            if self._mark in marks[name]:
                group = "." if self._mark == "," else ","
                bare = pc.replace_substring_regex(texts, f"[{group}]|{_SPACE}", "")
                columns[name] = pc.replace_substring(bare, ",", ".")
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _unclear(self, texts: pa.Array) -> str | None:
        """A value like 1.234 whose mark is not the file's decimal mark."""
        foreign = "." if self._mark == "," else ","
        found = texts.filter(pc.match_substring(texts, foreign))
        return found[0].as_py() if len(found) else None


def _may_be_marked(texts: pa.Array) -> bool:
    data, _ = text_bytes(texts)
    return bool(((data == ord(",")) | (data == ord(" ")) | (data == ord("'")) | (data > 127)).any())


def _possible_marks(texts: pa.Array) -> str:
    """The decimal marks with which every value is a number."""
    texts = texts.drop_null()
    return "".join(
        mark
        for mark, number in _NUMBERS.items()
        if matches(texts[:64], number).all() and matches(texts, number).all()
    )
