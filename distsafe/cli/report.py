"""`distsafe report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import distsafe
from distsafe.cli import common


def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="From improve, evaluate, run or sweep, or several runs.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="In place of DIR/report.html.")] = None,
    as_json: common.Json = False,
) -> None:
    """Write a result as one self-contained HTML page."""
    with common.working():
        result = distsafe.report(folder, out=out)
    common.show(result, as_json, lambda result: [f"Wrote {result['out']}."])
