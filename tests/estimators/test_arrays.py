import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import distsafe
from distsafe.errors import InputError


def test_estimates_of_two_episodes_worked_by_hand():
    found = distsafe.estimate(
        [1, 2, 4], [0.5, 0.5, 0.25], [1, 0.25, 0.75], lengths=[2, 1], discount=0.5
    )
    assert found == pytest.approx(
        {
            "estimate": (1 * 2 + 3 * 4) / 2,
            "weighted_estimate": 14 / 4,
            "per_decision_estimate": (2 * 1 + 1 * 1 + 3 * 4) / 2,
            "logged_value": 3,
            "mean_weight": 2,
            "effective_sample_size": 16 / 10,
            "episodes": 2,
        }
    )


@pytest.mark.parametrize("episodes", [50, 6000])
def test_arrays_give_what_evaluate_gives(episodes):
    rng = np.random.default_rng(episodes)
    lengths = rng.integers(1, 5, episodes)
    reward, prob, target = rng.uniform([-1, 0.3, 0.3], [1, 0.7, 0.7], (lengths.sum(), 3)).T
    columns = {"reward": reward, "prob": prob, "target_prob": target}
    episode = np.repeat(np.arange(episodes), lengths)
    table = pa.table({**columns, "episode": episode, "action": rng.integers(2, size=len(prob))})
    whole = distsafe.evaluate(table, return_range=(-4, 4), discount=0.9)
    shape = {"lengths": lengths, "discount": 0.9}
    found = distsafe.estimate(*columns.values(), **shape)
    found["lower_bound"] = distsafe.lower_bound(*columns.values(), return_range=(-4, 4), **shape)
    assert found == pytest.approx({key: whole[key] for key in found}, rel=1e-6)


def test_the_t_bound_is_students():
    reward, prob, target = np.random.default_rng(0).uniform(0.3, 0.7, (3, 40))
    expected = stats.ttest_1samp(reward * target / prob, 0, alternative="greater")
    found = distsafe.lower_bound(reward, prob, target, return_range=(0, 1), bound="t")
    assert found == pytest.approx(expected.confidence_interval(0.9).low)


def test_a_weight_that_would_overflow_stays_finite():
    arrays = np.full(1000, 0.001), np.full(1000, 1e-40), np.ones(1000)
    assert np.isfinite(list(distsafe.estimate(*arrays, lengths=[1000]).values())).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": [0, np.nan]}, "Entry 1"),
        ({"rewards": [0, 1.5]}, "return of 1.5"),
        ({"rewards": ["a", "b"]}, "Give numbers"),
        ({"probs": [0.5, 0]}, "Entry 1"),
        ({"probs": [-0.7, 0.7]}, "Entry 0"),
        ({"target_probs": [0.5, np.inf]}, "Entry 1"),
        ({"target_probs": [[0.5, 0.5], [0.5, 0.5]]}, "shapes"),
        ({"lengths": [1, 2]}, "add up to 2"),
        ({"lengths": [3, -1]}, "add up to 2"),
        ({"delta": 0.9}, "Delta"),
        ({"rewards": [1] * 20, "probs": [0.5] * 20, "target_probs": [50] * 20}, "mean weight"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    good = {"rewards": [0, 1], "probs": [0.5, 0.5], "target_probs": [0.5, 0.5]}
    with pytest.raises(InputError, match=message):
        distsafe.lower_bound(**good | change, return_range=(0, 1))
