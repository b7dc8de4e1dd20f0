"""Samples turned into medians, and medians held against the targets."""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.peers import PEERS


class NotMeasured(Exception):
    """A figure needs a workload or a peer that this invocation left out."""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def label(system: str) -> str:
    return PEERS[system].label if system in PEERS else system


@dataclass
class Figures:
    """The samples of one invocation, by load and system, and statistics over them."""

    results: dict

    def values(self, load: str, name: str, system: str = "runkeel") -> list[float]:
        if not (samples := self.results.get(load, {}).get(system)):
            raise NotMeasured
        return [sample[name] for sample in samples]

    def median(self, load: str, name: str, system: str = "runkeel") -> float:
        return median(self.values(load, name, system))

    def spread(self, load: str, name: str, system: str = "runkeel", per: float = 1) -> str:
        """Return the median, followed by the lowest and highest sample where they differ."""
        values = [value / per for value in self.values(load, name, system)]
        low, high = number(min(values)), number(max(values))
        return number(median(values)) + (f" ({low} to {high})" if low != high else "")

    def ratio(self, name: str, load: str, base: str) -> float:
        return self.median(load, name) / self.median(base, name)

    def against_durable(self, load: str, name: str, best: Callable) -> float:
        """Return runkeel's median divided by that of the best durable peer."""
        peers = [each for each in self.systems(load) if each in PEERS and PEERS[each].durable]
        if not peers:
            raise NotMeasured
        return self.median(load, name) / best(self.median(load, name, each) for each in peers)

    def systems(self, load: str) -> list[str]:
        return list(self.results.get(load, {}))


def measured(rows: list[Callable[[], list[str]]]) -> Iterator[list[str]]:
    """Build each row, and leave out those whose workload was not run."""
    for row in rows:
        with suppress(NotMeasured):
            yield row()


def comparison(figures: Figures) -> list[list[str]]:
    """Return the table that puts runkeel beside its peers."""
    head = ["system", "durable", "steps a second", "worker CPU ms a step", "machine CPU ms a step"]
    return [[*head, "one run alone, ms", "KB stored for 50 steps"]] + [
        [
            label(system),
            "no" if system in PEERS and not PEERS[system].durable else "yes",
            figures.spread("busy", "steps_per_s", system),
            figures.spread("busy", "worker_cpu_ms_per_step", system),
            figures.spread("busy", "machine_cpu_ms_per_step", system),
            figures.spread("alone", "run_ms", system),
            figures.spread("long", "bytes_per_run", system, per=1000),
        ]
        for system in figures.systems("busy")
    ]


