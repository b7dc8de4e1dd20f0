"""`runkeel replay`."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits
from runkeel_cli.target import Target, command

if TYPE_CHECKING:
    from runkeel.evaluation.replay import Replayed

app = typer.Typer()


@command(app)
async def replay(
    target: Target,
    run_id: Annotated[str, typer.Argument(help="A stored run.")],
    module: Annotated[
        str | None, typer.Argument(help="Today's agents: a module's name, or a .py file.")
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
    row = await target.run(run_id)
    async with target.read() as connection:
        stored = await read_run(connection, row)
    if module is None:
        cases = [as_case(stored)]
        if target.json:
            terminal.print_json(cases)
        else:  # A case file is UTF-8, whatever the locale.
            sys.stdout.buffer.write(as_yaml(cases).encode())
        return exits.OK
    replayed = await replay(load(module), stored)
    terminal.print_json(asdict(replayed)) if target.json else _show(replayed)
    return exits.FAILED if replayed.difference else exits.OK


def _show(replayed: "Replayed") -> None:
    from runkeel_cli.terminal import count, out, say

    if found := replayed.difference:
        place = f"after step {found.step}" if found.step else "before its first step"
        say(out, (f"{found.run_id} ({found.agent}) differs {place}.", "red"))
        say(out, ("  recorded  ", "dim"), f"it {found.recorded}")
        say(out, ("  today     ", "dim"), f"it {found.today}")
    else:
        extent = count(replayed.steps, "step")
        extent += f" of {replayed.runs} runs" * (replayed.runs > 1)
        extent += "" if replayed.finished else " so far"
        say(out, (f"{replayed.run_id}: no difference in {extent}.", "green"))
    if replayed.definition_changed:
        changed = "The instructions, model, tools or limits have changed since"
        say(out, (f"{changed}, so the model may reply differently: runkeel eval tells.", "dim"))
