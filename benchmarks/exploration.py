"""Regret and violations of the guaranteed mode on inventory."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from distsafe.envs import inventory
from distsafe.envs.tabular_env import TablePolicy
from distsafe.experiment import Algorithm
from distsafe.explore.algorithms import BASELINE_ALONE, SAFE_UCBVI, UCBVI
from distsafe.logs.log import Log
from distsafe.parallel import InProcess
from distsafe.seeds import stream

SEEDS = range(20)
PAPERS_BUDGETS = (0.65, 0.75, 0.85)


def run(algorithm: Algorithm, env: str, seed: int, log: Log | None = None, **given: Any) -> dict:
    experiment: Any = algorithm.build(env, algorithm.settings.parse(given), seed, InProcess())
    if log is not None:
        experiment.agent.warm_start(log)
    while not experiment.done:
        experiment.step()
    return experiment.result()


def summary(results: Iterable[dict]) -> dict[str, float]:
    regret, violations, final = np.transpose(
        [(r["regret"], r["violations"], r["baseline_value"] / r["optimal_value"]) for r in results]
    )
    return {
        "regret": float(regret.mean()),
        "regret_error": float(regret.std(ddof=1) / np.sqrt(len(regret))),
        "violations": float(violations.mean()),
        "runs_without_violation": float((violations == 0).mean()),
        "worst_final_baseline": float(final.min()),
        "best_final_baseline": float(final.max()),
    }


def over_seeds(algorithm: Algorithm, env: str, seeds: range, **given: Any) -> dict[str, float]:
    return summary(run(algorithm, env, seed, **given) for seed in seeds)


def regret_row(name: str, found: dict[str, float], most: float | None = None) -> dict:
    target = None if most is None else -most
    return {
        "name": f"{name}: minus mean regret",
        "value": -found["regret"],
        "target": target,
        **found,
    }


def safety_row(name: str, found: dict[str, float]) -> dict:
    value = found["runs_without_violation"]
    return {"name": f"{name}: share of runs without a violation", "value": value, "target": 1}


def low_stock_log(seed: int) -> Log:
    """1,500 episodes of random orders that never raise the stock above 2."""
    stock, order = np.indices((6, 6))
    chosen = (stock + order <= 2) | (order == 0)
    policy = TablePolicy(chosen / chosen.sum(axis=1, keepdims=True))
    return inventory.make().rollout(policy, 1_500, stream(seed, "low stock"))


def with_random_logs() -> list[dict]:
    rows = []
    for eta in PAPERS_BUDGETS:
        name, found = f"guaranteed, eta {eta}", over_seeds(SAFE_UCBVI, "inventory", SEEDS, eta=eta)
        rows += [regret_row(name, found, most=235), safety_row(name, found)]
    rows.append(regret_row("UCBVI, eta 0.65", over_seeds(UCBVI, "inventory", SEEDS, eta=0.65)))
    return [*rows, regret_row("baseline alone", over_seeds(BASELINE_ALONE, "inventory", SEEDS))]


def with_low_stock_logs() -> list[dict]:
    shielded, alone = (
        summary(run(algorithm, "inventory", s, low_stock_log(s), offline_episodes=0) for s in SEEDS)
        for algorithm in (SAFE_UCBVI, BASELINE_ALONE)
    )
    name = "low-stock logs, {}: final baseline over optimal, worst seed"
    return [
        {
            "name": name.format(label),
            "value": found["worst_final_baseline"],
            "target": target,
            **found,
        }
        for label, found, target in (
            ("guaranteed", shielded, 0.99),
            ("baseline alone", alone, None),
        )
    ] + [safety_row("low-stock logs, guaranteed", shielded)]


def measure() -> list[dict]:
    return [*with_random_logs(), *with_low_stock_logs()]
