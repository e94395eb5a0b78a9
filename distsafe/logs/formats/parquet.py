"""Parquet files, read a batch at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from distsafe.logs.formats.table import BATCH_BYTES, Table, flattened


def open_parquet(path: Path) -> Table:
    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        stated = any(name.startswith("distsafe_") for name in schema.names)
        first = next(file.iter_batches(1), None) if stated else None
    head = pa.Table.from_batches([first] if first else [], schema)
    return Table(str(path), flattened(head), partial(read_rows, path), parquet=path)


def group_sizes(path: Path) -> list[int]:
    metadata = pq.read_metadata(path)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


def read_rows(
    path: Path, columns: Sequence[str], start: int = 0, stop: int = 2**62
) -> Iterator[pa.Table]:
    """Rows from `start` up to `stop`. Reading begins at the row group that holds `start`."""
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        row = 0
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            if row + group.num_rows <= start or not group.num_rows:
                row += group.num_rows
                continue
            values = sum(group.column(leaf).num_values for leaf in range(group.num_columns))
            size = max(1, BATCH_BYTES // 8 * group.num_rows // values)
            for batch in file.iter_batches(size, [number], list(columns)):
                if row + len(batch) > start:
                    wanted = batch[max(start - row, 0) : stop - row]
                    yield flattened(pa.Table.from_batches([wanted]))
                row += len(batch)
                if row >= stop:
                    return
