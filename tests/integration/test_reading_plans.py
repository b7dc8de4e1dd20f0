"""The client's reads touch a small part of a large table, by PostgreSQL's own account."""

import json
from datetime import UTC, datetime, timedelta

import asyncpg
from sqlalchemy import Engine, event

from runkeel import Client
from tests.e2e.console.many_runs import insert_runs
from tests.e2e.console.test_query_plans import scans
from tests.support.databases import migrate

ROWS = 40_000


def reads(client):
    """Yield reads that find little, since those are the ones that may search the whole table."""
    just_now = datetime.now(UTC) - timedelta(minutes=1)
    yield client.runs(tenant="absent")
    yield client.get("run-7", tenant="t0")
    yield client.session("absent", tenant="t0")
    for filters in (
        {},
        {"after": "[300]"},
        {"requested_by": "ann"},
        {"session_id": "absent"},
        {"batch": "absent"},
        {"needs_person": True},
        {"failed_tool_calls": True},
        {"codes": ["deadline"]},
        {"agent": "absent"},
        {"since": just_now},
        {"ended_since": just_now},
        *({"status": status} for status in ("queued", "running", "waiting", "cancelled")),
    ):
        yield client.runs(tenant="t0", **filters)
    for filters in ({}, {"requested_by": "ann"}, {"session_id": "absent"}, {"run_id": "run-7"}):
        yield client.waits(tenant="t0", **filters)


async def test_no_read_searches_the_table_of_runs(postgres_url, nats, namespace):
    statements = []

    def record_statement(connection, cursor, statement, parameters, context, many):
        if "runkeel_runs" in statement:
            statements.append((statement, parameters))

    await migrate(postgres_url, namespace)
    await insert_runs(postgres_url, ROWS)
    async with Client(nats.url, postgres_url, namespace=namespace) as client:
        event.listen(Engine, "before_cursor_execute", record_statement)
        try:
            for read in reads(client):
                await read
        finally:
            event.remove(Engine, "before_cursor_execute", record_statement)

    assert len(statements) > 20
    async with asyncpg.create_pool(postgres_url, min_size=1) as pool:
        for statement, parameters in statements:
            explain = f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}"
            [explained] = json.loads(await pool.fetchval(explain, *parameters))
            for scan in scans(explained["Plan"]):
                rows_read = scan["Actual Rows"] + scan.get("Rows Removed by Filter", 0)
                assert rows_read * scan["Actual Loops"] < ROWS / 25, statement
