"""What a model's server received, beside what the record says that it was sent."""

from sqlalchemy import select

from runkeel.evaluation.sent_requests import SentRequests
from runkeel.store import runs, tables
from runkeel.testing import ScriptedModel
from tests.support.databases import database_of


class RecordingModel(ScriptedModel):
    """A scripted model that keeps the bytes of each request."""

    def __init__(self, script):
        super().__init__(script)
        self.received = []

    async def _respond(self, path, content, headers):
        self.received.append(content)
        return await super()._respond(path, content, headers)


async def requests_of(harness, run_id):
    """Return every request of a run, from the database alone."""
    async with database_of(harness).read() as connection:
        row = await runs.find(connection, "default", run_id)
        requests = await SentRequests.of_run(connection, row)
        return [await requests.read(call) for call in requests.calls]


async def assert_all_are_exact(harness):
    """Check that the record gives exactly what the server received, in the same order."""
    async with database_of(harness).read() as connection:
        # A retry has the calls of the run that it continues.
        query = select(tables.runs.c.run_id).where(tables.runs.c.retried_as.is_(None))
        run_ids = (await connection.scalars(query)).all()
    sent = [each for run_id in run_ids for each in await requests_of(harness, run_id)]
    sent.sort(key=lambda each: each.call.reservation.at)
    assert [each.body for each in sent] == harness.model.received
    assert sent and not any(each.differences for each in sent)
    return sent


async def stored_forms(harness):
    async with database_of(harness).read() as connection:
        return (await connection.scalars(select(tables.request_forms.c.form))).all()


async def whole_database(harness):
    """Return every row of every table, as text."""
    async with database_of(harness).read() as connection:
        results = [await connection.execute(select(each)) for each in tables.metadata.sorted_tables]
        return repr([tuple(row) for rows in results for row in rows])  # A row's own repr is cut.
