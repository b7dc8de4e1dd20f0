"""Times the console's pages over a million runs: python -m tests.e2e.console.million"""

import asyncio
import os
import statistics
import time

from runkeel import defaults
from runkeel_console import serve
from tests.e2e.console.helpers import Browser
from tests.e2e.console.many_runs import QUERIES, insert_runs
from tests.support.databases import migrate
from tests.support.servers import Nats, Postgres

PAGES = (
    *(f"/runs?{query}" for query in QUERIES),
    # The slowest: filters that each match many runs, and together none.
    *("/runs?q=teapot+lamp", "/runs?q=order&agent=absent", "/runs?agent=absent"),
    *("/sessions", "/overview", "/overview?period=month"),
)


async def measure(database_url, broker_url):
    await migrate(database_url, defaults.NAMESPACE)
    await insert_runs(database_url, 1_000_000)
    settings = {"database_url": database_url, "broker_url": broker_url}
    async with serve(**settings, namespace=defaults.NAMESPACE) as link, Browser(link) as browser:
        await browser.get(link)
        for page in PAGES:
            seconds = []
            for _ in range(9):
                began = time.perf_counter()
                assert not (await browser.get(page)).is_error
                seconds.append(time.perf_counter() - began)
            print(f"{page:65}{statistics.median(seconds) * 1000:7.0f} ms")
    print(f"Medians of 9, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    with Postgres(fsync=False) as postgres, Nats() as nats:
        asyncio.run(measure(postgres.create_database(), nats.url))
