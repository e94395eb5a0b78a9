"""Options and output that commands share."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Annotated, Any

import typer
from typer import Argument, Option

from distsafe import progress
from distsafe.errors import InputError

_READING = "Reading the log"

LogPath = Annotated[
    str, Argument(metavar="LOG", help="A file, folder or glob of logged decisions.")
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Workers = Annotated[int | None, Option(help="Ray actors to use. Without it, this process works.")]
Address = Annotated[str | None, Option(help="A Ray cluster to join, as HOST:PORT or auto.")]
Delta = Annotated[float, Option(help="The chance that a claim may be wrong.")]
Set = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="A further setting.")]
ReturnRange = Annotated[
    tuple[float, float] | None,
    Option(metavar="LO HI", help="The lowest and highest return that any episode could have."),
]
MinReward = Annotated[
    float | None, Option(help="The lowest possible reward. At 0 or above it tightens the bound.")
]
Discount = Annotated[float, Option(help="The discount per decision.", rich_help_panel=_READING)]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=NAME", help="Your name for a column.", rich_help_panel=_READING
    ),
]
Obs = Annotated[
    list[str] | None,
    Option(
        metavar="PATTERN", help="Observation columns, such as 'user_*'.", rich_help_panel=_READING
    ),
]
Actions = Annotated[
    int | None,
    Option(help="How many actions there are, if the log lacks some.", rich_help_panel=_READING),
]
Propensities = Annotated[
    str | None,
    Option(
        metavar="FILE", help="Probabilities for a d3rlpy or Minari set.", rich_help_panel=_READING
    ),
]
Estimate = Annotated[
    bool,
    Option(
        "--estimate-propensities",
        help="Estimate missing probabilities. The result carries no guarantee.",
        rich_help_panel=_READING,
    ),
]


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals or name in found:
            raise InputError(
                f"Cannot read {option} {pair!r}. Write NAME=VALUE, once for each name."
            )
        found[name] = value
    return found


def settings(given: list[str] | None) -> dict[str, Any]:
    """`--set` values, read as YAML so that lists, numbers and null all work."""
    import yaml

    try:
        return {name: yaml.safe_load(value) for name, value in pairs(given, "--set").items()}
    except yaml.YAMLError as error:
        raise InputError(f"Cannot read a --set value: {error}") from error


def reading(
    return_range: tuple[float, float] | None,
    min_reward: float | None,
    discount: float,
    columns: list[str] | None,
    obs: list[str] | None,
    actions: int | None,
    propensities: str | None,
) -> dict[str, Any]:
    return {
        "return_range": return_range,
        "min_reward": min_reward,
        "discount": discount,
        "columns": pairs(columns, "--column"),
        "obs": obs or (),
        "actions": actions,
        "propensities": propensities,
    }


@contextmanager
def working() -> Iterator[None]:
    """Show progress, and keep whatever libraries print off standard output."""
    with redirect_stdout(sys.stderr), progress.shown():
        yield


def show(result: Mapping[str, Any], as_json: bool, summary: Callable[[Any], list[str]]) -> None:
    text = json.dumps(result, allow_nan=False) if as_json else "\n".join(summary(result))
    typer.echo(text)
