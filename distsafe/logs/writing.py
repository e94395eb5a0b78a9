"""Writes logs and other tables as Parquet, CSV or JSON Lines."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from distsafe.errors import InputError
from distsafe.logs.arrays import text_array, to_arrow
from distsafe.logs.declared import Declared
from distsafe.logs.formats.files import format_suffix
from distsafe.logs.hashing import integers_hashing_to
from distsafe.logs.log import Log
from distsafe.storage import replacing


def write_log(
    log: Log,
    path: Path | str,
    return_range: tuple[float, float] | None = None,
    min_reward: float | None = None,
) -> None:
    """Reading the file gives the same episodes, with the same keys."""
    low, high = return_range or (None, None)
    declared, table = Declared(low, high, min_reward), log_table(log)
    has_metadata = _writer(Path(path)) is _write_parquet
    write_table(declared.in_metadata(table) if has_metadata else declared.in_columns(table), path)


def check_format(path: Path) -> None:
    """Refuse a name that `write_table` would, before there is anything to write."""
    _writer(path)


def write_table(table: pa.Table, path: Path | str) -> None:
    """The suffix chooses the format. The file appears whole or not at all."""
    write = _writer(Path(path))
    try:
        with replacing(Path(path)) as scratch, pa.output_stream(str(scratch)) as stream:
            write(table, stream)
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot write {path}: {error}. Choose another file.") from None


def log_table(log: Log) -> pa.Table:
    """A row for each decision."""
    episode = log.per_decision(np.arange(log.episodes))
    ids = to_arrow(integers_hashing_to(log.keys)) if log.ids is None else log.ids
    columns = {"episode": ids.take(to_arrow(episode)), "step": log.steps}
    if log.units is not None:
        columns["unit"] = integers_hashing_to(log.units)[episode]
    if log.start_times is not None:
        ends = log.start_times if log.end_times is None else log.end_times
        columns["time"] = np.where(log.steps == 0, log.start_times[episode], ends[episode])
    columns |= log.observations.columns() | _action_columns(log) | {"reward": log.rewards}
    columns |= _probability_columns("", log.logp, log.probs, log)
    columns |= _probability_columns("target_", log.target_logp, log.target_probs, log)
    columns |= _per_action("mask", log.mask, log)
    if log.terminated is not None:
        last = log.steps == log.lengths[episode] - 1
        columns["terminated"] = last & log.terminated[episode]
        columns["truncated"] = last & ~log.terminated[episode]
    columns = columns | {name: v for name, v in log.extras.items() if name not in columns}
    arrays = [to_arrow(v) if isinstance(v, np.ndarray) else v for v in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def _action_columns(log: Log) -> dict[str, np.ndarray | pa.Array]:
    labels = log.space.labels
    if not log.space.is_discrete:
        return {f"action_{entry}": values for entry, values in enumerate(log.actions.T)}
    if all(isinstance(label, int) for label in labels):
        return {"action": np.array(labels)[log.actions]}
    return {"action": text_array(list(map(str, labels))).take(to_arrow(log.actions))}


def _probability_columns(
    prefix: str, logp: np.ndarray | None, probs: np.ndarray | None, log: Log
) -> dict[str, np.ndarray]:
    if probs is not None:
        chosen = probs[np.arange(len(probs)), log.actions]
        return {f"{prefix}prob": chosen, **_per_action(f"{prefix}prob", probs, log)}
    if logp is None or np.isnan(logp).all():
        return {}
    # Some probabilities and densities are out of reach of anything but their logarithm.
    if log.space.is_discrete and logp[logp > -np.inf].min(initial=0) > -700:
        return {f"{prefix}prob": np.exp(logp)}
    return {f"{prefix}logp": logp}


def _per_action(stem: str, matrix: np.ndarray | None, log: Log) -> dict[str, np.ndarray]:
    if matrix is None:
        return {}
    return {f"{stem}_{label}": v for label, v in zip(log.space.labels, matrix.T, strict=True)}


def _write_parquet(table: pa.Table, stream: pa.NativeFile) -> None:
    pq.write_table(table, stream)


def _write_tsv(table: pa.Table, stream: pa.NativeFile) -> None:
    pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(delimiter="\t"))


def _write_json_lines(table: pa.Table, stream: pa.NativeFile) -> None:
    for batch in table.to_batches(10_000):
        lines = (json.dumps(row, allow_nan=False, default=str) + "\n" for row in batch.to_pylist())
        stream.write("".join(lines).encode())


def _writer(path: Path) -> Callable[[pa.Table, pa.NativeFile], None]:
    writers = {
        ".csv": pyarrow.csv.write_csv,
        ".tsv": _write_tsv,
        **dict.fromkeys((".jsonl", ".ndjson", ".json"), _write_json_lines),
    }
    if path.suffix.lower() in (".parquet", ".pq"):
        return _write_parquet
    if format_suffix(path) not in writers:
        raise InputError(f"Cannot tell the format of {path}. End it in .parquet, .csv or .jsonl.")
    return writers[format_suffix(path)]
