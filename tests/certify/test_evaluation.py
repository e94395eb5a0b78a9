import numpy as np
import pyarrow as pa
import pytest

import distsafe

STEPS, TARGET = 6, np.array([0.3, 0.7])


def paid_for_action_one(episodes, rng):
    action = rng.integers(2, size=episodes * STEPS)
    columns = {"episode": np.arange(len(action)) // STEPS, "action": action, "reward": 1.0 + action}
    return pa.table({**columns, "prob": np.full(len(action), 0.5), "target_prob": TARGET[action]})


@pytest.mark.parametrize("low", [-3, 0, STEPS])
def test_the_bound_with_per_decision_weights_holds(low):
    rng, value = np.random.default_rng(low + 3), STEPS * (1 + TARGET[1])
    reading = {"return_range": (low, 2 * STEPS), "min_reward": 1, "delta": 0.3}
    found = [distsafe.evaluate(paid_for_action_one(60, rng), **reading) for _ in range(100)]
    assert np.mean([result["lower_bound"] > value for result in found]) <= 0.3
    assert np.mean([result["gain_lower_bound"] > value - 1.5 * STEPS for result in found]) <= 0.3


def test_rewards_known_to_be_positive_tighten_the_bound():
    rng = np.random.default_rng(0)
    logs = [paid_for_action_one(500, rng) for _ in range(20)]
    plain, told = (
        np.mean([distsafe.evaluate(t, return_range=(0, 12), **more)["lower_bound"] for t in logs])
        for more in ({}, {"min_reward": 0})
    )
    assert plain + 0.1 < told < STEPS * (1 + TARGET[1])
