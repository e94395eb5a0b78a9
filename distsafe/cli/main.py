"""The `distsafe` command."""

import atexit
import gc
import sys

import typer

from distsafe.cli import (
    check,
    collect,
    evaluate,
    export,
    improve,
    monitor,
    plan,
    predict,
    report,
    run,
    sweep,
    verify,
)
from distsafe.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    help="Improve a policy from its logs, with a statistical certificate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    check.check,
    plan.plan,
    improve.improve,
    evaluate.evaluate,
    report.report,
    verify.verify,
    export.export,
    monitor.monitor,
    predict.predict,
    collect.collect,
    run.run,
    sweep.sweep,
):
    app.command()(command)


def main() -> None:
    # Python's last sweep over numba's objects would take a tenth of a small command's time.
    atexit.register(gc.freeze)
    try:
        app(prog_name="distsafe")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
