"""The servers of one invocation, and deployments of runkeel on them."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import asyncpg
import psutil

from tests.benchmarks import caller
from tests.benchmarks.meter import (
    STALL_SECONDS,
    WARM_UP,
    Load,
    Meter,
    Sample,
    Submit,
    ask_model,
    drive,
)
from tests.benchmarks.processes import ModelServer, Worker
from tests.support.servers import Nats, Postgres

# For each load and system, one sample for each round.
Results = dict[str, dict[str, list[Sample]]]
Contender = TypeVar("Contender")


@dataclass
class Deployment:
    """Running workers, with a caller to load them and a meter to measure them."""

    workers: list[Worker]
    caller: caller.Caller
    meter: Meter
    size: float

    async def measure(self, load: Load, submit: Submit | None = None) -> Sample:
        """Measure a load, or in a trial a part of it. The default is the agent that reads."""
        return await self.meter.measure(submit or self.caller.submit, load.scaled(self.size))


@dataclass
class Bench:
    """What every workload is given: PostgreSQL, the model server, and a place for its samples."""

    postgres: Postgres
    model: ModelServer
    peers: list[str]
    repeat: int
    size: float = 1  # Below 1, a trial with this part of each load.
    results: Results = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    started: float = field(default_factory=time.monotonic)

    def log(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
        print(f"{minutes:2}:{seconds:02}  {text}", file=sys.stderr, flush=True)

    def scaled(self, count: int) -> int:
        return max(round(count * self.size), 1)

    def in_turns(self, contenders: Sequence[Contender]) -> Iterator[Contender]:
        """Yield each contender once a round, so that the machine's drift falls on all alike.

        Every other round is in reverse, so that none always follows the same one.
        """
        for round_number in range(self.repeat):
            yield from reversed(contenders) if round_number % 2 else contenders

    def record(self, load: str, sample: Sample, system: str = "runkeel") -> None:
        self.results[load][system].append(sample)
        shown = list(sample.items())[:4]
        self.log(f"{load}, {system}: " + ", ".join(f"{name} {value:,.2f}" for name, value in shown))

    @contextmanager
    def database(self):
        url = self.postgres.create_database()
        try:
            yield url
        finally:
            self.postgres.drop_database(url)

    @asynccontextmanager
    async def deploy(self, workers: int = 1, *, warm: bool = True, **settings):
        """Start workers on a new broker and, unless `database_url` is given, a new database."""
        async with AsyncExitStack() as stack:
            if "database_url" not in settings:
                settings["database_url"] = stack.enter_context(self.database())
            settings["broker_url"] = stack.enter_context(Nats()).url
            fleet = [Worker(self.model.url, **settings) for _ in range(workers)]
            fleet[0].migrate()
            processes = [psutil.Process(stack.enter_context(each).process.pid) for each in fleet]
            database = await asyncpg.connect(settings["database_url"])
            stack.push_async_callback(database.close)
            client = await stack.enter_async_context(caller.connect(settings["broker_url"]))
            try:
                if warm:
                    await drive(client.submit, WARM_UP.scaled(self.size))
                meter = Meter(processes, self.model.url, database)
                yield Deployment(fleet, client, meter, self.size)
            except Exception as error:
                error.add_note(f"The worker's log ends:\n{fleet[0].log.read_text()[-3000:]}")
                raise

    async def until_held(self, replies: int) -> None:
        """Wait until the model server is holding back this many replies."""

        async def held():
            return ask_model(self.model.url, "stats")["held"] >= replies

        await until(held, every=0.05)

    def release_replies(self) -> None:
        ask_model(self.model.url, "release")


async def until(condition: Callable, every: float) -> None:
    async with asyncio.timeout(5 * STALL_SECONDS):
        while not await condition():
            await asyncio.sleep(every)
