"""`distsafe improve`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import distsafe
from distsafe.cli import common
from distsafe.errors import InputError
from distsafe.figures import rounded_down

NOT_CERTIFIED = 3
_CLAIM = "What to certify"

Search = Annotated[str, Option(help="gradient, hicola, daedalus, spibb, iql, cql or td3bc.")]
Margin = Annotated[float, Option(help="The least gain worth certifying.", rich_help_panel=_CLAIM)]
Floor = Annotated[float | None, Option(help="The least mean return.", rich_help_panel=_CLAIM)]
Cvar = Annotated[
    float | None,
    Option(help="Raise the mean of this share of worst episodes instead.", rich_help_panel=_CLAIM),
]
Incumbent = Annotated[
    str | None,
    Option(metavar="DIR", help="Compare with this policy, not the logger.", rich_help_panel=_CLAIM),
]
_LIMIT = "COLUMN:LO:HI[:TOLERANCE]"
NoRise = Annotated[
    list[str] | None,
    Option(metavar=_LIMIT, help="A column whose total must not rise.", rich_help_panel=_CLAIM),
]
NoFall = Annotated[
    list[str] | None,
    Option(metavar=_LIMIT, help="A column whose total must not fall.", rich_help_panel=_CLAIM),
]


def improve(
    log: common.LogPath,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the certificate and policy.")],
    return_range: common.ReturnRange = None,
    min_reward: common.MinReward = None,
    delta: common.Delta = 0.1,
    search: Search = "gradient",
    settings: common.Set = None,
    margin: Margin = 0.0,
    floor: Floor = None,
    cvar: Cvar = None,
    no_rise: NoRise = None,
    no_fall: NoFall = None,
    incumbent: Incumbent = None,
    discount: common.Discount = 1.0,
    columns: common.Columns = None,
    obs: common.Obs = None,
    actions: common.Actions = None,
    propensities: common.Propensities = None,
    estimate_propensities: common.Estimate = False,
    seed: common.Seed = 0,
    workers: common.Workers = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Find a better policy and certify it, or say that the evidence is not enough (status 3)."""
    with common.working():
        result = distsafe.improve(
            log,
            out=out,
            search=search,
            settings=common.settings(settings),
            delta=delta,
            margin=margin,
            floor=floor,
            cvar=cvar,
            conditions=conditions(no_rise, no_fall),
            incumbent=incumbent,
            estimate_propensities=estimate_propensities,
            seed=seed,
            workers=workers,
            address=address,
            **common.reading(
                return_range, min_reward, discount, columns, obs, actions, propensities
            ),
        )
    common.show(result, as_json, lambda result: summary(result, out))
    if not result["certified"]:
        raise typer.Exit(NOT_CERTIFIED)


def conditions(no_rise: list[str] | None, no_fall: list[str] | None) -> list[Any]:
    found = []
    for higher_is_better, limits in ((False, no_rise), (True, no_fall)):
        for limit in limits or ():
            column, *numbers = limit.split(":")
            try:
                low, high, *tolerance = map(float, numbers)
                (allowed,) = tolerance or [0.0]
            except ValueError:
                raise InputError(
                    f"Cannot read {limit!r}. Write {_LIMIT}, such as late:0:60:1."
                ) from None
            found.append(distsafe.Condition(column, low, high, allowed, higher_is_better))
    return found


def summary(result: dict[str, Any], out: str | Path) -> list[str]:
    if result["certified"]:
        lines = [f"Certified. {result['claim']}"]
    else:
        lines = [f"Not enough evidence: keep the current policy. {result['reason']}"]
    if "attempt" not in result:
        return lines
    lines.append(
        f"Estimated gain {result['gain_estimate']:.3g} (lower bound "
        f"{rounded_down(result['gain_lower_bound'])}) on a logged mean of "
        f"{result['logged_value']:.4g}, from {result['search_episodes']:,} search and "
        f"{result['test_episodes']:,} test episodes."
    )
    if result["attempt"] > 1:
        lines.append(
            f"This was attempt {result['attempt']} on these episodes, so it had to pass at delta "
            f"{result['delta_spent']:.2g}. `distsafe plan` tries settings without spending delta."
        )
    if result["certified"]:
        return [*lines, f"The certificate and the policy are in {out}."]
    if result["episodes_needed"]:
        return [*lines, f"A log of roughly {result['episodes_needed']:,} episodes would do."]
    if result["gain_lower_bound"] > result["goal"]["margin"]:
        return lines
    visible = result["gain_estimate"] - result["gain_lower_bound"]
    return [
        *lines,
        f"No such gain is in sight. This log could show one of about {visible:.2g}, and it would "
        f"take about {4 * result['episodes']:,} episodes to show half that.",
    ]
