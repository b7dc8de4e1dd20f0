"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from runkeel.core.jsontext import without_nulls


def _connection_option(name: str, help: str, metavar: str) -> Any:
    return typer.Option(
        envvar=f"RUNKEEL_{name}", help=help, metavar=metavar, rich_help_panel="Connection"
    )


BrokerUrl = Annotated[
    str | None,
    _connection_option(
        "BROKER_URL", "The broker. With none, the SQLite file carries messages.", "URL"
    ),
]
DatabaseUrl = Annotated[
    str | None,
    _connection_option(
        "DATABASE_URL", "postgresql:// or sqlite:///FILE. Default: runkeel.db.", "URL"
    ),
]
Namespace = Annotated[
    str | None, _connection_option("NAMESPACE", "The prefix of subjects and streams.", "NAME")
]
Tenant = Annotated[
    str | None,
    _connection_option(
        "TENANT",
        "The tenant. Without it, lists cover every tenant, and an id is looked up in 'default'.",
        "NAME",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")]

By = Annotated[
    str | None,
    typer.Option(
        envvar="RUNKEEL_BY",
        metavar="NAME",
        help="Who you are, for the record. Default: the signing key's name, or your login.",
    ),
]
SigningKey = Annotated[
    Path | None,
    typer.Option(
        envvar="RUNKEEL_SIGNING_KEY", metavar="FILE", help="Sign with this key: see keygen."
    ),
]
NewToken = Annotated[
    bool, typer.Option("--new-token", help="Print a token for the users file, and stop.")
]

RunId = Annotated[str, typer.Argument(metavar="RUN_ID", help="The run.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=0, help="At most so many. 0 means all.")]
Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="From this date or time in UTC, or a span ago: 2h, 7d."),
]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Up to, and not including, this.")]

Wait = Annotated[bool, typer.Option(help="Wait for the outcome, or return once it is sent.")]
Timeout = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print the result and no progress.")]


def _limit_option(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Limits (they only tighten the agent's own)")


MaxSteps = Annotated[int | None, _limit_option("The most model calls that may be answered.")]
MaxToolCalls = Annotated[int | None, _limit_option("The most tool calls.")]
MaxSeconds = Annotated[float | None, _limit_option("The most working time, without waits.")]
MaxTokens = Annotated[int | None, _limit_option("The most input and output tokens.")]
MaxCostUsd = Annotated[str | None, _limit_option("The most cost, in US dollars, such as 0.05.")]


def given_limits(
    max_steps: int | None,
    max_tool_calls: int | None,
    max_seconds: float | None,
    max_tokens: int | None,
    max_cost_usd: str | None,
) -> dict[str, Any]:
    """Return a command's `limits`, from those of the flags above that were given."""
    return without_nulls(
        {
            "max_steps": max_steps,
            "max_tool_calls": max_tool_calls,
            "max_seconds": max_seconds,
            "max_tokens": max_tokens,
            "max_cost_usd": max_cost_usd,
        }
    )
