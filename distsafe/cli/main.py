"""The `distsafe` command."""

import sys

import typer

from distsafe.cli import collect, evaluate, improve, predict, run, sweep
from distsafe.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    help="Improve a policy from its logs, with a statistical certificate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    improve.improve,
    evaluate.evaluate,
    predict.predict,
    collect.collect,
    run.run,
    sweep.sweep,
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="distsafe")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
