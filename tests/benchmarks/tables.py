"""The tables of the performance page. Each leaves out the rows that were not measured."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from tests.benchmarks.figures import Figures, NotMeasured, label, number, spread
from tests.benchmarks.headlines import headlines
from tests.benchmarks.mail.forms import FORMS, Outcome
from tests.benchmarks.peers import PEERS


def measured(rows: list[Callable[[], list[str]]]) -> Iterator[list[str]]:
    """Build each row, and leave out those whose workload was not run."""
    for row in rows:
        with suppress(NotMeasured):
            yield row()


def comparison(figures: Figures) -> list[list[str]]:
    """Return the table that puts runkeel beside its peers."""
    return [
        [
            "system",
            "durable",
            "steps a second with reads",
            "with writes",
            "worker CPU ms a step, reads",
            "machine CPU ms a step, reads",
            "one run alone, ms",
            "KB stored for 50 steps",
        ]
    ] + [
        [
            label(system),
            "no" if system in PEERS and not PEERS[system].durable else "yes",
            figures.spread("busy", "steps_per_s", system),
            figures.spread("writes", "steps_per_s", system),
            figures.spread("busy", "worker_cpu_ms_per_step", system),
            figures.spread("busy", "machine_cpu_ms_per_step", system),
            figures.spread("alone", "run_ms", system),
            figures.spread("long", "bytes_per_run", system, per=1000),
        ]
        for system in figures.systems("busy")
    ]


def mails(figures: Figures) -> list[list[str]]:
    """Return the table of how many mails each system sent, and what became of its runs."""

    def row(name: str) -> list[str]:
        [sample] = figures.results["mail"][name]
        counts = [str(sample[count]) for count in ("runs", "mails", "sent_twice")]
        ends = [f"{sample[each.name]} {each.value}" for each in Outcome if sample[each.name]]
        return [FORMS[name].system, FORMS[name].setting, *counts, "; ".join(ends)]

    head = ["system", "configuration", "runs", "mails", "sent twice", "after the restart"]
    return [head, *map(row, figures.systems("mail"))]


def soak(figures: Figures) -> list[list[str]]:
    """Return the table of the soak's course, with what autovacuum did meanwhile."""
    columns = {
        "runs": "runs so far",
        "steps_per_s": "steps a second",
        "database_cpu_ms_per_step": "database CPU ms a step",
        "memory_mb": "worker MB",
        "dead_rows": "dead rows",
        "vacuums": "vacuums so far",
    }
    tenths = figures.results.get("soak", {}).get("runkeel", [])
    return [list(columns.values())] + [[number(each[name]) for name in columns] for each in tenths]


def single_figures(figures: Figures) -> list[list[str]]:
    """Return the table of one figure a row, with the headlines first."""

    def growth(load: str) -> str:
        before, after = figures.median(load, "before_mb"), figures.median(load, "after_mb")
        return f"{before:.0f} MB before, {after:.0f} after"

    def rate(load: str, base: str = "") -> str:
        text = f"{figures.spread(load, 'steps_per_s')} steps a second"
        if base:
            text += f", {spread(figures.against_load('steps_per_s', load, base))} times"
        return text

    def pair(name: str, first: str, second: str) -> str:
        return f"{figures.spread(first, name)} and {figures.spread(second, name)}"

    def span(load: str, first: str, second: str) -> str:
        return f"{figures.spread(load, first)} and {figures.spread(load, second)}"

    def by_tenants(name: str) -> str:
        return pair(name, "one-tenant", "many-tenants")

    def commits(load: str) -> str:
        return figures.spread(load, "commits_per_run")

    rows = [
        lambda: ["worker CPU ms, steps 5 and 50", span("depth", "step_5_cpu_ms", "step_50_cpu_ms")],
        lambda: ["runkeel's commits for one run alone", commits("alone")],
        lambda: [
            "runkeel's commits a run, 50 at once, with reads and with writes",
            pair("commits_per_run", "busy", "writes"),
        ],
        lambda: [
            "steps a second on the empty and the large database",
            pair("steps_per_s", "empty", "large"),
        ],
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
        lambda: [
            "steps a second in the control's first tenth and in the last tenth",
            pair("steps_per_s", "first-tenth", "last-tenth"),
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
            pair("commits_per_run", "streamed", "not-streamed"),
        ],
    ]
    first = [[each.what, spread(each.values)] for each in headlines(figures)]
    return [["figure", "measured"], *first, *measured(rows)]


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
