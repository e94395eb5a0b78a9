import numpy as np
import pytest

import distsafe
from distsafe.envs import inventory
from distsafe.errors import InputError
from distsafe.explore.agent import SafeAgent
from distsafe.explore.model_world import ModelWorld
from distsafe.explore.task import TabularTask


@pytest.fixture(scope="module")
def world():
    return ModelWorld(inventory.make().mdp)


def warm_agent(world, eta=0.3, **settings):
    agent = SafeAgent(world.task, eta, **settings)
    agent.learn(world.random_transitions(300, np.random.default_rng(0)))
    return agent


def outcome(world, state, action, rng):
    successors, rewards = world.mdp.draw_steps(np.array([state]), np.array([action]), rng)
    return successors[0], rewards[0]


def episode(agent, world, rng):
    state = 0
    for _ in range(world.mdp.horizon):
        state, reward = outcome(world, state, agent.act(state), rng)
        agent.observe(state, reward)
    return agent.decisions


def test_every_decision_explains_itself_and_keeps_the_budget(world):
    agent, rng = warm_agent(world), np.random.default_rng(1)
    for _ in range(30):
        baseline, used = agent.baseline, 0.0
        for decision in episode(agent, world, rng):
            usual = baseline[decision.step, decision.state]
            if decision.reason == "explored":
                assert decision.action == decision.proposal != usual
                used += decision.charge
            elif decision.reason == "over_budget":
                assert decision.action == usual != decision.proposal
                assert used + decision.charge > 0.3
            else:
                assert (decision.reason, decision.action, decision.charge) == ("agreed", usual, 0)
            assert decision.budget_used == used <= 0.3
        assert agent.budget_used == used
    assert agent.guaranteed
    assert (agent.episodes, sum(agent.reasons.values())) == (30, 600)
    assert min(agent.reasons[reason] for reason in ("agreed", "explored", "over_budget")) > 0


def test_the_papers_shield_stitches_explorer_steps_at_the_target_state(world):
    agent = warm_agent(world, 1.0, bonus_scale=0.0002, target_tries=1000)
    rng, target, explorer_steps, finished = np.random.default_rng(2), 0, 0, 0
    for _ in range(60):
        explorer, used = agent.memory.plan.explorer.copy(), 0.0
        decisions = episode(agent, world, rng)
        waited = [d for d in decisions if d.reason == "seeking_target"]
        assert target not in [d.state for d in waited]
        asked = [d for d in decisions if d.proposal is not None]
        assert asked == decisions[len(waited) :][: len(asked)]
        assert not asked or target in (None, asked[0].state)
        for decision in asked:
            assert decision.proposal == explorer[explorer_steps, decision.state]
            assert (decision.reason == "over_budget") == (used > 0.5)
            explorer_steps += decision.reason != "over_budget"
            used, target = decision.budget_used, None
        if asked and asked[-1].reason == "over_budget":
            target = asked[-1].state
        if explorer_steps == 20:
            explorer_steps, target, finished = 0, 0, finished + 1
        else:
            np.testing.assert_array_equal(agent.memory.plan.explorer, explorer)
    assert 3 < finished < 40
    assert not agent.guaranteed


def test_an_unreachable_target_is_given_up():
    task = TabularTask(2, 2, 2, (0, 1))
    agent = SafeAgent(task, 0.1, bonus_scale=1, target_tries=2)
    first_reasons = []
    for second_state in (1, 0, 0, 0):
        for state in (0, second_state):
            agent.act(state)
            agent.observe(second_state, 0.5)
        first_reasons.append(agent.decisions[0].reason)
    assert first_reasons == ["agreed", "seeking_target", "seeking_target", first_reasons[3]]
    assert first_reasons[3] in ("agreed", "explored")


