"""64-bit hashes of ids. Ledgers and policies store them, so they must never change."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distsafe.logs.arrays import matches, plain, text_bytes, to_arrow, to_numpy
from distsafe.logs.log import offsets_of

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
_WHOLE_NUMBER = r"(0|-?[1-9]\d{0,19})(\.0+)?"


def mix(values: np.ndarray) -> np.ndarray:
    """The splitmix64 finaliser, a bijection of uint64."""
    mixed = values.astype(np.uint64)
    for shift, factor in _ROUNDS:
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def hash_integers(values: np.ndarray) -> np.ndarray:
    return mix(values.astype(np.uint64) + _GOLDEN)


def integers_hashing_to(keys: np.ndarray) -> np.ndarray:
    """The inverse of `hash_integers`: ids with which a written log keeps its keys."""
    values = keys.astype(np.uint64)
    for shift, factor in reversed(_ROUNDS):
        values *= np.uint64(pow(factor, -1, 2**64))
        values ^= (values >> np.uint64(shift)) ^ (values >> np.uint64(2 * shift))
    return (values - _GOLDEN).view(np.int64)


def hash_column(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A hash of each value, the same for 7, 7.0 and "7". The column has no nulls."""
    ids = plain(column)
    if pa.types.is_integer(ids.type):
        return hash_integers(to_numpy(ids))
    if pa.types.is_floating(ids.type):
        values = to_numpy(ids).astype(np.float64)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
        hashes = hash_integers(np.where(whole, values, 0).astype(np.int64))
        hashes[~whole] = hash_column(ids.filter(to_arrow(~whole)).cast(pa.string()))
        return hashes
    if pa.types.is_binary(ids.type) or pa.types.is_fixed_size_binary(ids.type):
        return _hash_bytes(ids.cast(pa.binary()))
    runs = pc.run_end_encode(ids.cast(pa.string()))
    return np.repeat(_hash_text(runs.values), np.diff(to_numpy(runs.run_ends), prepend=0))


def _hash_text(texts: pa.Array) -> np.ndarray:
    hashes = np.empty(len(texts), np.uint64)
    whole = matches(texts, _WHOLE_NUMBER).copy()
    if whole.any():
        wide = texts.filter(to_arrow(whole)).cast(pa.decimal128(38, 0))
        low, high = np.frombuffer(wide.buffers()[1], "<i8")[: 2 * len(wide)].reshape(-1, 2).T
        hashes[whole] = hash_integers(low)
        whole[whole] = (high == 0) | ((high == -1) & (low < 0))
    if not whole.all():
        hashes[~whole] = _hash_bytes(texts.filter(to_arrow(~whole)))
    return hashes


def _hash_bytes(texts: pa.Array) -> np.ndarray:
    """Mixes each 8-byte word with its position, and sums them."""
    data, offsets = text_bytes(texts)
    lengths = np.diff(offsets).astype(np.int64)
    counts = lengths // 8 + 1
    bounds = offsets_of(counts)
    positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], counts)
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    word_at = np.ndarray((len(data) + 1,), "<u8", padded, strides=(1,))
    words = word_at[np.repeat(offsets[:-1], counts) + 8 * positions]
    words[bounds[1:] - 1] &= (np.uint64(1) << (8 * (lengths % 8)).astype(np.uint64)) - np.uint64(1)
    words ^= hash_integers(np.arange(counts.max()))[positions]
    return mix(np.add.reduceat(mix(words), bounds[:-1]) + lengths.astype(np.uint64))
