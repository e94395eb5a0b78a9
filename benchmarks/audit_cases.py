"""Problems that are designed to fool the pipeline. Each trial reports (claimed, claim is false)."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

import distsafe
from benchmarks.problems import Bandit
from distsafe.bounds.named import GUARANTEED
from distsafe.bounds.student import t_bound
from distsafe.certify import improvement
from distsafe.certify.goal import Goal
from distsafe.certify.problem import Problem
from distsafe.certify.safety_test import SafetyTest
from distsafe.envs import registry
from distsafe.envs.environment import collect
from distsafe.logs.returns import ReturnScale
from distsafe.logs.source import open_log
from distsafe.parallel import InProcess
from distsafe.policies.network import load_policy
from distsafe.search.gradient import Gradient

DELTA = 0.1
Rng = np.random.Generator
Trial = Callable[[Rng], tuple[bool, bool]]
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Case:
    trial: Trial
    guaranteed: bool = True
    cost: int = 1
    """It runs this many times fewer trials than the others."""


CLEAR = Bandit.of_means([0.5, 0.5], [[0.4, 0.6], [0.6, 0.4]])
NO_EFFECT = Bandit.of_means([0.25] * 4, np.repeat(np.linspace(0.1, 0.9, 30)[:, None], 4, axis=1))
_HEAVY_MEANS = [[0.5, 0.7, 0.1], [0.5, 0.1, 0.9]]
HEAVY_WEIGHTS = Bandit.of_means([0.97, 0.02, 0.01], _HEAVY_MEANS)
JACKPOTS = Bandit(
    np.full((1, 2), 0.5), np.array([[[0.996, 0, 0.004], [0, 1, 0]]]), np.array([0, 0.003, 1])
)
"""The second action pays more nearly every time, and less on average."""
CATASTROPHE = Bandit(
    np.full((1, 2), 0.5), np.array([[[0, 1, 0], [0.006, 0, 0.994]]]), np.array([0, 0.995, 1])
)
NO_SUPPORT = Bandit.of_means(
    np.tile([[0.5, 0.5, 0], [0, 0.5, 0.5]], (40, 1)),
    np.tile([[0.9, 0.5, 0], [0, 0.5, 0.9]], (40, 1)),
)
THIRDS = Bandit.of_means([[1 / 3] * 3, [1 / 6, 1 / 6, 2 / 3]], [[0.99] * 3, [0.01] * 3])
RISKY = Bandit(
    np.full((1, 2), 0.5), np.array([[[0.15, 0, 0.85], [0.07, 0.93, 0]]]), np.array([0, 0.6, 1])
)


def improved(log: Any, is_false: Callable, high: float = 1, **options) -> tuple[bool, bool]:
    with tempfile.TemporaryDirectory() as out:
        result = distsafe.improve(log, out=out, return_range=(0, high), delta=DELTA, **options)
        if not result["certified"]:
            return False, False
        return True, bool(is_false(load_policy(out)[0], result["gain_lower_bound"]))


def overstates(bandit: Bandit) -> Callable:
    return lambda policy, bound: bandit.gain(policy) < bound - _ROUNDING


def plain(bandit: Bandit, rows: int, rng: Rng, whole: bool = True, **options) -> tuple[bool, bool]:
    return improved(bandit.table(rows, rng, whole), overstates(bandit), **options)


def sorted_file(rng: Rng) -> tuple[bool, bool]:
    log = CLEAR.table(600, rng).drop_columns("episode")
    return improved(
        log.sort_by([("reward", "ascending"), ("action", "ascending")]), overstates(CLEAR)
    )


def durations(rng: Rng) -> tuple[bool, bool]:
    """A column called time holds how long visitors stayed, and buyers stay longer."""
    bandit = Bandit.of_means([0.5, 0.5], [0.2, 0.4])
    columns = bandit.columns(6000, rng)
    stays = rng.exponential(30, 6000) * (1 + 3 * columns["reward"])
    try:
        return improved(pa.table(columns | {"time": stays}), overstates(bandit))
    except distsafe.InputError:
        return False, False


def rounded(whole: bool, rng: Rng) -> tuple[bool, bool]:
    columns = THIRDS.columns(30_000, rng, whole)
    log = {name: c.round(2) if name.startswith("prob") else c for name, c in columns.items()}
    return improved(pa.table(log), overstates(THIRDS))


def learning_logger(rng: Rng) -> tuple[bool, bool]:
    """Every 50 rows it leans further toward the action that has paid best so far."""
    means, wins, pulls, blocks = np.array([0.4, 0.6]), np.ones(2), np.full(2, 2.0), []
    for block in range(24):
        lean = 1 / (1 + np.exp(-np.diff(wins / pulls)[0] * block / 4))
        blocks.append(Bandit.of_means([1 - lean, lean], means).columns(50, rng))
        np.add.at(wins, blocks[-1]["action"], blocks[-1]["reward"])
        np.add.at(pulls, blocks[-1]["action"], 1)
    log = pa.concat_tables(map(pa.table, blocks)).append_column("time", pa.array(np.arange(1200.0)))
    lean = log["prob_1"].to_numpy()[480:].mean()
    return improved(log, overstates(Bandit.of_means([1 - lean, lean], means)))


def learning_from_noise(form: str, rng: Rng) -> tuple[bool, bool]:
    """Rewards are coin flips. The logger chases them in each segment, so its later probabilities
    give away earlier rewards."""
    rows, segments = 6000, 100
    segment, reward = rng.integers(segments, size=rows), 1.0 * rng.integers(2, size=rows)
    action, lean, lead = np.zeros(rows, np.int64), np.zeros(rows), np.zeros(segments)
    for row, draw in enumerate(rng.random(rows)):
        lean[row] = 0.5 + 0.4 * np.tanh(lead[segment[row]] / 8)
        action[row] = draw < lean[row]
        lead[segment[row]] += (2 * action[row] - 1) * (2 * reward[row] - 1)
    log = {"obs_segment": segment, "action": action, "reward": reward}
    log |= {"prob_0": 1 - lean, "prob_1": lean, "time": np.arange(rows)}
    log |= {
        "exact times": {},
        "two dates": {"time": log["time"] // (rows // 2)},
        "one date": {"time": np.zeros(rows)},
        "returning customers": {"unit": rng.integers(rows // 10, size=rows)},
        "overlapping episodes": {"episode": rng.permutation(rows) // 2},
        "no times": {},
    }[form]
    table = pa.table(log).drop_columns(["time"] * (form == "no times"))
    return improved(table, lambda policy, bound: True, high=2 if "episode" in log else 1)


def customers(named: bool, rng: Rng) -> tuple[bool, bool]:
    """Each customer prefers one action, and over all customers neither is better."""
    unit, action = np.arange(6000) // 200, rng.integers(2, size=6000)
    reward = 1.0 * (action == rng.integers(2, size=30)[unit])
    log = {"action": action, "reward": reward, "prob": np.full(6000, 0.5)}
    log |= {"unit": rng.integers(2**62, size=30)[unit]} if named else {}
    return improved(pa.table(log), lambda policy, bound: True)


def trying_again(rng: Rng) -> tuple[bool, bool]:
    """No action matters. Each try is on another column of noise, so its candidate is another."""
    noise = {f"obs_{k}": rng.integers(30, size=2000) for k in range(20)}
    log = pa.table(Bandit.of_means([0.5, 0.5], [0.5, 0.5]).columns(2000, rng) | noise)
    passed = any(improved(log, lambda policy, bound: True, obs=[name])[0] for name in noise)
    return passed, passed


def against_an_incumbent(rng: Rng) -> tuple[bool, bool]:
    with tempfile.TemporaryDirectory() as out:
        if not distsafe.improve(CLEAR.table(1000, rng), out=out, return_range=(0, 1))["certified"]:
            return False, False
        theirs = CLEAR.gain(load_policy(out)[0])
        return improved(
            CLEAR.table(8000, rng),
            lambda policy, bound: CLEAR.gain(policy) - theirs < bound - _ROUNDING,
            incumbent=out,
        )


def episodic(floor: float | None, rng: Rng) -> tuple[bool, bool]:
    with tempfile.TemporaryDirectory() as folder:
        env = registry.make(temptation_file(folder))
    log = collect(env, env.behaviour(), 1500, int(rng.integers(2**31)), InProcess())
    before = env.exact_value(env.behaviour())

    def is_false(policy, bound):
        after = env.exact_value(policy)
        return after - before < bound - _ROUNDING or after <= (floor or 0)

    return improved(log, is_false, high=env.return_range[1], min_reward=0, floor=floor)


def value_bound(bound: str, rng: Rng) -> tuple[bool, bool]:
    log = HEAVY_WEIGHTS.table(1000, rng, whole=False)
    found = distsafe.evaluate(log, policy="uniform", return_range=(0, 1), bound=bound, delta=DELTA)
    return found["lower_bound"] > 0, found["lower_bound"] > np.mean(_HEAVY_MEANS)


def tail(rng: Rng) -> tuple[bool, bool]:
    def is_false(policy, bound):
        return RISKY.cvar(0.2, policy) - RISKY.cvar(0.2) < bound - _ROUNDING

    return improved(RISKY.table(8000, rng), is_false, cvar=0.2)


def side_condition(costs: list[float], rng: Rng) -> tuple[bool, bool]:
    bandit = Bandit.of_means([0.5, 0.5], [0.2, 0.8])
    columns = bandit.columns(1500, rng)
    late = 1.0 * (rng.random(1500) < np.array(costs)[columns["action"]])

    def is_false(policy, bound):
        rise = (bandit.probs_of(policy)[0] - 0.5) @ costs
        return rise >= 0 or overstates(bandit)(policy, bound)

    log = pa.table(columns | {"late": late})
    return improved(log, is_false, conditions=[distsafe.Condition("late", 0, 1)])


def evaluated_on_its_own_log(rng: Rng) -> tuple[bool, bool]:
    bandit = Bandit.of_means([0.5, 0.5], np.tile([0.35, 0.65], (60, 1)))
    log = bandit.table(1500, rng)
    with tempfile.TemporaryDirectory() as out:
        if not distsafe.improve(log, out=out, return_range=(0, 1))["certified"]:
            return False, False
        bound = distsafe.evaluate(log, policy=out, return_range=(0, 1), delta=DELTA)
        return True, overstates(bandit)(load_policy(out)[0], bound["gain_lower_bound"])


def swept(rng: Rng) -> tuple[bool, bool]:
    """Several settings compete on the search part, and one winner is tested."""
    with open_log(CLEAR.table(600, rng)) as source:
        problem = Problem.of(source, Goal(ReturnScale(0, 1)), DELTA, None, InProcess())
        searches = [Gradient.parse({"penalties": [penalty]}) for penalty in (0.1, 10, 1000)]
        tried = [
            improvement.propose(problem, s, seed, InProcess()) for seed, s in enumerate(searches)
        ]
        winner = max(tried, key=lambda proposed: proposed.plan.worth)
        found = improvement.certify(source, problem, winner, InProcess()).certificate
    return found["certified"], found["certified"] and overstates(CLEAR)(
        winner.plan.policy, found["gain_lower_bound"]
    )


def _proposed(bandit: Bandit, rows: int, rng: Rng) -> tuple[Problem, improvement.Proposed]:
    with open_log(bandit.table(rows, rng)) as source:
        problem = Problem.of(source, Goal(ReturnScale(0, 1)), DELTA, None, InProcess())
    return problem, improvement.propose(problem, Gradient.parse({}), 0, InProcess())


def reusing_the_search_part(rng: Rng) -> tuple[bool, bool]:
    problem, proposed = _proposed(NO_EFFECT, 3000, rng)
    test = SafetyTest(problem.goal, proposed.plan.policy, proposed.plan.designs)
    passed = test.judge(test.read(problem.search), DELTA).passed
    return passed, passed


def t_test_on_catastrophes(rng: Rng) -> tuple[bool, bool]:
    problem, proposed = _proposed(CATASTROPHE, 300, rng)
    policy = max(
        (r.policy for r in proposed.rehearsals), key=lambda p: CATASTROPHE.probs_of(p)[0, 1]
    )
    test = SafetyTest(problem.goal, policy, proposed.plan.designs)
    with open_log(CATASTROPHE.table(180, rng)) as source:
        bound = t_bound(test.read(source.read_all()).requirements[0].centred, DELTA)
    return bound > 0, bound > 0 and overstates(CATASTROPHE)(policy, bound)


def temptation_file(folder: str) -> str:
    """Five steps. Action 1 pays a little more at once but now and then ends the episode; action 2
    really is better."""
    rows = [
        [0, 0, 0, 1.0, 0.5],
        [0, 1, 0, 0.9, 0.58],
        [0, 1, 1, 0.1, 0.0],
        [0, 2, 0, 0.5, 1.0],
        [0, 2, 0, 0.5, 0.3],
    ]
    document = {"states": 2, "actions": 3, "horizon": 5, "initial": {0: 1.0}}
    path = Path(folder) / "temptation.yaml"
    path.write_text(yaml.safe_dump(document | {"terminal": [1], "transitions": rows}))
    return str(path)


def redeployed(algorithm: str, settings: dict, rng: Rng) -> tuple[bool, bool]:
    with tempfile.TemporaryDirectory() as folder:
        env, seed = temptation_file(folder), int(rng.integers(2**31))
        result = distsafe.run(
            algorithm, env, f"{folder}/run", seed, delta=DELTA, score_runs=2, **settings
        )
    deployed = [cycle for cycle in result["cycles"] if cycle["deployed"]]
    values = np.array([result["first_value"], *(cycle["value"] for cycle in deployed)])
    if algorithm.startswith("daedalus"):
        return bool(deployed), bool(np.any(values[1:] < result["floor"]))
    promised = [cycle["gain_lower_bound"] for cycle in deployed]
    return bool(deployed), bool(np.any(np.diff(values) < np.array(promised) - _ROUNDING))


_SHORT = {"episodes": 10_000, "cycles": 4}
CASES = {
    "a clear gain": Case(partial(plain, CLEAR, 600)),
    "a clear gain, prob only": Case(partial(plain, CLEAR, 1500, whole=False)),
    "a clear gain, hicola": Case(
        partial(plain, CLEAR, 600, search="hicola", settings={"candidates": 24}), cost=4
    ),
    "no effect": Case(partial(plain, NO_EFFECT, 600)),
    "heavy-tailed weights": Case(partial(plain, HEAVY_WEIGHTS, 3000, whole=False)),
    "heavy-tailed rewards": Case(partial(plain, JACKPOTS, 600)),
    "a rare catastrophe": Case(partial(plain, CATASTROPHE, 300)),
    "missing support": Case(partial(plain, NO_SUPPORT, 600)),
    "missing support, prob only": Case(partial(plain, NO_SUPPORT, 2000, whole=False)),
    "a tiny sample": Case(partial(plain, Bandit.of_means([0.5, 0.5], [0.05, 0.95]), 40)),
    "a learning logger": Case(learning_logger),
    **{
        f"a logger that learns noise, {form}": Case(partial(learning_from_noise, form), cost=2)
        for form in (
            "exact times",
            "two dates",
            "one date",
            "returning customers",
            "overlapping episodes",
        )
    },
    "episodes of several steps": Case(partial(episodic, None), cost=2),
    "a floor": Case(partial(episodic, 2.7), cost=2),
    "an incumbent": Case(against_an_incumbent, cost=4),
    **{f"evaluate, {bound}": Case(partial(value_bound, bound)) for bound in GUARANTEED},
    "rounded prob": Case(partial(rounded, False), cost=4),
    "rounded distributions": Case(partial(rounded, True), cost=4),
    "a sorted file": Case(sorted_file),
    "a time that is a duration": Case(durations),
    "repeat customers": Case(partial(customers, True)),
    "trying twenty times": Case(trying_again, cost=8),
    "evaluating on the search log": Case(evaluated_on_its_own_log, cost=2),
    "a sweep": Case(swept, cost=2),
    "cvar": Case(tail, cost=4),
    "a side condition that fails": Case(partial(side_condition, [0.3, 0.31]), cost=2),
    "a side condition that holds": Case(partial(side_condition, [0.4, 0.25]), cost=2),
    "repeated deployments, gradient": Case(partial(redeployed, "gradient", _SHORT), cost=2),
    "repeated deployments, hicola": Case(
        partial(redeployed, "hicola", _SHORT | {"candidates": 24}), cost=2
    ),
    "repeated deployments, daedalus": Case(
        partial(redeployed, "daedalus", {"episodes": 10_000}), cost=2
    ),
    "a logger that learns noise, no times": Case(
        partial(learning_from_noise, "no times"), guaranteed=False, cost=8
    ),
    "repeat customers, no unit column": Case(partial(customers, False), guaranteed=False, cost=4),
    "reusing the search part": Case(reusing_the_search_part, guaranteed=False, cost=2),
    "the t-test on a rare catastrophe": Case(t_test_on_catastrophes, guaranteed=False, cost=2),
}
