from contextlib import AsyncExitStack

import pytest

from runkeel.testing import Harness
from tests.integration.debugging.helpers import RecordingModel


@pytest.fixture
async def start():
    """Starts a harness, on SQLite unless it is given a `database_url`."""
    async with AsyncExitStack() as stack:

        async def start(agents, script, **options):
            harness = Harness(agents, model := RecordingModel(script), **options)
            harness.model = model
            return await stack.enter_async_context(harness)

        yield start
