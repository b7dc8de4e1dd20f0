"""The flags that choose runs, which `runs`, `retry`, `cancel` and `resolve` share."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Annotated, Any

import typer

from runkeel.core.status import FINISHED, OPEN

Status = StrEnum("Status", [*OPEN, *FINISHED])  # type: ignore[misc]


def filter_option(help: str, metavar: str | None, *flag: str) -> Any:
    return typer.Option(*flag, help=help, metavar=metavar, rich_help_panel="Filters")


@dataclass(frozen=True)
class RunFilters:
    """Each field is a flag of any command that has a parameter of this type."""

    status: Annotated[Status | None, filter_option(", ".join(Status), "STATUS")] = None
    code: Annotated[
        list[str] | None,
        filter_option("Only those that ended with this error code. It can be repeated.", "CODE"),
    ] = None
    needs_person: Annotated[
        bool, filter_option("Only those that wait for a person.", None, "--needs-person")
    ] = False
    agent: Annotated[str | None, filter_option("Only this agent's.", "NAME")] = None
    agent_version: Annotated[
        str | None, filter_option("Only those of this version of their agent.", "VERSION")
    ] = None
    session_id: Annotated[str | None, filter_option("Only its turns.", "ID")] = None
    batch: Annotated[str | None, filter_option("Only this batch's.", "ID")] = None
    requested_by: Annotated[
        str | None, filter_option("Only those that this person requested.", "NAME")
    ] = None
    failed_tool_calls: Annotated[
        bool, filter_option("Only those in which a tool call failed.", None, "--failed-tool-calls")
    ] = False
    since: Annotated[
        str | None,
        filter_option("Requested from this date or time in UTC, or a span ago: 2h, 7d.", "WHEN"),
    ] = None
    until: Annotated[str | None, filter_option("Requested before this.", "WHEN")] = None
    ended_since: Annotated[str | None, filter_option("Ended at or after this.", "WHEN")] = None
    ended_until: Annotated[str | None, filter_option("Ended before this.", "WHEN")] = None
    children: Annotated[bool, filter_option("Child runs too.", None, "--children")] = False

    @property
    def narrow(self) -> bool:
        """Whether any of the flags leaves some runs out."""
        narrowing = (field for field in fields(self) if field.name != "children")
        return any(getattr(self, field.name) not in (None, False, []) for field in narrowing)

    def for_listing(self) -> dict[str, Any]:
        """Return the keywords for `listings.runs`. Spans such as 2h are reckoned from now."""
        from runkeel_cli.inputs import time_ago

        return {
            "status": self.status.value if self.status else None,
            "codes": self.code or None,
            "needs_person": self.needs_person,
            "agent": self.agent,
            "agent_version": self.agent_version,
            "session_id": self.session_id,
            "batch": self.batch,
            "requested_by": self.requested_by,
            "failed_tool_calls": self.failed_tool_calls,
            "since": time_ago("--since", self.since),
            "until": time_ago("--until", self.until),
            "ended_since": time_ago("--ended-since", self.ended_since),
            "ended_until": time_ago("--ended-until", self.ended_until),
            "children": self.children,
        }
