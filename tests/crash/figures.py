"""A chaos run's figures, as a column of a table in the docs."""

import os
import platform
import re
import statistics

from tests.crash.cluster_faults import ClusterFaults
from tests.crash.forms import LEASE_SECONDS

_TITLE = "Figure"
_TABLE = re.compile(rf"^\| {_TITLE} \|.*\n(?:\|.*\n)*", re.MULTILINE)


def column(outcome, seed):
    """Return the text of each of an outcome's figures, by the name of its row."""
    evidence, faults = outcome.evidence, outcome.faults
    cells = {
        **_work_cells(evidence),
        **_fault_cells(faults),
        "Unknown outcomes sent to a person": len(evidence.data("outcome.unknown")),
        **{f"**{title}**": len(cases) for title, cases in outcome.zeros.items()},
        "Recovery from a SIGKILL: median, worst": _median_and_worst(faults.recoveries),
    }
    if isinstance(faults, ClusterFaults):
        cells["Move to a new primary: median, worst"] = _median_and_worst(faults.moves)
        cells["Length of a provider outage"] = f"{faults.outage_seconds:g} s"
    cells |= {
        "Lease": f"{LEASE_SECONDS} s",
        "Duration": f"{outcome.seconds:.0f} s",
        "Seed": seed,
        "Machine": f"{os.cpu_count()} cores, {platform.machine()}",
    }
    return {name: f"{cell:,}" if isinstance(cell, int) else cell for name, cell in cells.items()}


def table(columns):
    """Return columns of figures, by their headings, as a Markdown table."""
    # The column with the most rows gives their order, since an older one may lack some.
    longest_first = sorted(columns.values(), key=len, reverse=True)
    names = dict.fromkeys(name for cells in longest_first for name in cells)
    rows = [[_TITLE, *columns], ["---"] + ["---:"] * len(columns)]
    for name in names:
        rows.append([name, *(cells.get(name, "") for cells in columns.values())])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_column(page, heading, cells):
    """Return the page with this column in its table, in place of any with that heading."""
    columns = _read_columns(_TABLE.search(page)[0]) | {heading: cells}
    return _TABLE.sub(lambda _: table(columns), page)


def _read_columns(markdown):
    """Return the columns that `table` would turn into this text."""
    lines = [line[1:-1].split("|") for line in markdown.splitlines()]
    headings, _, *rows = ([cell.strip() for cell in line] for line in lines)
    columns = {}
    for position, heading in enumerate(headings[1:], start=1):
        columns[heading] = {row[0]: row[position] for row in rows if row[position]}
    return columns


def _work_cells(evidence):
    results = [evidence.results[run] for run in evidence.plans if run in evidence.results]
    codes = [result["error"]["code"] for result in results if result["error"]]
    verdicts = [data["verdict"] for data in evidence.data("approval.decided")]
    replaced = sum(bool(viewing.replaced) for viewing in evidence.viewings.values())
    return {
        "Runs": len(evidence.plans),
        "Repeated requests": len(evidence.sent("run")) - len(evidence.plans),
        "Effects": sum(len(effects) for effects in evidence.effects.values()),
        "Approvals (expired)": f"{len(verdicts):,} ({verdicts.count('expired'):,})",
        "Streams (replaced in mid-reply)": f"{len(evidence.viewings):,} ({replaced:,})",
        "Turns that were interrupted": codes.count("interrupted"),
        "Runs stopped by a cap": codes.count("max_cost") + codes.count("tenant_budget"),
    }


def _fault_cells(faults):
    injected, hit_work = faults.injected, faults.hit_work
    cells = {"Faults (that hit work in flight)": f"{injected.total()} ({hit_work.total()})"}
    for name, kind in faults.KINDS.items():
        cells[f"- {kind.title}"] = f"{injected[name]} ({hit_work[name]})"
    return cells


def _median_and_worst(durations):
    if not durations:
        return "none"
    return f"{statistics.median(durations):.1f} s, {max(durations):.1f} s"
