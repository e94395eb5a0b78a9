from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_env import TabularEnvironment
from distsafe.errors import InputError
from distsafe.explore.agent import SafeAgent
from distsafe.explore.task import TabularTask
from distsafe.explore.warm_start import read_log, transitions_of

TASK = TabularTask(3, 2, 3, (0, 1), terminal=[2])
TABLE = {
    "episode": ["a", "a", "b"],
    "obs_state": [0, 1, 1],
    "action": [1, 1, 1],
    "reward": [0.0, 1.0, 0.5],
}


def transitions(**change):
    seen = transitions_of(read_log(pa.table(TABLE | change)), TASK)
    return sorted(zip(*seen, strict=True))


def test_short_episodes_are_taken_to_have_terminated():
    assert transitions() == [(0, 1, 1, 0), (1, 1, 2, 0.5), (1, 1, 2, 1)]


def test_a_next_state_column_gives_the_last_outcomes():
    assert transitions(next_state=[1, 2, 0]) == [(0, 1, 1, 0), (1, 1, 0, 0.5), (1, 1, 2, 1)]


@pytest.mark.parametrize("disclosure", ["nothing", "arrival_rewards", "outcomes"])
def test_missing_last_outcomes_do_not_bias_the_chance_of_ending(disclosure):
    outcomes = np.array([[0, 0, 0, 0.7, 0], [0, 0, 1, 0.2, 0], [0, 0, 2, 0.1, 1]])
    mdp = TabularMDP.from_outcomes(
        outcomes, initial=[1, 0, 0], actions=1, horizon=2, terminal=(1, 2), disclosure=disclosure
    )
    env = TabularEnvironment(mdp)
    log = replace(env.rollout(env.behaviour(), 20_000, np.random.default_rng(0)), extras={})
    seen = transitions_of(log, TabularTask.of_mdp(mdp))
    assert len(seen.states) == 20_000
    assert (seen.successors > 0).mean() == pytest.approx(0.3, abs=0.013)
    assert seen.rewards.mean() == pytest.approx(0.1, abs=0.009)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward": [0, 7, 0]}, "reward 7 at step 1 of episode 'a' is outside"),
        ({"obs_state": [0, 1, 5]}, "Unknown state 5 at step 0 of episode 'b'"),
        ({"obs_state": [0, 1, 2]}, "Action 1 is not allowed in state 2"),
        ({"action": [0, 1, 2]}, "Unknown action 2"),
        ({"action": ["x", "y", "x"]}, "not whole numbers"),
        ({"obs_state": ["x", "y", "x"]}, "numbers the states"),
        ({"truncated": [False, False, True]}, "Episode 'b' stops after 1 of 3 steps"),
        ({"next_state": [0, 2, 2]}, "next_state at step 0 of episode 'a'"),
    ],
)
def test_a_log_that_does_not_fit_is_refused_whole(change, message):
    agent = SafeAgent(TASK, 0.1)
    with pytest.raises(InputError, match=message):
        agent.warm_start(pa.table(TABLE | change))
    assert not agent.memory.counts.visits.any()


def test_a_log_is_not_counted_twice_even_after_a_restart(tmp_path):
    agent = SafeAgent(TASK, 0.1)
    agent.warm_start(pa.table(TABLE))
    agent.save(tmp_path / "agent")
    agent = SafeAgent.load(tmp_path / "agent")
    with pytest.raises(InputError, match="already learned"):
        agent.warm_start(pa.table(TABLE))
    agent.warm_start(pa.table(TABLE | {"episode": ["c", "c", "d"]}))
    assert agent.memory.counts.visits.sum() == 6


def test_rows_without_episode_ids_are_not_taken_to_have_terminated():
    with pytest.raises(InputError, match="episode column"):
        transitions_of(read_log(pa.table(TABLE).drop_columns("episode")), TASK)
