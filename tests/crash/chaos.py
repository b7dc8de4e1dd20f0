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
from tests.crash.faults import Faults, schedule
from tests.crash.plans import mixture
from tests.crash.rig import Rig
from tests.support.servers import Nats, Postgres, Proxy, RabbitMQ, Redis
from tests.support.workers import eventually

BROKERS = {"nats": Nats, "rabbitmq": RabbitMQ, "redis": Redis}
LEASE_SECONDS = 2
RECOVERY_SECONDS = LEASE_SECONDS + 2
_REPEATED = 0.1  # The share of requests that is published again.
_RUNS_A_SECOND = 50
_SLICES = 10


async def chaos(postgres, broker, plans, kinds, seed, tell=lambda line: None):
    """Each fault falls while its share of the plans is being published."""
    began, dice = time.monotonic(), random.Random(seed)
    with Proxy(postgres.url) as to_database, Proxy(broker.url) as to_broker:
        async with Rig(postgres.url, broker.url, "chaos", lease_seconds=LEASE_SECONDS) as rig:
            proxies = {"database_url": to_database, "broker_url": to_broker}
            faults = Faults(rig, dice, postgres, broker, proxies)
            await rig.ready(*faults.fleet)
            for number, kind in enumerate(kinds):
                start, end = (len(plans) * n // len(kinds) for n in (number, number + 1))
                feeding = asyncio.create_task(_feed(rig, plans, start, end, random.Random(start)))
                await asyncio.sleep(dice.uniform(0.3, 0.7))
                await faults.strike(kind)
                await feeding
                seconds = time.monotonic() - began
                tell(f"{seconds:4.0f} s, fault {number + 1}: {kind}; {_open(rig)} runs are open")
                # A slow machine takes longer, rather than heaping up a queue that no fault meets.
                await eventually(lambda share=end - start: _open(rig) <= max(3 * share, 100), 600)
            await rig.settle()
            seen = await rig.evidence()
    return figures.Outcome(seen, violations(seen), faults, time.monotonic() - began)


async def _feed(rig, plans, start, end, dice):
    for offset in range(_SLICES):
        for number in range(start + offset, end, _SLICES):
            rig.submit(plans[number])
            if dice.random() < _REPEATED:  # Of a run that is new, under way or long finished.
                rig.submit(plans[max(number - dice.choice([0, _SLICES, 500]), 0)])
        await asyncio.sleep(max((end - start) / _RUNS_A_SECOND, 1) / _SLICES)


def _open(rig):
    return len(rig.plans.keys() - rig.finished)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.crash.chaos", description=__doc__)
    parser.add_argument("--broker", choices=BROKERS, default="nats")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="fixes the runs and the faults")
    parser.add_argument("--write-docs", action="store_true", help=f"update {figures.PAGE.name}")
    given = parser.parse_args()
    if not 1 <= given.faults <= given.runs:
        parser.error("--faults must be at least 1 and at most --runs")

    # Only the rig's own connection logs here, and it would report each fault among the figures.
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    plans = mixture(given.runs, given.seed)
    kinds = schedule(given.faults, random.Random(given.seed))
    with ExitStack() as stack:
        servers = [stack.enter_context(kind()) for kind in (Postgres, BROKERS[given.broker])]
        outcome = asyncio.run(chaos(*servers, plans, kinds, given.seed, _tell))

    column = figures.column(outcome, given.seed, LEASE_SECONDS)
    heading = BROKERS[given.broker].__name__.replace("Nats", "NATS")
    print(figures.table({heading: column}))
    problems = outcome.problems
    if late := [seconds for seconds in outcome.faults.recoveries if seconds > RECOVERY_SECONDS]:
        problems[f"Recoveries that took over {RECOVERY_SECONDS} s"] = [f"{s:.1f} s" for s in late]
    for title, cases in problems.items():
        _tell("\n  ".join([f"{title}: {len(cases)}", *map(str, cases[:10])]))
    if given.write_docs:
        figures.PAGE.write_text(figures.with_column(figures.PAGE.read_text(), heading, column))
    return 1 if problems else 0


def _tell(line):
    print(line, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
