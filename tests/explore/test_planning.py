import math

import numpy as np
import pytest

from benchmarks.exploration_charges import random_mdp, study
from distsafe.envs import inventory
from distsafe.envs.tabular_values import action_values, optimal_values, policy_values
from distsafe.explore.agent import SafeAgent
from distsafe.explore.audit import follow_baseline
from distsafe.explore.confidence import distance
from distsafe.explore.model_world import ModelWorld
from distsafe.explore.planning import charge
from distsafe.explore.world import REGRET, RETURN


def test_charges_cover_true_deficits_on_random_mdps():
    found = study(200, delta=0.1, seed=1)
    assert found["failed"] <= 0.1
    assert found["median_charge_over_deficit"] < 3


def test_the_plan_brackets_the_true_values():
    """At this delta no confidence set fails, so a single miss would be a mistake in the algebra."""
    rng = np.random.default_rng(2)
    for _ in range(150):
        world = ModelWorld(mdp := random_mdp(rng))
        agent = SafeAgent(world.task, 1.0, delta=1e-3)
        agent.learn(world.random_transitions(int(10 ** rng.uniform(0, 3.5)), rng))
        plan, slack = agent.memory.plan, 1e-9 * abs(mdp.rewards).max()
        true = policy_values(mdp, np.eye(mdp.actions)[agent.baseline])
        assert (plan.low.table <= true + slack).all()
        assert (true <= plan.high.table + slack).all()
        assert (optimal_values(mdp) <= plan.optimistic.table + slack).all()
        assert (np.ptp(true - plan.middle.table, axis=1) <= plan.spans + slack).all()
        follow_baseline(world.truth, agent.memory)
        np.testing.assert_allclose(world.truth.baseline, true, atol=slack)


def test_the_direct_charge_covers_each_of_its_two_terms():
    rng, informative = np.random.default_rng(4), 0
    for _ in range(100):
        world = ModelWorld(mdp := random_mdp(rng))
        agent = SafeAgent(world.task, 1.0, delta=1e-3)
        agent.learn(world.random_transitions(2000, rng))
        known, counts, sets, plan = agent.memory[1:5]
        successors = mdp.transitions @ np.eye(mdp.states)[known.merged]
        means = action_values(mdp, plan.middle.table[1]).ravel()
        state = rng.choice(known.live)
        usual = state * mdp.actions + agent.baseline[0, state]
        action = rng.choice(np.flatnonzero(mdp.allowed[state]))
        tried = state * mdp.actions + action
        apart = abs(successors[usual] - successors[tried]).sum() / 2
        assert apart <= distance(counts, sets, usual, tried) + 1e-12
        direct = means[usual] - means[tried] + apart * plan.spans[1]
        papers = plan.high.table[0, state] - action_values(mdp, plan.low.table[1])[state, action]
        cost = charge(known, counts, sets, plan, 0, state, action)
        assert cost >= min(direct, papers) - 1e-9 * abs(mdp.rewards).max()
        informative += cost < papers
    assert informative > 10


def test_the_papers_mode_follows_the_papers_equations():
    world, scale = ModelWorld(inventory.make().mdp), 0.01
    seen = world.random_transitions(300, np.random.default_rng(0))
    agent = SafeAgent(world.task, 0.75, bonus_scale=scale, episodes=4000)
    agent.learn(seen)
    counts, rewards = np.zeros((6, 6, 6)), np.zeros((6, 6))
    np.add.at(counts, seen[:3], 1)
    np.add.at(rewards, seen[:2], seen.rewards)
    visits = np.maximum(counts.sum(axis=2), 1)
    bonus = scale * 4 * 20 * np.sqrt(6 * math.log(5 * 6 * 6 * 20 * 4000 / 0.1) / visits)

    def backed_up(values, side):
        return np.where(
            world.mdp.allowed, (rewards + counts @ values) / visits + side * bonus, -1e9
        )

    low = high = bright = np.zeros(6)
    for step in reversed(range(20)):
        q_low, q_bright = backed_up(low, -1), backed_up(bright, 1)
        high = backed_up(high, 1)[range(6), q_low.argmax(axis=1)]
        low, bright = q_low.max(axis=1), q_bright.max(axis=1)
        np.testing.assert_array_equal(agent.baseline[step], q_low.argmax(axis=1))
        np.testing.assert_array_equal(agent.memory.plan.explorer[step], q_bright.argmax(axis=1))
        assert charge(*agent.memory[1:5], step, 1, 2) == pytest.approx(high[1] - q_low[1, 2])


def test_regret_is_the_optimal_value_less_the_mean_return():
    world = ModelWorld(inventory.make().mdp)
    agent = SafeAgent(world.task, 1.0, method="ucbvi", bonus_scale=1)
    rows = world.play(agent, 5000, np.random.default_rng(0))
    totals = rows[:, REGRET] + rows[:, RETURN]
    error = totals.std() / math.sqrt(len(totals))
    assert rows[:, REGRET].mean() > 20 * error
    assert totals.mean() == pytest.approx(9.80858, abs=4 * error)


def test_counts_match_a_dense_table_as_blocks_move():
    rng = np.random.default_rng(3)
    for _ in range(20):
        world = ModelWorld(mdp := random_mdp(rng))
        agent = SafeAgent(world.task, 1.0)
        expected = np.zeros((mdp.states, mdp.actions, mdp.states))
        for episodes in (1, 5, 200):
            agent.learn(seen := world.random_transitions(episodes, rng))
            np.add.at(expected, seen[:3], 1)
        counts, found = agent.memory.counts, np.zeros((mdp.allowed.size, mdp.states))
        for pair, (first, size) in enumerate(zip(counts.firsts, counts.sizes, strict=True)):
            block = slice(first, first + size)
            np.add.at(found[pair], counts.successors[block], counts.times[block])
        np.testing.assert_array_equal(found.reshape(expected.shape), expected)
