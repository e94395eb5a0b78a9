"""`distsafe check`."""

from typing import Annotated, Any

import typer
from typer import Option

import distsafe
from distsafe.cli import common
from distsafe.cli.improve import NOT_CERTIFIED


def check(
    log: common.LogPath,
    policy: Annotated[
        str | None, Option(metavar="DIR|uniform", help="The policy to measure the overlap with.")
    ] = None,
    columns: common.Columns = None,
    obs: common.Obs = None,
    actions: common.Actions = None,
    propensities: common.Propensities = None,
    workers: common.Workers = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Say whether a log can bear a certificate (status 3 if not), and what to fix."""
    reading = common.reading(None, None, 1.0, columns, obs, actions, propensities)
    with common.working():
        result = distsafe.check(log, policy=policy, workers=workers, address=address, **reading)
    common.show(result, as_json, summary)
    if not result["usable"]:
        raise typer.Exit(NOT_CERTIFIED)


def summary(result: dict[str, Any]) -> list[str]:
    units = f" of {result['units']:,} units" if result["units"] else ""
    actions = f"{len(result['actions'])} actions" if result["actions"] else "continuous actions"
    fit = "No conflict" if result["propensities_fit"] else "A conflict"
    lines = [
        "The log is usable." if result["usable"] else "The log cannot bear a certificate as it is.",
        f"{result['episodes']:,} episodes{units}, {result['decisions']:,} decisions, {actions}, "
        f"{len(result['observations'])} observation columns.",
        f"{fit} between the actions and their logged probabilities, the smallest of which is "
        f"{result['smallest_probability']:.3g}.",
    ]
    if result["weights_for"]:
        lines.append(
            f"For {result['weights_for']}, the effective sample size is "
            f"{result['effective_sample_size']:,.0f} and the mean weight "
            f"{result['mean_weight']:.3g}."
        )
    lines += [f"Problem: {problem}" for problem in result["problems"]]
    return lines + [f"Advice: {advice}" for advice in result["advice"]]
