"""Flags that several commands share."""

from typing import Annotated, Any

import typer


def _connection(name: str, help: str) -> Any:
    return typer.Option(envvar=f"RUNKEEL_{name}", help=help, rich_help_panel="Connection")


BrokerUrl = Annotated[
    str | None,
    _connection("BROKER_URL", "The broker. With none, the SQLite file carries messages."),
]
DatabaseUrl = Annotated[
    str | None, _connection("DATABASE_URL", "postgresql:// or sqlite:///FILE. Default: runkeel.db.")
]
Namespace = Annotated[str | None, _connection("NAMESPACE", "The prefix of subjects and streams.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
