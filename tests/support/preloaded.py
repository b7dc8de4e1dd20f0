"""What `runkeel` would import on its way to a first run, for the processes in `forks`."""

import gc
from importlib import import_module

gc.set_threshold(20_000)

for name in (
    *("aiosqlite", "alembic.command", "asyncpg", "genai_prices.data", "h11", "httpcore2", "uvloop"),
    *("mcp", "pytest", "runkeel.testing", "runkeel.toolkits", "runkeel_console.service"),
    *("runkeel.brokers.nats", "runkeel.brokers.rabbitmq", "runkeel.brokers.redis"),
    *("runkeel_cli.app", "runkeel_worker.service", "tests.support.forks"),
):
    import_module(name)

# A fork's first collection would otherwise copy every page.
gc.freeze()
