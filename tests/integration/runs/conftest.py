from contextlib import AsyncExitStack

import pytest

from runkeel.testing import Harness, ScriptedModel


def _starter(stack, url):
    async def start(agents, script, **options):
        harness = Harness(agents, model := ScriptedModel(script), database_url=url, **options)
        harness.model = model
        return await stack.enter_async_context(harness)

    return start


@pytest.fixture
async def start(database_url):
    """Starts a harness on each database in turn."""
    async with AsyncExitStack() as stack:
        yield _starter(stack, database_url)


@pytest.fixture
async def start_on_sqlite():
    """For tests that move the clock, or that do not touch what the databases do differently."""
    async with AsyncExitStack() as stack:
        yield _starter(stack, None)


@pytest.fixture
async def start_on_postgres(postgres_url):
    """For tests of what only PostgreSQL does, such as locking a row."""
    async with AsyncExitStack() as stack:
        yield _starter(stack, postgres_url)
