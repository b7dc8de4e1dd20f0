"""The entry point of the `runkeel` command, which gathers the subcommands."""

import gc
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
_HELP_GROUPS = {
    "Serving": ("demo", "worker", "migrate", "doctor", "console", "gateway"),
    "Runs": ("submit", "watch", "runs", "show", "files", "cancel", "retry", "complete"),
    "Schedules": ("schedules", "schedule"),
    "Stop button": ("pause", "resume", "pauses"),
    "Decisions": ("approvals", "approve", "reject", "answer", "resolve", "keygen"),
    "Records": ("usage", "credit", "sessions", "dead-letters", "erase"),
    "Development": ("eval", "replay", "what-if", "compare", "asyncapi"),
}

_HELP_FLAGS = ["--help", "-h"]

app = typer.Typer(
    help="Run LLM agents durably, within limits, with approvals. Start with: runkeel demo",
    epilog="Exit status: 0 done, 1 the run failed, 2 a mistake, 3 refused, 4 stopped waiting.",
    add_completion=False,
    context_settings={"help_option_names": _HELP_FLAGS},
)


def _register_commands() -> None:
    """Add the commands of every module in `runkeel_cli.commands`, in the order of `--help`."""
    by_name = {}
    for module_info in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{module_info.name}")
        for command in module.app.registered_commands:
            by_name[command.name or command.callback.__name__] = command
    for group, names in _HELP_GROUPS.items():
        for name in names:
            if command := by_name.pop(name, None):
                command.rich_help_panel = group
                app.registered_commands.append(command)
    app.registered_commands += by_name.values()


_register_commands()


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
    # Text that the terminal's encoding lacks, or a lone surrogate, must not crash a command.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _build_root_command() -> TyperGroup:
    """Build the command, without the `<bool>` that typer's help would write after each switch."""
    root = typer.main.get_group(app)
    for command in (root, *root.commands.values()):
        for option in command.get_params(typer.Context(command, help_option_names=_HELP_FLAGS)):
            if isinstance(option, TyperOption) and option.is_flag:
                option.metavar = ""
    return root


def main() -> None:
    """Run the command line, and report a mistake in one line with no traceback."""
    # By default the collector takes a quarter of the time of the imports, and much of a worker's.
    gc.set_threshold(20_000)
    words = sys.argv[1:] or ["--help"]
    try:
        sys.exit(_build_root_command()(words, "runkeel", standalone_mode=False))
    except typer.TyperException as error:
        problem = " ".join(error.format_message().split())
    except RunkeelError as error:
        problem = str(error)
    from runkeel_cli.terminal import print_error

    print_error(problem)
    sys.exit(exits.MISTAKE)
