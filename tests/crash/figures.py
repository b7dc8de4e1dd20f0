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
    """What a chaos run saw, what was wrong with it, and how long it took."""

    evidence: Evidence
    violations: dict
    faults: Faults
    seconds: float

    @property
    def problems(self):
        failures = self.faults.worker_failures
        return self.violations | ({"Workers that failed": failures} if failures else {})


def column(outcome, seed, lease):
    """Return the text of each of an outcome's figures, by the name of its row."""
    evidence, faults = outcome.evidence, outcome.faults
    errors = [evidence.results[run]["error"] for run in evidence.plans if run in evidence.results]
    verdicts = [data["verdict"] for data in evidence.data("approval.decided")]
    requests = len(evidence.sent("run"))
    recovery = "none"
    if times := faults.recoveries:
        recovery = f"{statistics.median(times):.1f} s, {max(times):.1f} s"
    injected, hit_work = faults.injected.total(), faults.hit_work.total()
    cells = {
        "Runs": len(evidence.plans),
        "Repeated requests": requests - len(evidence.plans),
        "Effects": sum(map(len, evidence.effects.values())),
        "Approvals (expired)": f"{len(verdicts):,} ({verdicts.count('expired'):,})",
        "Runs stopped by a cap": sum(
            error["code"] in ("max_cost", "tenant_budget") for error in errors if error
        ),
        "Faults (that hit work in flight)": f"{injected} ({hit_work})",
        **{
            f"- {title}": f"{faults.injected[kind]} ({faults.hit_work[kind]})"
            for kind, (title, _) in KINDS.items()
        },
        "Unknown outcomes sent to a person": len(evidence.data("outcome.unknown")),
        **{f"**{title}**": len(outcome.violations.get(title, ())) for title in CHECKS},
        "Recovery from a SIGKILL: median, worst": recovery,
        "Lease": f"{lease} s",
        "Duration": f"{outcome.seconds:.0f} s",
        "Seed": seed,
        "Machine": f"{os.cpu_count()} cores, {platform.machine()}",
    }
    return {name: f"{cell:,}" if isinstance(cell, int) else cell for name, cell in cells.items()}


def table(columns):
    """Return columns of figures, by their headings, as a Markdown table."""
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    rows = [
        [_TITLE, *columns],
        ["---", *["---:"] * len(columns)],
        *([name, *(cells.get(name, "") for cells in columns.values())] for name in names),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_column(page, heading, cells):
    """Return the page with this column in its table, in place of any with that heading."""
    lines = _TABLE.search(page)[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines)
    columns = {
        name: {row[0]: row[index] for row in rows} for index, name in enumerate(headings) if index
    }
    return _TABLE.sub(lambda _: table(columns | {heading: cells}), page)
