from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from distsafe.envs import inventory, sepsis, tabular_file
from distsafe.envs.tabular_env import TablePolicy, TabularEnvironment, TabularGym
from distsafe.envs.tabular_values import action_values, optimal_values
from distsafe.errors import InputError
from distsafe.policies.policy import UniformPolicy

COIN = {
    "states": 2,
    "actions": 2,
    "horizon": 3,
    "initial": {0: 1},
    "terminal": [1],
    "transitions": [[0, 0, 0, 0.5, 2], [0, 0, 1, 0.5, -1], [0, 1, 1, 1, 0.25]],
}


def coin():
    return tabular_file.make(COIN)


def test_inventory_has_its_reference_values():
    env = inventory.make()
    values = optimal_values(env.mdp)
    assert values[0, 0] == pytest.approx(9.80858, abs=5e-6)
    assert action_values(env.mdp, values[1]).argmax(axis=1).tolist() == [5, 4, 3, 0, 0, 0]
    assert env.exact_value(env.behaviour()) == pytest.approx(8.93893, abs=5e-6)


def test_sepsis_has_its_reference_values_without_a_horizon():
    env = sepsis.make()
    assert env.return_range == (0, 1)
    endless = TabularEnvironment(replace(env.mdp, horizon=200))
    assert endless.exact_value(UniformPolicy(env.space)) == pytest.approx(0.780071, abs=5e-7)
    assert endless.exact_value(env.behaviour()) == pytest.approx(0.781845, abs=5e-7)
    assert env.mdp.initial @ optimal_values(endless.mdp)[0] == pytest.approx(0.875142, abs=5e-7)


def test_a_small_file_has_the_values_worked_by_hand():
    env = coin()
    assert env.return_range == (-1, 6)
    assert env.exact_value(TablePolicy(np.array([[1.0, 0], [0, 0]]))) == 0.5 + 0.25 + 0.125


@pytest.mark.parametrize("make", [inventory.make, sepsis.make, coin])
def test_logged_returns_average_to_the_exact_value(make):
    env = make()
    log = env.rollout(env.behaviour(), 20_000, np.random.default_rng(0))
    returns = log.per_episode(log.rewards)
    error = returns.std() / np.sqrt(len(returns))
    assert abs(returns.mean() - env.exact_value(env.behaviour())) < 4 * error
    assert env.return_range[0] <= returns.min() <= returns.max() <= env.return_range[1]
    assert (log.terminated | (log.lengths == env.mdp.horizon)).all()
    np.testing.assert_array_equal(env.behaviour().on_log(log)[0], log.logp)


@pytest.mark.parametrize("make", [inventory.make, sepsis.make, coin])
def test_gymnasium_accepts_the_environment(make):
    check_env(TabularGym(make().mdp), skip_render_check=True)


def test_gymnasium_episodes_average_to_the_exact_value():
    env, returns = TabularGym(coin().mdp), np.zeros(2000)
    for episode in range(len(returns)):
        env.reset(seed=episode)
        ended = False
        while not ended:
            _, reward, terminated, truncated, _ = env.step(0)
            returns[episode] += reward
            ended = terminated or truncated
    assert abs(returns.mean() - 0.875) < 4 * returns.std() / np.sqrt(len(returns))


def test_a_policy_that_orders_past_the_capacity_is_refused():
    with pytest.raises(InputError, match="Action 5 is not allowed in state 1"):
        inventory.make().exact_value(TablePolicy(np.eye(6)[[5] * 6]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[0, 0, 1, 0.9, 0]]}, "action 0 in state 0 sum to 0.9"),
        ({"transitions": [[0, 0, 2, 1, 0]]}, "Outcome 0 has next state 2"),
        ({"transitions": [[0, 0, 1, 1, 0], [0, 2, 1, 1, 0]]}, "Outcome 1 has action 2"),
        ({"transitions": [[0, 0, 1, -0.5, 0]]}, "probability -0.5"),
        ({"transitions": [[0, 0, 1, 1, float("nan")]]}, "finite"),
        ({"transitions": []}, "Give each outcome"),
        ({"terminal": []}, "State 1 has no action"),
        ({"terminal": [0, 1]}, "Terminal state 0 has outcomes"),
        ({"initial": {0: 0.5}}, "sum to 0.5"),
        ({"initial": {1: 1}}, "start in a terminal state"),
        ({"initial": {7: 1}}, "Initial state 7"),
        ({"horizon": 0}, "horizon is 0"),
        ({"states": 10**12}, "the limit is"),
    ],
)
def test_invalid_models_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        tabular_file.make(COIN | change)
