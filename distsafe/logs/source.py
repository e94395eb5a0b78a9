"""Opens a log of any format and size."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from distsafe.errors import unknown_name
from distsafe.logs.cells import Cells, Origin
from distsafe.logs.columns import Columns, log_columns, observation_columns
from distsafe.logs.declared import Declared
from distsafe.logs.formats.files import open_tables, reading
from distsafe.logs.labels import mask_of, relabelled
from distsafe.logs.layout import Layout, Survey, find_text_columns, observations_of
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.logs.options import LogOptions
from distsafe.logs.parts import Part, cells_of, cut
from distsafe.logs.probabilities import Choices, read_choices
from distsafe.logs.rows import Rows

HELD_DECISIONS = 2_000_000
HELD_BYTES = 200_000_000
"""A log within both of these is held in memory. A larger one comes in parts of half the size."""


@dataclass(frozen=True)
class _Streamed:
    layout: Layout
    columns: Columns
    origin: Origin
    rounding: float
    """Of the whole log: a part by itself may not show that it is rounded."""

    def read(self, part: Part) -> Log:
        cells = Cells(*part.load(self.columns.names), self.columns, self.origin)
        return replace(self.layout.read(cells, by_key=False), rounding=self.rounding)


@dataclass(frozen=True)
class LogSource:
    """A log in parts that each hold whole episodes and whole units. It can be pickled."""

    space: ActionSpace
    decisions: int
    parts: Sequence[Any]
    _declared: Declared
    _content: Log | _Streamed

    @property
    def return_range(self) -> tuple[float, float] | None:
        return self._declared.return_range

    @property
    def min_reward(self) -> float | None:
        return self._declared.min_reward

    def read(self, part: Any) -> Log:
        return self._content if isinstance(self._content, Log) else self._content.read(part)

    def read_all(self) -> Log:
        return _in_key_order(Log.concatenate([self.read(part) for part in self.parts]))


@contextmanager
def open_log(log: Any, options: LogOptions | None = None) -> Iterator[LogSource]:
    """`log` is a file, folder, glob, list of those, table, frame, data set or `Log`."""
    options = options or LogOptions()
    if isinstance(log, Log):
        yield _held(_as_asked(log, options), Declared())
        return
    rows = Rows(open_tables(log, options), partial(log_columns, options=options))
    survey = Survey(rows.columns, options)
    with reading(rows.tables[0].name):
        found = _read_if_small(rows, survey, options)
    if isinstance(found, Log):
        yield _held(found, rows.declared)
        return
    with tempfile.TemporaryDirectory(prefix="distsafe-") as scratch:
        yield _in_parts(rows, survey, found, Path(scratch))


def read_observations(table: Any, options: LogOptions) -> tuple[Observations, np.ndarray | None]:
    """The observations and the mask of every row, in the order of the file."""
    rows = Rows(open_tables(table, options), partial(observation_columns, options=options))
    names = rows.columns.names or rows.tables[0].head.column_names[:1]
    cells = rows.cells(list(rows.batches(names)))
    with reading(rows.tables[0].name):
        texts = find_text_columns(cells, options)
        return observations_of(cells, texts, options.exact_whole_numbers), mask_of(cells, options)


def _read_if_small(rows: Rows, survey: Survey, options: LogOptions) -> Log | int:
    """The whole log, or else the number of rows for each part."""
    batches, count, size = [], 0, 0
    for batch in rows.batches(rows.columns.names):
        batches.append(batch)
        count, size = count + len(batch), size + batch.nbytes
        if count > HELD_DECISIONS or size > HELD_BYTES:
            survey.start(rows.cells(batches[:1]))
            return max(1, min(HELD_DECISIONS, HELD_BYTES * count // size) // 2)
    cells = rows.cells(batches)
    batches.clear()
    survey.start(cells)
    survey.add(cells)
    return survey.layout().read(cells, options.need_key_order or "episode" in rows.columns.single)


def _in_parts(rows: Rows, survey: Survey, part_rows: int, scratch: Path) -> LogSource:
    decisions = 0
    for cells in rows.in_chunks(survey.names(rows.have_fixed_types), part_rows):
        survey.add(cells)
        decisions += len(cells)
    layout, parts = survey.layout(), cut(rows, decisions, part_rows, scratch)
    names = rows.columns.of(*Choices.ROLES)
    rounding = max(read_choices(cells_of(rows, p, names), layout.actions).rounding for p in parts)
    streamed = _Streamed(layout, rows.columns, rows.origin, rounding)
    return LogSource(layout.actions.space, decisions, parts, rows.declared, streamed)


def _held(log: Log, declared: Declared) -> LogSource:
    return LogSource(log.space, log.decisions, (0,), declared, log)


def _as_asked(log: Log, options: LogOptions) -> Log:
    for name in options.extras:
        if name not in log.extras:
            raise unknown_name("column", name, log.extras)
    return _in_key_order(relabelled(log, options))


def _in_key_order(log: Log) -> Log:
    ordered = (log.keys[1:] >= log.keys[:-1]).all()
    return log if ordered else log.take(np.argsort(log.keys, stable=True))
