"""Whether the guaranteed charge covers the true deficit, on random MDPs."""

import numpy as np

from distsafe.envs.tabular import TabularMDP
from distsafe.envs.tabular_values import action_values, policy_values
from distsafe.explore.agent import SafeAgent
from distsafe.explore.model_world import ModelWorld
from distsafe.explore.planning import PAIRWISE_STATES, charge
from distsafe.explore.world import CHARGED, DEFICIT
from distsafe.seeds import stream

MDPS = 1_000


def random_mdp(rng: np.random.Generator) -> TabularMDP:
    """With terminal states, forbidden actions, rare outcomes and rewards of either sign."""
    live = int(rng.integers(1, 7)) if rng.random() < 0.9 else PAIRWISE_STATES + 2
    states, actions = live + int(rng.integers(3)), int(rng.integers(2, 4))
    disclosure = ("nothing", "arrival_rewards", "outcomes")[rng.integers(3)]
    scale, shift = 10 ** rng.uniform(-2, 2), rng.choice([-2, -0.5, 0, 1])
    arrival_rewards = rng.random(states)
    outcomes = []
    for state in range(live):
        for action in rng.permutation(actions)[: rng.integers(max(1, actions - 1), actions + 1)]:
            successors = rng.integers(states, size=rng.integers(1, 5))
            probs = rng.dirichlet(np.full(len(successors), rng.choice([0.2, 1, 5])))
            rewards = rng.random(len(successors))
            if disclosure == "arrival_rewards":
                rewards = arrival_rewards[successors]
            rows = zip(successors, probs, scale * (rewards + shift), strict=True)
            outcomes += [(state, action, *row) for row in rows]
    return TabularMDP.from_outcomes(
        np.array(outcomes),
        initial=np.pad(rng.dirichlet(np.ones(live)), (0, states - live)),
        actions=actions,
        horizon=int(rng.integers(1, 9)),
        terminal=tuple(range(live, states)),
        disclosure=disclosure,  # type: ignore[arg-type]
    )


def charges_and_deficits(agent: SafeAgent, mdp: TabularMDP) -> np.ndarray:
    """Both, for every way of leaving the baseline, in units of the largest reward."""
    memory, baseline = agent.memory, agent.baseline
    values = policy_values(mdp, np.eye(mdp.actions)[baseline])
    rows = []
    for step in range(mdp.horizon):
        deficits = values[step][:, None] - action_values(mdp, values[step + 1])
        for state, action in np.argwhere(mdp.allowed).tolist():
            if action != baseline[step, state]:
                rows.append((charge(*memory[1:5], step, state, action), deficits[state, action]))
    return np.reshape(rows, (-1, 2)) / abs(mdp.rewards).max()


def study(mdps: int, delta: float, seed: int) -> dict[str, float]:
    """Each MDP is checked as its data grows, first offline and then from the agent's own play."""
    failed, margins = 0, []
    for number in range(mdps):
        rng = stream(seed, "random MDP", number)
        world = ModelWorld(mdp := random_mdp(rng))
        eta = rng.random() * np.ptp(mdp.rewards)
        agent = SafeAgent(world.task, eta, delta=delta, rebuild_growth=rng.choice([0, 0.5]))
        checks, shortfall = [], 0.0
        for offline_episodes in (3, 100, 3_000):
            agent.learn(world.random_transitions(offline_episodes, rng))
            rows = world.play(agent, 20, rng)
            assert (rows[:, CHARGED] <= eta).all()
            shortfall = max(shortfall, (rows[:, DEFICIT] - rows[:, CHARGED]).max())
            checks.append(charges_and_deficits(agent, mdp))
        charges, deficits = np.concatenate(checks).T
        failed += (deficits > charges + 1e-9).any() or shortfall > 1e-9 * abs(mdp.rewards).max()
        charges, deficits = checks[-1][checks[-1][:, 1] > 0.01].T
        margins += (charges / deficits).tolist()
    return {"failed": failed / mdps, "median_charge_over_deficit": float(np.median(margins))}


def measure() -> list[dict]:
    rows = []
    for delta in (0.1, 0.9):
        found = study(MDPS, delta, seed=0)
        name = f"share of {MDPS} random MDPs with no charge below the deficit, delta {delta}"
        rows.append({"name": name, "value": 1 - found["failed"], "target": 1 - delta, **found})
    return rows
