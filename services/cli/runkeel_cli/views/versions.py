"""The comparison of agents' versions, as a table and as CSV."""

from collections.abc import Sequence
from dataclasses import fields
from decimal import Decimal

from runkeel.store.version_figures import VersionFigures
from runkeel_cli.spreadsheet import print_csv
from runkeel_cli.terminal import money, print_line, print_table, stderr, stdout

_HEADINGS = (
    "agent",
    "version",
    "runs>",
    "failed>",
    "steps/run>",
    "cost/run>",
    "rejected approvals>",
)


def print_versions(versions: Sequence[VersionFigures]) -> None:
    if versions:
        print_table(stdout, _HEADINGS, map(_row, versions))
    else:
        print_line(stderr, "No run that has a version ended in this period.")


def print_versions_csv(versions: Sequence[VersionFigures]) -> None:
    columns = [field.name for field in fields(VersionFigures)]
    print_csv(versions, columns, figures=set(columns) - {"agent", "agent_version"})


def _row(figures: VersionFigures) -> list[str]:
    cost, rejected = figures.cost_usd_per_run, figures.rejected_approvals
    return [
        figures.agent,
        figures.agent_version or "(none)",
        f"{figures.runs:,}",
        f"{figures.failed:,} ({figures.failed / figures.runs:.1%})",
        "-" if figures.steps_per_run is None else f"{figures.steps_per_run:.1f}",
        "-" if cost is None else money(f"{Decimal(cost):.6f}"),
        f"{rejected:,} of {figures.approvals:,}" if figures.approvals else "-",
    ]
