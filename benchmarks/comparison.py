"""Table II of the Hi-CoLA paper, with every method on the same budgets.

Runs are kept and resumed, so the options can split the work. The table holds all finished runs.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from benchmarks.comparison_plan import BENCHMARK, BUDGET, METHODS, ROWS, SEEDS, SMALL, TIGHT, Row
from benchmarks.comparison_table import markdown, summarise
from distsafe import storage
from distsafe.errors import InputError

REPOSITORY = Path(__file__).parents[1]
RUNS = REPOSITORY / "build" / "comparison"
DOCS = REPOSITORY / "docs" / "comparison.md"
START, END = "<!-- table: start -->\n", "<!-- table: end -->\n"
PAPERS_BEHAVIOUR_CVAR_5 = 57.07


def measure() -> list[dict]:
    def runs(row: Row) -> list[dict]:
        return [row.run(RUNS, seed) for seed in SEEDS]

    def gain(row: Row, figure: str, target: float) -> dict:
        summary = summarise(row, runs(row))
        name = f"{row.method}, {row.scenario}, {row.budget:,} episodes: median gain in {figure}"
        return {"name": name, "value": summary["gain"][figure], "target": target}

    certified = (Row(BENCHMARK, 300_000, "hicola"), Row(BENCHMARK, BUDGET, "gradient"))
    behaviour = median(run["behaviour"]["cvar_5"] for run in runs(certified[1]))
    small = runs(Row(SMALL, 30_000, "hicola"))
    rises = {
        "bound": median(run["cycles"][-1]["bound"] / run["first_value"] - 1 for run in small),
        "value": median(run["final_value"] / run["first_value"] - 1 for run in small),
    }
    return [
        {
            "name": "behaviour policy's CVaR 5%: 1 less its relative distance from the paper's",
            "value": 1 - abs(behaviour / PAPERS_BEHAVIOUR_CVAR_5 - 1),
            "target": 0.97,
            "cvar_5": behaviour,
        },
        *(gain(row, figure, 0.15) for row in certified for figure in ("cvar_5", "cvar_10")),
        gain(Row(TIGHT, 150_000, "gradient"), "mean", 0.13),
        *(
            {"name": f"hicola, {SMALL}: median rise of the {what}", "value": rise, "target": 0.001}
            for what, rise in rises.items()
        ),
    ]


def run_all(rows: list[Row], seeds: list[int], root: Path, processes: int) -> bool:
    """Whether all succeeded. Seed by seed, so that an interrupted comparison has every row."""
    succeeded = True
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        started = {pool.submit(row.run, root, seed): (row, seed) for seed in seeds for row in rows}
        try:
            for future in as_completed(started):
                row, seed = started[future]
                try:
                    news = f"{summarise(row, [future.result()])['gain']['mean']:+.1%}"
                except InputError as error:
                    news, succeeded = str(error), False
                print(f"{row.scenario} {row.budget} {row.method} seed {seed}: {news}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return succeeded


def write_table(root: Path, docs: Path | None) -> str:
    summaries = [summarise(row, runs) for row in ROWS if (runs := row.finished(root))]
    table = markdown(summaries)
    storage.write_json(root / "table.json", "comparison", 1, {"rows": summaries})
    (root / "table.md").write_text(table, encoding="utf-8")
    if docs:
        before, _, rest = docs.read_text(encoding="utf-8").partition(START)
        docs.write_text(before + START + table + rest[rest.index(END) :], encoding="utf-8")
    return table


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    budgets, scenarios = sorted({row.budget for row in ROWS}), [BENCHMARK, TIGHT, SMALL]
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--scenarios", nargs="+", choices=scenarios, default=scenarios)
    parser.add_argument("--budgets", nargs="+", type=int, choices=budgets, default=budgets)
    parser.add_argument("--seeds", nargs="*", type=int, default=SEEDS, help="None: only the table.")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--out", type=Path, default=RUNS)
    parser.add_argument("--write-docs", action="store_true", help=f"Put the table in {DOCS.name}.")
    asked = parser.parse_args(arguments)
    rows = [
        row
        for row in ROWS
        if row.method in asked.methods
        and row.scenario in asked.scenarios
        and row.budget in asked.budgets
    ]
    succeeded = run_all(rows, asked.seeds, asked.out, asked.processes)
    print(write_table(asked.out, DOCS if asked.write_docs else None))
    return 0 if succeeded else 1


if __name__ == "__main__":
    raise SystemExit(main())