@pytest.mark.parametrize(
    "settings", [{}, {"rebuild_growth": 0.01}, {"bonus_scale": 0.001}, {"meta_episodes": True}]
)
def test_saving_around_every_call_changes_nothing(world, tmp_path, settings):
    steady, resumed = warm_agent(world, **settings), warm_agent(world, **settings)
    rng, file, state = np.random.default_rng(3), tmp_path / "agent", 0
    for step in range(1, 91):
        action = steady.act(state)
        assert resumed.act(state) == action
        if step % 7 == 0:
            resumed.save(file)
            resumed = SafeAgent.load(file)
        state, reward = outcome(world, state, action, rng)
        for agent in (steady, resumed):
            agent.observe(state, reward)
        if step % 10 == 0:
            resumed.save(file)
            resumed = SafeAgent.load(file)
        assert resumed.decisions == steady.decisions
        state = state if steady.in_episode else 0


@pytest.mark.parametrize(
    ("acted", "call", "message"),
    [
        (False, lambda a: a.act(6), "Unknown state 6"),
        (False, lambda a: a.act(-1), "Unknown state -1"),
        (False, lambda a: a.act(0.5), "Unknown state 0.5"),
        (False, lambda a: a.act("0"), "Give numbers"),
        (False, lambda a: a.act(None), "Give numbers"),
        (False, lambda a: a.act([0, 1]), "one number"),
        (False, lambda a: a.act(3), "last outcome was state 0"),
        (False, lambda a: a.observe(0, 0.5), "Call act"),
        (False, lambda a: a.learn(None), "in progress"),
        (True, lambda a: a.act(0), "Call observe"),
        (True, lambda a: a.observe(9, 0.5), "Unknown next state 9"),
        (True, lambda a: a.observe(0, 1.5), r"outside the declared range \[0, 1\]"),
        (True, lambda a: a.observe(0, float("nan")), "outside the declared range"),
        (True, lambda a: a.observe(0, [0.1, 0.2]), "one number"),
        (True, lambda a: a.observe(0, 0.123), "declares impossible"),
    ],
)
def test_a_refused_call_leaves_the_agent_as_it_was(world, tmp_path, acted, call, message):
    agent = warm_agent(world)
    pair = agent.act(0)
    agent.observe(0, world.mdp.rewards[world.mdp.starts[pair + 1] - 1])
    if acted:
        agent.act(0)
    agent.save(tmp_path / "before")
    with pytest.raises(InputError, match=message):
        call(agent)
    agent.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_a_terminal_state_ends_the_episode_and_cannot_be_acted_in():
    agent = distsafe.SafeAgent(distsafe.TabularTask(3, 2, 5, (-1, 1), terminal=[1, 2]), eta=0.5)
    agent.act(0)
    agent.observe(2, -1)
    assert (agent.episodes, agent.in_episode) == (1, False)
    with pytest.raises(InputError, match="State 2 is terminal"):
        agent.act(2)


def test_a_damaged_file_is_refused(world, tmp_path):
    warm_agent(world).save(file := tmp_path / "agent")
    content = bytearray(file.read_bytes())
    content[-500] ^= 1
    file.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        SafeAgent.load(file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"states": 0}, "number of states is 0"),
        ({"reward_range": (1, 0)}, "lower end first"),
        ({"reward_range": (0, float("inf"))}, "finite"),
        ({"terminal": [2]}, "Unknown terminal state 2"),
        ({"terminal": [0, 1]}, "Every state is terminal"),
        ({"allowed": [[1], [0]]}, "State 1 allows no action"),
        ({"arrival_rewards": [0, 2]}, "outside the declared range"),
        ({"outcomes": [[0, 0, 1, 0.5]]}, "Action 0 in state 1"),
        ({"outcomes": [0, 0, 1, 0.5]}, "outcomes cannot be"),
        ({"outcomes": [[0, 0, 1, 1]], "arrival_rewards": [0, 1]}, "Give one of them"),
    ],
)
def test_invalid_tasks_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        TabularTask(**{"states": 2, "actions": 1, "horizon": 3, "reward_range": (0, 1), **change})
