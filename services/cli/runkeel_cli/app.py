"""The `runkeel` command."""

import pkgutil
import sys
from importlib import import_module

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import commands

app = typer.Typer(
    help="Run LLM agents durably, within limits, with approvals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They show local variables, which may be secrets.
)
for found in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{found.name}").app)


def main() -> None:
    try:
        app(prog_name="runkeel")
    except RunkeelError as error:
        print(f"runkeel: {error}", file=sys.stderr)
        sys.exit(2)
