"""RLlib's logs: JSON with a batch on each line, and tables with a row for each step."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.arrays import is_list, is_number, plain, text_array, to_arrow, to_numpy
from distsafe.logs.formats.json_lines import json_objects
from distsafe.logs.formats.table import BATCH_BYTES, Table

# Each role is taken from the first of its columns that the log has.
_SOURCES = {
    "episode": ("eps_id",),
    "step": ("t",),
    "action": ("actions",),
    "reward": ("rewards",),
    "terminated": ("terminateds", "dones"),
    "truncated": ("truncateds",),
    "logp": ("action_logp",),
}
_LOGITS = "action_dist_inputs"
_COMPRESSED = (
    "RLlib compressed the column {!r} of {} into pickles, which are not safe to load. Write the "
    "log with config.offline_data(output_compress_columns=[])."
)


def is_rllib(table: Table) -> bool:
    names = table.head.column_names
    if names == ["item"]:
        raise InputError(
            f"{table.name} seems to hold RLlib's packed episodes. Write a row for each step, with "
            "config.offline_data(output_write_episodes=False, output_compress_columns=[])."
        )
    return {"eps_id", "actions", "rewards"}.issubset(names)


def from_rllib(table: Table, wanted: Collection[str]) -> Table:
    """The table under our names. Of its other columns only the observations and `wanted` stay."""
    names = table.head.column_names
    sources = {role: held[0] for role, own in _SOURCES.items() if (held := _among(own, names))}
    if "logp" not in sources and "action_prob" in names:
        sources["prob"] = "action_prob"
    sources |= {n: n for n in names if n in wanted or n == "obs" or n.startswith("obs.")}
    read = list({*sources.values(), *_among([_LOGITS], names)})

    def renamed(batch: pa.Table) -> pa.Table:
        columns = {role: plain(batch[name]) for role, name in sources.items()}
        for role in _among(("obs", "action"), columns):
            first = columns[role][0].as_py()
            if isinstance(first, str | bytes) and first[:4] in ("BCJN", b"BCJN"):  # LZ4, in base64
                raise InputError(_COMPRESSED.format(sources[role], table.name))
        if _LOGITS in names and (probs := _distribution(plain(batch[_LOGITS]), columns)):
            columns["probs"] = probs
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def batches(columns: Sequence[str]) -> Iterator[pa.Table]:
        for batch in map(renamed, filter(len, table.batches(read))):
            if "probs" in columns and "probs" not in batch.column_names:
                raise InputError(
                    f"In {table.name}, {_LOGITS!r} agrees with the logged probabilities only at "
                    "first. Remove that column."
                )
            yield batch

    if (head := next(batches([]), None)) is None:
        raise InputError(f"There are no rows in {table.name}.")
    return Table(table.name, head.take(to_arrow(np.zeros(1, np.int64))), batches, table.untyped)


def open_sample_batches(path: Path) -> Table:
    """A line is a batch, which may hold several episodes or part of one."""

    def batches(columns: Sequence[str]) -> Iterator[pa.Table]:
        gathered: dict[str, list[Any]] = {name: [] for name in columns}
        size = 0
        for place, record in json_objects(path):
            batch = _only_policy(record, place)
            for name, values in gathered.items():
                values += _column(batch, name, place)
                size += np.size(values[-1:]) * len(batch["rewards"]) * 32
            if size > BATCH_BYTES:
                yield _table(gathered, path)
                gathered, size = {name: [] for name in columns}, 0
        yield _table(gathered, path)

    place, record = next(json_objects(path))
    names = [name for name in _only_policy(record, place) if name != "type"]
    return Table(str(path), pa.Table.from_arrays([pa.nulls(0)] * len(names), names), batches)


def _only_policy(record: dict[str, Any], place: str) -> dict[str, Any]:
    batches = record.get("policy_batches", {"": record})
    if len(batches) != 1:
        raise InputError(f"There are {len(batches)} policies in {place}. Log a single agent.")
    return next(iter(batches.values()))


def _column(batch: dict[str, Any], name: str, place: str) -> list[Any]:
    values = batch.get(name)
    if isinstance(values, str):
        raise InputError(_COMPRESSED.format(name, place))
    rewards = batch.get("rewards")
    if not isinstance(values, list) or not isinstance(rewards, list) or len(values) != len(rewards):
        raise InputError(f"In {place}, {name!r} lacks a value for each step. Export it again.")
    return values


def _table(columns: dict[str, list[Any]], path: Path) -> pa.Table:
    return pa.Table.from_arrays([_array(v, n, path) for n, v in columns.items()], list(columns))


def _array(values: list[Any], name: str, path: Path) -> pa.Array:
    try:
        array = np.array(values)
        if array.dtype.kind == "U" and array.ndim == 1:
            return text_array(array.tolist())
        return to_arrow(array if array.dtype.kind in "biuf" else array.astype(np.float64))
    except (TypeError, ValueError):
        raise InputError(f"In {path}, {name!r} must hold numbers of one shape.") from None


def _distribution(logits: pa.Array, columns: dict[str, pa.Array]) -> pa.Array | None:
    """The softmax of the logits, if the actions were drawn from it. Under DQN they were not."""
    actions, logged = columns["action"], columns.get("logp", columns.get("prob"))
    if logged is None or not (is_list(logits.type) and pa.types.is_integer(actions.type)):
        return None
    entries = plain(logits.flatten())
    whole = all(is_number(a.type) and not a.null_count for a in (entries, actions, logged))
    if not whole or not entries or len(entries) % len(actions):
        return None
    scores, taken = to_numpy(entries).reshape(len(actions), -1).astype(float), to_numpy(actions)
    if taken.min() < 0 or taken.max() >= scores.shape[1]:
        return None
    probs = np.exp(scores - scores.max(axis=1, keepdims=True))
    probs /= probs.sum(axis=1, keepdims=True)
    chosen = np.exp(to_numpy(logged)) if "logp" in columns else to_numpy(logged)
    agree = np.allclose(probs[np.arange(len(taken)), taken], chosen, rtol=5e-5, atol=0)
    return to_arrow(probs) if agree else None


def _among(names: Sequence[str], held: Collection[str]) -> list[str]:
    return [name for name in names if name in held]
