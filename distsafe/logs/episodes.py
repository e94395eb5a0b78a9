"""Groups rows into episodes and checks that each is whole."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from distsafe.logs.arrays import count_distinct, run_starts, to_arrow
from distsafe.logs.cells import Cells
from distsafe.logs.hashing import hash_integers
from distsafe.logs.log import offsets_of
from distsafe.logs.times import read_times, require_clock

_NAME_EPISODES = (
    "If rows form episodes, name their ids with --column episode=NAME. If not, rename this column."
)


@dataclass(frozen=True)
class Episodes:
    cells: Cells
    order: np.ndarray | None
    """The table's rows in episode order, or None to leave them as they are."""
    offsets: np.ndarray
    keys: np.ndarray

    def arranged(self, values: np.ndarray) -> np.ndarray:
        """In episode order, and never a view of the caller's table."""
        if self.order is None:
            return np.require(values, requirements=["C", "OWNDATA", "WRITEABLE"])
        return values.take(self.order, axis=0)

    @property
    def first_rows(self) -> np.ndarray:
        return self.offsets[:-1] if self.order is None else self.order[self.offsets[:-1]]

    def require(self, valid: np.ndarray, name: str, remedy: str) -> None:
        """Like `Cells.require`, for rows in episode order."""
        if not valid.all():
            row = int(valid.argmin())
            self.cells.refuse(row if self.order is None else int(self.order[row]), name, remedy)

    def ids(self) -> pa.Array:
        if name := self.cells.columns.single.get("episode"):
            return self.cells.raw(name).take(to_arrow(self.first_rows))
        return to_arrow(self.cells.rows[self.first_rows] + 1)

    def units(self) -> np.ndarray | None:
        if not (name := self.cells.columns.single.get("unit")):
            return None
        units = self.arranged(self.cells.hashes(name))
        first = units[self.offsets[:-1]]
        self.require(units == np.repeat(first, np.diff(self.offsets)), name, TWO_UNITS)
        return first

    def times(self) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """Of each episode's first decision, and of its latest."""
        single = self.cells.columns.single
        if "time" not in single:
            return None, None
        times = read_times(self.cells, single["time"])
        if not self.cells.columns.time_was_named:
            require_clock(times, self.first_rows, single["time"])
        times = self.arranged(times)
        if "step" not in single:
            forward = np.diff(times, prepend=0) >= 0
            forward[self.offsets[:-1]] = True
            remedy = (
                "That is before the episode's previous row. Add a step column, or sort by time."
            )
            self.require(forward, single["time"], remedy)
        return times[self.offsets[:-1]], np.maximum.reduceat(times, self.offsets[:-1])

    def terminated(self) -> np.ndarray | None:
        single = self.cells.columns.single
        last = self.offsets[1:] - 1
        ends = {}
        for role in ("terminated", "truncated"):
            if role in single:
                marks = self.arranged(self.cells.flags(single[role]))
                ends[role] = marks[last]
                marks[last] = False
                remedy = "The episode goes on after this end. Give each episode an id of its own."
                self.require(~marks, single[role], remedy)
        if "terminated" not in ends:
            return ~ends["truncated"] if ends else None
        ended = np.ones(len(self.cells), bool)
        ended[last] = ends["terminated"] | ends.get("truncated", False)
        cut_off = (
            "That is its last row, so the episode was cut off. Export whole episodes, chosen by "
            "when they began: dropping unfinished ones favours short episodes. If a time limit "
            "ended it, mark that in a truncated column."
        )
        self.require(
            ended, single["terminated"], cut_off if "episode" in single else _NAME_EPISODES
        )
        return ends["terminated"]


TWO_UNITS = "Other rows of the episode have another unit. Give each episode an id of its own."


def group_episodes(cells: Cells, first_step: int, by_key: bool) -> Episodes:
    """With `by_key` the episodes come in the order of their keys, and otherwise in any order."""
    single = cells.columns.single
    steps = read_steps(cells) if "step" in single else None
    if "episode" not in single:
        if steps is not None and 1 < count_distinct(steps) < len(steps):
            cells.require(steps == steps.min(), single["step"], _NAME_EPISODES)
        keys = hash_integers(cells.rows + 1)
        order = np.argsort(keys) if by_key else None
        offsets = np.arange(len(cells) + 1)
        return Episodes(cells, order, offsets, keys if order is None else keys[order])
    episodes = _by_id(cells, cells.hashes(single["episode"]), by_key)
    if steps is not None:
        return _by_step(episodes, steps - first_step)
    _refuse_reused_ids(episodes)
    return episodes


def _refuse_reused_ids(episodes: Episodes) -> None:
    """Files that each number their episodes afresh would merge. Cuts split only a few."""
    cells, starts = episodes.cells, episodes.offsets[:-1]
    if (files := len(cells.origin.files)) < 2:
        return
    file = episodes.arranged(np.searchsorted(cells.origin.first_rows, cells.rows, side="right"))
    spread = np.maximum.reduceat(file, starts) - np.minimum.reduceat(file, starts)
    if spread.sum() >= max(files, len(spread) / 20):  # Each cut adds 1 for an episode it splits.
        cells.refuse(
            int(episodes.first_rows[spread.argmax()]),
            cells.columns.single["episode"],
            "That id, like many others, is in another file too. If those are different episodes, "
            "give each an id of its own. If they are one, add a step column.",
        )


def read_steps(cells: Cells) -> np.ndarray:
    name = cells.columns.single["step"]
    steps = cells.numbers(name)
    if steps.dtype.kind == "f":
        whole = (steps == np.rint(steps)) & (np.abs(steps) < 2.0**53)
        cells.require(whole, name, "Number the steps 0, 1, 2, ...")
    return steps.astype(np.int64, copy=False)


def _by_id(cells: Cells, row_keys: np.ndarray, by_key: bool) -> Episodes:
    """Sorts runs of rows, which are far fewer than rows unless the file is shuffled."""
    starts = run_starts(row_keys)
    keys, bounds = row_keys[starts], np.append(starts, len(cells))
    distinct = len(run_starts(np.sort(keys))) == len(keys)
    if distinct and not by_key:
        return Episodes(cells, None, bounds, keys)
    runs = np.argsort(keys, stable=not distinct)
    keys, lengths = keys[runs], np.diff(bounds)[runs]
    bounds = offsets_of(lengths)
    order = np.arange(len(cells)) + np.repeat(starts[runs] - bounds[:-1], lengths)
    first_runs = run_starts(keys)
    return Episodes(cells, order, np.append(bounds[first_runs], len(cells)), keys[first_runs])


def _by_step(episodes: Episodes, steps: np.ndarray) -> Episodes:
    cells, offsets = episodes.cells, episodes.offsets
    starts = np.repeat(offsets[:-1], np.diff(offsets))
    expected = np.arange(len(cells)) - starts
    found = episodes.arranged(steps)
    if np.array_equal(found, expected):
        return episodes
    order = episodes.arranged(np.arange(len(cells)))[np.lexsort((found, starts))]
    if (wrong := np.flatnonzero(steps[order] != expected)).size:
        row, name = int(order[wrong[0]]), cells.columns.single["step"]
        gap = int(steps[row] - expected[wrong[0]])
        remedy = (
            f"Step {int(read_steps(cells)[row]) - gap} is missing. Export whole episodes."
            if gap > 0
            else "That step is repeated. Remove duplicate rows, or give each episode its own id."
        )
        cells.refuse(row, name, remedy)
    return Episodes(cells, order, offsets, episodes.keys)
