import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from distsafe import limits
from distsafe.errors import InputError
from distsafe.logs.log import ActionSpace
from distsafe.logs.options import LogOptions
from distsafe.logs.source import read_observations
from tests.logs.helpers import assert_same, observed, random_table, read, read_ab, refusal, table


def test_other_names_are_mapped():
    log = read_ab(table(action=None, Item=[2, 0, 2]), columns={"action": "item"})
    assert [log.space.labels[action] for action in log.actions] == [2, 0, 2]


def test_a_role_can_be_left_unfilled():
    assert read(table(), columns={"episode": "", "step": ""}).episodes == 3


def test_a_pandas_frame_reads_like_a_table_whatever_its_index():
    rows = random_table()
    frame = rows.to_pandas().astype({"obs_town": "category"}).sample(frac=1, random_state=0)
    assert_same(read(frame, obs=["*"]), read(rows))


def test_large_and_constant_numbers_and_gaps_in_categories():
    log = read_ab(table(obs_x=[10_000.5] * 3, obs_kind=["7", None, "new"], obs_on=[True] * 3))
    expected = {"obs_x": [10_000.5] * 3, "obs_on": [1] * 3, "obs_kind": ["7", "", "new"]}
    assert observed(log.observations) == expected


def test_lists_and_records_are_spread_into_columns():
    log = read_ab(table(obs_x=None, obs=[[[1, 2]], [[3, 4]], [[5, 6]]]))
    assert observed(log.observations) == {"obs_0": [1, 3, 5], "obs_1": [2, 4, 6]}
    assert read(table(obs_x=None, obs=[{"age": 1}] * 3)).observations.names == ("obs.age",)


def test_a_glob_never_picks_an_outcome():
    rows = table(click=[0, 1, 0], late=[1, 2, 3], target_prob=[1, 0, 1], next_obs=[1, 2, 3])
    log = read_ab(rows, obs=["*"], columns={"reward": "click"}, extras=["late"])
    assert log.observations.names == ("obs_x",)
    assert log.extras["late"].tolist() == [1, 2, 3]


def test_the_step_can_be_observed_by_name():
    assert observed(read_ab(table(), obs=["step"]).observations) == {"step": [0, 1, 0]}


def test_a_policy_s_categories_stay_text():
    log = read_ab(table(obs_x=[7.0, 8.0, 7.0]), text_columns=["obs_x"])
    assert observed(log.observations) == {"obs_x": ["7", "8", "7"]}


def test_observations_can_be_skipped():
    log = read(table(obs_x=[None, 1, 2]), need_observations=False)
    assert log.observations.numbers.shape == (3, 0)


@pytest.mark.parametrize(
    ("changes", "options", "named"),
    [
        ({"reward": None}, {}, "--column reward=NAME"),
        ({}, {"columns": {"reward": "rewrd"}}, "Did you mean 'reward'?"),
        ({}, {"columns": {"acton": "action"}}, "Did you mean 'action'?"),
        ({}, {"obs": ["user_*"]}, "No observation column matches 'user_*'"),
        ({}, {"obs": ["reward"]}, "cannot be an observation"),
        ({"prob_0": [0.25] * 3, "prob_1": [0.75] * 3}, {"obs": ["prob_0"]}, "cannot be an obs"),
        ({}, {"extras": ["late"]}, "Unknown column 'late'"),
        ({"reward": None, "Reward": [1] * 3, "REWARD": [2] * 3}, {}, "the same name"),
        ({"obs_x": [1, None, 2]}, {}, "'obs_x' has no value in row 2"),
        ({"obs_x": [1, 1e300, 2]}, {}, "'obs_x' has 1e+300 in row 2"),
        ({"obs": [[1, 2], [1, 2], [3]]}, {}, "'obs' has [3] in row 3"),
        ({"obs": [[1, 2], [1, None], [3, 4]]}, {}, "'obs' has [1, None] in row 2"),
        ({"obs": [[0] * (limits.OBSERVATION_COLUMNS + 1)] * 3}, {}, "the limit is 4,096"),
        ({f"obs_{n}": [0] * 3 for n in range(limits.OBSERVATION_COLUMNS)}, {}, "limit is 4,096"),
    ],
)
def test_refusals_name_the_cause(changes, options, named):
    assert named in refusal(table(**changes), **options)


def test_observations_alone_come_in_file_order_under_the_policy_s_names():
    rows = pd.DataFrame({"SIZE[m]": [3, 1], "sizem": 0, "obs": [[5, 6], [7, 8]], "kind": [1, 2]})
    options = LogOptions(obs=["size[m]", "obs_0", "obs_1", "kind"], text_columns=["kind"])
    observations, mask = read_observations(rows, options)
    expected = {"size[m]": [3, 1], "obs_0": [5, 7], "obs_1": [6, 8], "kind": ["1", "2"]}
    assert observed(observations) == expected
    assert mask is None


def test_a_mask_beside_observations_follows_the_policy_s_actions():
    options = LogOptions(space=ActionSpace(("stay", "go")))
    _, mask = read_observations(pa.table({"mask_go": [1, 1], "mask_stay": [0, 1]}), options)
    np.testing.assert_array_equal(mask, [[False, True], [True, True]])
    with pytest.raises(InputError, match="allows no action"):
        read_observations(pa.table({"mask": [[0, 0]]}), options)
