"""`runkeel demo`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from runkeel_cli import options
from runkeel_examples import EXAMPLES

app = typer.Typer()

Example = StrEnum("Example", EXAMPLES)  # type: ignore[misc]


@app.command()
def demo(
    example: Annotated[
        Example, typer.Argument(metavar="EXAMPLE", help=", ".join(EXAMPLES))
    ] = Example(EXAMPLES[0]),  # noqa: B008
    yes: Annotated[bool, typer.Option("--yes", help="Approve whatever is asked.")] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A real model, by OPENAI_API_KEY and OPENAI_BASE_URL."),
    ] = None,
    console: Annotated[
        bool, typer.Option("--console", help="Decide in the web console, not on the terminal.")
    ] = False,
    web: Annotated[
        bool, typer.Option("--web", help="Serve the chat page of `support`, and the console.")
    ] = False,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the database here, to look into afterwards."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Run an example agent, with no key, server or set-up."""
    import asyncio

    from runkeel_cli.demo import Demo
    from runkeel_cli.demo_invoices import InvoicesDemo
    from runkeel_cli.demo_web import WebDemo

    kind_of_demo = InvoicesDemo if example.value == "invoices" else Demo
    if web:
        if example.value != "support" or yes or json:
            raise typer.BadParameter("--web is for `support`, and takes neither --yes nor --json")
        kind_of_demo = WebDemo
    showing = kind_of_demo(
        example=example.value, yes=yes, model=model, in_console=console, keep=keep, json=json
    )
    raise typer.Exit(asyncio.run(showing.run()))
