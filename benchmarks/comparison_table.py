"""Finished runs as the comparison's table."""

from itertools import groupby
from statistics import median
from typing import Any

from benchmarks.comparison_plan import Row

OURS = ("gradient", "hicola")
_FIGURES = ("mean", "cvar_5", "cvar_10")
_CLAIMS = {"bound": "the surrogate's bound", "recomputed_bound": "Eq. 3 recomputed for the policy"}
_HEADINGS = (
    "Method",
    "Guarantee",
    "Seeds",
    "Mean",
    "CVaR 5%",
    "CVaR 10%",
    "Episodes",
    "Seconds",
    "Worse than predecessor",
    "Worse than first",
)


def summarise(row: Row, runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Medians over the seeds, and counts of deployments added up over them."""
    summary = {
        "scenario": row.scenario,
        "budget": row.budget,
        "method": row.method,
        "guaranteed": runs[0]["guaranteed"],
        "seeds": [run["seed"] for run in runs],
        "behaviour": {f: median(run["behaviour"][f] for run in runs) for f in _FIGURES},
        "gain": {
            f: median(run["policy"][f] / run["behaviour"][f] - 1 for run in runs) for f in _FIGURES
        },
        **{key: median(run[key] for run in runs) for key in ("episodes_logged", "seconds")},
        **{
            key: sum(run[key] for run in runs)
            for key in ("deployments", "worse_than_predecessor", "worse_than_first")
        },
    }
    if row.method == "hicola-printed":
        cycles = [cycle for run in runs for cycle in run["cycles"]]
        summary["above_true_value"] = {
            claim: sum(cycle[claim] > cycle["value"] for cycle in cycles) for claim in _CLAIMS
        }
    return summary


def markdown(summaries: list[dict[str, Any]]) -> str:
    def setting(summary: dict[str, Any]) -> tuple[str, int]:
        return summary["scenario"], summary["budget"]

    blocks = []
    for (scenario, budget), grouped in groupby(sorted(summaries, key=setting), setting):
        group = list(grouped)
        first = max(group, key=lambda summary: len(summary["seeds"]))["behaviour"]
        lines = [_HEADINGS, ["---"] * 2 + ["---:"] * (len(_HEADINGS) - 2), *map(_cells, group)]
        blocks += [
            f"### {scenario}, at most {budget:,} episodes",
            f"The behaviour policy carries {first['mean']:.2f} riders an hour, with a CVaR 5% of "
            f"{first['cvar_5']:.2f} and a CVaR 10% of {first['cvar_10']:.2f}.",
            "\n".join(f"| {' | '.join(cells)} |" for cells in lines),
            *_ahead_of_ours(group),
            *(_wrong_claims(summary) for summary in group if "above_true_value" in summary),
        ]
    return "\n\n".join(blocks) + "\n"


def _cells(summary: dict[str, Any]) -> list[str]:
    promise = "floor" if summary["method"] == "daedalus" else "predecessor"
    return [
        summary["method"],
        promise if summary["guaranteed"] else "none",
        str(len(summary["seeds"])),
        *(f"{summary['gain'][figure]:+.1%}" for figure in _FIGURES),
        f"{summary['episodes_logged']:,.0f}",
        f"{summary['seconds']:.0f}",
        f"{summary['worse_than_predecessor']} of {summary['deployments']}",
        f"{summary['worse_than_first']} of {summary['deployments']}",
    ]


def _ahead_of_ours(group: list[dict[str, Any]]) -> list[str]:
    gains = {summary["method"]: summary["gain"]["cvar_5"] for summary in group}
    sentences = []
    for ours in (method for method in OURS if method in gains):
        ahead = [method for method in gains if method not in OURS and gains[method] > gains[ours]]
        if ahead:
            sentences.append(f"Ahead of `{ours}` in CVaR 5%: {', '.join(ahead)}.")
    return [" ".join(sentences)] if sentences else []


def _wrong_claims(summary: dict[str, Any]) -> str:
    counts = [f"{name} in {summary['above_true_value'][claim]}" for claim, name in _CLAIMS.items()]
    return (
        f"Of the {summary['deployments']} cycles of `hicola-printed`, the claim was above the "
        f"policy's measured value for {', and for '.join(counts)}."
    )
