import numpy as np
import pyarrow as pa
import pytest

from tests.logs.helpers import read, read_ab, refusal, table

SMOOTH = np.random.default_rng(0).uniform(0.06, 0.94, 500)


def rounding(actions=2, **columns):
    rows = len(next(iter(columns.values())))
    bandit = {"action": np.arange(rows) % actions, "reward": np.zeros(rows)}
    return read(pa.table(bandit | columns)).rounding


def test_no_propensities_is_refused_unless_they_are_to_be_estimated():
    assert "Log the probability" in refusal(table(prob=None))
    assert np.isnan(read(table(prob=None), allow_missing_propensities=True).logp).all()


def test_a_deterministic_logger_is_read_so_that_it_can_be_diagnosed():
    assert read(table(prob=[1, 1, 1])).logp.tolist() == [0, 0, 0]


def test_tiny_log_probabilities_keep_their_value():
    log = read_ab(table(prob=None, logp=[-2, -91, -900], target_logp=[-1, -np.inf, -2]))
    assert log.logp.tolist() == [-2, -91, -900]
    assert log.target_logp.tolist() == [-1, -np.inf, -2]
    assert log.rounding == 0


def test_an_episode_of_a_thousand_steps():
    ones = np.ones(1000, int)
    log = read(pa.table({"episode": ones, "action": ones, "reward": ones, "prob": ones / 4}))
    assert log.per_episode(log.logp) == pytest.approx([1000 * np.log(0.25)])


def test_a_rounded_distribution_is_renormalised():
    log = read(table(prob=[0.333] * 3, probs=[[0.33] * 3] * 3))
    np.testing.assert_allclose(log.probs, 1 / 3)
    np.testing.assert_allclose(log.logp, np.log(1 / 3))
    assert log.rounding == 0.005


def test_of_prob_and_logp_the_more_precise_is_used():
    log = read(table(prob=[0.33] * 3, logp=[np.log(1 / 3)] * 3))
    assert log.logp.tolist() == [np.log(1 / 3)] * 3
    assert log.rounding == 0


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"prob": [-1.2, -0.5, -0.1]}, "'prob' has -1.2 in row 1 (episode 'a'). A probability"),
        ({"prob": [-1.2, -0.5, -0.1]}, "--column logp=prob"),
        ({"prob": [0.5, 0, 0.5]}, "'prob' has 0.0 in row 2"),
        ({"prob": [0.5, None, 0.5]}, "'prob' has no value in row 2"),
        ({"prob": [0.5, 0.5, 1.5]}, "'prob' has 1.5 in row 3"),
        ({"prob": None, "logp": [0.5, 0.5, 0.5]}, "'logp' has 0.5 in row 1"),
        ({"target_prob": [0.5, 0.5, 1.5]}, "'target_prob' has 1.5 in row 3"),
        ({"logp": np.log([0.25, 0.7, 0.5])}, "in row 2 (episode 'a'). That disagrees with"),
        ({"prob_0": [0.25] * 3, "prob_1": [0.75] * 3}, "'prob' has 0.5 in row 3"),
        ({"prob": None, "prob_0": [0.5] * 3, "prob_1": [0.5, 0.4, 0.5]}, "sum to 0.9 in row 2"),
        ({"prob": None, "probs": [[0.5123456789, 0.49]] * 3}, "sum to 1.00235 in row 1"),
        ({"target_probs": [[0.5, 0.6]] * 3}, "'target_probs' sum to 1.1"),
        ({"prob": None, "prob_0": [0.5] * 3, "prob_1": [0.5, -0.7, 0.5]}, "'prob_1' has -0.7"),
        ({"prob": None, "prob_0": [1] * 3, "prob_1": [0] * 3}, "'prob_1' has 0 in row 2"),
    ],
)
def test_refusals_name_column_row_and_value(changes, named):
    assert named in refusal(table(**changes))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.33], 0.005),
        ([0.167, 0.5], 0.0005),
        ([0.14, 0.5], 0.005),
        ([0.029], 0.0005),
        ([0.93, 0.03], 0.005),
        ([0.333333], 5e-7),
        (SMOOTH.round(1), 0.05),
        (SMOOTH.round(2), 0.005),
        (SMOOTH.round(4), 5e-5),
        (SMOOTH.round(6), 5e-7),
        ([float(f"{value**3:.3g}") for value in SMOOTH], 0.0005),
        ([*SMOOTH.round(2), 1 / 3], 0.005),
        (SMOOTH, 0),
        ([1 / 3, 2 / 3], 0),
        ([1 / 34], 0),
        ([0.6, 0.2, 0.9, 0.05], 0),
        ([0.125, 0.025, 0.04], 0),
        ([0.91, 0.01], 0),
        ([0.73, 0.03], 0),
    ],
)
def test_rounding_of_the_logged_action_s_probability(values, expected, kind):
    assert rounding(prob=np.array(values, kind)) == pytest.approx(expected)


def test_a_round_value_that_cannot_be_uniform_over_the_actions_is_rounded():
    assert rounding(actions=3, prob=[0.3] * 3) == pytest.approx(0.05)
    assert rounding(actions=5, prob=[0.2] * 5) == 0


def test_rounding_of_distributions():
    assert rounding(probs=[[0.6, 0.2, 0.2]]) == 0
    assert rounding(probs=[[0.6, 0.25, 0.16]]) == 0.005
    assert rounding(probs=[[0.33, 0.33, 0.34]]) == 0.005
    assert rounding(prob_0=np.float32(SMOOTH), prob_1=np.float32(1 - SMOOTH)) == 0


@pytest.mark.parametrize("decimals", [1, 2, 4])
def test_rounding_covers_the_true_error_of_log_probabilities(decimals):
    for logp in (np.log(SMOOTH).round(decimals), np.log(SMOOTH.round(decimals))):
        error = np.abs(np.exp(logp) - SMOOTH).max()
        assert error <= rounding(logp=logp) < 1.5 * error
    assert rounding(logp=np.log(SMOOTH)) == rounding(logp=np.log([0.6, 0.2])) == 0


def test_a_rounded_target_counts_unless_it_can_be_renormalised():
    assert rounding(prob=[0.5], target_prob=[0.17]) == 0.005
    assert rounding(prob=[0.5], target_probs=[[0.17] * 6]) == 0
