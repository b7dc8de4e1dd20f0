"""The runs page reads a small part of large tables, by PostgreSQL's own account."""

import json

import asyncpg
from sqlalchemy import Engine, event

from runkeel.store import search
from runkeel_console import serve
from tests.e2e.console.helpers import Browser
from tests.e2e.console.many_runs import QUERIES, insert_runs
from tests.support.databases import migrate

ROWS = 40_000


def scans(plan):
    """Yield the nodes of a query plan that read the runs table."""
    if plan.get("Relation Name") == "runkeel_runs":
        yield plan
    for inner in plan.get("Plans", ()):
        yield from scans(inner)


def rows_read(plan):
    """Return how many rows of tables a query plan has read, kept or not."""
    own = 0
    if "Relation Name" in plan:
        own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    return own + sum(map(rows_read, plan.get("Plans", ())))


async def test_the_runs_page_is_served_from_indexes(postgres_url, nats, namespace, monkeypatch):
    monkeypatch.setattr(search, "MANY_MATCHES", ROWS // 200)  # As it is for a million runs.
    await migrate(postgres_url, namespace)
    statements = []

    def record_statement(connection, cursor, statement, parameters, context, many):
        if "FROM runkeel_runs" in statement or "FROM runkeel_search_entries" in statement:
            statements.append((statement, parameters))

    async with (
        asyncpg.create_pool(postgres_url, min_size=1) as pool,
        serve(database_url=postgres_url, broker_url=nats.url, namespace=namespace) as link,
        Browser(link) as browser,
    ):
        await insert_runs(postgres_url, ROWS)
        await browser.get(link)
        read_by_query = {}
        for query in QUERIES:
            statements.clear()
            event.listen(Engine, "before_cursor_execute", record_statement)
            try:
                assert (await browser.get(f"/runs?{query}")).status_code == 200
            finally:
                event.remove(Engine, "before_cursor_execute", record_statement)
            assert statements, query
            plans = [
                await pool.fetchval(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", *parameters)
                for statement, parameters in statements
            ]
            read_by_query[query] = sum(rows_read(json.loads(plan)[0]["Plan"]) for plan in plans)

    # In a table of this size it can be cheapest to read one tenant, which has a seventh of it.
    assert {query: rows for query, rows in read_by_query.items() if rows > ROWS / 6} == {}
