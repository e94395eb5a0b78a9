import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from distsafe.bounds.cvar import empirical_cvar
from distsafe.envs import registry
from distsafe.envs.environment import collect, score
from distsafe.envs.transit import ACTIONS, RulePolicy, Transit
from distsafe.envs.transit_scenario import Scenario
from distsafe.errors import InputError
from distsafe.parallel import InProcess
from distsafe.policies.policy import Policy


class Always(Policy):
    space = ACTIONS

    def probs(self, observations, mask=None):
        return np.tile([0.0, 1.0], (len(observations), 1))


def test_the_behaviour_policy_is_within_3_percent_of_the_papers():
    env = registry.make("transit-benchmark")
    scores = score(env, env.behaviour(), 1000, 0, InProcess())
    assert empirical_cvar(scores, 0.05) == pytest.approx(57.07, rel=0.03)


def test_always_deviating_serves_everyone_who_does_not_cancel():
    scores = score(registry.make("transit-benchmark"), Always(), 200, 0, InProcess())
    assert scores.mean() == pytest.approx(5 * 9.6 + 4 * 7.5 * 0.8, rel=0.01)


def test_riders_wait_only_as_long_as_their_patience():
    env = Transit(Scenario.parse({"patience": 6, "vehicles": 8}))
    assert score(env, Always(), 200, 0, InProcess()).mean() == pytest.approx(72 * 6 / 12, rel=0.015)


def test_capacity_bounds_the_return():
    env = Transit(Scenario.parse({"fixed_riders_per_hour": 600, "capacity": 5, "vehicles": 10}))
    log = collect(env, Always(), 50, 0, InProcess())
    assert log.per_episode(log.rewards).max() == env.return_range[1] == 50


def test_the_clone_follows_the_rule():
    env = registry.make("transit-tight")
    log = collect(env, env.behaviour(), 200, 0, InProcess())
    rule = RulePolicy().probs(log.observations)
    assert set(rule[:, 1].round(9)) == {0.2, 0.6, 0.9}
    assert np.abs(log.probs - rule).mean() < 0.01


def test_the_gymnasium_environment_plays_the_same_game():
    single = gymnasium.make("distsafe/transit-small-v0")
    check_env(single.unwrapped, skip_render_check=True)
    totals = np.zeros(150)
    for episode in range(150):
        single.reset(seed=episode)
        over = False
        while not over:
            _, reward, _, over, _ = single.step(1)
            totals[episode] += reward
    batched = collect(registry.make("transit-small"), Always(), 3000, 0, InProcess())
    assert totals.mean() == pytest.approx(batched.rewards.sum() / 3000, abs=3)


def test_a_scenario_file(tmp_path):
    file = tmp_path / "line.yaml"
    file.write_bytes("\ufeffFixed_Stops: 3\r\n\r\nHEADWAY: 20\r\n".encode())
    assert registry.make(file).scenario == Scenario.parse({"fixed_stops": 3, "headway": 20})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("headwy: 3", "'headway'"),
        ("cancellation: 0,2", "0,2"),
        ("vehicles: 0", "vehicles"),
        ("headway: 3\nheadway: 4", "repeated"),
        ("", "no settings"),
    ],
)
def test_a_bad_scenario_file_is_refused(tmp_path, text, message):
    (tmp_path / "line.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        registry.make(tmp_path / "line.yaml")
