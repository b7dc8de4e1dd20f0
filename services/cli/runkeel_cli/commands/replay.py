"""`runkeel replay`."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

if TYPE_CHECKING:
    from runkeel.evaluation.replay import Replayed

app = typer.Typer()


@command(app)
async def replay(
    ctx: CommandContext,
    run_id: Annotated[str, typer.Argument(help="A stored run.")],
    module: Annotated[
        str | None, typer.Argument(help="Today's agents: a module's name, or a .py file.")
    ] = None,
    agent_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Replay it under this version, not its own."),
    ] = None,
    export: Annotated[
        bool, typer.Option("--export", help="Print the run as an evaluation case instead.")
    ] = False,
) -> int:
    """Take a stored run through today's code, with no model call and no effect."""
    from runkeel.definitions.deployment import load
    from runkeel.evaluation.documents import as_yaml
    from runkeel.evaluation.replay import replay
    from runkeel.evaluation.stored import as_case, read_run
    from runkeel_cli import terminal

    if export == (module is not None):
        raise RunkeelError("give either the module to replay the run with, or --export")
    row = await ctx.require_run(run_id)
    async with ctx.snapshot() as connection:
        stored = await read_run(connection, row)
    if module is None:
        cases = [as_case(stored)]
        if ctx.json:
            terminal.print_json(cases)
        else:  # A case file is UTF-8, whatever the locale.
            sys.stdout.buffer.write(as_yaml(cases).encode())
        return exits.OK
    replayed = await replay(load(module), stored, agent_version)
    if ctx.json:
        terminal.print_json(asdict(replayed))
    else:
        _print_comparison(replayed)
    return exits.FAILED if replayed.difference else exits.OK


def _print_comparison(replayed: "Replayed") -> None:
    from runkeel_cli.terminal import count, print_line, stdout

    if difference := replayed.difference:
        place = f"after step {difference.step}" if difference.step else "before its first step"
        print_line(stdout, (f"{difference.run_id} ({difference.agent}) differs {place}.", "red"))
        print_line(stdout, ("  recorded  ", "dim"), f"it {difference.recorded}")
        print_line(stdout, ("  today     ", "dim"), f"it {difference.today}")
    else:
        extent = count(replayed.steps, "step")
        if replayed.runs > 1:
            extent += f" of {replayed.runs} runs"
        if not replayed.finished:
            extent += " so far"
        print_line(stdout, (f"{replayed.run_id}: no difference in {extent}.", "green"))
    if replayed.definition_changed:
        changed = "The instructions, model, tools or limits have changed since"
        note = f"{changed}, so the model may reply differently: runkeel eval tells."
        print_line(stdout, (note, "dim"))
