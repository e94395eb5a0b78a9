"""`distsafe evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import distsafe
from distsafe.cli import common
from distsafe.figures import rounded_down, rounded_up


def evaluate(
    log: common.LogPath,
    return_range: common.ReturnRange = None,
    min_reward: common.MinReward = None,
    delta: common.Delta = 0.1,
    policy: Annotated[
        str | None, Option(metavar="DIR|uniform", help="Without it, the log's target_* columns.")
    ] = None,
    bound: Annotated[
        str, Option(help="betting, cut or gaffke; t or bca (approximate).")
    ] = "betting",
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the result for `report`.")] = None,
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
    """Bound the value of a given policy from a log."""
    with common.working():
        result = distsafe.evaluate(
            log,
            policy=policy,
            delta=delta,
            bound=bound,
            out=out,
            estimate_propensities=estimate_propensities,
            seed=seed,
            workers=workers,
            address=address,
            **common.reading(
                return_range, min_reward, discount, columns, obs, actions, propensities
            ),
        )
    common.show(result, as_json, summary)


def summary(result: dict[str, Any]) -> list[str]:
    confidence = f"Each with {100 * (1 - result['delta']):.12g}% confidence"
    lines = [
        f"Estimated mean return {result['estimate']:.4g}; the logger's is "
        f"{result['logged_value']:.4g}.",
        f"{confidence if result['guaranteed'] else 'Without a guarantee'}: it is at least "
        f"{rounded_down(result['lower_bound'], 4)}, it is at most "
        f"{rounded_up(result['upper_bound'], 4)}, and the gain "
        f"over the logger is at least {rounded_down(result['gain_lower_bound'], 4)}.",
        f"{result['episodes']:,} episodes, worth about {result['effective_sample_size']:,.0f} "
        "once weighted.",
    ]
    if result["episodes_left_out"]:
        lines.append(f"Left out {result['episodes_left_out']:,} that the policy was searched on.")
    lines += [f"Warning: {warning}" for warning in result["warnings"]]
    return [*lines, "This assumes:", *(f"  - {assumption}" for assumption in result["assumptions"])]
