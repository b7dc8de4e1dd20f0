"""Measure one peer in this process: `python -m tests.benchmarks.peers PEER MODEL DATABASE FILE`."""

import json
import pkgutil
import sys
from pathlib import Path

import asyncpg
import psutil
import uvloop

from tests.benchmarks.meter import Meter, compare
from tests.benchmarks.peers import PEERS
from tests.benchmarks.peers.loop import Config


async def main(name: str, model_url: str, database_url: str, result_file: str) -> None:
    opener = pkgutil.resolve_name(f"{__package__}.{PEERS[name].opener}")
    database = await asyncpg.connect(database_url)
    async with opener(Config(f"{model_url}/v1", database_url)) as submit:
        samples = await compare(Meter([psutil.Process()], model_url, database), submit)
    await database.close()
    Path(result_file).write_text(json.dumps(samples))


uvloop.run(main(*sys.argv[1:]))
