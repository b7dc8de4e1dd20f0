"""The runs page reads a small part of a large table, by PostgreSQL's own account."""

import json

import asyncpg
from sqlalchemy import Engine, event

from runkeel_console import serve
from tests.e2e.console.helpers import Browser, insert_runs, migrate

ROWS = 40_000
QUERIES = (
    *("", "after=[300]", "id=run-17", "tenant=t3&agent=a1", "from=1970-02-01"),
    *(f"status={status}" for status in ("failed", "waiting", "queued")),
)


def scans(plan):
    """Yield the nodes of a query plan that read the runs table."""
    if plan.get("Relation Name") == "runkeel_runs":
        yield plan
    for inner in plan.get("Plans", ()):
        yield from scans(inner)


async def test_the_runs_page_is_served_from_indexes(postgres_url, nats, namespace):
    await migrate(postgres_url, namespace)
    statements = []

    def record_statement(connection, cursor, statement, parameters, context, many):
        if "FROM runkeel_runs" in statement:
            statements.append((statement, parameters))

    async with (
        asyncpg.create_pool(postgres_url, min_size=1) as pool,
        serve(database_url=postgres_url, broker_url=nats.url, namespace=namespace) as link,
        Browser(link) as browser,
    ):
        await insert_runs(postgres_url, ROWS)
        await browser.get(link)
        event.listen(Engine, "before_cursor_execute", record_statement)
        try:
            for query in QUERIES:
                await browser.get(f"/runs?{query}")
        finally:
            event.remove(Engine, "before_cursor_execute", record_statement)

        for query, (statement, parameters) in zip(QUERIES, statements, strict=True):
            explained = await pool.fetchval(
                f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", *parameters
            )
            [scan] = scans(json.loads(explained)[0]["Plan"])
            assert scan["Node Type"] != "Seq Scan", query
            assert scan["Actual Rows"] + scan.get("Rows Removed by Filter", 0) < ROWS / 25, query
