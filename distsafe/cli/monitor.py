"""`distsafe monitor`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import distsafe
from distsafe.cli import common

ALARM = 4


def monitor(
    returns: Annotated[
        str, Argument(metavar="LOG", help="The deployed policy's log or journal, or its returns.")
    ],
    baseline: Annotated[str | None, Option(metavar="LOG", help="The old policy's log.")] = None,
    level: Annotated[float | None, Option(help="The least mean return, in place of that.")] = None,
    return_range: common.ReturnRange = None,
    delta: Annotated[float, Option(help="The chance of ever raising a false alarm.")] = 0.1,
    discount: common.Discount = 1.0,
    columns: common.Columns = None,
    baseline_columns: Annotated[
        list[str] | None,
        Option("--baseline-column", metavar="ROLE=NAME", help="--column for the old policy's log."),
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Raise the alarm (status 4) if the mean return has fallen. Run it as often as you like."""
    with common.working():
        result = distsafe.monitor(
            returns,
            baseline=baseline,
            level=level,
            return_range=return_range,
            delta=delta,
            discount=discount,
            columns=common.pairs(columns, "--column"),
            baseline_columns=common.pairs(baseline_columns, "--baseline-column"),
        )
    common.show(result, as_json, summary)
    if result["alarm"]:
        raise typer.Exit(ALARM)


def summary(result: dict[str, Any]) -> list[str]:
    level = f"{result['level']:.4g}"
    if result["baseline_episodes"]:
        level += ", the lower bound on the old policy's"
    if result["alarm"]:
        lines = [
            f"ALARM, raised at episode {result['alarm_at']:,}: the mean return fell below {level}.",
            f"Had it not, the chance of ever seeing this alarm was at most {result['delta']:g}.",
        ]
    else:
        lines = [f"No alarm: nothing shows a mean return below {level}."]
    if result["episodes"]:
        lines.append(f"The mean of {result['episodes']:,} episodes is {result['mean_return']:.4g}.")
    if result["unfinished"]:
        lines.append(
            f"{result['unfinished']:,} unfinished ones count at their best until they end."
        )
    return lines + [f"Warning: {warning}" for warning in result["warnings"]]
