import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from distsafe.logs.hashing import hash_column, hash_integers, integers_hashing_to


def splitmix(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def hash_of_text(text):
    data, total = text.encode(), 0
    for position in range(len(data) // 8 + 1):
        word = int.from_bytes(data[8 * position : 8 * position + 8], "little")
        total += splitmix(word ^ splitmix(position + 0x9E3779B97F4A7C15))
    return splitmix((total + len(data)) % 2**64)


def test_zero_hashes_to_the_first_output_of_splitmix64():
    assert hash_column(pa.array([0]))[0] == 0xE220A8397B1DCDAF


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text().map("x".__add__), min_size=2))
def test_text_hashes_follow_their_definition(texts):
    assert hash_column(pa.array(texts)[1:]).tolist() == list(map(hash_of_text, texts[1:]))


def test_an_id_has_one_hash_in_every_type():
    ids = [7, -3, 0, 7]
    spellings = [
        pa.array(ids, pa.int8()),
        pa.array(ids, pa.float32()),
        pa.array(map(str, ids)).dictionary_encode(),
        pa.array([f"{number}.0" for number in ids], pa.large_string()),
        pa.chunked_array([ids[:1], ids[1:]]),
    ]
    for spelling in spellings:
        assert hash_column(spelling).tolist() == hash_column(pa.array(ids)).tolist()
    assert hash_column(pa.array([1.5])) == hash_column(pa.array(["1.5"]))
    assert hash_column(pa.array([2**64 - 2], pa.uint64())) == hash_column(
        pa.array([str(2**64 - 2)])
    )


def test_different_ids_differ():
    ids = ["7", "007", "7.5", "", "\0", "abcdefgh12345678", "12345678abcdefgh", str(2**64 + 7)]
    assert len(set(hash_column(pa.array(ids)))) == len(ids)


def test_every_bit_is_fair_for_similar_ids():
    for ids in (pa.array(range(20_000)), pa.array(f"user-{n:09}" for n in range(20_000))):
        bits = np.unpackbits(hash_column(ids).view(np.uint8)).reshape(-1, 64)
        assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.015


def test_keys_can_be_turned_back_into_ids():
    keys = np.random.default_rng(0).integers(2**64, size=1000, dtype=np.uint64)
    ids = integers_hashing_to(keys)
    assert (hash_integers(ids) == keys).all()
    assert (hash_column(pa.array(ids).cast(pa.string())) == keys).all()
