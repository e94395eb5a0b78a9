"""The paper's pattern on inventory: UCBVI against each shield as the budget grows."""

from benchmarks.exploration import PAPERS_BUDGETS, SEEDS, over_seeds, regret_row, safety_row
from distsafe.explore.algorithms import SAFE_UCBVI, UCBVI

BONUS_SCALE = 0.02
"""Chosen on seeds 100 to 105, as one at which UCBVI violates the paper's budgets."""


def measure() -> list[dict]:
    rows = []
    for eta in (*PAPERS_BUDGETS, 20, 60, 200, 600):
        for name, algorithm in (("UCBVI", UCBVI), ("paper's shield", SAFE_UCBVI)):
            found = over_seeds(algorithm, "inventory", SEEDS, eta=eta, bonus_scale=BONUS_SCALE)
            rows.append(regret_row(f"{name}, bonus scale {BONUS_SCALE}, eta {eta}", found))
    for eta in (0.05, 0.1, 0.2):
        plain, shielded = (over_seeds(a, "inventory", SEEDS, eta=eta) for a in (UCBVI, SAFE_UCBVI))
        rows.append(regret_row(f"UCBVI, KL sets, eta {eta}", plain))
        rows += [row(f"guaranteed, eta {eta}", shielded) for row in (regret_row, safety_row)]
    return rows
