"""Kullback-Leibler balls around observed frequencies. docs/exploration.md has the proofs."""

import math

import numpy as np

from distsafe.explore.compiled import allocating_kernel, kernel

_PRIOR_MASS = 4.0
_NEWTON_STEPS = 12


@kernel
def radius(times: np.ndarray, visits: int, possible: int, threshold: float) -> float:
    """A bound on KL(frequencies, truth) that fails, ever, with probability exp(-threshold).

    `times` counts the outcomes seen, out of `possible`. The ball holds the distributions under
    which the data is at least exp(-threshold) times as likely as under a Dirichlet mixture.
    """
    if possible == 1:
        return 0.0
    # Jeffreys' prior, thinned where there are many outcomes, since few of them will occur.
    weight = min(0.5, _PRIOR_MASS / possible)
    mixture = math.lgamma(possible * weight) - math.lgamma(visits + possible * weight)
    mixture -= len(times) * math.lgamma(weight)
    best_fit = 0.0
    for count in times:
        mixture += math.lgamma(count + weight)
        best_fit += count * math.log(count / visits)
    return (threshold + best_fit - mixture) / visits


@kernel
def highest_mean(
    probs: np.ndarray, payoffs: np.ndarray, size: int, ceiling: float, radius: float
) -> float:
    """At least the mean payoff of any distribution within `radius` of the first `size` probs.

    Outcomes not listed pay at most `ceiling`. Every level v >= ceiling gives the bound
    v - exp(sum(probs log(v - payoffs)) - radius), so the search for the best one may stop early.
    """
    mean, top = 0.0, -np.inf
    for i in range(size):
        mean += probs[i] * payoffs[i]
        top = max(top, payoffs[i])
    variance = 0.0
    for i in range(size):
        variance += probs[i] * (payoffs[i] - mean) ** 2
    if top - mean <= 1e-12 * abs(top):
        return ceiling - (ceiling - top) * math.exp(-radius)
    least_gap = max(ceiling - top, 1e-9 * (top - mean))
    # The best level, as a gap above the top payoff, under a normal approximation.
    gap = max(mean + math.sqrt(variance / (2 * radius)) - top, 0.1 * (top - mean), least_gap)
    bound = ceiling
    for _ in range(_NEWTON_STEPS):
        logs = inverses = squares = 0.0
        for i in range(size):
            distance = gap + (top - payoffs[i])
            logs += probs[i] * math.log(distance)
            inverses += probs[i] / distance
            squares += probs[i] / distance**2
        bound = min(bound, top + gap - math.exp(logs - radius))
        # The radius for which this level is the best. It falls as the gap grows.
        reach = logs + math.log(inverses)
        slope = gap * (inverses - squares / inverses)
        if abs(reach - radius) < 0.05 * radius or not (reach > 0 > slope):
            break
        if gap == least_gap and reach < radius:
            break
        move = math.log(radius / reach) * reach / slope
        gap = max(gap * math.exp(min(max(move, -6.0), 3.0)), least_gap)
    return bound


@allocating_kernel
def highest_unit_mean(mean: float, visits: int, threshold: float) -> float:
    """An upper bound on the true mean of samples in [0, 1].

    Together with the same bound on 1 - sample it fails, ever, with probability exp(-threshold).
    """
    radius = (threshold + math.log(visits + 1)) / visits
    seen = 2 if mean > 0 else 1
    return highest_mean(np.array([1 - mean, mean]), np.array([0.0, 1.0]), seen, 1.0, radius)
