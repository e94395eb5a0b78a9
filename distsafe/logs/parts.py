"""Cuts a large log into parts that each hold whole episodes and whole units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import plain, run_starts, to_arrow, to_numpy
from distsafe.logs.cells import Cells
from distsafe.logs.episodes import TWO_UNITS
from distsafe.logs.formats import parquet
from distsafe.logs.formats.files import reading
from distsafe.logs.hashing import hash_integers, mix
from distsafe.logs.rows import Rows, joined, named_batches

_ROW = "distsafe_row"
_PARTS_PER_ROW_GROUP = 8
"""Reading starts at a row group's beginning, so many parts in one would take quadratic time."""


@dataclass(frozen=True)
class Stretch:
    path: Path
    spelling: Mapping[str, str]
    start: int
    stop: int


@dataclass(frozen=True)
class InPlace:
    """Consecutive rows of the user's Parquet files."""

    first_row: int
    stretches: Sequence[Stretch]

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for stretch in self.stretches:
            own = [stretch.spelling[name] for name in names]
            with reading(stretch.path):
                batches = parquet.read_rows(stretch.path, own, stretch.start, stretch.stop)
                yield from named_batches(batches, own, names)

    def load(self, names: Sequence[str]) -> tuple[pa.Table, np.ndarray]:
        table = joined(list(self.batches(names)))
        return table, self.first_row + np.arange(len(table))


@dataclass(frozen=True)
class Spilled:
    """A scratch file of Arrow streams, end to end."""

    path: Path

    def append(self, table: pa.Table) -> None:
        with self.path.open("ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    def load(self, names: Sequence[str]) -> tuple[pa.Table, np.ndarray]:
        pieces = []
        with reading(f"{self.path} (on a cluster, set TMPDIR to a folder that every node sees)"):
            file = pa.memory_map(str(self.path))
        with file:
            while file.tell() < file.size():
                pieces.append(pa.ipc.open_stream(file).read_all().select([*names, _ROW]))
        table = joined(pieces)
        return table.select(names), to_numpy(plain(table[_ROW]))


Part = InPlace | Spilled


def cut(rows: Rows, decisions: int, part_rows: int, scratch: Path) -> Sequence[Part]:
    """Parts of about `part_rows`. All of `rows` must have been read once."""
    single = rows.columns.single
    group = single.get("unit") or single.get("episode")
    parts: Sequence[Part] = _in_place(rows, decisions, part_rows, group)
    if not parts or (group and _key_in_two_parts(rows, parts, group, decisions) is not None):
        parts = _spill(rows, -(-decisions // part_rows), part_rows, group, scratch)
    if "unit" in single and "episode" in single:
        _require_one_unit_each(rows, parts, decisions)
    return parts


def _in_place(rows: Rows, decisions: int, part_rows: int, group: str | None) -> list[InPlace]:
    paths = [table.parquet for table in rows.tables if table.parquet]
    sizes = np.array([size for path in paths for size in parquet.group_sizes(path)])
    if len(paths) < len(rows.tables) or sizes.max() > _PARTS_PER_ROW_GROUP * part_rows:
        return []
    spans = pairwise([*rows.origin.first_rows, decisions])
    files = list(zip(paths, rows.spellings, spans, strict=True))

    def between(start: int, stop: int) -> InPlace:
        stretches = [
            Stretch(path.resolve(), spelling, max(start - first, 0), min(stop, end) - first)
            for path, spelling, (first, end) in files
            if max(start, first) < min(stop, end)
        ]
        return InPlace(start, stretches)

    group_starts = np.cumsum(sizes) - sizes
    bounds = [0]
    while (bound := bounds[-1] + part_rows) < decisions:
        nearest = int(group_starts[np.abs(group_starts - bound).argmin()])
        bound = nearest if abs(nearest - bound) < part_rows // 2 else bound
        bounds.append(_end_of_run(rows, between(bound - 1, decisions), group) if group else bound)
    return [between(start, stop) for start, stop in pairwise([*bounds, decisions]) if start < stop]


def _end_of_run(rows: Rows, rest: InPlace, name: str) -> int:
    """The first row whose id is not that of the first row of `rest`."""
    row, first = rest.first_row, None
    for batch in rest.batches([name]):
        keys = rows.cells([batch], row).hashes(name)
        first = keys[0] if first is None else first
        if (keys != first).any():
            return row + int(np.argmax(keys != first))
        row += len(batch)
    return row


def _key_in_two_parts(rows: Rows, parts: Sequence[Part], name: str, most: int) -> np.uint64 | None:
    seen, count = np.empty(most, np.uint64), 0  # only the pages that get filled take memory
    for number, part in enumerate(parts, 1):
        keys = cells_of(rows, part, [name]).hashes(name)
        keys = np.sort(keys[run_starts(keys)])
        keys = keys[run_starts(keys)]
        seen[count : count + len(keys)] = keys
        count += len(keys)
        # A shuffled log gives itself away at once.
        if number in (2, len(parts)):
            seen[:count].sort()
            if (repeated := seen[1:count] == seen[: count - 1]).any():
                return seen[repeated.argmax()]
    return None


def _require_one_unit_each(rows: Rows, parts: Sequence[Part], decisions: int) -> None:
    episode, unit = rows.columns.single["episode"], rows.columns.single["unit"]
    if (key := _key_in_two_parts(rows, parts, episode, decisions)) is not None:
        for part in parts:
            cells = cells_of(rows, part, rows.columns.of("episode", "unit"))
            cells.require(cells.hashes(episode) != key, unit, TWO_UNITS)


def cells_of(rows: Rows, part: Part, names: list[str]) -> Cells:
    return Cells(*part.load(names), rows.columns, rows.origin)


def _spill(
    rows: Rows, count: int, part_rows: int, group: str | None, scratch: Path
) -> list[Spilled]:
    """Deals the rows out by a hash of their id, keeping their order."""
    parts = [Spilled(scratch / f"{number}.arrows") for number in range(count)]
    for cells in rows.in_chunks(rows.columns.names, part_rows):
        keys = cells.hashes(group) if group else hash_integers(cells.rows)
        # Mixed again, so that a part is not tied to the search or the test side of the split.
        homes = (mix(keys) % np.uint64(count)).astype(np.min_scalar_type(count))
        table = cells.table().append_column(_ROW, to_arrow(cells.rows))
        table = table.take(to_arrow(np.argsort(homes, stable=True)))
        sizes = np.bincount(homes, minlength=count)
        try:
            for part, size, end in zip(parts, sizes, np.cumsum(sizes), strict=True):
                if size:
                    part.append(table.slice(end - size, size))
        except OSError as error:
            raise InputError(
                f"Cannot write a working copy of the log to {scratch}: {error}. Set TMPDIR to a "
                "folder with room for it."
            ) from None
    return [part for part in parts if part.path.exists()]
