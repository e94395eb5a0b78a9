from dataclasses import replace

import numpy as np
import pytest

from distsafe.logs.observations import Observations
from distsafe.logs.returns import ReturnScale
from distsafe.parallel import InProcess
from distsafe.policies.cloning import clone
from distsafe.search.daedalus import Daedalus, Objective
from distsafe.search.search import SearchTask
from tests.baselines import tasks

SCALE = ReturnScale(0, 1)
QUICK = Daedalus(dimensions=4, evaluations=80)


def task_on(log):
    return SearchTask(log, SCALE, clone(log, 0), 4000, 0.1, 0, InProcess())


def test_the_objective_is_the_estimate_above_the_floor_and_the_bound_below_it():
    log = tasks.detour_log(500)
    mean = SCALE.returns(log).mean()

    def own(floor, test_episodes):
        return Objective(log, SCALE, floor, test_episodes, 0.1)(log.logp, log.probs)

    assert own(0.1, 1000) == pytest.approx(1 + mean)
    assert own(0.9, 100) < own(0.9, 10_000) < mean


def test_the_search_gains_and_leaves_the_global_generator_alone():
    before = np.random.get_state()[1].copy()
    found = QUICK.fit(task_on(tasks.detour_log(1000)), 0.3, cross_validate=False)
    assert tasks.detour().exact_value(found.candidate(1).policy) > 0.6
    assert tasks.detour().exact_value(found.candidate(0).policy) == pytest.approx(5 / 18)
    assert np.array_equal(np.random.get_state()[1], before)


def test_cross_validation_does_not_reward_a_fit_to_noise():
    rng, log = np.random.default_rng(0), tasks.detour_log(300)
    noise = Observations.of_matrix(rng.normal(size=(log.decisions, 20)))
    rewards = np.where(log.steps == 0, rng.random(log.decisions), 0)
    task = task_on(replace(log, observations=noise, rewards=rewards))

    def apparent_gain(cross_validate):
        found = Daedalus(evaluations=150).fit(task, 0.0, cross_validate)
        objective = Objective(found.validation, SCALE, -np.inf, 4000, 0.1)
        return objective(*found.candidate(1).rehearse()) - 1 - rewards.sum() / log.episodes

    assert apparent_gain(False) > 0.05 > apparent_gain(True)


def test_a_policy_with_fewer_parameters_than_dimensions_is_searched():
    log = tasks.detour_log(600).unobserved()
    assert all(
        np.isfinite(c.policy.parameters).all() for c in Daedalus().propose(task_on(log)).candidates
    )
