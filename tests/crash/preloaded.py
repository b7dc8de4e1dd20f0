"""What a worker would import on its way to its first run."""

import gc
from importlib import import_module

for name in (
    "aiosqlite",
    "asyncpg",
    "genai_prices.data",
    "h11",
    "httpcore2",
    "runkeel.brokers.nats",
    "runkeel.brokers.rabbitmq",
    "runkeel.brokers.redis",
    "runkeel_cli.app",
    "runkeel_worker.service",
    "tests.crash.agents",
    "tests.crash.forks",
    "tests.crash.sabotage",
    "uvloop",
):
    import_module(name)

# A fork's first collection would otherwise copy every page.
gc.freeze()