def targets(figures: Figures) -> list[list[str]]:
    """Return the table of targets, each with whether it was met."""
    signs = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}

    def target(what: str, figure: Callable[[], float], must: str = "", aim: str = ""):
        def verdict(bound: str) -> str:
            sign, limit = bound.split()
            return f"{bound}: {'met' if signs[sign](figure(), float(limit)) else '**missed**'}"

        return lambda: [what, number(figure()), *(each and verdict(each) for each in (must, aim))]

    def many_open(runs: int, **bounds: str):
        load, what = f"open-{runs}", f"{runs:,} runs open, 5 s model"
        return [
            target(f"{what}: rate ÷ ideal", lambda: figures.median(load, "of_ideal"), **bounds),
            target(f"{what}: connections", lambda: figures.median(load, "connections"), "≤ 20"),
        ]

    rows = [
        target(
            "steps a second ÷ best durable peer",
            lambda: figures.against_durable("busy", "steps_per_s", max),
            must="≥ 3",
            aim="≥ 5",
        ),
        target(
            "steps a second ÷ bare loop",
            lambda: (
                figures.median("busy", "steps_per_s")
                / figures.median("busy", "steps_per_s", "bare")
            ),
            aim="≥ 0.8",
        ),
        target(
            "time of one run alone ÷ best durable peer",
            lambda: figures.against_durable("alone", "run_ms", min),
            must="< 1",
            aim="≤ 0.5",
        ),
        target(
            "bytes for 50 steps ÷ best durable peer",
            lambda: figures.against_durable("long", "bytes_per_run", min),
            must="< 1",
        ),
        target(
            "bytes for 50 steps ÷ the transcript",
            lambda: (
                figures.median("long", "bytes_per_run") / figures.median("long", "transcript_bytes")
            ),
            aim="≤ 1.5",
        ),
        target(
            "worker CPU, step 50 ÷ step 5",
            lambda: (
                figures.median("depth", "step_50_cpu_ms") / figures.median("depth", "step_5_cpu_ms")
            ),
            must="≤ 1.5",
            aim="≤ 1.1",
        ),
        target(
            "steps a second, 1,000,000 finished and 100,000 waiting runs ÷ empty database",
            lambda: figures.ratio("steps_per_s", "large", "empty"),
            must="≥ 0.8",
            aim="≥ 0.95",
        ),
        *many_open(1000, must="≥ 0.85", aim="≥ 0.95"),
        target(
            "1,000 runs open: worker MB", lambda: figures.median("open-1000", "memory_mb"), "< 300"
        ),
        *many_open(5000, aim="≥ 0.95"),
        target(
            "3,000 tenants: the most runs that end before a new tenant's ÷ slots",
            lambda: (
                max(figures.values("many-tenants", "first_once_stored"))
                / figures.median("many-tenants", "slots")
            ),
            must="≤ 2",
        ),
        target(
            "3,000 tenants: worker and database CPU for a run ÷ that with one tenant",
            lambda: figures.ratio("cpu_ms_per_run", "many-tenants", "one-tenant"),
            must="≤ 1.3",
        ),
        target(
            "100,000 sleeping runs and 1,000 schedules: an idle worker's % of a core",
            lambda: 100 * figures.median("sleepers", "of_a_core"),
            must="< 3",
        ),
        target(
            "first token at a subscriber ÷ a direct call's, 200 ms model",
            lambda: figures.median("first-token", "of_direct"),
            must="≤ 1.15",
        ),
        target(
            "500 streams of 50 tokens a second on one worker: rate ÷ ideal",
            lambda: figures.median("streams", "of_ideal"),
            must="≥ 0.9",
        ),
        target(
            "commits that streaming adds to a run of five steps",
            # The heartbeat and the relay commit by the clock, which adds a fraction to either.
            lambda: round(
                figures.median("streamed", "commits_per_run")
                - figures.median("not-streamed", "commits_per_run")
            ),
            must="≤ 0",
        ),
    ]
    return [["target", "measured", "must reach", "aim"], *measured(rows)]


