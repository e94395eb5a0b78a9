"""Works out a log's action space from all of its rows, a batch at a time."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from distsafe import limits
from distsafe.errors import InputError
from distsafe.logs.actions import Actions, coded_actions, is_vector, spelling_of
from distsafe.logs.arrays import to_numpy
from distsafe.logs.cells import Cells
from distsafe.logs.columns import Columns, fold
from distsafe.logs.log import ActionSpace, Label
from distsafe.logs.options import LogOptions
from distsafe.logs.positions import Positions

_PER_ACTION = ("probs", "target_probs", "mask")
_FEW_LEVELS = 100


class ActionSurvey:
    def __init__(self, columns: Columns, options: LogOptions) -> None:
        if options.actions is not None:
            if options.actions < 1:
                raise InputError(f"--actions is {options.actions}. Give at least 1.")
            _require_few(options.actions)
        self._columns, self._options = columns, options
        self._seen: set[str] = set()
        self._entries: dict[str, list[str]] = {}
        self._positions = Positions()
        self._rows = 0
        self._dimensions = options.space.dimensions if options.space else 0
        self._fractional = False

    @property
    def roles(self) -> list[str]:
        """The roles that `add` reads from batches after the first."""
        matching = self._positional() and not _are_integers(self._seen)
        return ["action", *(Positions.ROLES if matching else ())]

    def add(self, cells: Cells) -> None:
        if not self._rows:
            self._entries = {role: e for role in _PER_ACTION if (e := _entries(cells, role))}
        self._rows += len(cells)
        if self._dimensions:
            return
        discrete = self._options.space or self._options.actions
        if _has_fractions(cells) and not discrete:
            self._fractional = True
            if is_vector(cells):
                self._dimensions = cells.matrix("action").shape[1]
                return
        codes, distinct = coded_actions(cells)
        if self._fractional and max(len(distinct), len(self._seen)) > _FEW_LEVELS:
            self._dimensions = 1
            return
        _require_few(len(distinct))
        spellings = [spelling_of(value) for value in distinct.to_pylist()]
        self._seen.update(spellings)
        _require_few(len(self._seen))
        if self._positional() and not _are_integers(self._seen):
            self._positions.add(cells, codes, spellings, self._positional())

    def result(self) -> Actions:
        entries = {role: self._named(role) for role in self._entries}
        entries = {role: named for role, named in entries.items() if named}
        if self._dimensions or (self._fractional and not entries and self._is_continuous()):
            if roles := self._positional():
                raise InputError(
                    f"The actions are continuous, so {self._columns.of(roles[0])[0]!r} cannot "
                    "hold a value for each. Log the density of the action in 'prob' or 'logp'."
                )
            return Actions(ActionSpace(dimensions=self._dimensions or 1), {})
        if (roles := self._positional()) and not _are_integers(self._seen):
            order = self._positions.labels(self._columns, roles, len(entries[roles[0]]))
            entries |= dict.fromkeys(roles, order)
        if len({frozenset(named) for named in entries.values()}) > 1:
            sizes = [f"{len(e)} in {self._columns.of(role)[0]!r}" for role, e in entries.items()]
            raise InputError(
                f"The columns disagree on the actions: {', '.join(sizes)}. Give each of them one "
                "entry for every action, named alike."
            )
        return arranged(self._labels(next(iter(entries.values()), [])), entries, self._options)

    def _labels(self, listed: list[str]) -> list[str]:
        count, name = self._options.actions, self._columns.of("action")[0]
        labels = listed or list(self._seen)
        if count is None:
            return labels
        if listed and len(listed) != count:
            raise InputError(f"--actions is {count}, but the log lists {len(listed)}. Drop it.")
        if not listed and _are_integers(labels):
            return [str(position) for position in range(count)]
        if len(labels) > count:
            raise InputError(f"--actions is {count}, but {name!r} has {len(labels)}. Raise it.")
        return labels + [f"unlogged_{extra}" for extra in range(len(labels), count)]

    def _positional(self) -> list[str]:
        return [role for role, entries in self._entries.items() if _are_positions(entries)]

    def _named(self, role: str) -> list[str]:
        """The actions that a role's entries stand for; none if `prob_click`, say, names none."""
        entries = self._entries[role]
        if _are_positions(entries):
            return entries
        folded = {fold(label): label for label in self._seen}
        named = [
            entry if entry in self._seen else folded.get(fold(entry), entry) for entry in entries
        ]
        return named if self._seen.intersection(named) else []

    def _is_continuous(self) -> bool:
        """Taking a probability for a density, or the reverse, would void a certificate."""
        if 5 * len(self._seen) <= self._rows:
            raise InputError(
                f"Column {self._columns.of('action')[0]!r} has fractions but only "
                f"{len(self._seen)} distinct values. If they are a fixed set of choices, give "
                "their number with --actions. If the action is continuous, call it 'action_0'."
            )
        return True


def arranged(spellings: list[str], entries: dict[str, list[str]], options: LogOptions) -> Actions:
    """The space of these actions, sorted, after those of the policy if there is one."""
    own: Sequence[Label] = (
        sorted(map(int, spellings)) if _are_integers(spellings) else sorted(spellings)
    )
    first = options.space.labels if options.space else ()
    known = {spelling_of(label) for label in first}
    labels = (*first, *(label for label in own if str(label) not in known))
    if first and len(labels) == len(first) + len(own):
        raise InputError(
            f"The policy's actions, such as {first[0]!r}, are not the log's, such as {own[0]!r}. "
            "Name the actions alike."
        )
    _require_few(len(labels))
    place = {spelling_of(label): position for position, label in enumerate(labels)}
    places = {role: np.array([place[entry] for entry in named]) for role, named in entries.items()}
    return Actions(ActionSpace(labels), places)


def _entries(cells: Cells, role: str) -> list[str]:
    if role in cells.columns.single:
        return [str(position) for position in range(cells.matrix(role).shape[1])]
    return [spelling_of(suffix) for suffix in cells.columns.spread.get(role, {})]


def _has_fractions(cells: Cells) -> bool:
    if is_vector(cells):
        kinds = [cells.typed(name).type for name in cells.columns.of("action")]
        return not any(map(pa.types.is_string, kinds)) and cells.matrix("action").dtype.kind == "f"
    name = cells.columns.single["action"]
    labelled = pa.types.is_string(cells.present(name).type) and not cells.origin.untyped
    if labelled or not pa.types.is_floating(cells.typed(name).type):
        return False
    cells.numbers(name)
    values = to_numpy(cells.typed(name))
    return bool((values != np.rint(values)).any())


def _are_positions(entries: list[str]) -> bool:
    return entries == [str(position) for position in range(len(entries))]


def _are_integers(spellings: Sequence[str] | set[str]) -> bool:
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", spelling) for spelling in spellings)


def _require_few(count: int) -> None:
    limits.require_within(count, limits.ACTIONS, "actions", "Group them into fewer.")
