"""Break workers and servers under load, and check the promise: `make chaos`."""

import argparse
import asyncio
import random
import sys
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import structlog

from tests.crash import figures, streams, ticks
from tests.crash.cluster import Cluster
from tests.crash.cluster_faults import OUTAGE_SECONDS
from tests.crash.fleet import WORKERS, Fleet
from tests.crash.forms import BROKERS, CLUSTER, FORMS, LEASE_SECONDS, nodes_of
from tests.crash.load import Load
from tests.crash.outcome import Outcome
from tests.crash.plans import mixture
from tests.crash.post_mortem import keep_logs
from tests.crash.sabotage import declare_ticks
from tests.support.network import HOST, Proxy

_HEADINGS = {"nats": "NATS", "rabbitmq": "RabbitMQ", "redis": "Redis"}


class ChaosRun:
    """One run of some plans under some kinds of fault, on servers that are already started.

    `report` is given a line after each fault. `worker_settings` are added to every worker's, and
    `fault_options` go to the form's faults.
    """

    def __init__(self, form, servers, *, seed, report=None, worker_settings=None, **fault_options):
        self._form = form
        self._servers = servers
        self._seed = seed
        self._report = report or (lambda line: None)
        self._worker_settings = {"module": form.agents_module, **(worker_settings or {})}
        self._fault_options = fault_options
        self._timeline = []

    async def run(self, plans, kinds, *, keep_logs_anyway=False, with_ticks=False):
        """Return the outcome. If anything is wrong with it, it says where the logs are kept.

        With `with_ticks`, the workers also have a schedule, each of whose ticks has to run.
        """
        began = time.monotonic()
        async with AsyncExitStack() as stack:
            proxies, proxied_urls = self._start_proxies(stack)
            database, broker = self._servers
            cluster = Cluster(database.url, broker.url, "chaos", lease_seconds=LEASE_SECONDS)
            await stack.enter_async_context(cluster)
            common = self._worker_settings
            if with_ticks:
                assert "sabotage" not in common, "the schedule is the workers' one sabotage"
                sabotage = declare_ticks(self._form.agents_module, self._form.scheduled_agent)
                common = common | {"sabotage": sabotage}
            settings = [proxied_urls | common, *[common] * (WORKERS - 1)]
            fleet = await stack.enter_async_context(Fleet(cluster, settings))
            ready_at = time.time()
            rng = random.Random(self._seed)
            faults = self._form.faults(
                cluster, fleet, self._servers, proxies, rng, **self._fault_options
            )
            try:
                async with streams.following(cluster) as viewings:
                    load = Load(cluster, plans, len(kinds), self._seed)
                    await self._inject(faults, kinds, load, viewings)
                    owed = await ticks.finish(cluster, since=ready_at) if with_ticks else ()
                    await cluster.wait_until_quiet(self._form.silent_seconds)
                await fleet.inspect()
                evidence = await cluster.evidence()
                evidence.ticks = owed
                evidence.viewings = viewings
            except BaseException as error:
                folder = keep_logs(cluster, self._servers, self._timeline)
                error.add_note(f"The logs are in {folder}")
                raise
            outcome = Outcome(evidence, faults, fleet, seconds=time.monotonic() - began)
            if keep_logs_anyway or outcome.problems or outcome.late_recoveries(self._form):
                outcome.logs = keep_logs(cluster, self._servers, self._timeline)
        return outcome

    def _start_proxies(self, stack):
        """Return a proxy for each node, and the URLs that lead through them, as settings."""
        proxies, urls = [], {}
        for role, server in self._servers._asdict().items():
            url = server.url
            for node in nodes_of(server):
                proxies.append(proxy := stack.enter_context(Proxy(node.url)))
                url = url.replace(f"{HOST}:{node.port}", f"{HOST}:{proxy.port}")
            urls[f"{role}_url"] = url
        return proxies, urls

    async def _inject(self, faults, kinds, load, viewings):
        """Inject each fault in turn while the load flows, and return when both are over."""
        flowing = asyncio.create_task(load.flow())
        try:
            for number, kind in enumerate(kinds, start=1):
                await load.wait_for_its_share()
                # The workers' logs are in UTC too.
                clock_time, began = datetime.now(UTC), time.monotonic()
                await faults.inject(kind, viewings)
                seconds = time.monotonic() - began
                load.note_fault(seconds)
                self._timeline.append(
                    f"{clock_time:%H:%M:%S} fault {number}: {kind} took {seconds:.1f} s, "
                    f"and {load.open_runs} runs are open"
                )
                self._report(self._timeline[-1])
            await faults.finish()
            await asyncio.wait_for(flowing, 600)
        finally:
            flowing.cancel()


def main():
    arguments = _parse_arguments()
    form, seed = FORMS[arguments.form], arguments.seed
    # Only the test's own connections log here, and they would report each fault among the figures.
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    plans = mixture(arguments.runs, seed, has_steady_provider=form.has_steady_provider)
    kinds = form.faults.schedule(arguments.faults, random.Random(seed))
    options = {"outage_seconds": arguments.outage_seconds} if form is CLUSTER else {}
    with form.start_servers(arguments.broker) as servers:
        chaos = ChaosRun(form, servers, seed=seed, report=_report, **options)
        running = chaos.run(plans, kinds, keep_logs_anyway=arguments.keep_logs, with_ticks=True)
        outcome = asyncio.run(running)

    heading = "Cluster" if form is CLUSTER else _HEADINGS[arguments.broker]
    column = figures.column(outcome, seed)
    print(figures.table({heading: column}))
    if arguments.write_docs:
        form.page.write_text(figures.with_column(form.page.read_text(), heading, column))
    problems = outcome.problems | outcome.late_recoveries(form)
    for title, cases in problems.items():
        _report("\n  ".join([f"{title}: {len(cases)}", *map(str, cases[:10])]))
    if outcome.logs:
        _report(f"The logs are in {outcome.logs}")
    return 1 if problems else 0


def _parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.crash.chaos", description=__doc__)
    parser.add_argument("--form", choices=FORMS, default="single")
    parser.add_argument("--broker", choices=BROKERS, default="nats")
    parser.add_argument("--runs", type=int, help="10,000 by default, or 20,000 on a cluster")
    parser.add_argument("--faults", type=int, help="100 by default, or 200 on a cluster")
    parser.add_argument("--seed", type=int, default=1, help="fixes the runs and the faults")
    parser.add_argument(
        "--outage-seconds",
        type=float,
        default=OUTAGE_SECONDS,
        help="how long a provider stays down, on a cluster",
    )
    parser.add_argument("--keep-logs", action="store_true", help="even if nothing is wrong")
    parser.add_argument("--write-docs", action="store_true", help="put the figures in the docs")
    arguments = parser.parse_args()
    form = FORMS[arguments.form]
    if arguments.runs is None:
        arguments.runs = form.default_runs
    if arguments.faults is None:
        arguments.faults = form.default_faults
    if not 1 <= arguments.faults <= arguments.runs:
        parser.error("--faults must be at least 1 and at most --runs")
    if form is CLUSTER and arguments.broker != "nats":
        parser.error("the cluster form runs only on NATS")
    return arguments


def _report(line):
    print(line, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
