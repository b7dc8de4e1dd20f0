"""Break workers and servers under load, and check the promise: `make chaos`."""

import argparse
import asyncio
import random
import sys
import time
from contextlib import ExitStack

import structlog

from tests.crash import figures
from tests.crash.checker import violations
from tests.crash.cluster import Cluster
from tests.crash.faults import Faults, schedule
from tests.crash.plans import mixture
from tests.support.servers import Nats, Postgres, Proxy, RabbitMQ, Redis
from tests.support.workers import eventually

BROKERS = {"nats": Nats, "rabbitmq": RabbitMQ, "redis": Redis}
LEASE_SECONDS = 2
RECOVERY_SECONDS = LEASE_SECONDS + 2
_REPEATED = 0.1  # The share of requests that is published again.
_RUNS_A_SECOND = 50
_SLICES = 10


async def chaos(postgres, broker, plans, kinds, seed, report=lambda line: None):
    """Run the plans under these kinds of fault, and return the outcome.

    Each fault is injected while its share of the plans is being published.
    """
    began, rng = time.monotonic(), random.Random(seed)
    with Proxy(postgres.url) as to_database, Proxy(broker.url) as to_broker:
        async with Cluster(
            postgres.url, broker.url, "chaos", lease_seconds=LEASE_SECONDS
        ) as cluster:
            proxies = {"database_url": to_database, "broker_url": to_broker}
            faults = Faults(cluster, rng, postgres, broker, proxies)
            await cluster.wait_until_ready(*faults.workers)
            for number, kind in enumerate(kinds):
                start, end = (len(plans) * share // len(kinds) for share in (number, number + 1))
                feeding = asyncio.create_task(
                    _feed(cluster, plans, start, end, random.Random(start))
                )
                await asyncio.sleep(rng.uniform(0.3, 0.7))
                await faults.inject(kind)
                await feeding
                seconds = time.monotonic() - began
                open_runs = _count_open_runs(cluster)
                report(f"{seconds:4.0f} s, fault {number + 1}: {kind}; {open_runs} runs are open")
                # A slow machine takes longer, rather than heaping up a queue that no fault meets.
                await eventually(
                    lambda share=end - start: _count_open_runs(cluster) <= max(3 * share, 100), 600
                )
            await cluster.wait_until_quiet()
            evidence = await cluster.evidence()
    return figures.Outcome(evidence, violations(evidence), faults, time.monotonic() - began)


async def _feed(cluster, plans, start, end, rng):
    """Submit `plans[start:end]` at a steady rate, and repeat some requests."""
    for offset in range(_SLICES):
        for number in range(start + offset, end, _SLICES):
            cluster.submit(plans[number])
            if rng.random() < _REPEATED:  # Of a run that is new, under way or long finished.
                cluster.submit(plans[max(number - rng.choice([0, _SLICES, 500]), 0)])
        await asyncio.sleep(max((end - start) / _RUNS_A_SECOND, 1) / _SLICES)


def _count_open_runs(cluster):
    return len(cluster.plans.keys() - cluster.finished)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.crash.chaos", description=__doc__)
    parser.add_argument("--broker", choices=BROKERS, default="nats")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="fixes the runs and the faults")
    parser.add_argument("--write-docs", action="store_true", help=f"update {figures.PAGE.name}")
    arguments = parser.parse_args()
    if not 1 <= arguments.faults <= arguments.runs:
        parser.error("--faults must be at least 1 and at most --runs")

    # Only the cluster's own connection logs here, and it would report each fault among the figures.
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    plans = mixture(arguments.runs, arguments.seed)
    kinds = schedule(arguments.faults, random.Random(arguments.seed))
    with ExitStack() as stack:
        servers = [stack.enter_context(kind()) for kind in (Postgres, BROKERS[arguments.broker])]
        outcome = asyncio.run(chaos(*servers, plans, kinds, arguments.seed, _report))

    column = figures.column(outcome, arguments.seed, LEASE_SECONDS)
    heading = BROKERS[arguments.broker].__name__.replace("Nats", "NATS")
    print(figures.table({heading: column}))
    problems = outcome.problems
    if late := [seconds for seconds in outcome.faults.recoveries if seconds > RECOVERY_SECONDS]:
        problems[f"Recoveries that took over {RECOVERY_SECONDS} s"] = [
            f"{seconds:.1f} s" for seconds in late
        ]
    for title, cases in problems.items():
        _report("\n  ".join([f"{title}: {len(cases)}", *map(str, cases[:10])]))
    if arguments.write_docs:
        figures.PAGE.write_text(figures.with_column(figures.PAGE.read_text(), heading, column))
    return 1 if problems else 0


def _report(line):
    print(line, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
