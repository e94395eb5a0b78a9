import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import distsafe
from distsafe.policies.network import load_policy
from distsafe_baselines.offline import Cql, Iql, Td3Bc
from distsafe_baselines.transitions import Transitions, reward_moments
from tests.baselines import tasks

BRIEF = {"steps": 150, "hidden": (16, 16), "batch_size": 64, "learning_rate": 0.01, "tau": 0.1}


def test_a_time_limit_is_no_terminal_state():
    log = tasks.detour_log(50)
    log = log.take(np.flatnonzero(log.lengths == 2)[:2])
    steps = Transitions.of(replace(log, terminated=np.array([False, True])))
    assert (steps.rows.tolist(), steps.following.tolist()) == ([0, 2, 3], [1, 3, 3])
    assert steps.terminal.tolist() == [False, False, True]
    assert reward_moments(log)[0] == 0
    assert reward_moments(replace(log, terminated=np.zeros(2, bool)))[0] == log.rewards.mean()


@pytest.mark.parametrize("name", ["iql", "cql"])
def test_a_run_deploys_the_best_policy_without_a_guarantee(name, tmp_path):
    env = tasks.detour_file(tmp_path)
    result = distsafe.run(name, env, tmp_path / "out", episodes=1000, **BRIEF)
    assert (result["guaranteed"], result["episodes_logged"]) == (False, 1000)
    assert (
        result["final_value"] == tasks.detour().exact_value(load_policy(tmp_path / "out")[0]) == 1
    )


@pytest.mark.parametrize("learner", [Iql, Cql, Td3Bc])
def test_the_policy_is_the_one_that_d3rlpy_learned(learner):
    brief, state = learner(**BRIEF | {"steps": 10}), torch.get_rng_state()
    dial = tasks.dial_log(500)
    assert brief.learn(dial, 0.9, 0).details["largest_action_error"] < 0.0011
    for count in (2, 5):
        space, actions = dial.space.of_count(count), np.arange(500) % count
        discrete = replace(dial, space=space, actions=actions)
        assert brief.learn(discrete, 0.9, 0).details["agreement"] > 0.995
    assert brief.learn(discrete.unobserved(), 0.9, 0).details["agreement"] > 0.995
    assert torch.equal(state, torch.get_rng_state())


def test_a_certified_run_is_guaranteed(tmp_path):
    env = tasks.detour_file(tmp_path)
    result = distsafe.run("cql", env, tmp_path / "out", episodes=2000, certified=True, **BRIEF)
    assert result["guaranteed"] and result["deployments"] == 1
    assert result["final_value"] >= result["cycles"][0]["bound"] > result["first_value"]


def test_loading_d3rlpy_prints_nothing():
    command = [sys.executable, "-c", "import distsafe_baselines.offline"]
    finished = subprocess.run(command, capture_output=True, check=True)
    assert (finished.stdout, finished.stderr) == (b"", b"")


def test_a_policy_learned_under_a_mask_asks_for_one(tmp_path):
    distsafe.run("cql", "inventory", tmp_path, episodes=100, **BRIEF | {"steps": 5})
    assert load_policy(tmp_path)[0].needs_mask
