"""Vowpal Wabbit's DSJSON contextual-bandit logs. An action is its place in `_multi`, from 0."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe import limits
from distsafe.errors import InputError
from distsafe.logs.arrays import text_array, to_arrow
from distsafe.logs.formats.json_lines import json_objects
from distsafe.logs.formats.table import Table, in_memory


@dataclass(frozen=True, slots=True)
class _Event:
    id: str | None
    time: str | None
    action: int
    reward: float
    prob: float
    ranking: list[int]
    probs: list[float]
    offered: int
    pdrop: float


def open_dsjson(paths: Sequence[Path], with_features: bool) -> Table:
    """The files are read as one, since each may show other features and actions."""
    events: list[_Event] = []
    features: dict[str, dict[int, Any]] = {}
    for place, record in (line for path in paths for line in json_objects(path)):
        if "c" not in record and "a" not in record:
            continue  # a checkpoint, or a reward that found no event
        events.append(_event(record, place))
        # Dropping at one rate leaves a fair sample; scaling weights by it would inflate them.
        if events[-1].pdrop != events[0].pdrop:
            raise InputError(
                f"'pdrop' is {events[-1].pdrop} in {place} and {events[0].pdrop} before it, so the "
                "events that were kept are not a fair sample. Give events with one 'pdrop'."
            )
        for name, value in _features(record.get("c") if with_features else None, "obs"):
            features.setdefault(name, {})[len(events) - 1] = value
        remedy = "Log fewer shared features."
        limits.require_within(len(features), limits.OBSERVATION_COLUMNS, "features", remedy)
    if not events:
        raise InputError(f"There are no events in {paths[0]}.")
    columns = _decisions(events) | {n: _dense(v, len(events)) for n, v in features.items()}
    return in_memory(str(paths[0]), pa.Table.from_arrays(list(columns.values()), list(columns)))


def _event(record: dict[str, Any], place: str) -> _Event:
    if "_outcomes" in record or "_label_ca" in record:
        raise InputError(
            f"The event in {place} has slots or a continuous action, and only DSJSON with one "
            "choice from a list is read. Convert it to a table with a row for each decision."
        )
    if record.get("_skipLearn"):
        raise InputError(
            f"The event in {place} has '_skipLearn'. Remove such events if skipping did not "
            "depend on the action; otherwise give them their true cost and remove the flag."
        )
    try:
        ranking = [int(action) - 1 for action in record["a"]]
        probs = [float(prob) for prob in record["p"]]
        if len(probs) != len(ranking) or len(set(ranking)) != len(ranking) or min(ranking) < 0:
            raise ValueError("'a' must number distinct actions from 1, one for each entry of 'p'")
        return _Event(
            id=record.get("EventId"),
            time=record.get("Timestamp"),
            action=int(record.get("_label_Action", ranking[0] + 1)) - 1,
            reward=0.0 - float(record["_label_cost"]),
            prob=float(record.get("_label_probability", probs[0])),
            ranking=ranking,
            probs=probs,
            offered=max(len(record.get("c", {}).get("_multi", ())), max(ranking) + 1),
            pdrop=float(record.get("pdrop", 0)),
        )
    except KeyError as error:
        raise InputError(f"The event in {place} has no {error}. Fill it in.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"Cannot read the event in {place}: {error}.") from None


def _decisions(events: list[_Event]) -> dict[str, pa.Array]:
    offered = np.array([event.offered for event in events])
    count = int(offered.max())
    limits.require_within(count, limits.ACTIONS, "actions", "Group them into fewer.")
    probs = np.zeros((len(events), count))
    for row, event in zip(probs, events, strict=True):
        row[event.ranking] = event.probs
    numbers = {n: np.array([getattr(e, n) for e in events]) for n in ("action", "reward", "prob")}
    # Some logs list only the best few actions, and then the rest of the distribution is unknown.
    if all(len(event.ranking) == event.offered for event in events):
        numbers["probs"] = probs
    if "probs" not in numbers or offered.min() < count:
        numbers["mask"] = np.arange(count) < offered[:, None]
    columns = {name: to_arrow(values) for name, values in numbers.items()}
    if all(event.id is not None for event in events):
        columns["episode"] = text_array([str(event.id) for event in events])
        columns["step"] = to_arrow(np.zeros(len(events), np.int64))  # so that repeats are refused
    if any(event.time for event in events):
        columns["time"] = text_array([str(event.time or "") for event in events])
    return columns


def _features(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The shared features. Keys that start with an underscore are not features."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if not key.startswith("_"):
                yield from _features(inner, f"{name}_{key}")
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            yield from _features(inner, name if isinstance(inner, dict) else f"{name}_{position}")
    elif value is not None:
        yield name, value


def _dense(values: dict[int, Any], rows: int) -> pa.Array:
    """As in Vowpal Wabbit, a number that an event leaves out is 0."""
    if any(isinstance(value, str) for value in values.values()):
        return text_array([str(values.get(row, "")) for row in range(rows)])
    numbers = np.zeros(rows)
    numbers[list(values)] = list(values.values())
    return to_arrow(numbers)
