"""One peer in this process: `python -m tests.benchmarks.peers PEER MODEL DATABASE SIZE`.

It answers each line of its input, the name of a load, with a sample as a line of JSON. So it
starts only once, and can take turns with the other systems.
"""

import asyncio
import json
import pkgutil
import sys

import asyncpg
import psutil
import uvloop

from tests.benchmarks.meter import COMPARED, Meter
from tests.benchmarks.peers import PEERS
from tests.benchmarks.peers.loop import Config


async def main(name: str, model_url: str, database_url: str, size: str) -> None:
    samples, sys.stdout = sys.stdout, sys.stderr  # What a library prints is no sample.
    opener = pkgutil.resolve_name(f"{__package__}.{PEERS[name].opener}")
    config = Config(f"{model_url}/v1", database_url)
    meter = Meter([psutil.Process()], model_url, await asyncpg.connect(database_url))
    async with opener(config) as submit:
        while load := (await asyncio.to_thread(sys.stdin.readline)).strip():
            config.guard.is_on = load == "writes"
            sample = await meter.measure(submit, COMPARED[load].scaled(float(size)))
            print(json.dumps(sample), file=samples, flush=True)


uvloop.run(main(*sys.argv[1:]))
