"""The figures that say most, and the targets that the terminal report holds them against.

The performance page shows the figures and never the targets.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.figures import Figures, NotMeasured, divide_pairs, spread

_SIGNS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Headline:
    """A figure with its value in each round, and bounds for their median, such as "≥ 4"."""

    what: str
    values: list[float]
    must: str
    aim: str

    def verdict(self, bound: str) -> str:
        if not bound:
            return ""
        sign, limit = bound.split()
        is_met = _SIGNS[sign](median(self.values), float(limit))
        return f"{bound}: {'met' if is_met else 'MISSED'}"


def targets(figures: Figures) -> list[list[str]]:
    """Return the table of targets, each with whether it was met."""
    rows = [
        [each.what, spread(each.values), each.verdict(each.must), each.verdict(each.aim)]
        for each in headlines(figures)
    ]
    return [["target", "measured", "must reach", "aim"], *rows]


def headlines(figures: Figures) -> list[Headline]:
    """Return the headlines whose workloads were run."""
    found = []

    def add(what: str, values: Callable[[], list[float]], must: str = "", aim: str = "") -> None:
        with suppress(NotMeasured):
            found.append(Headline(what, values(), must, aim))

    def within(load: str, name: str, base: str) -> list[float]:
        return divide_pairs(figures.values(load, name), figures.values(load, base))

    def add_open(runs: int, **bounds: str) -> None:
        load, what = f"open-{runs}", f"{runs:,} runs open, 5 s model"
        add(f"{what}: rate ÷ ideal", lambda: figures.values(load, "of_ideal"), **bounds)
        add(f"{what}: connections", lambda: figures.values(load, "connections"), must="≤ 20")

    def commits_added_by_streaming() -> list[float]:
        streamed = figures.median("streamed", "commits_per_run")
        # The heartbeat and the relay commit by the clock, which adds a fraction to either.
        return [round(streamed - figures.median("not-streamed", "commits_per_run"))]

    add(
        "steps a second with reads ÷ best durable peer",
        lambda: figures.against_durable("busy", "steps_per_s", max),
        must="≥ 4",
        aim="≥ 6",
    )
    add(
        "steps a second with writes ÷ best durable peer",
        lambda: figures.against_durable("writes", "steps_per_s", max),
        must="≥ 3",
        aim="≥ 5",
    )
    add(
        "steps a second with reads ÷ bare loop",
        lambda: figures.against_peer("busy", "steps_per_s", "bare"),
        aim="≥ 0.8",
    )
    add(
        "time of one run alone ÷ best durable peer",
        lambda: figures.against_durable("alone", "run_ms", min),
        must="≤ 0.65",
        aim="≤ 0.4",
    )
    add(
        "bytes for 50 steps ÷ best durable peer",
        lambda: figures.against_durable("long", "bytes_per_run", min),
        must="< 1",
    )
    add(
        "bytes for 50 steps ÷ the transcript",
        lambda: within("long", "bytes_per_run", "transcript_bytes"),
        aim="≤ 1.5",
    )
    add(
        "worker CPU, step 50 ÷ step 5",
        lambda: within("depth", "step_50_cpu_ms", "step_5_cpu_ms"),
        must="≤ 1.5",
        aim="≤ 1.1",
    )
    add(
        "steps a second, 1,000,000 finished and 100,000 waiting runs ÷ empty database",
        lambda: figures.against_load("steps_per_s", "large", "empty"),
        must="≥ 0.9",
        aim="≥ 0.98",
    )
    add(
        "steps a second, the last tenth of 100,000 runs ÷ the control's first tenth",
        lambda: figures.against_load("steps_per_s", "last-tenth", "first-tenth"),
        must="≥ 0.9",
        aim="≥ 1",
    )
    add_open(1000, must="≥ 0.85", aim="≥ 0.95")
    add("1,000 runs open: worker MB", lambda: figures.values("open-1000", "memory_mb"), "< 300")
    add_open(5000, must="≥ 0.85", aim="≥ 0.95")
    add(
        "3,000 tenants: the most runs that end before a new tenant's ÷ slots",
        lambda: [max(within("many-tenants", "first_once_stored", "slots"))],
        must="≤ 2",
    )
    add(
        "3,000 tenants: worker and database CPU for a run ÷ that with one tenant",
        lambda: figures.against_load("cpu_ms_per_run", "many-tenants", "one-tenant"),
        must="≤ 1.3",
    )
    add(
        "100,000 sleeping runs and 1,000 schedules: an idle worker's % of a core",
        lambda: [100 * share for share in figures.values("sleepers", "of_a_core")],
        must="< 3",
    )
    add(
        "first token at a subscriber ÷ a direct call's, 200 ms model",
        lambda: figures.values("first-token", "of_direct"),
        must="≤ 1.15",
    )
    add(
        "500 streams of 50 tokens a second on one worker: rate ÷ ideal",
        lambda: figures.values("streams", "of_ideal"),
        must="≥ 0.9",
    )
    add("commits that streaming adds to a run of five steps", commits_added_by_streaming, "≤ 0")
    return found
