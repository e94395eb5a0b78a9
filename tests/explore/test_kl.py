import math

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.special import gammaln, rel_entr, xlogy

from distsafe.explore import kl


def test_two_outcomes_match_the_inverted_divergence():
    for share, radius in [(0.5, 0.01), (0.1, 0.3), (0.9, 1e-6), (0.001, 0.02), (0.3, 8)]:
        probs = np.array([1 - share, share])
        exact = brentq(
            lambda q, probs=probs, radius=radius: rel_entr(probs, [1 - q, q]).sum() - radius,
            share,
            1 - 1e-15,
        )
        found = kl.highest_mean(probs, np.array([0.0, 1.0]), 2, 1.0, radius)
        assert exact - 1e-10 <= found <= exact + 0.002 * (exact - share)


def test_an_unseen_outcome_gets_the_probability_that_the_radius_allows():
    found = kl.highest_mean(np.ones(1), np.array([2.0]), 1, 12.0, 0.1)
    assert found == pytest.approx(2 + 10 * (1 - math.exp(-0.1)))


def test_the_highest_mean_covers_the_ball_and_is_nearly_the_best_dual_value():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = int(rng.integers(2, 7))
        probs, payoffs = rng.dirichlet(np.ones(size)), rng.normal(size=size + 1)
        other = rng.dirichlet(np.append(probs, 0.01) * 10 ** rng.uniform(1, 4) + 0.1)
        radius = rel_entr(probs, other[:size]).sum()
        found = kl.highest_mean(probs, payoffs, size, payoffs.max(), radius)

        def dual(log_gap, probs=probs, payoffs=payoffs, radius=radius):
            distances = payoffs.max() - payoffs[:-1] + math.exp(log_gap)
            return payoffs.max() + math.exp(log_gap) - math.exp(probs @ np.log(distances) - radius)

        best = minimize_scalar(dual, bounds=(-30, 12), method="bounded").fun
        assert other @ payoffs <= found + 1e-10
        assert found - best <= 0.005 * (best - probs @ payoffs[:size])


@pytest.mark.parametrize("share", [0.02, 0.3, 0.5])
def test_the_exact_chance_of_ever_leaving_the_ball_is_within_delta(share):
    delta, inside = 0.2, np.ones(1)
    for visits in range(1, 250):
        inside = np.convolve(inside, [1 - share, share])
        for hits in range(visits + 1):
            times = np.array([count for count in (hits, visits - hits) if count], float)
            divergence = rel_entr([hits / visits, 1 - hits / visits], [share, 1 - share]).sum()
            inside[hits] *= divergence <= kl.radius(times, visits, 2, -math.log(delta))
    assert delta / 10 < 1 - inside.sum() <= delta


def test_the_radius_counts_outcomes_that_were_never_seen():
    times, weight = np.array([3.0, 7.0]), 4 / 100
    padded = np.pad(times, (0, 98))
    mixture = gammaln(4) - gammaln(14) + (gammaln(padded + weight) - gammaln(weight)).sum()
    expected = (2.0 + xlogy(times, times / 10).sum() - mixture) / 10
    assert kl.radius(times, 10, 100, 2.0) == pytest.approx(expected)


@pytest.mark.parametrize("mean", [0.0, 0.4, 1.0])
def test_the_reward_bound_inverts_the_bernoulli_divergence(mean):
    found = kl.highest_unit_mean(mean, 50, 3.0)
    divergence = rel_entr([mean, 1 - mean], [found, 1 - found]).sum()
    assert found == 1 if mean == 1 else divergence == pytest.approx((3 + math.log(51)) / 50, 0.01)
