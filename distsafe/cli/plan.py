"""`distsafe plan`."""

from typing import Any

import distsafe
from distsafe.cli import common, improve


def plan(
    log: common.LogPath,
    return_range: common.ReturnRange = None,
    min_reward: common.MinReward = None,
    delta: common.Delta = 0.1,
    search: improve.Search = "gradient",
    settings: common.Set = None,
    margin: improve.Margin = 0.0,
    floor: improve.Floor = None,
    cvar: improve.Cvar = None,
    no_rise: improve.NoRise = None,
    no_fall: improve.NoFall = None,
    incumbent: improve.Incumbent = None,
    discount: common.Discount = 1.0,
    columns: common.Columns = None,
    obs: common.Obs = None,
    actions: common.Actions = None,
    propensities: common.Propensities = None,
    seed: common.Seed = 0,
    workers: common.Workers = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Forecast `improve`: its chance of certifying and the episodes needed. Spends no delta."""
    reading = common.reading(
        return_range, min_reward, discount, columns, obs, actions, propensities
    )
    with common.working():
        result = distsafe.plan(
            log,
            search=search,
            settings=common.settings(settings),
            delta=delta,
            margin=margin,
            floor=floor,
            cvar=cvar,
            conditions=improve.conditions(no_rise, no_fall),
            incumbent=incumbent,
            seed=seed,
            workers=workers,
            address=address,
            **reading,
        )
    common.show(result, as_json, summary)


def summary(result: dict[str, Any]) -> list[str]:
    if result["reason"]:
        return [f"`improve` would refuse. {result['reason']}"]
    percent = 5 * round(20 * result["chance"])
    chance = {0: "under 5%", 100: "over 95%"}.get(percent, f"about {percent}%")
    lines = [f"The chance that `improve` certifies with these settings is {chance}."]
    if needed := result["episodes_needed"]:
        lines.append(
            f"It would try for a gain of about {result['gain_forecast']:.2g}. An even chance takes "
            f"roughly {needed:,} episodes (it may well be half or twice that), and this log has "
            f"{result['episodes']:,}."
        )
    else:
        lines.append(
            f"The {result['search_episodes']:,} search episodes show no gain to aim for, so they "
            "cannot tell how many episodes would do. Log several times more, and plan again."
        )
    if result["attempt"] > 1:
        lines.append(
            f"It would be attempt {result['attempt']} on these episodes, at delta "
            f"{result['delta_available']:.2g}. The figures allow for that."
        )
    return [*lines, "This is a forecast, not a certificate. No delta was spent."]
