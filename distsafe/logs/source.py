"""Opens a log of any format and size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from distsafe.logs.columns import log_columns, observation_columns
from distsafe.logs.formats.files import open_tables
from distsafe.logs.layout import Survey, find_text_columns, observations_of
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.logs.options import LogOptions
from distsafe.logs.rows import Rows


@dataclass(frozen=True)
class LogSource:
    """A log in parts that each hold whole episodes and whole units. It can be pickled."""

    space: ActionSpace
    decisions: int
    return_range: tuple[float, float] | None
    min_reward: float | None
    parts: Sequence[Any]
    _log: Log

    def read(self, part: Any) -> Log:
        return self._log

    def read_all(self) -> Log:
        return Log.concatenate([self.read(part) for part in self.parts])


@contextmanager
def open_log(log: Any, options: LogOptions | None = None) -> Iterator[LogSource]:
    options = options or LogOptions()
    if isinstance(log, Log):
        yield LogSource(log.space, log.decisions, None, None, (0,), log)
        return
    rows = Rows(open_tables(log, options), partial(log_columns, options=options))
    cells = rows.cells(list(rows.batches(rows.columns.names)))
    survey = Survey(rows.columns, options)
    survey.add(cells)
    log = survey.layout().read(cells, by_key=True)
    declared = rows.declared
    yield LogSource(log.space, log.decisions, declared.return_range, declared.min_reward, (0,), log)


def read_observations(table: Any, options: LogOptions) -> tuple[Observations, np.ndarray | None]:
    """The observations and the mask of every row, in the order of the file."""
    rows = Rows(open_tables(table, options), partial(observation_columns, options=options))
    cells = rows.cells(list(rows.batches(rows.columns.names)))
    mask = cells.matrix("mask").astype(bool) if rows.columns.of("mask") else None
    return observations_of(cells, find_text_columns(cells, options)), mask
