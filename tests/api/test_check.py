import numpy as np
import pyarrow as pa
import pytest

import distsafe
from benchmarks.problems import Bandit

BANDIT = Bandit.of_means([0.5, 0.3, 0.2], [[0.2, 0.8, 0.5], [0.7, 0.3, 0.5]])


def check(rows=4000, whole=True, bandit=BANDIT, **changes):
    return distsafe.check(pa.table(bandit.columns(rows, np.random.default_rng(0), whole) | changes))


def said(result):
    return " ".join(result["problems"] + result["advice"])


def test_a_good_log_passes_with_exact_figures():
    columns, result = BANDIT.columns(4000, np.random.default_rng(0)), check(time=np.arange(4000))
    weights = 1 / 3 / BANDIT.logger[0][columns["action"]]
    assert result["usable"] and result["propensities_fit"] and not said(result)
    assert result["effective_sample_size"] == pytest.approx(
        weights.sum() ** 2 / (weights @ weights)
    )
    assert [a["taken"] for a in result["actions"]] == np.bincount(columns["action"]).tolist()
    assert [a["expected"] for a in result["actions"]] == pytest.approx([2000, 1200, 800])


def test_rewards_change_nothing():
    assert check() == check(reward=np.random.default_rng(1).normal(0, 1e6, 4000))


def test_wrong_propensities():
    result = check(whole=False, prob=np.full(4000, 1 / 3))
    assert not result["usable"] and not result["propensities_fit"]
    assert "action 0 was taken more often" in said(result)
    slightly = check(40_000, prob_0=np.full(40_000, 0.5126), prob_1=np.full(40_000, 0.2874))
    assert not slightly["propensities_fit"]


def test_poor_overlap():
    assert "no evidence" in check(whole=False, prob=np.ones(4000))["problems"][0]
    never = Bandit(np.array([[0.5, 0.5, 0], [0.2, 0.2, 0.6]]), BANDIT.chances)
    assert "some action had probability 0" in said(check(bandit=never))
    assert check(bandit=never)["usable"]
    rare = Bandit(np.array([[0.598, 0.4, 0.002]] * 2), BANDIT.chances)
    assert "taken under 30 times: 2" in said(check(bandit=rare))
    elsewhere = check(bandit=never, **{f"target_prob_{k}": np.full(4000, k // 2) for k in range(3)})
    assert "far from 1" in elsewhere["problems"][0]


def test_copies_and_tiny_logs():
    once = pa.table(BANDIT.columns(500, np.random.default_rng(0)) | {"obs_x": np.arange(500.0)})
    twice = pa.concat_tables([once, once]).drop_columns("episode")
    assert "exactly 2 times" in distsafe.check(twice)["problems"][0]
    assert "only 5 independent" in check(5)["problems"][0]


def test_continuous_actions():
    moves = np.random.default_rng(0).normal(size=600)
    logp = -(moves**2) / 2 - np.log(2 * np.pi) / 2
    result = distsafe.check(pa.table({"action_0": moves, "reward": moves, "logp": logp}))
    assert result["usable"] and result["action_dimensions"] == 1
    assert result["effective_sample_size"] is None
