from dataclasses import replace

import gymnasium
import numpy as np
import pyarrow as pa
import pytest
from gymnasium.spaces import Discrete

import distsafe
from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_env import TabularEnvironment
from distsafe.errors import InputError
from distsafe.explore.agent import SafeAgent
from distsafe.explore.task import TabularTask
from distsafe.explore.warm_start import read_log, transitions_of
from distsafe.logs.writing import write_table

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
        (
            {"next_state": [1, 2, 0], "terminated": [False, True, True]},
            "'b' is marked terminated, and its last next_state is not terminal",
        ),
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


def test_episodes_that_share_an_id_are_refused():
    merged = pa.table({name: values * 2 for name, values in TABLE.items()})
    with pytest.raises(InputError, match="'a' has 4 steps, and the horizon is 3"):
        SafeAgent(TASK, 1).warm_start(merged)


def test_another_observation_is_not_taken_for_the_state():
    log = pa.table(TABLE).rename_columns({"obs_state": "obs_weekend"})
    with pytest.raises(InputError, match="no obs_state column"):
        SafeAgent(TASK, 1).warm_start(log)


def test_a_mask_of_terminal_states_is_refused():
    with pytest.raises(InputError, match="by number"):
        TabularTask(3, 2, 3, (0, 1), terminal=[False, False, True])


class FromOne(gymnasium.Env):
    """Action 1 pays in state 1, which every episode stays in."""

    observation_space, action_space = Discrete(2, start=1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 1, {}

    def step(self, action):
        return 1, float(action), False, False, {}


def test_a_run_reads_states_as_gymnasium_numbers_them(tmp_path):
    gymnasium.register("FromOne-v0", FromOne, max_episode_steps=3)
    log = tmp_path / "log.csv"
    rows = {"episode": np.arange(300) // 3, "obs_state": [1] * 300, "action": [0, 1] * 150}
    write_table(pa.table(rows | {"reward": rows["action"]}), log)
    settings = {"log": str(log), "reward_range": (0, 1), "episodes": 1}
    result = distsafe.run("baseline-alone", "FromOne-v0", tmp_path / "run", **settings)
    assert result["mean_return"] == 3


def test_a_runs_agent_remembers_its_log_and_no_run_replaces_a_saved_agent(tmp_path):
    log = tmp_path / "log.parquet"
    distsafe.collect("inventory", episodes=20, out=log)
    distsafe.run("safe-ucbvi", "inventory", tmp_path / "run", log=str(log), episodes=1)
    agent = SafeAgent.load(tmp_path / "run/agent.safetensors")
    with pytest.raises(InputError, match="already learned"):
        agent.warm_start(log)
    agent.save(tmp_path / "live/agent.safetensors")
    with pytest.raises(InputError, match="another command"):
        distsafe.run("safe-ucbvi", "inventory", tmp_path / "live", episodes=1)
