"""The `runkeel` command."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer
from typer.core import TyperGroup, TyperOption

from runkeel.errors import RunkeelError
from runkeel_cli import commands, exits

# The order and the groups of `--help`. A command that is not named here is listed last.
_GROUPS = {
    "Serving": ("demo", "worker", "migrate", "doctor", "console"),
    "Runs": ("submit", "watch", "runs", "show", "files", "cancel", "retry"),
    "Decisions": ("approvals", "approve", "reject", "answer", "resolve", "keygen"),
    "Records": ("usage", "sessions", "dead-letters", "erase"),
    "Development": ("eval", "replay", "asyncapi"),
}

_HELP = ["--help", "-h"]

app = typer.Typer(
    help="Run LLM agents durably, within limits, with approvals. Start with: runkeel demo",
    epilog="Exit status: 0 done, 1 the run failed, 2 a mistake, 3 refused, 4 stopped waiting.",
    add_completion=False,
    context_settings={"help_option_names": _HELP},
)


def _gather() -> None:
    found = {
        command.name or getattr(command.callback, "__name__", ""): command
        for module in pkgutil.iter_modules(commands.__path__)
        for command in import_module(f"{commands.__name__}.{module.name}").app.registered_commands
    }
    for group, names in _GROUPS.items():
        for command in (found.pop(name) for name in names if name in found):
            command.rich_help_panel = group
            app.registered_commands.append(command)
    app.registered_commands += found.values()


_gather()


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"runkeel {version('runkeel')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _root() -> TyperGroup:
    """In help, typer would write `<bool>` after each flag that takes no value."""
    root = typer.main.get_group(app)
    for command in (root, *root.commands.values()):
        for option in command.get_params(typer.Context(command, help_option_names=_HELP)):
            if isinstance(option, TyperOption) and option.is_flag:
                option.metavar = ""
    return root


def main() -> None:
    try:
        sys.exit(_root()(sys.argv[1:] or ["--help"], "runkeel", standalone_mode=False))
    except typer.TyperException as error:
        problem = " ".join(error.format_message().split())
    except RunkeelError as error:
        problem = str(error)
    from runkeel_cli.terminal import complain

    complain(problem)
    sys.exit(exits.MISTAKE)
