"""Between Arrow and NumPy. Arrow's own conversions import pandas, which dwarfs a small read."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def to_numpy(array: pa.Array) -> np.ndarray:
    """A read-only view of numbers or booleans without nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def to_arrow(values: np.ndarray) -> pa.Array:
    """Numbers or booleans. The rows of a matrix become lists."""
    if values.ndim > 1:
        width = int(np.prod(values.shape[1:]))
        return pa.FixedSizeListArray.from_arrays(to_arrow(values.reshape(-1)), width)
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def text_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def text_scalar(text: str) -> pa.Scalar:
    return text_array([text])[0]


def text_bytes(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """All the bytes of a string array, and where each string starts and ends in them."""
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which strings match the whole pattern, in any letter case. Nulls do not."""
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)
    return to_numpy(pc.and_kleene(found, found.is_valid()))


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, in the one type that stands for each family of Arrow types."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain(column.cast(kind.value_type))
    if kind in (pa.large_string(), pa.string_view(), pa.null()):
        column = column.cast(pa.string())
    elif pa.types.is_float16(kind):
        column = column.cast(pa.float32())
    elif pa.types.is_decimal(kind):
        column = column.cast(pa.string() if kind.scale == 0 else pa.float64())
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))


def count_distinct(values: np.ndarray) -> int:
    """By sorting. `np.unique` hashes, which is many times slower once it outgrows the cache."""
    return len(run_starts(np.sort(values))) if len(values) else 0


def is_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As `np.isin`, and several times faster on many distinct values."""
    return to_numpy(pc.is_in(to_arrow(values), to_arrow(others)))
