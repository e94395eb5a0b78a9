"""The paper's pattern on sepsis at 50,000 episodes, with the guaranteed mode beside it."""

from benchmarks.exploration import over_seeds, regret_row, run, safety_row, summary
from distsafe.explore.algorithms import SAFE_UCBVI, UCBVI

SEEDS = range(3)
PAPERS_BUDGETS = (0.078, 0.119)
BONUS_SCALE = 1e-7
"""Chosen on seed 100, as one at which the shield costs regret, as in the paper."""


def measure() -> list[dict]:
    rows = []
    for name, algorithm, budgets in (
        ("UCBVI", UCBVI, PAPERS_BUDGETS),
        ("paper's shield", SAFE_UCBVI, (*PAPERS_BUDGETS, 1, 4, 16)),
    ):
        for eta in budgets:
            found = over_seeds(algorithm, "sepsis", SEEDS, eta=eta, bonus_scale=BONUS_SCALE)
            rows.append(regret_row(f"{name}, bonus scale {BONUS_SCALE}, eta {eta}", found))
    eta = max(PAPERS_BUDGETS)
    results = [run(SAFE_UCBVI, "sepsis", seed, eta=eta) for seed in SEEDS]
    found = summary(results) | {"deviations": max(r["decisions"]["explored"] for r in results)}
    return rows + [row(f"guaranteed, eta {eta}", found) for row in (regret_row, safety_row)]
