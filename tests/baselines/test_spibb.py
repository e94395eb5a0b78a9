from dataclasses import replace

import numpy as np
import pytest

import distsafe
from distsafe.logs.observations import Observations
from distsafe_baselines.spibb import Spibb
from tests.baselines import tasks

STATES = Observations(("obs_state",), np.array([[0], [1]], dtype=np.float32))


@pytest.mark.parametrize(
    ("least_visits", "expected"),
    [
        (1, [[0, 1, 0], [0, 0, 1]]),
        (200, [[0, 1, 0], [1 / 3] * 3]),  # The second state's pairs have about 100 visits each.
        (1000, [[1 / 3] * 3] * 2),
    ],
)
def test_rare_pairs_keep_the_loggers_probability(least_visits, expected):
    policy = Spibb(least_visits=least_visits).learn(tasks.detour_log(900), 0.99, 0).policy
    assert policy.probs(STATES) == pytest.approx(np.array(expected), abs=1e-5)


def test_a_short_sighted_learner_takes_the_first_reward():
    policy = Spibb().learn(tasks.detour_log(900), 0.2, 0).policy
    assert policy.probs(STATES).argmax(axis=1).tolist() == [0, 2]


def test_a_run_comes_close_to_the_best_inventory_policy(tmp_path):
    result = distsafe.run("spibb", "inventory", tmp_path, episodes=3000)
    assert not result["guaranteed"] and result["final_value"] > 0.99 * 9.80858


def test_other_logs_are_refused():
    dial = tasks.dial_log(100)
    with pytest.raises(distsafe.InputError, match="discrete actions"):
        Spibb().learn(dial, 0.9, 0)
    with pytest.raises(distsafe.InputError, match="tabular log"):
        Spibb().learn(replace(dial, space=dial.space.of_count(2)), 0.9, 0)