def others(figures: Figures) -> list[list[str]]:
    """Return the table of the figures that have no target."""

    def growth(load: str) -> str:
        before, after = figures.median(load, "before_mb"), figures.median(load, "after_mb")
        return f"{before:.0f} MB before, {after:.0f} after"

    def rate(load: str, base: str = "") -> str:
        relative = f", {figures.ratio('steps_per_s', load, base):.2f} times" if base else ""
        return f"{figures.spread(load, 'steps_per_s')} steps a second{relative}"

    def span(load: str, first: str, second: str) -> str:
        return f"{figures.spread(load, first)} and {figures.spread(load, second)}"

    def by_tenants(name: str) -> str:
        return " and ".join(figures.spread(load, name) for load in ("one-tenant", "many-tenants"))

    rows = [
        lambda: ["worker CPU ms, steps 5 and 50", span("depth", "step_5_cpu_ms", "step_50_cpu_ms")],
        lambda: ["the large database, against an empty one", rate("large", "empty")],
        lambda: ["with `write` tools, against `read` tools", rate("own-writes", "own-reads")],
        lambda: ["under one tenant's budget, against none", rate("capped", "uncapped")],
        lambda: ["four workers, against one", rate("workers-4", "workers-1")],
        lambda: ["runs of the least and most busy", span("workers-4", "least_runs", "most_runs")],
        lambda: ["memory with a backlog of 100,000 requests", growth("backlog")],
        lambda: ["requests stored a second", figures.spread("backlog", "requests_per_s")],
        lambda: ["memory with 3,000 more waiting runs", growth("waiting")],
        lambda: [
            "worker MB on the empty and the large database",
            " and ".join(f"{figures.median(load, 'memory_mb'):.0f}" for load in ("empty", "large")),
        ],
        lambda: ["worker MB with 5,000 runs open", figures.spread("open-5000", "memory_mb")],
        lambda: ["memory from 10,000 to 100,000 runs", growth("soak")],
        lambda: [
            "steps a second in their first and last tenth",
            span("soak", "first_steps_per_s", "last_steps_per_s"),
        ],
        lambda: ["idle worker", f"{figures.median('idle', 'of_a_core'):.1%} of a core"],
        lambda: ["idle worker, request to result, ms", figures.spread("wake", "request_ms")],
        lambda: ["idle worker, decision to result, ms", figures.spread("wake", "decision_ms")],
        lambda: ["embedded, 50 runs at once", rate("embedded-busy")],
        lambda: ["embedded, one run alone, ms", figures.spread("embedded-alone", "run_ms")],
        lambda: ["`runkeel --help`, ms", figures.spread("startup", "help_ms")],
        lambda: [
            "worker and database CPU ms a run, 1 and 3,000 tenants",
            by_tenants("cpu_ms_per_run"),
        ],
        lambda: ["of that, the worker's", by_tenants("worker_cpu_ms_per_run")],
        lambda: [
            "runs that end before a new tenant's, once it is stored and once it is sent",
            span("many-tenants", "first_once_stored", "first_once_sent"),
        ],
        lambda: [
            "runs of 20,000 that end before an urgent one, once it is stored and once it is sent",
            span("urgent", "first_once_stored", "first_once_sent"),
        ],
        lambda: [
            "the database's % of a core",
            figures.spread("sleepers", "database_of_a_core", per=0.01),
        ],
        lambda: [
            "rows and index entries read a second",
            figures.spread("sleepers", "rows_read_per_s"),
        ],
        lambda: ["worker MB", figures.spread("sleepers", "memory_mb")],
        lambda: [
            "ms to the first token, through runkeel and directly",
            span("first-token", "runkeel_ms", "direct_ms"),
        ],
        lambda: ["500 streams: tokens in a message", figures.spread("streams", "tokens_a_message")],
        lambda: ["the worker's % of a core", figures.spread("streams", "of_a_core", per=0.01)],
        lambda: ["worker MB", figures.spread("streams", "memory_mb")],
        lambda: [
            "commits of a run, streamed and not",
            " and ".join(
                figures.spread(load, "commits_per_run") for load in ("streamed", "not-streamed")
            ),
        ],
    ]
    return [["also measured", "figure"], *measured(rows)]


def sizing(figures: Figures) -> list[list[str]]:
    """Return the table of what five-step runs need, at three times the day's mean rate."""
    steps, peak, model_seconds, slots, load = 5, 3, 5, 1000, 0.5

    def column(runs_a_day: int) -> dict[str, float]:
        rate = peak * runs_a_day / 86_400

        def cores(name: str) -> float:
            return rate * steps * figures.median("busy", name) / 1000

        open_runs = rate * steps * model_seconds
        workers = -(-max(cores("worker_cpu_ms_per_step") / load, open_runs / slots, 2) // 1)
        return {
            "runs a second at the peak": rate,
            "runs open at the peak": open_runs,
            "worker cores in use": cores("worker_cpu_ms_per_step"),
            "workers": workers,
            "database connections": workers * figures.median("open-1000", "connections"),
            "database cores in use": cores("database_cpu_ms_per_step"),
            "commits a second, grouped": rate * figures.median("busy", "commits_per_run"),
            "commits a second, if none are grouped": rate
            * figures.median("alone", "commits_per_run"),
            "write-ahead log, MB a second": rate
            * figures.median("busy", "wal_bytes_per_run")
            / 1e6,
            "disk, GB a day": runs_a_day * figures.median("busy", "bytes_per_run") / 1e9,
        }

    small, large = column(1_000_000), column(100_000_000)
    rows = [[name, number(small[name]), number(large[name])] for name in small]
    return [["runs a day", "1,000,000", "100,000,000"], *rows]


def markdown(*tables: list[list[str]]) -> str:
    def lines(head: list[str], *rows: list[str]) -> str:
        return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))

    return "\n".join(lines(*table) for table in tables if len(table) > 1)
