"""`distsafe verify`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import distsafe
from distsafe.cli import common
from distsafe.cli.improve import NOT_CERTIFIED


def verify(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder with a certificate.")],
    log: common.LogPath,
    incumbent: Annotated[
        str | None, Option(metavar="DIR", help="The incumbent that `improve` was given.")
    ] = None,
    propensities: common.Propensities = None,
    workers: common.Workers = None,
    address: common.Address = None,
    as_json: common.Json = False,
) -> None:
    """Recompute a certificate. Status 3 if it, its policy or the log has changed."""
    with common.working():
        result = distsafe.verify(
            folder,
            log,
            incumbent=incumbent,
            propensities=propensities,
            workers=workers,
            address=address,
        )
    common.show(result, as_json, summary)
    if not result["verified"]:
        raise typer.Exit(NOT_CERTIFIED)


def summary(result: dict[str, Any]) -> list[str]:
    if result["verified"]:
        return ["Verified: this log and this policy give the certificate again.", result["claim"]]
    return ["Not verified.", *result["differences"]]
