"""The report of one invocation, for the terminal and for the performance page."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.benchmarks import figures
from tests.benchmarks.chart import chart
from tests.benchmarks.figures import Figures, NotMeasured, markdown
from tests.benchmarks.processes import REQUIREMENTS, ROOT
from tests.support.programs import find

PAGE = ROOT / "docs/explanation/performance.md"
CHART = ROOT / "docs/images/performance.svg"


def machine() -> str:
    processor = platform.machine()
    with suppress(OSError, TypeError):  # Only Linux names its processor, and not on every board.
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores ({processor}), {memory:.0f} GB, {platform.system()}"


def versions(peers: list[str]) -> dict[str, str]:
    def of_program(name: str) -> str:
        line = subprocess.check_output([find(name), "--version"], text=True)
        return re.search(r"\d+(\.\d+)+", line)[0]

    pinned = dict(line.split("==") for line in REQUIREMENTS.read_text().split())
    packages = {"dbos": "dbos", "langgraph": "langgraph", "agents": "openai-agents"}
    used = [packages[family] for peer in peers if (family := peer.split("-")[0]) in packages]
    return {
        "runkeel": version("runkeel"),
        "Python": platform.python_version(),
        "PostgreSQL": of_program("postgres"),
        "NATS": of_program("nats-server"),
        "openai": version("openai"),
    } | {package: pinned[package] for package in used}


def tables(report: dict) -> str:
    f = Figures(report["results"])
    software = ", ".join(f"{name} {number}" for name, number in report["versions"].items())
    heading = f"`{report['command']}` on {report['date']}: {report['machine']}; {software}.\n\n"
    return heading + markdown(figures.comparison(f), figures.targets(f), figures.others(f))


def write_docs(report: dict, block: str) -> None:
    """Replace the text between the page's `<!-- block -->` and `<!-- /block -->`."""
    f = Figures(report["results"])
    blocks = {block: tables(report)}
    with suppress(NotMeasured):
        blocks["sizing"] = markdown(figures.sizing(f))
    page = PAGE.read_text(encoding="utf-8")
    for name, content in blocks.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        page = page[: page.index(start)] + start + content + page[page.index(end) :]
    PAGE.write_text(page, encoding="utf-8")
    if f.systems("busy"):
        CHART.write_text(chart(f), encoding="utf-8")
