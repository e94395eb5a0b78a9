"""`distsafe run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import distsafe
from distsafe.cli import common
from distsafe.errors import InputError


def run(
    algorithm: Annotated[
        str,
        Argument(help="hicola, gradient, daedalus, spibb, iql, cql, td3bc, ppo or safe-ucbvi."),
    ],
    env: Annotated[str, Option(help="A built-in name, a scenario file or a Gymnasium id.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for checkpoints and results.")],
    delta: Annotated[
        float | None, Option(help="The chance that any claim of the whole run may be wrong.")
    ] = None,
    eta: Annotated[float | None, Option(help="The safety budget of safe-ucbvi.")] = None,
    episodes: Annotated[int | None, Option(help="The most episodes to play.")] = None,
    return_range: common.ReturnRange = None,
    min_reward: common.MinReward = None,
    policy: Annotated[str | None, Option(metavar="DIR", help="The policy to start from.")] = None,
    settings: common.Set = None,
    seed: common.Seed = 0,
    workers: common.Workers = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Run one experiment in an environment. The same command resumes it."""
    named = {
        "delta": delta,
        "eta": eta,
        "episodes": episodes,
        "return_range": return_range,
        "min_reward": min_reward,
        "policy": policy,
    }
    given = {name: value for name, value in named.items() if value is not None}
    further = common.settings(settings)
    if twice := further.keys() & {*given, "algorithm", "env", "out", "seed", "workers", "address"}:
        raise InputError(f"{min(twice)!r} has an option of its own. Leave it out of --set.")
    with common.working():
        result = distsafe.run(algorithm, env, out, seed, workers, address, **given, **further)
    common.show(result, as_json, lambda result: [*summary(result), f"The results are in {out}."])


def summary(result: dict[str, Any]) -> list[str]:
    lines = [f"{result['algorithm']} on {result['env']}, in {result['seconds']:.0f} s."]
    if result["kind"] == "exploration":
        lines += _exploration(result)
    else:
        lines += _improvement(result)
    if not result.get("guaranteed"):
        return [*lines, "This method carries no guarantee."]
    return [*lines, result["promise"]] if "promise" in result else lines


def _improvement(result: dict[str, Any]) -> list[str]:
    lines = []
    if "episodes_logged" in result:
        deployed = f"; deployments: {result['deployments']}" if "deployments" in result else ""
        lines.append(f"Episodes logged: {result['episodes_logged']:,}{deployed}.")
    before, after = result.get("behaviour", {}), result.get("policy", {})
    for key, name in (("mean", "mean"), ("cvar_10", "CVaR 10%"), ("cvar_5", "CVaR 5%")):
        if key in before and key in after:
            change = (
                f" ({(after[key] - before[key]) / abs(before[key]):+.1%})" if before[key] else ""
            )
            lines.append(f"Measured {name}: from {before[key]:.5g} to {after[key]:.5g}{change}.")
    return lines


def _exploration(result: dict[str, Any]) -> list[str]:
    if result["regret"] is None:
        return ["The true model is unknown here, so regret and violations were not measured."]
    lines = [f"Regret: {result['regret']:,.5g}."]
    if result["violations"] is not None:
        lines.append(f"Episodes that exceeded the budget: {result['violations']:,}.")
    return lines
