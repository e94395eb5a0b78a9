import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import distsafe
from distsafe import InputError, LoggingPolicy
from distsafe.logs.options import LogOptions
from distsafe.logs.source import open_log
from distsafe.policies.encoding import Encoding
from distsafe.policies.network import load_policy

ENCODING = Encoding({"obs_x": (0.0, 1.0)}, {}, {"obs_town": ["7", "Ely"]})
SEEN = {"obs_x": 0.5, "obs_town": "Ely"}


def read(path, folder, **options):
    with open_log(path, LogOptions(space=load_policy(folder)[0].space, **options)) as source:
        log = source.read_all()
    return log.take(np.argsort(log.start_times))


@pytest.mark.parametrize("name", ["log.parquet", "log.csv", "log.jsonl"])
def test_the_log_holds_what_happened(saved_policy, tmp_path, name):
    folder, rng, taken = saved_policy(ENCODING), np.random.default_rng(0), []
    with LoggingPolicy(folder, tmp_path / name, seed=0) as policy:
        for number in range(12):
            episode = None
            for step in range(2):
                seen = {"obs_x": rng.normal(), "obs_town": [7, "Ely"][step], "obs_more": [1, step]}
                allowed = ["stay", "go"] if step else None
                episode, action = policy.act(seen, episode, allowed=allowed, unit=number // 3)
                policy.record(episode, number, extras={"late": step})
                taken.append(action)
            policy.end(episode, truncated=number == 4)
    log = read(tmp_path / name, folder, extras=["late"])
    assert [log.space.labels[action] for action in log.actions] == taken
    assert log.per_episode(log.rewards).tolist() == list(range(0, 24, 2))
    assert log.terminated.tolist() == [number != 4 for number in range(12)]
    assert log.mask[:, 2].tolist() == (log.extras["late"] == 0).tolist() == [True, False] * 12
    assert log.observations.names == ("obs_x", "obs_more_0", "obs_more_1")
    assert (len(set(log.units)), log.rounding) == (4, 0)
    np.testing.assert_allclose(log.probs, load_policy(folder)[0].on_log(log)[1], rtol=1e-5)


def test_continuous_actions_log_their_density(saved_policy, tmp_path):
    folder = saved_policy(Encoding({"obs_0": (0.0, 1.0)}), continuous=True)
    with LoggingPolicy(folder, tmp_path / "log.parquet") as policy:
        decisions = [policy.act(np.array([x])) for x in np.linspace(-1, 1, 8)]
        for episode, _ in reversed(decisions):
            policy.record(episode, 1, terminated=True)
    log = read(tmp_path / "log.parquet", folder)
    np.testing.assert_array_equal(log.actions, [action for _, action in decisions])
    np.testing.assert_allclose(log.logp, load_policy(folder)[0].on_log(log)[0], atol=1e-3)


def test_a_crash_loses_nothing_and_unfinished_episodes_hold_back_later_ones(saved_policy, tmp_path):
    folder, path = saved_policy(ENCODING), tmp_path / "log.parquet"
    script = f"""
import os, distsafe
policy = distsafe.LoggingPolicy({str(folder)!r}, {str(path)!r})
for number in range(5):
    episode, _ = policy.act({SEEN})
    if number != 2:
        policy.record(episode, number, terminated=True)
os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    watched = distsafe.monitor(f"{path}.journal", level=1, return_range=(0, 4))
    assert (watched["episodes"], watched["unfinished"], watched["mean_return"]) == (4, 1, 2)
    with pytest.warns(UserWarning, match="oldest of 1 unfinished"), LoggingPolicy(folder, path):
        pass
    assert read(path, folder).rewards.tolist() == [0, 1]
    with LoggingPolicy(folder, path) as policy:
        policy.record(*policy.unfinished, 2, truncated=True)
    assert read(path, folder).rewards.tolist() == [0, 1, 2, 3, 4]


def test_several_writers_draw_afresh_from_the_distribution(saved_policy, tmp_path):
    folder, path = saved_policy(ENCODING), tmp_path / "log.parquet"

    def serve(policy):
        policy.record(policy.act(SEEN).episode, 1, terminated=True)

    with (
        LoggingPolicy(folder, path, seed=0) as one,
        LoggingPolicy(folder, path, seed=0) as other,
        ThreadPoolExecutor(4) as threads,
    ):
        list(threads.map(serve, [one, other] * 100))
    log = read(path, folder)
    assert log.episodes == 200
    np.testing.assert_allclose(np.bincount(log.actions, minlength=3) / 200, log.probs[0], atol=0.1)


def test_mistakes_are_refused_and_leave_the_log_valid(saved_policy, tmp_path):
    folder, path = saved_policy(ENCODING), tmp_path / "log.parquet"
    with LoggingPolicy(folder, path) as policy:
        with pytest.raises(InputError, match="needs the text observation column"):
            policy.act({"obs_x": 1})
        episode, _ = policy.act(SEEN)
        for mistake, message in (
            (lambda: policy.act(SEEN, episode), "awaits a reward"),
            (lambda: policy.end(episode), "awaits a reward"),
            (lambda: policy.act(SEEN, "other"), "is unknown"),
            (lambda: policy.act(SEEN | {"obs_x": np.nan}), "finite number"),
            (lambda: policy.act(SEEN | {"obs_y": 1}), "Keep them the same"),
            (lambda: policy.act(SEEN | {"reward": 1}), "for itself"),
            (lambda: policy.act(SEEN, unit="a"), "Keep them the same"),
            (lambda: policy.act(SEEN, allowed=[True, False, True]), "by name"),
            (lambda: policy.act(SEEN, allowed=[]), "by name"),
            (lambda: policy.record(episode, None, extras={"late": 1}), "finite number"),
        ):
            with pytest.raises(InputError, match=message):
                mistake()
        policy.record(episode, np.bool_(True), terminated=True)
        with pytest.raises(InputError, match="has ended"):
            policy.record(episode, 1)
    assert read(path, folder).rewards.tolist() == [1]
    with pytest.raises(InputError, match="another policy"):
        LoggingPolicy(saved_policy(ENCODING, hidden=(3,), name="other"), path)
    (tmp_path / "mine.csv").write_text("precious")
    with pytest.raises(InputError, match="no journal"):
        LoggingPolicy(folder, tmp_path / "mine.csv")
    with pytest.raises(InputError, match="format"):
        LoggingPolicy(folder, tmp_path / "log.xlsx")


@pytest.mark.parametrize(
    ("given", "logged"), [(None, ""), (np.nan, ""), (pd.NA, ""), (7.0, "7"), ("Ely ", "Ely")]
)
def test_a_category_is_spelled_as_in_a_log(saved_policy, tmp_path, given, logged):
    folder = saved_policy(ENCODING)
    with LoggingPolicy(folder, tmp_path / "log.parquet") as policy:
        policy.record(policy.act(SEEN | {"obs_town": given}).episode, 1, terminated=True)
    seen = read(tmp_path / "log.parquet", folder).observations
    assert seen.categories["obs_town"].to_pylist() == [logged]


def test_an_abandoned_episode_does_not_blind_the_monitor(saved_policy, tmp_path):
    policy = LoggingPolicy(saved_policy(ENCODING), tmp_path / "log.parquet")
    for number in range(80):
        episode = policy.act(SEEN).episode
        if number != 5:
            policy.record(episode, int(number < 5), terminated=True)
    with pytest.warns(UserWarning, match="unfinished"):
        policy.close()
    assert distsafe.monitor(tmp_path / "log.parquet", level=0.5, return_range=(0, 1))["alarm"]


def test_the_monitor_reads_corrected_rewards_from_the_log(saved_policy, tmp_path):
    with LoggingPolicy(saved_policy(ENCODING), path := tmp_path / "log.parquet") as policy:
        for _ in range(40):
            policy.record(policy.act(SEEN).episode, 1, terminated=True)
    pd.read_parquet(path).assign(reward=0).to_parquet(path)
    assert distsafe.monitor(path, level=0.5, return_range=(0, 1))["alarm"]


def test_a_trained_policy_takes_large_whole_numbers(saved_policy):
    rows = pd.DataFrame({"obs_x": [20_000_001], "obs_town": ["Ely"]})
    assert len(distsafe.predict(saved_policy(ENCODING), rows)) == 1
