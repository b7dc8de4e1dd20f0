"""Everything works through PgBouncer in transaction mode, with fewer servers than clients."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import text
from structlog.testing import capture_logs

from runkeel.store.database import Database
from runkeel.worker.settings import Settings
from runkeel_cli.doctor.report import examine
from tests.integration.data.agents import do
from tests.support.servers import PgBouncer
from tests.support.workers import eventually


@pytest.fixture(scope="module")
def pgbouncer(postgres):
    with PgBouncer(postgres) as server:
        yield server


@asynccontextmanager
async def _captured_logs():
    with capture_logs() as logs:
        yield logs


async def test_two_workers_share_four_server_connections_and_outlive_the_pooler(
    pgbouncer, postgres_url, nats, new_site
):
    site = await new_site(pgbouncer.through(postgres_url), nats.url).prepare()

    async def work(number):
        steps = [
            do("write_file", path="a", content="text"),
            do("helper", task="hello"),
            do("charge", order=str(number)),
        ]
        return await site.run(steps, session_id=f"s{number % 6}", data_subject="who")

    async with site.serving(), site.serving(), _captured_logs() as logs:
        results = await asyncio.gather(*map(work, range(12)))
        # An error that a retry hides would have been logged.
        assert "unreachable" not in str(logs)
        await site.client.submit("clerk", [do("refund", order="1")], run_id="needs-approval")
        asked = await site.event("approval.requested")
        await asyncio.to_thread(pgbouncer.kill)
        await site.client.approve("needs-approval", asked["approval_id"], by="finance")
        await eventually(lambda: "unreachable" in str(logs))
        await asyncio.to_thread(pgbouncer.start)
        await site.event("run.finished", run_id="needs-approval", status="completed")
        assert (await site.erase(data_subject="who"))["runs"] == 24

    assert {result.status for result in results} == {"completed"}
    charges = [f"charge {number}" for number in range(12)]
    assert sorted(site.effects) == sorted([*charges, "refund 1"])
    report = [finding for _, finding in await examine(Settings(**site.settings), None)]
    assert {finding.level for finding in report} == {"ok"}
    assert "through a pooler" in report[0].message


async def test_statements_stay_prepared_only_on_a_direct_connection(pgbouncer, postgres_url):
    count_prepared = text("SELECT count(*) FROM pg_prepared_statements")
    for url, pooled in ((pgbouncer.through(postgres_url), True), (postgres_url, False)):
        db = Database(url)
        async with db.read() as connection:
            has_prepared = await connection.scalar(count_prepared) > 0
        assert has_prepared != pooled
        assert db.connector.behind_pooler == pooled
        await db.close()
