"""Finds a log's files and recognises their formats by content."""

import codecs
import csv
import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.columns import fold
from distsafe.logs.formats import datasets, rllib
from distsafe.logs.formats.delimited import open_delimited
from distsafe.logs.formats.dsjson import open_dsjson
from distsafe.logs.formats.json_lines import open_json_array, open_json_lines
from distsafe.logs.formats.parquet import open_parquet
from distsafe.logs.formats.partitions import partition_values, with_constants
from distsafe.logs.formats.table import Table, in_memory, open_bytes
from distsafe.logs.options import LogOptions

_COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".dsjson")
_SIGNATURES = {
    "parquet": rb"PAR1",
    "d3rlpy": rb"\x89HDF",
    "empty": rb"\s*\Z",
    "sample batches": rb'\s*\{[^\n]*?("type": ?"(Sample|MultiAgent)Batch"|"eps_id": ?\[)',
    "dsjson": rb'\s*\{.*"(_label_cost|_label_ca|_outcomes|_multi)"\s*:',
    "json lines": rb"\s*([#/`][^\n]*\n\s*){0,3}\{",
    "json array": rb"\s*\[\s*[{\]]",
    "other": rb"PK\x03\x04|\xd0\xcf\x11\xe0|\x1f\x8b|\xfd7zXZ|\x80[\x02-\x05]|\x93NUMPY|ARROW1",
    "delimited": rb"",
}


def open_tables(log: Any, options: LogOptions) -> list[Table]:
    tables = _open(log, options)
    for position, table in enumerate(tables):
        if rllib.is_rllib(table):
            with reading(table.name):
                tables[position] = rllib.from_rllib(table, options.named_columns)
    return tables


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turns the failures of parsers into messages that name the file."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {name}: {error}") from None


def format_suffix(path: Path) -> str:
    """The suffix before any that names a compression."""
    return (Path(path.stem).suffix if path.suffix in _COMPRESSED else path.suffix).lower()


def _open(log: Any, options: LogOptions) -> list[Table]:
    if isinstance(log, str | os.PathLike):
        if folder := datasets.minari_folder(Path(log)):
            return _open(datasets.load_minari(folder), options)
        log = [log]
    if isinstance(log, list | tuple) and log and all(isinstance(p, str | os.PathLike) for p in log):
        return _open_files([file for path in log for file in _find(Path(path))], options)
    if datasets.is_dataset(log):
        with reading("the data set"):
            return [_with_propensities("the data set", datasets.dataset_table(log), options)]
    if hasattr(log, "__arrow_c_stream__"):
        try:
            table = log if isinstance(log, pa.Table) else pa.table(log)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"Cannot read the table: {error}") from None
        return [_with_propensities("the table", table, options)]
    raise InputError(
        f"Cannot read a log from {log!r:.60}. Give a path, a list of paths, an Arrow table, a "
        "pandas frame, or a d3rlpy or Minari data set."
    )


def _find(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_log(file, path)]
    else:
        matched = map(Path, glob.glob(str(path.expanduser()), recursive=True))  # noqa: PTH207
        found = [file for match in matched if match.exists() for file in _find(match)]
    if not found:
        raise InputError(f"Found no log at {path}. Give a Parquet, CSV or JSON Lines file.")
    return sorted(set(found), key=_numbers_in_order)


def _numbers_in_order(path: Path) -> str:
    """So that part-10 follows part-9: without a step column, an episode runs in file order."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)) + str(path)


def _is_log(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    return format_suffix(file) in _SUFFIXES and not hidden and file.is_file()


def _open_files(paths: list[Path], options: LogOptions) -> list[Table]:
    """A file that is named twice is read once, or its rows would count as new evidence."""
    distinct = {path.resolve(): path for path in paths}.values()
    formats = {path: kind for path in distinct if (kind := _recognise(path)) != "empty"}
    if not formats:
        raise InputError(f"{paths[0]} is empty. Give a log with a row for each decision.")
    if options.propensities is not None and list(formats.values()) != ["d3rlpy"]:
        raise InputError(
            "Propensities are given separately only for one d3rlpy or Minari data set, or a "
            f"table in memory. Add them to {paths[0]} as the column 'prob'."
        )
    tables, constants = [], partition_values(formats, options.named_columns)
    for path, kind in formats.items():
        if kind != "dsjson":
            with reading(path):
                tables.append(with_constants(_open_file(path, kind, options), constants[path]))
    if events := [path for path, kind in formats.items() if kind == "dsjson"]:
        with reading(events[0]):
            tables.append(open_dsjson(events, options.need_observations))
    return tables


def _recognise(path: Path) -> str:
    with reading(path), open_bytes(path) as stream:
        start = stream.read(2**16).removeprefix(codecs.BOM_UTF8)
    return next(kind for kind, signature in _SIGNATURES.items() if re.match(signature, start, re.S))


def _open_file(path: Path, kind: str, options: LogOptions) -> Table:
    if kind == "delimited":
        landmarks = ("action", "reward", "obs", "obs_0", *options.named_columns)
        return open_delimited(path, {fold(name) for name in landmarks})
    if kind == "d3rlpy":
        return _with_propensities(str(path), datasets.d3rlpy_file_table(path), options)
    if kind == "other":
        raise InputError(
            f"{path} is a workbook, an archive or another binary file. Save it as Parquet, CSV or "
            f"JSON Lines. A compressed file must end in {', '.join(_COMPRESSED)}."
        )
    return {
        "parquet": open_parquet,
        "sample batches": rllib.open_sample_batches,
        "json lines": open_json_lines,
        "json array": open_json_array,
    }[kind](path)


def _with_propensities(name: str, table: pa.Table, options: LogOptions) -> Table:
    if options.propensities is None:
        return in_memory(name, table)
    supplied = _supplied(options.propensities)
    if len(supplied) != len(table):
        raise InputError(
            f"There are {len(supplied):,} propensities for the {len(table):,} steps in {name}. "
            "Give one for each step, in order. (d3rlpy drops steps after the last episode's end.)"
        )
    for column, values in zip(supplied.column_names, supplied.columns, strict=True):
        table = table.append_column(column, values)
    return in_memory(name, table)


def _supplied(propensities: Any) -> pa.Table:
    if isinstance(propensities, str | os.PathLike):
        propensities = Path(propensities)
    is_file = isinstance(propensities, Path) and propensities.suffix != ".npy"
    if not is_file and not hasattr(propensities, "columns"):
        return datasets.propensity_table(propensities)
    tables = _open(propensities, LogOptions(obs=("prob", "logp", "prob_0")))
    names = [n for n in tables[0].head.column_names if re.match("(target_)?(prob|logp)", fold(n))]
    if not names:
        raise InputError(f"{tables[0].name} needs a column 'prob' or 'logp', or 'prob_0', ...")
    with reading(tables[0].name):
        batches = [batch.select(names) for table in tables for batch in table.batches(names)]
        return pa.concat_tables(batches, promote_options="permissive")
