"""Works out a log's action space from all of its rows, a batch at a time."""

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.actions import Actions, coded_actions, is_vector, spelling_of
from distsafe.logs.cells import Cells
from distsafe.logs.columns import PROBABILITY_ROLES, Columns
from distsafe.logs.labels import (
    PER_ACTION,
    are_integers,
    are_positions,
    arranged,
    entries_of,
    in_order,
    matched,
    require_few,
    require_same_kind,
)
from distsafe.logs.log import ActionSpace, Label
from distsafe.logs.options import LogOptions
from distsafe.logs.positions import Positions

_FEW_LEVELS = 100


class ActionSurvey:
    def __init__(self, columns: Columns, options: LogOptions) -> None:
        if options.actions is not None:
            if options.actions < 1:
                raise InputError(f"--actions is {options.actions}. Give at least 1.")
            require_few(options.actions)
        self._columns, self._options = columns, options
        self._seen: set[str] = set()
        self._entries: dict[str, list[str]] = {}
        self._positions = Positions()
        self._rows = 0
        self._width = 1
        self._continuous = self._may_be_continuous = False
        self.roles = ["action"]
        """The roles that `add` reads."""

    def start(self, first: Cells) -> None:
        self._entries = {role: e for role in PER_ACTION if (e := entries_of(first, role))}
        numbered = all(pa.types.is_integer(first.raw(n).type) for n in self._columns.of("action"))
        if self._positional() and (is_vector(first) or not numbered):
            self.roles += PROBABILITY_ROLES

    def add(self, cells: Cells) -> None:
        self._rows += len(cells)
        if self._continuous:
            return
        if (floats := _floats(cells)) is not None:
            self._width, fractions = floats.shape[1], bool((floats != np.rint(floats)).any())
            self._continuous = fractions and is_vector(cells)
            self._may_be_continuous |= fractions or is_vector(cells)
            if self._continuous:
                return
        codes, distinct = coded_actions(cells)
        many = max(len(distinct), len(self._seen)) > (self._options.actions or _FEW_LEVELS)
        if self._may_be_continuous and many and not self._policy_labels:
            self._continuous = True
            return
        require_few(len(distinct))
        spellings = [spelling_of(value) for value in distinct.to_pylist()]
        self._seen.update(spellings)
        require_few(len(self._seen))
        if self._positional() and not are_integers(self._seen):
            self._positions.add(cells, codes, spellings, self._positional())

    def result(self) -> Actions:
        entries = {role: matched(named, self._seen) for role, named in self._entries.items()}
        entries = {role: named for role, named in entries.items() if named}
        if self._continuous or (self._may_be_continuous and not entries and self._is_continuous()):
            return self._continuous_actions()
        self._require_one_spelling()
        self._refuse_stray_columns(entries)
        order = []
        if (roles := self._positional()) and not are_integers(self._seen):
            order = self._positions.labels(self._columns, roles, len(entries[roles[0]]))
            entries |= dict.fromkeys(roles, order)
        if len({frozenset(named) for named in entries.values()}) > 1:
            sizes = [f"{len(e)} in {self._columns.of(role)[0]!r}" for role, e in entries.items()]
            raise InputError(
                f"The columns disagree on the actions: {', '.join(sizes)}. Give each of them one "
                "entry for every action, named alike."
            )
        listed = next(iter(entries.values()), [])
        labels = self._labels(listed)
        return arranged(order or in_order(labels), entries, self._options.space)

    def _labels(self, listed: list[str]) -> list[str]:
        count, name = self._options.actions, self._columns.of("action")[0]
        labels = listed or list(self._seen)
        if count is None:
            return labels
        if listed and len(listed) != count:
            raise InputError(f"--actions is {count}, but the log lists {len(listed)}. Drop it.")
        if not listed and are_integers(labels):
            return [str(position) for position in range(count)]
        if len(labels) > count:
            raise InputError(f"--actions is {count}, but {name!r} has {len(labels)}. Raise it.")
        return labels + [f"unlogged_{extra}" for extra in range(len(labels), count)]

    def _require_one_spelling(self) -> None:
        spellings: dict[str, str] = {}
        for label in sorted(self._seen):
            if (other := spellings.setdefault(label.casefold(), label)) != label and label[1:]:
                raise InputError(
                    f"Column {self._columns.of('action')[0]!r} has both {other!r} and {label!r}. "
                    "Spell each action one way, and tell two apart by more than letter case."
                )

    def _refuse_stray_columns(self, entries: dict[str, list[str]]) -> None:
        """Among numbered actions, a column such as prob_click would become one more."""
        if not are_integers(self._seen):
            return
        for role, named in entries.items():
            for entry, name in zip(named, self._columns.of(role), strict=False):
                if not are_integers([entry]) and entry not in self._policy_labels:
                    raise InputError(
                        f"Column {name!r} is named as if for an action {entry!r}, but the logged "
                        "actions are all numbers. Rename or drop it."
                    )

    def _positional(self) -> list[str]:
        return [role for role, entries in self._entries.items() if are_positions(entries)]

    @property
    def _policy_labels(self) -> tuple[Label, ...]:
        return self._options.space.labels if self._options.space else ()

    def _is_continuous(self) -> bool:
        """Taking a probability for a density, or the reverse, would void a certificate."""
        if self._options.space or self._options.actions:
            return not (self._policy_labels or self._options.actions)
        if 5 * len(self._seen) <= self._rows:
            raise InputError(
                f"Column {self._columns.of('action')[0]!r} has decimal numbers but only "
                f"{len(self._seen)} distinct actions. If they are a fixed set of choices, give "
                "their number with --actions. A continuous action goes in 'action_0', ..., with "
                "all its digits."
            )
        return True

    def _continuous_actions(self) -> Actions:
        if roles := self._positional():
            raise InputError(
                f"The actions are continuous, so {self._columns.of(roles[0])[0]!r} cannot hold a "
                "value for each. Log the density of the action in 'prob' or 'logp'."
            )
        if self._options.actions:
            raise InputError("The actions are continuous, so they have no number. Drop --actions.")
        space = ActionSpace(dimensions=self._width)
        require_same_kind(space, self._options.space)
        return Actions(space, {})


def _floats(cells: Cells) -> np.ndarray | None:
    """The actions, if they are stored as floating-point numbers."""
    names = cells.columns.of("action")
    for name in names:
        labelled = cells.present(name).type == pa.string() and not cells.origin.untyped
        if cells.typed(name).type == pa.string() or (labelled and not is_vector(cells)):
            return None
    values = cells.matrix("action")
    return values if values.dtype.kind == "f" else None
