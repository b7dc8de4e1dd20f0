"""The flags of a command that takes either one id or filters, and which of the two was meant."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from runkeel.errors import RunkeelError
from runkeel_cli.run_filters import RunFilters

OptionalRunId = Annotated[
    str | None, typer.Argument(metavar="RUN_ID", help="One run. Leave it out to use filters.")
]


def bulk_option(help: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="With filters", **settings)


@dataclass(frozen=True)
class BulkFlags:
    """Each field is a flag of any command that has a parameter of this type."""

    all: Annotated[bool, bulk_option("Every run, with no filter.", "--all")] = False
    limit: Annotated[
        int, bulk_option("At most so many, the oldest first. 0 means all.", "--limit", "-n", min=0)
    ] = 0
    preview: Annotated[bool, bulk_option("Show what would be done, and stop.", "--preview")] = False
    yes: Annotated[bool, bulk_option("Do not ask.", "--yes")] = False


def check_choice(
    run_id: str | None, filters: RunFilters, bulk: BulkFlags, *, has_other_filter: bool = False
) -> None:
    """Raise unless the command was given an id or filters, and not both.

    `--tenant` does not count, as it may come from the environment. So an unset shell variable in
    place of the id never chooses everything.
    """
    has_filters = filters.narrow or has_other_filter or bulk.all
    if run_id is None and not has_filters:
        raise RunkeelError("give a RUN_ID, or filters such as --agent and --since, or --all")
    if run_id is not None and (has_filters or filters.children or bulk.limit or bulk.preview):
        raise RunkeelError("a RUN_ID does not go with filters, --all, --limit or --preview")
