"""`distsafe sweep`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import distsafe
from distsafe.cli import common, improve

BEST_SHOWN = 20


def sweep(
    file: Annotated[Path, Argument(help="The sweep, as a YAML file.")],
    out: Annotated[str, Option(metavar="DIR", help="A folder or an S3 URI for the results.")],
    seed: common.Seed = 0,
    workers: Annotated[int | None, Option(help="Cores to use. Without it, all of them.")] = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Run many experiments on Ray Tune. The same command resumes them."""
    with common.working():
        result = distsafe.sweep(file, out, seed, workers, address)
    common.show(result, as_json, lambda result: summary(result, out))
    if result.get("certified") is False:
        raise typer.Exit(improve.NOT_CERTIFIED)


def summary(result: dict[str, Any], out: str) -> list[str]:
    lines = [
        f"{result['trials']:,} runs: {result['failed']:,} failed, and {result['stopped']:,} "
        "stopped early."
    ]
    for failure in result["failures"]:
        lines.append(f"Run {failure['run']} failed: {failure['error'].splitlines()[0]}")
    if best := result.get("best"):
        lines.append(f"Best mean {result['metric']} over seeds (measured, not certified):")
        lines += [f"  {point['value']:.5g}  {_words(point)}" for point in best[:BEST_SHOWN]]
        if len(best) > BEST_SHOWN:
            lines.append(f"  and {len(best) - BEST_SHOWN:,} more in result.json")
    if winner := result.get("winner"):
        lines.append(f"The one search tested was {_words(winner)}, seed {winner['seed']}.")
    if "certificate" in result:
        lines += improve.summary(result["certificate"], f"{out.rstrip('/')}/winner")
    if result["trials"]:
        lines.append(f"The table is results.parquet in {out}.")
    return lines


def _words(point: dict[str, Any]) -> str:
    settings = [f"{name} {value}" for name, value in point["settings"].items()]
    promise = ["no guarantee"] * (point.get("guaranteed") is False)
    return ", ".join([f"{point['algorithm']} on {point['env']}", *settings, *promise])
