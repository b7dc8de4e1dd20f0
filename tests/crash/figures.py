"""A chaos run's figures, as a column of the table in the guarantees page."""

import os
import platform
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from tests.crash.checker import CHECKS, Evidence
from tests.crash.faults import KINDS, Faults

PAGE = Path(__file__).resolve().parents[2] / "docs" / "guarantees.md"
_TITLE = "Figure"
_TABLE = re.compile(rf"^\| {_TITLE} \|.*\n(?:\|.*\n)*", re.MULTILINE)


@dataclass
class Outcome:
    seen: Evidence
    violations: dict
    faults: Faults
    seconds: float

    @property
    def problems(self):
        surprises = self.faults.surprises
        return self.violations | ({"Workers that failed": surprises} if surprises else {})


def column(outcome, seed, lease):
    seen, faults = outcome.seen, outcome.faults
    errors = [seen.results[run]["error"] for run in seen.plans if run in seen.results]
    verdicts = [data["verdict"] for data in seen.data("approval.decided")]
    requests = len(seen.sent("run"))
    recovery = "none"
    if times := faults.recoveries:
        recovery = f"{statistics.median(times):.1f} s, {max(times):.1f} s"
    cells = {
        "Runs": len(seen.plans),
        "Repeated requests": requests - len(seen.plans),
        "Effects": sum(map(len, seen.effects.values())),
        "Approvals (expired)": f"{len(verdicts):,} ({verdicts.count('expired'):,})",
        "Runs stopped by a cap": sum(
            error["code"] in ("max_cost", "tenant_budget") for error in errors if error
        ),
        "Faults (that hit work in flight)": f"{faults.struck.total()} ({faults.hit.total()})",
        **{
            f"- {title}": f"{faults.struck[kind]} ({faults.hit[kind]})"
            for kind, (title, _) in KINDS.items()
        },
        "Unknown outcomes sent to a person": len(seen.data("outcome.unknown")),
        **{f"**{title}**": len(outcome.violations.get(title, ())) for title in CHECKS},
        "Recovery from a SIGKILL: median, worst": recovery,
        "Lease": f"{lease} s",
        "Duration": f"{outcome.seconds:.0f} s",
        "Seed": seed,
        "Machine": f"{os.cpu_count()} cores, {platform.machine()}",
    }
    return {name: f"{cell:,}" if isinstance(cell, int) else cell for name, cell in cells.items()}


def table(columns):
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    rows = [
        [_TITLE, *columns],
        ["---", *["---:"] * len(columns)],
        *([name, *(cells.get(name, "") for cells in columns.values())] for name in names),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_column(page, heading, cells):
    """The page, with this column in place of any of that heading."""
    lines = _TABLE.search(page)[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines)
    columns = {name: {row[0]: row[n] for row in rows} for n, name in enumerate(headings) if n}
    return _TABLE.sub(lambda _: table(columns | {heading: cells}), page)
