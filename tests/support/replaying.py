"""Replaying a harness's run, for tests of a feature that replay has to agree with."""

from runkeel.definitions.deployment import Deployment
from runkeel.evaluation.replay import replay
from runkeel.evaluation.stored import read_run
from runkeel.store import runs
from tests.support.databases import database_of


async def replayed_difference(harness, run, *agents):
    """Return the first point at which these agents would not do what the run did, or None."""
    async with database_of(harness).read() as connection:
        stored = await read_run(connection, await runs.find(connection, run.tenant, run.run_id))
    return (await replay(Deployment(agents), stored)).difference
