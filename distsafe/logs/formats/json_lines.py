"""JSON Lines, or one JSON array of records."""

import codecs
import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from distsafe.errors import InputError
from distsafe.logs.arrays import plain, to_arrow
from distsafe.logs.columns import has_meaning
from distsafe.logs.formats.table import BATCH_BYTES, Table, flattened, in_memory, open_bytes

_HEAD_BYTES = 2**20


def open_json_lines(path: Path) -> Table:
    head = next(_tables(path, _HEAD_BYTES)).take(to_arrow(np.zeros(1, np.int64)))

    def batches(columns: Sequence[str]) -> Iterator[pa.Table]:
        for table in _tables(path, BATCH_BYTES):
            if late := set(filter(has_meaning, table.column_names)) - set(head.column_names):
                raise InputError(f"The first lines of {path} lack {min(late)!r}. Add it to each.")
            yield table

    return Table(str(path), head, batches)


def open_json_array(path: Path) -> Table:
    with open_bytes(path) as stream:
        rows = _parse(b'{"rows":' + stream.read().removeprefix(codecs.BOM_UTF8) + b"}")
    return in_memory(str(path), pa.Table.from_struct_array(_records(rows, path)))


def json_objects(
    path: Path, parse_constant: Callable[[str], Any] = float
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's place and object, for formats whose lines differ too much for Arrow."""
    decoder = json.JSONDecoder(parse_constant=parse_constant)
    with io.TextIOWrapper(open_bytes(path), "utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            place = f"line {number} of {path}"
            try:
                record = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"Cannot read {place} as JSON: {error}.") from None
            if not isinstance(record, dict):
                raise InputError(f"Cannot read {place}: each line must be a JSON object.")
            yield place, record


def _records(rows: pa.Table, path: Path) -> pa.Array:
    records = plain(rows["rows"]).flatten()
    if not pa.types.is_struct(records.type):
        raise InputError(f"{path} holds no records. Write a JSON object for each decision.")
    return records


def _tables(path: Path, size: int) -> Iterator[pa.Table]:
    with io.BufferedReader(open_bytes(path)) as stream:
        while block := stream.read(size) + stream.readline():
            if block := block.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    table = _parse(block)
                except pa.ArrowInvalid:
                    _name_bad_line(path)
                    raise
                yield flattened(table)


def _name_bad_line(path: Path) -> None:
    """Arrow does not say where it met text that is not JSON."""

    def refuse(constant: str) -> None:
        raise ValueError(f"JSON has no {constant}, so write null")

    for _ in json_objects(path, refuse):
        pass


def _parse(block: bytes) -> pa.Table:
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(block) + 1, 2**31 - 1))
    table = pyarrow.json.read_json(pa.BufferReader(block), options)
    table.validate(full=True)
    return table
