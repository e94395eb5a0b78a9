"""Rewrites decimal commas and grouped digits as plain numbers, or refuses where it cannot tell."""

from collections.abc import Sequence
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

    def to_points(self, table: pa.Table, wanted: Sequence[str]) -> pa.Table:
        """The wanted columns, with their numbers written plainly."""
        every = list(map(plain, table.columns))
        if self._mark != "," and not any(map(_may_be_marked, every)):
            return table.select(wanted)
        marks = list(map(_possible_marks, every))
        if self._mark is None:
            self._mark = "," if "," in marks and "." not in marks else "."
        places = {name: place for place, name in enumerate(table.column_names)}
        columns = [self._plain(name, every[places[name]], marks[places[name]]) for name in wanted]
        return pa.Table.from_arrays(columns, wanted)

    def _plain(self, name: str, texts: pa.Array, marks: str) -> pa.Array:
        foreign = "." if self._mark == "," else ","
        if marks == ".," and (unclear := texts.filter(pc.match_substring(texts, foreign))):
            raise InputError(
                f"Column {name!r} of {self._path} has {unclear[0].as_py()!r}, where the mark may "
                "be a decimal mark or may group thousands. Save numbers without grouping, and "
                "with one decimal mark throughout."
            )
        if str(self._mark) not in marks or (self._mark == "." and not _may_be_marked(texts)):
            return texts
        bare = pc.replace_substring_regex(texts, f"[{foreign}]|{_SPACE}", "")
        return pc.replace_substring(bare, ",", ".")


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
