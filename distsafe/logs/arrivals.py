"""Episodes' rewards in the order in which the episodes began, from a file that is still growing."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import matches, text_array, to_arrow
from distsafe.logs.columns import fold, reward_columns
from distsafe.logs.declared import Declared
from distsafe.logs.episodes import group_episodes, read_steps
from distsafe.logs.formats.files import open_tables
from distsafe.logs.formats.table import Table, in_memory
from distsafe.logs.log import ActionSpace, Log
from distsafe.logs.observations import Observations
from distsafe.logs.options import LogOptions
from distsafe.logs.returns import ReturnScale
from distsafe.logs.rows import Rows
from distsafe.logs.text import NUMBER


@dataclass(frozen=True)
class Arrivals:
    log: Log
    """Only its episodes and rewards mean anything. Of a unit it has only the first episode."""
    finished: np.ndarray
    marks_ends: bool
    declared: Declared

    def returns(self, scale: ReturnScale, unfinished: float) -> np.ndarray:
        """Scaled, with a stand-in for each that is not known yet."""
        returns = np.full(self.log.episodes, unfinished)
        returns[self.finished] = scale.returns(self.log.take(self.finished))
        return returns


def read_arrivals(source: Any, options: LogOptions) -> Arrivals:
    """From a log, or a column of returns. Without times, and among equal ones, file order holds."""
    rows = Rows(_tables(source, options), partial(reward_columns, options=options))
    cells, single = rows.cells(list(rows.batches(rows.columns.names))), rows.columns.single
    episodes = group_episodes(cells, int(read_steps(cells).min()) if "step" in single else 0, False)
    finished = np.ones(len(episodes.keys), bool)
    if "terminated" in single:
        marks = [cells.flags(name) for name in rows.columns.of("terminated", "truncated")]
        finished = episodes.arranged(np.any(marks, axis=0))[episodes.offsets[1:] - 1]
    if "episode" not in single and not finished.all():
        episodes.terminated()
    if len(cells) > len(episodes.keys) and fold(single["reward"]) in ("return", "returns"):
        raise InputError(
            f"Episodes have several rows, and {single['reward']!r} would be summed over them. Give "
            "one row an episode, or a reward column."
        )
    blank = np.zeros(len(cells))
    log = Log(
        episodes.offsets,
        ActionSpace(),
        Observations.of_matrix(np.empty((len(cells), 0))),
        actions=blank,
        rewards=episodes.arranged(cells.numbers(single["reward"])).astype(np.float64),
        logp=blank,
        keys=episodes.keys,
        units=episodes.units(),
        start_times=episodes.times()[0],
        ids=episodes.ids(),
    )
    keys = [episodes.first_rows, *([] if log.start_times is None else [log.start_times])]
    order = np.lexsort(keys)
    if log.units is not None:
        order = order[np.sort(np.unique(log.units[order], return_index=True)[1])]
    return Arrivals(log.take(order), finished[order], "terminated" in single, rows.declared)


def _tables(source: Any, options: LogOptions) -> list[Table]:
    listed = isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1
    if listed and np.asarray(source).dtype.kind in "biuf":
        return [_column("the returns", np.asarray(source))]
    return list(map(_with_header, open_tables(source, replace(options, need_observations=False))))


def _with_header(table: Table) -> Table:
    """A file of bare numbers, whose first would otherwise be taken for a column's name."""
    names = table.head.column_names
    if not table.untyped or len(names) > 1 or not matches(text_array(names), NUMBER).all():
        return table
    try:
        return _column(table.name, np.loadtxt(table.name, ndmin=1, encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"Cannot read {table.name}: {error}. Write one return a line.") from None


def _column(name: str, returns: np.ndarray) -> Table:
    return in_memory(name, pa.Table.from_arrays([to_arrow(returns.astype(np.float64))], ["return"]))
