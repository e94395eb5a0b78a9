"""Columns that a partitioned data set keeps in its folder names, such as unit=7/."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from distsafe.logs.arrays import text_scalar
from distsafe.logs.columns import has_meaning
from distsafe.logs.formats.table import Table

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(
    paths: Collection[Path], wanted: Collection[str]
) -> dict[Path, dict[str, str]]:
    """For each file, the values of the columns that are read and that differ between files."""
    found = {
        path: {
            name: unquote(value)
            for name, value in re.findall(r"([^/=]+)=([^/]*)/", path.as_posix())
        }
        for path in paths
    }
    used = {
        name
        for name in set().union(*found.values())
        if (has_meaning(name) or name in wanted) and len({v.get(name) for v in found.values()}) > 1
    }
    return {path: {n: v for n, v in found[path].items() if n in used} for path in paths}


def with_constants(table: Table, values: Mapping[str, str]) -> Table:
    added = {name: value for name, value in values.items() if name not in table.head.column_names}

    def extended(batch: pa.Table) -> pa.Table:
        for name, value in added.items():
            constant = pa.repeat(text_scalar(value), len(batch))
            batch = batch.append_column(name, pa.nulls(len(batch)) if value == _NULL else constant)
        return batch

    def batches(columns: Sequence[str]) -> Iterator[pa.Table]:
        stored = [name for name in columns if name not in added] or table.head.column_names[:1]
        return map(extended, table.batches(stored))

    return Table(table.name, extended(table.head), batches, table.untyped) if added else table
