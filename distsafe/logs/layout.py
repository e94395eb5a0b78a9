"""What must be known of a whole log before any part of it can be read."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from distsafe import limits
from distsafe.errors import InputError
from distsafe.logs import text
from distsafe.logs.action_survey import ActionSurvey
from distsafe.logs.actions import Actions
from distsafe.logs.arrays import is_list, plain, to_arrow
from distsafe.logs.cells import Cells
from distsafe.logs.columns import Columns, fold
from distsafe.logs.episodes import group_episodes, read_steps
from distsafe.logs.log import Log
from distsafe.logs.observations import Observations
from distsafe.logs.options import LogOptions
from distsafe.logs.probabilities import read_choices

_EXACT_WHOLE = 2**24


@dataclass(frozen=True)
class Layout:
    actions: Actions
    text_columns: frozenset[str]
    first_step: int
    exact: bool

    def read(self, cells: Cells, by_key: bool) -> Log:
        """The checked log in a table of whole episodes."""
        single = cells.columns.single
        episodes = group_episodes(cells, self.first_step, by_key)
        choices = read_choices(cells, self.actions)
        logger, target = choices.logger, choices.target
        start_times, end_times = episodes.times()

        def numbers(name: str) -> np.ndarray:
            return episodes.arranged(cells.numbers(name)).astype(np.float64, copy=False)

        def optional(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else episodes.arranged(values)

        return Log(
            offsets=episodes.offsets,
            space=self.actions.space,
            observations=observations_of(cells, self.text_columns, self.exact, episodes.order),
            actions=episodes.arranged(choices.actions),
            rewards=numbers(single["reward"]),
            logp=episodes.arranged(logger.logp),
            keys=episodes.keys,
            probs=optional(logger.distribution),
            mask=optional(choices.mask),
            target_logp=optional(target.logp if target else None),
            target_probs=optional(target.distribution if target else None),
            units=episodes.units(),
            start_times=start_times,
            end_times=end_times,
            terminated=episodes.terminated(),
            extras={name: numbers(column) for name, column in cells.columns.extras.items()},
            rounding=choices.rounding,
            ids=episodes.ids(),
        )


class Survey:
    """Gathers a `Layout` from every batch of a log."""

    def __init__(self, columns: Columns, options: LogOptions) -> None:
        self._columns, self._options = columns, options
        self._actions = ActionSurvey(columns, options)
        self._text_columns: set[str] = set()
        self._first_steps: list[int] = []

    def start(self, first: Cells) -> None:
        """Learns the shape of the columns. These rows must be given to `add` as well."""
        _require_narrow(first)
        self._actions.start(first)
        self._text_columns = find_text_columns(first, self._options)

    def names(self, fixed_types: bool) -> list[str]:
        """The columns that `add` needs."""
        needed = self._columns.of("step", *self._actions.roles)
        return needed if fixed_types else self._columns.names

    def add(self, cells: Cells) -> None:
        self._actions.add(cells)
        self._text_columns |= find_text_columns(cells, self._options, self._text_columns)
        if "step" in self._columns.single:
            self._first_steps.append(int(read_steps(cells).min()))

    def layout(self) -> Layout:
        actions = self._actions.result()
        logged = self._columns.of("prob", "logp") or "probs" in actions.places
        if not logged and not self._options.allow_missing_propensities:
            raise InputError(
                "The log has no propensities. Log the probability with which the logging policy "
                "chose each action, as 'prob' or 'logp', or its whole distribution as 'prob_0', "
                "'prob_1', ... If a column holds them, name it with --column prob=NAME."
            )
        first_step, exact = min(self._first_steps, default=0), self._options.exact_whole_numbers
        return Layout(actions, frozenset(self._text_columns), first_step, exact)


def find_text_columns(cells: Cells, options: LogOptions, known: Collection[str] = ()) -> set[str]:
    """The observation columns that hold categories, apart from those already known to."""
    declared = {fold(name) for name in options.text_columns}

    def is_text(column: str) -> bool:
        if column in known or column not in cells or cells.raw(column).type != pa.string():
            return False
        if not cells.origin.untyped:
            return not is_list(cells.typed(column).type)
        texts = cells.typed(column)
        return pa.types.is_string(texts.type) and not text.are_flawed_numbers(texts)

    observations = cells.columns.observations.items()
    return {column for name, column in observations if fold(name) in declared or is_text(column)}


def observations_of(
    cells: Cells, text_columns: Collection[str], exact: bool, order: np.ndarray | None = None
) -> Observations:
    _require_narrow(cells)
    names: list[str] = []
    blocks, categories = [], {}
    for name, column in cells.columns.observations.items():
        if column in text_columns:
            coded = cells.categories(column)
            categories[name] = coded if order is None else _reordered(coded, order)
            continue
        blocks.append(block := cells.block(column))
        listed = is_list(cells.typed(column).type)
        names += [f"{name}_{entry}" for entry in range(block.shape[1])] if listed else [name]
        if block.size and max(float(block.max()), -float(block.min())) > _EXACT_WHOLE:
            cells.require((np.abs(block) <= 3e38).all(axis=1), column, "Scale it down.")
            if exact:
                _require_single_precision(cells, column, block)
    if len(set(names)) < len(names):
        raise InputError("A list column and a numbered column give one observation. Keep one.")
    numbers = np.empty((len(cells), len(names)), np.float32)
    # Filling a stretch of rows at a time keeps the writes in cache.
    for start in range(0, len(cells) if blocks else 0, 4096):
        rows = slice(start, start + 4096)
        np.concatenate([block[rows] for block in blocks], axis=1, out=numbers[rows])
    numbers = numbers if order is None else numbers.take(order, axis=0)
    return Observations(tuple(names), numbers, categories)


def _require_single_precision(cells: Cells, column: str, block: np.ndarray) -> None:
    """Rounded, ids would merge, and a policy that reads them would not be the user's policy."""
    if (block == np.rint(block)).all():
        remedy = (
            "Observations are held in single precision, which would change that number. Give a "
            "code a letter, so that it is text, write a quantity in larger units, or pick other "
            "columns with --obs."
        )
        cells.require((block.astype(np.float32) == block).all(axis=1), column, remedy)


def _require_narrow(cells: Cells) -> None:
    width = 0
    for column in cells.columns.observations.values():
        entries = cells.typed(column)[:1]
        while is_list(entries.type):
            entries = plain(entries.flatten())
        width += len(entries)
    remedy = "Pick some with --obs, or log a smaller summary of each observation."
    limits.require_within(width, limits.OBSERVATION_COLUMNS, "observation columns", remedy)


def _reordered(coded: pa.DictionaryArray, order: np.ndarray) -> pa.DictionaryArray:
    """With the dictionary in order of appearance too, so that the file's order leaves no trace."""
    codes = coded.indices.take(to_arrow(order)).dictionary_encode()
    return pa.DictionaryArray.from_arrays(codes.indices, coded.dictionary.take(codes.dictionary))
