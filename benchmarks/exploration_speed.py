"""Episodes a second against rlberry's UCBVI, and how cost grows with the states."""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import python_with
from distsafe.envs import inventory, sepsis
from distsafe.envs.tabular import TabularMDP
from distsafe.explore.agent import SafeAgent
from distsafe.explore.counts import DISTINCT
from distsafe.explore.model_world import ModelWorld
from distsafe.explore.shield import rebuild
from distsafe.seeds import stream

BONUS_SCALE = 0.02
REPEATS = 3
RLBERRY = ["rlberry==0.7.3", "rlberry-scool==0.7.3"]
# rlberry's own list would also bring Atari ROMs and video tools, which UCBVI does not import.
ITS_IMPORTS = ["numpy<2", "scipy", "pandas", "gymnasium==0.29.1", "dill", "pyyaml", "tqdm"]
ITS_IMPORTS += ["matplotlib", "adastop"]


def measure() -> list[dict]:
    return [*against_rlberry(), *at_ten_times_the_states()]


def against_rlberry() -> list[dict]:
    """All plan after every episode, from no data. Ours also work out exact regret and deficits."""
    mdp = _with_every_order_allowed(inventory.make().mdp)
    theirs, plain, shielded = np.max(
        [
            (_rlberry_rate(mdp), _rate(mdp, 40_000, "ucbvi", BONUS_SCALE), _rate(mdp, 4_000))
            for _ in range(REPEATS)
        ],
        axis=0,
    )
    return [
        {
            "name": f"{name}: episodes a second over rlberry's UCBVI, inventory",
            "value": rate / theirs,
            "target": target,
            "episodes_per_second": rate,
            "rlberry_episodes_per_second": theirs,
        }
        for name, rate, target in (("UCBVI", plain, 100), ("guaranteed shield", shielded, 5))
    ]


def at_ten_times_the_states() -> list[dict]:
    """With equal data, dense tables would cost 100 times as much."""
    small = sepsis.make().mdp
    worlds = ModelWorld(small), ModelWorld(_split_states(small, 10))
    rows = []
    for name, method, scale in (
        ("UCBVI", "ucbvi", 1e-7),
        ("guaranteed shield", "safe-ucbvi", None),
    ):
        few, many = (_planning_cost(w, 20_000, method=method, bonus_scale=scale) for w in worlds)
        less_data = _planning_cost(worlds[1], 2_000, method=method, bonus_scale=scale)
        rows.append(
            {
                "name": f"{name}: planning speed at ten times sepsis's states over that on sepsis",
                "value": few["seconds"] / many["seconds"],
                "target": 0.1,
                "sepsis": few,
                "ten_times_the_states": many,
                "ten_times_the_states_and_a_tenth_of_the_data": less_data,
            }
        )
    return rows


def _agent(world: ModelWorld, method: str, bonus_scale: float | None) -> SafeAgent:
    return SafeAgent(
        world.task, 0.75, method=method, bonus_scale=bonus_scale, episodes=4_000, rebuild_growth=0
    )


def _rate(
    mdp: TabularMDP, episodes: int, method: str = "safe-ucbvi", bonus_scale: float | None = None
) -> float:
    world, rng = ModelWorld(mdp), stream(0, "speed")
    world.play(_agent(world, method, bonus_scale), 1, rng)  # Compiles.
    start = time.process_time()
    world.play(_agent(world, method, bonus_scale), episodes, rng)
    return episodes / (time.process_time() - start)


def _rlberry_rate(mdp: TabularMDP) -> float:
    python = python_with("rlberry", ITS_IMPORTS, no_deps=RLBERRY)
    probs, rewards = np.zeros((2, mdp.states, mdp.actions, mdp.states))
    outcomes = (*np.divmod(mdp.outcome_pairs, mdp.actions), mdp.successors)
    probs[outcomes], rewards[outcomes] = mdp.probs, mdp.rewards
    bonus = _agent(ModelWorld(mdp), "ucbvi", BONUS_SCALE).memory.sets.bonus
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.npz")
        np.savez(file, probs=probs, rewards=rewards, horizon=mdp.horizon, bonus=bonus)
        script = Path(__file__).with_name("exploration_rlberry.py")
        output = subprocess.check_output([python, "-I", script, file, "500"], cwd=folder)
    return float(output.split()[-1])


def _planning_cost(world: ModelWorld, episodes: int, **settings: Any) -> dict[str, float]:
    agent = _agent(world, **settings)
    agent.learn(world.random_transitions(episodes, stream(0, "speed")))
    start = time.process_time()
    for _ in range(REPEATS):
        rebuild(agent.memory, True)
    return {
        "seconds": (time.process_time() - start) / REPEATS,
        "distinct_transitions": int(agent.memory.counts.totals[DISTINCT]),
    }


def _with_every_order_allowed(mdp: TabularMDP) -> TabularMDP:
    """rlberry has no action masks, so for both an order past the capacity fills the store."""
    outcomes = []
    for state, action in np.ndindex(mdp.allowed.shape):
        pair = state * mdp.actions + min(action, mdp.allowed[state].sum() - 1)
        for i in range(mdp.starts[pair], mdp.starts[pair + 1]):
            outcomes.append((state, action, mdp.successors[i], mdp.probs[i], mdp.rewards[i]))
    return TabularMDP.from_outcomes(
        np.array(outcomes),
        initial=mdp.initial,
        actions=mdp.actions,
        horizon=mdp.horizon,
        disclosure=mdp.disclosure,
    )


def _split_states(mdp: TabularMDP, copies: int) -> TabularMDP:
    """Each state becomes `copies` states, and each outcome leads to a random one of them."""
    rng, (states, actions) = stream(0, "copies"), np.divmod(mdp.outcome_pairs, mdp.actions)
    outcomes = np.empty((copies, len(states), 5))
    for copy, rows in enumerate(outcomes):
        successors = mdp.successors * copies + rng.integers(copies, size=len(states))
        rows.T[:] = states * copies + copy, actions, successors, mdp.probs, mdp.rewards
    return TabularMDP.from_outcomes(
        outcomes.reshape(-1, 5),
        initial=np.repeat(mdp.initial / copies, copies),
        actions=mdp.actions,
        horizon=mdp.horizon,
        terminal=tuple(np.flatnonzero(np.repeat(mdp.terminal, copies)).tolist()),
        disclosure=mdp.disclosure,
    )
