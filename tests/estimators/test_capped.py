"""Every path of small random decision trees, weighted by its exact probability."""

import numpy as np
import pytest

from distsafe.estimators.capped import Decisions, capped_outcomes
from distsafe.logs.log import offsets_of


class Tree:
    def __init__(self, seed, gaps):
        self.rng, self.gaps, self.paths = np.random.default_rng(seed), gaps, []
        self.actions = int(self.rng.integers(2, 4))
        self._grow([], 1.0, 1.0, 0.0)
        self.value = sum(ours * total for _, _, ours, total in self.paths)
        self.paths = [path for path in self.paths if path[1] > 0]
        self.chances = np.array([path[1] for path in self.paths])
        steps = [step for path in self.paths for step in path[0]]
        self.probs, logged, actions, floors, expected = map(np.array, zip(*steps, strict=True))
        offsets = offsets_of(np.array([len(path[0]) for path in self.paths]))
        returns = np.array([path[3] for path in self.paths])
        self.log = Decisions(logged, actions, floors, expected, offsets, returns)

    def _grow(self, steps, logged_chance, our_chance, earned):
        rng = self.rng
        if len(steps) == 3 or (steps and rng.random() < 0.2):
            self.paths.append((steps, logged_chance, our_chance, earned))
            return
        ours, logged = rng.dirichlet(np.full(self.actions, 0.7), 2)
        if self.gaps and rng.random() < 0.3:
            logged[0] = 0
            logged /= logged.sum()
        expected = rng.random() * (rng.random() < 0.8)
        for action in range(self.actions):
            step = (ours, logged, action, earned, expected)
            for luck in (0.3, 0.7):
                reward = rng.choice([0, rng.random(), 1]) * (1 - earned) * rng.choice([0.4, 1])
                chances = logged_chance * logged[action] * luck, our_chance * ours[action] * luck
                self._grow([*steps, step], *chances, earned + reward)


def by_definition(tree, share, budget):
    """The outcome as docs/guarantee.md defines it, by bisection and with nothing clamped."""
    values = []
    for steps, _, _, total in tree.paths:
        weight, value, floor = 1.0, 0.0, 0.0
        for ours, logged, action, earned, expected in steps:
            value, floor = value + weight * (earned - floor), earned
            baseline, low, high = share * expected, 0.0, 1e9

            def leak(cap, mass=weight * ours, logged=logged):
                return np.maximum(mass - cap * logged, 0).sum()

            for _ in range(80 * bool(baseline)):
                cap = (low + high) / 2
                fits = baseline * (cap + leak(cap) - weight) <= max(value + budget, 0) + 1e-13
                low, high = (cap, high) if fits else (low, cap)
            following = min(weight * ours[action] / logged[action], high)
            value -= baseline * (following + leak(high) - weight)
            weight = following
        values.append(value + weight * (total - floor))
    return np.array(values)


@pytest.mark.parametrize("gaps", [False, True])
def test_mean_is_at_most_the_value_and_no_outcome_is_below_the_budget(gaps):
    for seed in range(300):
        tree = Tree(seed, gaps)
        share, budget = tree.rng.choice([0, 0.5, 1]), tree.rng.choice([0, 0.2, 1, 5])
        found = capped_outcomes(tree.probs, tree.log, share, budget)
        assert tree.chances @ found.values <= tree.value + 1e-12
        assert tree.chances @ found.noise == pytest.approx(0, abs=1e-9)
        assert found.values.min() >= found.lowest == -budget


def test_nothing_is_lost_when_the_cap_is_never_reached():
    for seed in range(100):
        tree = Tree(seed, gaps=False)
        found = capped_outcomes(tree.probs, tree.log, 1.0, 1e15)
        assert tree.chances @ found.values == pytest.approx(tree.value, abs=1e-9)


def test_matches_its_definition():
    for seed in range(8):
        tree = Tree(seed, gaps=True)
        found = capped_outcomes(tree.probs, tree.log, 0.8, 0.5)
        assert found.values == pytest.approx(by_definition(tree, 0.8, 0.5), rel=1e-5, abs=1e-6)


def test_one_decision_by_hand():
    # A cap of 2 leaves u + (0.9 - 0.2 u) = 2, so u = 1.375 and 0.625 leaks.
    logged, ours = np.tile([0.2, 0.8], (2, 1)), np.tile([0.9, 0.1], (2, 1))
    log = Decisions(logged, np.arange(2), np.zeros(2), np.full(2, 0.5), np.arange(3), np.ones(2))
    expected = [1.375 - 0.5 * (1.375 + 0.625 - 1), 0.125 - 0.5 * (0.125 + 0.625 - 1)]
    assert capped_outcomes(ours, log, 1.0, 0.5).values == pytest.approx(expected)
