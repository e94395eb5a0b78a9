from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from distsafe.bounds import cvar
from distsafe.bounds.betting import Bets, betting_bound, log_growth
from distsafe.bounds.cut import cut_bound
from distsafe.bounds.named import GUARANTEED, lower_bound
from distsafe.bounds.sample import Moments, Sample


def error_rate(name, draw, mean, delta, trials):
    rng = np.random.default_rng(0)
    return np.mean([lower_bound(name, draw(rng), delta, rng) > mean for _ in range(trials)])


def slack(rate, trials):
    return 3 * np.sqrt(rate * (1 - rate) / trials)


HARD_CASES = {
    "heavy tail": (lambda rng: rng.pareto(1.3, 40), 1 / 0.3),
    "rare catastrophe": (lambda rng: 1.0 * (rng.random(100) > 0.02), 0.98),
    "no effect": (lambda rng: 4.0 * (rng.random(200) < 0.25) * (rng.random(200) < 0.5), 0.5),
}


@pytest.mark.parametrize("case", HARD_CASES)
@pytest.mark.parametrize("name", GUARANTEED)
def test_guaranteed_bounds_keep_their_error_rate(name, case):
    assert error_rate(name, *HARD_CASES[case], 0.1, 1000) <= 0.1 + slack(0.1, 1000)


def test_t_does_not_on_rare_catastrophes():
    assert error_rate("t", *HARD_CASES["rare catastrophe"], 0.05, 1000) > 0.1


@pytest.mark.parametrize(
    ("name", "size", "published", "trials"),
    [
        ("cut", 20, 0, 1000),
        ("cut", 2000, 0, 1000),
        ("t", 20, 0.024, 20_000),
        ("t", 2000, 0.045, 20_000),
        ("bca", 20, 0.05, 4000),
    ],
)
def test_published_error_rates_on_gamma(name, size, published, trials):
    found = error_rate(name, lambda rng: rng.gamma(2, 50, size), 100, 0.05, trials)
    assert found == pytest.approx(published, abs=slack(published, trials))


def test_cut_is_equation_3():
    values, n, level = np.array([0.0, 1, 2, 9]), 4, np.log(2 / 0.1)
    cut = np.minimum(values, 3)
    root = np.sqrt(2 * level / (n * n * (n - 1)) * (n * (cut**2).sum() - cut.sum() ** 2))
    assert cut_bound(values, 0.1, 3) == pytest.approx(cut.mean() - 7 * 3 * level / (3 * 3) - root)


def test_gaffke_is_clopper_pearson_on_coin_flips():
    found = lower_bound("gaffke", np.repeat([0.0, 1], [70, 30]), 0.1, np.random.default_rng(0))
    assert found == pytest.approx(stats.beta.ppf(0.1, 30, 71), abs=0.005)


def test_bca_agrees_with_scipy():
    values = np.random.default_rng(0).gamma(2, 50, 50)
    theirs = stats.bootstrap([values], np.mean, confidence_level=0.8, rng=0).confidence_interval.low
    assert lower_bound("bca", values, 0.1, np.random.default_rng(1)) == pytest.approx(
        theirs, rel=0.01
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.one_of(st.just(0.0), st.floats(1e-3, 1e6)), min_size=1, max_size=60),
    st.floats(1e-4, 0.5),
)
def test_betting_stops_where_the_wealth_reaches_one_over_delta(values, delta):
    values, bets = np.array(values), Bets.spread(len(values), delta)
    bound = betting_bound([(Sample.of(values), bets)], delta)

    def wealth(mean):
        return bets.capital @ np.prod(1 + np.outer(bets.fractions, values / mean - 1), axis=1)

    assert bound == 0 or wealth(bound) >= (1 - 1e-9) / delta
    assert wealth(max(bound * 1.00001, 1e-10)) < 1 / delta


def test_anchored_bets_stop_where_fixed_amounts_reach_one_over_delta():
    values, bets = np.random.default_rng(0).gamma(2, 0.4, 200) - 1, Bets.around(0.3, anchor=-0.5)
    bound = betting_bound([(Sample.of(values, -1), bets)], 0.1)
    amounts = (bets.fractions / (1 - bets.fractions) / 0.5)[:, None]
    wealth = bets.capital @ np.prod((1 + amounts * (values + 1)) / (1 + amounts * (bound + 1)), 1)
    assert wealth == pytest.approx(10, rel=1e-5)


@pytest.mark.parametrize("anchor", [0.05, 0.4])
@pytest.mark.parametrize(
    "mean_after",
    [lambda past: 0.6 if sum(past) < 2 else 0.001, lambda past: 0.9 if 0 in past[-1:] else 0.2],
)
def test_anchored_bets_cover_the_average_of_means_that_react_to_the_past(mean_after, anchor):
    wrong, bets = 0.0, Bets.around(0.7, anchor)
    for path in product((0, 1), repeat=9):
        means = np.array([mean_after(path[:step]) for step in range(9)])
        bound = betting_bound([(Sample.of(np.array(path)), bets)], 0.2)
        wrong += np.where(path, means, 1 - means).prod() * (bound > means.mean())
    assert wrong <= 0.2


def test_condensing_never_raises_the_bound_and_hardly_lowers_it():
    values = np.random.default_rng(0).lognormal(0, 2, 30_000) * np.tile([0, 1, 1], 10_000)
    whole, bets = Sample.of(values), Bets.spread(30_000, 0.1)
    merged = Sample.of(values[:9000]).condensed() + Sample.of(values[9000:])
    exact, condensed = (betting_bound([(sample, bets)], 0.1) for sample in (whole, merged))
    assert merged.size == 30_000
    assert exact * (1 - 1e-6) <= condensed <= exact * (1 + 1e-9)


def test_an_outcome_below_its_lowest_value_is_an_error():
    with pytest.raises(ValueError, match="below the lowest"):
        Sample.of(np.array([0.0, -1.1]), -1)


def test_moments_add_up():
    values = np.random.default_rng(0).normal(1e6, 1, 100)
    merged = Moments.of(values[:0]) + Moments.of(values[:30]) + Moments.of(values[30:])
    assert (merged.mean, merged.variance) == pytest.approx((values.mean(), values.var(ddof=1)))


def test_the_cvar_upper_bound_holds_and_is_close():
    rng = np.random.default_rng(0)
    bounds = [cvar.cvar_upper_bound(cvar.histogram(rng.random(1000)), 0.2, 0.1) for _ in range(20)]
    assert np.mean(np.array(bounds) < 0.1) <= 0.1
    assert np.mean(bounds) < 0.14


def test_empirical_cvar_splits_the_boundary_value():
    assert cvar.empirical_cvar(np.array([4.0, 1, 2, 3]), 0.375) == pytest.approx(
        (1 + 0.5 * 2) / 1.5
    )


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-3, 0.05, 3])
def test_condensing_keeps_two_moments_and_raises_no_wealth(spread):
    whole = Sample.of(np.random.default_rng(1).lognormal(0.1, spread, 5000))
    samples, fractions = (whole, whole.condensed()), np.array([0.001, 0.5, 0.999])
    for power in range(3):
        before, after = (sample.counts @ sample.excess**power for sample in samples)
        assert after == pytest.approx(before, rel=1e-10)
    before, after = (log_growth(s.excess, fractions, 0.9) @ s.counts for s in samples)
    assert (after <= before + 1e-9).all()
