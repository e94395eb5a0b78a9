from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

from distsafe.logs.hashing import hash_column
from tests.logs.helpers import assert_same, in_order, random_table, read, read_ab, refusal, table


def test_episodes_of_different_lengths_need_no_padding():
    log = read_ab(table())
    assert log.offsets.tolist() == [0, 2, 3]
    assert log.rewards.tolist() == [1, 2, 4]
    assert np.exp(log.logp) == pytest.approx([0.25, 0.75, 0.5])
    assert log.name_of(1) == "'b'"


def test_without_ids_each_row_is_an_episode_keyed_by_its_number():
    log = in_order(read(table(episode=None, step=None)), [1, 2, 3])
    assert log.name_of(2) == "3"
    assert log.lengths.tolist() == [1, 1, 1]
    assert log.rewards.tolist() == [1, 2, 4]


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_give_the_same_log(seed):
    rows = random_table(seed=seed)
    shuffled = rows.take(np.random.default_rng(seed).permutation(len(rows)))
    assert_same(read(shuffled), read(rows))


def test_interleaved_episodes_without_steps_keep_file_order():
    rows = random_table()
    assert_same(read(rows.sort_by("step").drop_columns("step")), read(rows))


def test_steps_may_start_at_one():
    assert read_ab(table(step=[2, 1, 1])).rewards.tolist() == [2, 1, 4]


def test_a_common_name_for_the_id_is_not_mistaken_for_a_bandit_log():
    assert read(table(episode=None, step=None, episode_id=[5, 5, 6])).episodes == 2


def test_a_time_limit_is_not_a_terminal_state():
    log = read_ab(table(terminated=[0, 0, 1], truncated=["no", "yes", None]))
    assert log.terminated.tolist() == [False, True]
    assert read_ab(table(truncated=[0, 1, 0])).terminated.tolist() == [False, True]


def test_units_are_hashed_like_ids():
    log = read_ab(table(unit=[7, 7, 8]))
    assert log.units.tolist() == hash_column(pa.array(["7", "8"])).tolist()


@pytest.mark.parametrize(
    "time",
    [
        datetime(2024, 1, 31),
        datetime(2024, 1, 31, tzinfo=UTC),
        date(2024, 1, 31),
        1706659200,
        "2024-01-31",
        "2024-01-31T01:00:00+01:00",
        "2024-01-31 00:00:00 UTC",
        "31.01.2024 00:00",
        "31/01/2024",
        "1/31/2024 12:00 AM",
        "Jan 31, 2024",
    ],
)
def test_spellings_of_a_time(time):
    assert read(table(time=[time] * 3)).start_times.tolist() == [1706659200] * 2


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"reward": [1, None, 2]}, "'reward' has no value in row 2 (episode 'a')"),
        ({"reward": [1, 2, np.nan]}, "'reward' has nan in row 3 (episode 'b')"),
        ({"reward": [1, np.inf, 2]}, "'reward' has inf in row 2"),
        ({"reward": ["1", "2", "ten"]}, "'reward' has 'ten' in row 3"),
        ({"step": [0, 0, 0]}, "row 2 (episode 'a'). That step is repeated"),
        ({"step": [0, 2, 0]}, "(episode 'a'). Step 1 is missing"),
        ({"step": [0, 1, 3]}, "(episode 'b'). Step 0 is missing"),
        ({"step": [0, 0.5, 0]}, "'step' has 0.5 in row 2"),
        ({"episode": ["a", None, "b"]}, "'episode' has no value in row 2"),
        ({"episode": [1e17, 1e17, 1.0]}, "lost digits"),
        ({"episode": None}, "--column episode=NAME"),
        ({"episode": None, "step": None, "terminated": [0, 1, 1]}, "--column episode=NAME"),
        ({"terminated": [0, 1, 0]}, "(episode 'b'). That is its last row, so the episode was cut"),
        ({"done": [0, 1, 0]}, "cut off"),
        ({"terminated": [1, 1, 1]}, "row 1 (episode 'a'). The episode goes on"),
        ({"truncated": [1, 0, 0]}, "row 1 (episode 'a'). The episode goes on"),
        ({"terminated": [0, 2, 1]}, "'terminated' has 2 in row 2"),
        ({"unit": [1, 2, 2]}, "(episode 'a'). Other rows of the episode have another unit"),
        ({"step": None, "time": [5, 4, 6]}, "row 2 (episode 'a'). That is before"),
        ({"time": ["01/02/2024"] * 3}, "could be in another order"),
        ({"time": ["2024-01-31", "2024-01-31", "soon"]}, "'time' has 'soon' in row 3"),
    ],
)
def test_refusals_name_the_cause(changes, named):
    assert named in refusal(table(**changes))
