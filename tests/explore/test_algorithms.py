import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import distsafe
from benchmarks.exploration import low_stock_log, run
from distsafe.errors import InputError
from distsafe.explore.algorithms import BASELINE_ALONE, SAFE_UCBVI, UCBVI
from distsafe.parallel import InProcess


class NoisyDoors(gymnasium.Env):
    """Door 2 pays 1 more on average than door 1, from a table that is not published."""

    observation_space = spaces.Tuple([spaces.Discrete(2, start=5), spaces.Discrete(1)])
    action_space = spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return (5, 0), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = action + self.np_random.uniform(-1, 1)
        return (6, 0), reward, self.np_random.random() < 0.3, False, {}


@pytest.fixture(scope="module")
def doors():
    gymnasium.register("NoisyDoors-v0", NoisyDoors)
    yield "NoisyDoors-v0"
    del gymnasium.registry["NoisyDoors-v0"]


def test_the_default_run_on_inventory_is_safe_and_learns(tmp_path):
    result = distsafe.run("safe-ucbvi", "inventory", tmp_path)
    assert (result["kind"], result["guaranteed"]) == ("exploration", True)
    assert (result["eta"], result["episodes"], result["offline_transitions"]) == (0.75, 4000, 30000)
    assert result["violations"] == result["undercharged"] == 0
    assert result["regret"] == result["curves"]["regret"][-1] < 235
    agent = distsafe.SafeAgent.load(tmp_path / "agent.safetensors")
    assert (agent.episodes, agent.act(0)) == (4000, 5)


def test_the_shield_escapes_a_narrow_log_where_the_baseline_alone_stays():
    shielded, alone = (
        run(algorithm, "inventory", 0, low_stock_log(0), offline_episodes=0)
        for algorithm in (SAFE_UCBVI, BASELINE_ALONE)
    )
    assert shielded["violations"] == 0
    assert shielded["baseline_value"] > 0.99 * shielded["optimal_value"]
    assert alone["baseline_value"] < 0.9 * alone["optimal_value"]


@pytest.mark.parametrize("settings", [{"eta": 0.05}, {"eta": 0.4, "bonus_scale": 0.02}])
def test_ucbvi_violates_budgets_that_the_shield_keeps(settings):
    plain, shielded = (
        run(a, "inventory", 0, episodes=1500, **settings) for a in (UCBVI, SAFE_UCBVI)
    )
    assert plain["violations"] > 10
    assert shielded["violations"] == 0
    assert not plain["guaranteed"]
    assert shielded["guaranteed"] == ("bonus_scale" not in settings)


@pytest.mark.parametrize("settings", [{}, {"bonus_scale": 0.02}])
def test_an_endless_budget_makes_the_shield_ucbvi(settings):
    plain, shielded = (
        run(a, "inventory", 0, eta=1e9, episodes=300, **settings) for a in (UCBVI, SAFE_UCBVI)
    )
    assert shielded["curves"] == plain["curves"]


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("inventory", {"rebuild_growth": 0.1}),
        ("distsafe/inventory-v0", {"bonus_scale": 0.001}),
        ("FrozenLake-v1", {"horizon": 2, "rebuild_growth": 0.1}),
    ],
)
def test_resuming_after_every_step_changes_nothing(tmp_path, env, settings):
    settings = {"episodes": 1100, **settings}
    for _ in range(2):
        experiment = SAFE_UCBVI.build(env, SAFE_UCBVI.settings.parse(settings), 3, InProcess())
        experiment.load(tmp_path)
        experiment.step()
        experiment.save(tmp_path)
    assert experiment.done
    assert experiment.result() == run(SAFE_UCBVI, env, 3, **settings)


def test_a_collected_log_warm_starts_a_run(tmp_path):
    distsafe.collect("inventory", episodes=200, out=(log := tmp_path / "log.csv"))
    result = distsafe.run("baseline-alone", "inventory", tmp_path / "run", log=str(log), episodes=1)
    assert result["offline_transitions"] == 4_000
    assert result["first_baseline_value"] > 9.3


def test_a_users_mdp_has_the_regret_worked_by_hand(tmp_path):
    model = {"states": 1, "actions": 2, "horizon": 3, "initial": {0: 1}, "disclosure": "outcomes"}
    file = tmp_path / "mdp.json"
    file.write_text(json.dumps({**model, "transitions": [[0, 0, 0, 1, -2], [0, 1, 0, 1, 5]]}))
    assert run(SAFE_UCBVI, str(file), 0, episodes=10)["regret"] == 0
    unknown = json.loads(file.read_text()) | {"disclosure": "nothing"}
    file.write_text(json.dumps(unknown))
    stuck = run(BASELINE_ALONE, str(file), 0, episodes=10)
    assert (stuck["regret"], stuck["optimal_value"], stuck["mean_return"]) == (210, 15, -6)


def test_unknown_noisy_rewards_are_learned_through_gymnasium(doors):
    result = run(SAFE_UCBVI, doors, 0, horizon=2, reward_range=(0, 3), eta=4, episodes=600)
    assert (result["guaranteed"], result["regret"], result["violations"]) == (True, None, None)
    late = np.diff(result["curves"]["return"])[100:].mean() / 3
    assert late == pytest.approx(2 * 1.7, abs=0.3)


def test_a_published_table_gives_exact_figures():
    result = run(SAFE_UCBVI, "FrozenLake-v1", 0, episodes=20, offline_episodes=20)
    assert result["optimal_value"] == pytest.approx(0.74, abs=0.005)
    assert result["violations"] == 0 < result["regret"]


def test_sepsis_keeps_its_guarantee():
    result = run(SAFE_UCBVI, "sepsis", 0, episodes=50)
    assert result["guaranteed"]
    assert result["violations"] == result["undercharged"] == 0


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("transit-small", {}, "finitely many states"),
        ("CartPole-v1", {}, "needs both to be discrete"),
        ("NoisyDoors-v0", {}, "no time limit"),
        ("NoisyDoors-v0", {"horizon": 2}, "reward_range"),
        ("NoisyDoors-v0", {"horizon": 2, "reward_range": (0, 1)}, "outside the declared range"),
        ("inventory", {"reward_range": (0, 0.5)}, "outside the declared range"),
        ("inventory", {"eta": -1}, "'eta' cannot be -1"),
        ("inventory", {"horizon": 10**9}, "the limit is"),
    ],
)
def test_impossible_runs_are_refused(doors, env, settings, message):
    with pytest.raises(InputError, match=message):
        run(SAFE_UCBVI, env, 0, **settings)
