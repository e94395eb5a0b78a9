"""Finds a log's files and recognises their formats."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from distsafe.errors import InputError
from distsafe.logs.columns import fold
from distsafe.logs.formats.delimited import open_delimited
from distsafe.logs.formats.table import Table, in_memory, open_bytes
from distsafe.logs.options import LogOptions

_COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".dsjson")


def open_tables(log: Any, options: LogOptions) -> list[Table]:
    if isinstance(log, str | os.PathLike):
        return [_open_file(path, options) for path in _find_files(Path(log).expanduser())]
    if isinstance(log, list | tuple) and log:
        return [table for item in log for table in open_tables(item, options)]
    if hasattr(log, "__arrow_c_stream__"):
        with reading("the table"):
            return [in_memory("the table", log if isinstance(log, pa.Table) else pa.table(log))]
    raise InputError(
        f"Cannot read a log from {log!r:.60}. Give a path, a list of paths, an Arrow table, a "
        "pandas frame, or a d3rlpy or Minari data set."
    )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turns the failures of parsers into messages that name the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {name}: {error}") from None


def _find_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_log(file, path)]
    else:
        matched = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        found = [file for match in matched for file in _find_files(match)]
    if not found:
        raise InputError(f"Found no log at {path}. Give a Parquet, CSV or JSON Lines file.")
    return sorted(set(found))


def _is_log(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    return format_suffix(file) in _SUFFIXES and not hidden and file.is_file()


def format_suffix(path: Path) -> str:
    """The suffix before any that names a compression."""
    return (Path(path.stem).suffix if path.suffix in _COMPRESSED else path.suffix).lower()


def _open_file(path: Path, options: LogOptions) -> Table:
    with reading(path):
        with open_bytes(path) as stream:
            start = stream.read(4096)
        if start.startswith(b"PAR1"):
            from distsafe.logs.formats.parquet import open_parquet

            return open_parquet(path)
        landmarks = ("action", "reward", "obs", "obs_0", *options.columns.values(), *options.obs)
        return open_delimited(path, {fold(name) for name in landmarks})
