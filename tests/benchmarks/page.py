"""The reports of workloads, for the terminal and for the performance page."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

import psutil

from tests.benchmarks import tables
from tests.benchmarks.bench import Results
from tests.benchmarks.chart import chart
from tests.benchmarks.figures import Figures, markdown
from tests.benchmarks.headlines import targets
from tests.benchmarks.mail import temporal_server
from tests.benchmarks.processes import REQUIREMENTS, ROOT
from tests.support.programs import find

PAGE = ROOT / "docs/explanation/performance.md"
CHART = ROOT / "docs/images/performance.svg"

# The workloads behind each part of the page. A part is the text between `<!-- name -->` and
# `<!-- /name -->`.
PARTS = {
    "compare": ["compare"],
    "mail": ["mail"],
    "large": ["large"],
    "soak": ["soak"],
    "open": ["open", "open-5000"],
    "costs": ["depth", "capped", "scale", "idle", "embedded", "startup", "waiting", "backlog"],
    "tenants": ["tenants"],
    "urgent": ["urgent"],
    "sleepers": ["sleepers"],
    "streams": ["streams"],
    "sizing": ["compare", "open"],
}


class Report(TypedDict):
    """What one workload measured, and the circumstances."""

    options: list[str]  # Those of the command line that change what is measured.
    date: str
    machine: str
    versions: dict[str, str]
    results: Results
    is_trial: bool  # It had less than the full size, or too few rounds for the page.


def machine() -> str:
    processor = platform.machine()
    with suppress(OSError, TypeError):  # Only Linux names its processor, and not on every board.
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores ({processor}), {memory:.0f} GB, {platform.system()}"


def versions(results: Results) -> dict[str, str]:
    """Return the versions of our own parts, and of the peers that are in these results."""

    def of_program(path: str | Path, before: str = "") -> str:
        line = subprocess.check_output([path, "--version"], text=True)
        return re.search(rf"{before}(\d+(\.\d+)+)", line)[1]

    found = {
        "runkeel": version("runkeel"),
        "Python": platform.python_version(),
        "PostgreSQL": of_program(find("postgres")),
        "NATS": of_program(find("nats-server")),
        "openai": version("openai"),
    }
    pinned = dict(line.split("==") for line in REQUIREMENTS.read_text().split())
    families = {system.split("-")[0] for systems in results.values() for system in systems}
    packages = {
        "dbos": "dbos",
        "langgraph": "langgraph",
        "agents": "openai-agents",
        "temporal": "temporalio",
    }
    found |= {package: pinned[package] for name, package in packages.items() if name in families}
    if "temporal" in families:
        found["Temporal server"] = of_program(temporal_server.program(), before="Server ")
    return found


def for_terminal(reports: dict[str, Report]) -> str:
    return f"{_text(reports)}\n{markdown(targets(_figures(reports)))}"


def write_docs(reports: dict[str, Report], fresh: list[str]) -> list[str]:
    """Rewrite the parts that show a fresh workload, and return their names.

    A part is left as it is until each of its workloads has a report that is not a trial.
    """
    usable = {workload for workload, report in reports.items() if not report["is_trial"]}
    written = [
        part
        for part, workloads in PARTS.items()
        if usable.issuperset(workloads) and any(each in fresh for each in workloads)
    ]
    page = PAGE.read_text(encoding="utf-8")
    for part in written:
        own = {workload: reports[workload] for workload in PARTS[part]}
        content = markdown(tables.sizing(_figures(own))) if part == "sizing" else _text(own)
        start, end = f"<!-- {part} -->\n", f"<!-- /{part} -->"
        page = page[: page.index(start)] + start + content + page[page.index(end) :]
    PAGE.write_text(page, encoding="utf-8")
    if "compare" in written:
        CHART.write_text(chart(_figures(reports)), encoding="utf-8")
    return written


def _figures(reports: dict[str, Report]) -> Figures:
    return Figures(
        {load: systems for each in reports.values() for load, systems in each["results"].items()}
    )


def _text(reports: dict[str, Report]) -> str:
    figures = _figures(reports)
    builders = (tables.comparison, tables.mails, tables.single_figures, tables.soak)
    return _circumstances(reports) + markdown(*(build(figures) for build in builders))


def _circumstances(reports: dict[str, Report]) -> str:
    """Return a paragraph for each group of workloads that were measured alike."""
    groups: dict[tuple, list[str]] = {}
    for workload, report in reports.items():
        software = ", ".join(f"{name} {number}" for name, number in report["versions"].items())
        setting = f"{report['date']}: {report['machine']}; {software}"
        groups.setdefault((setting, *report["options"]), []).append(workload)
    return "".join(
        f'`make bench ARGS="{" ".join([*workloads, *options])}"` on {setting}.\n\n'
        for (setting, *options), workloads in groups.items()
    )
