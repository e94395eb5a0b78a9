"""`distsafe collect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import distsafe
from distsafe.cli import common


def collect(
    env: Annotated[str, Argument(help="A built-in name, a scenario file or a Gymnasium id.")],
    episodes: Annotated[int, Option(help="How many episodes to log.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .parquet, .csv or .jsonl file.")],
    policy: Annotated[
        str | None, Option(metavar="DIR|uniform", help="Without it, the behaviour policy.")
    ] = None,
    seed: common.Seed = 0,
    workers: common.Workers = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Play a policy in an environment and write the log."""
    with common.working():
        result = distsafe.collect(
            env,
            episodes=episodes,
            out=out,
            policy=policy,
            seed=seed,
            workers=workers,
            address=address,
        )
    common.show(result, as_json, summary)


def summary(result: dict[str, Any]) -> list[str]:
    return [
        f"Logged {result['episodes']:,} episodes ({result['decisions']:,} decisions) to "
        f"{result['out']}. Mean return {result['mean_return']:.5g}, with a standard error of "
        f"{result['standard_error']:.2g}."
    ]
