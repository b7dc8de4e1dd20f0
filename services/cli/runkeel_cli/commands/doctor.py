"""`runkeel doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from runkeel_cli import exits, options

app = typer.Typer()

_LEVEL_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}


@app.command()
def doctor(
    module: Annotated[
        str | None, typer.Argument(help="The agents to check too: a module's name, or a .py file.")
    ] = None,
    approver_keys: Annotated[
        Path | None,
        typer.Option(envvar="RUNKEEL_APPROVER_KEYS", help="The workers' folder of public keys."),
    ] = None,
    broker_url: options.BrokerUrl = None,
    database_url: options.DatabaseUrl = None,
    namespace: options.Namespace = None,
    json: options.Json = False,
) -> None:
    """Check the database, the broker and the agents, and say what to fix."""
    import asyncio

    from runkeel.worker.settings import read_settings
    from runkeel_cli import terminal
    from runkeel_cli.doctor.report import examine

    settings = read_settings(
        broker_url=broker_url,
        database_url=database_url,
        namespace=namespace,
        approver_keys=approver_keys,
    )
    report = asyncio.run(examine(settings, module))
    healthy = all(finding.level != "problem" for _, finding in report)
    if json:
        findings = [{"area": area, **finding._asdict()} for area, finding in report]
        terminal.print_json({"healthy": healthy, "findings": findings})
    else:
        for area, (level, message) in report:
            terminal.print_line(
                terminal.stdout, (f"{level:9}", _LEVEL_STYLES[level]), f"{area:10}{message}"
            )
        if module is None:
            terminal.print_line(
                terminal.stderr, ("To check agents too: runkeel doctor MODULE", "dim")
            )
    raise typer.Exit(exits.OK if healthy else exits.FAILED)
