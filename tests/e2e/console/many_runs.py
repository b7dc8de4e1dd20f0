"""A large table of runs, made by SQL, and the addresses that have to stay quick over it."""

import time
from datetime import UTC, datetime, timedelta

import asyncpg

from runkeel.core.search import keyword_of_metadata, keywords_of_words

MONTH = 30 * 86_400 * 10**6


def _ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M}"


ONE_OLD_HOUR = f"from={_ago(days=25, hours=1)}&to={_ago(days=25)}"
# Every run has "order", one in six has "teapot", and only run 17 has "zeppelin".
QUERIES = (
    *("", "after=[300]", "q=run-17", "tenant=t3&agent=a1", "tenant=nobody"),
    *(f"status={status}" for status in ("failed", "waiting", "queued")),
    *("q=order", "q=teapot", "q=zeppelin", "q=order+zeppelin", "q=nothing", "q=teapot&tenant=t3"),
    *("metadata=channel%3Demail", "metadata=ticket%3D17"),
    *("session=s17", "batch=b1", "version=v1", "version=absent", "q=order&session=s17"),
    *(ONE_OLD_HOUR, f"to={_ago(days=25)}", f"ended_to={_ago(days=25)}"),
    *(f"{ONE_OLD_HOUR}&tenant=t3", f"{ONE_OLD_HOUR}&q=order"),
)


def _array(keywords):
    return f"ARRAY[{', '.join(map(str, keywords))}]::int8[]"


def _one_of(keywords):
    """Return SQL that gives the runs these keywords in turn."""
    return f"({_array(keywords)})[1 + id % {len(keywords)}]"


async def insert_runs(postgres_url, count):
    """Insert runs spread over the last 30 days, each with a charge, 14 keywords and no journal."""
    start = time.time_ns() // 1000 - MONTH
    common = keywords_of_words("Where is the order that I sent for last week")
    items = sorted(keywords_of_words("teapot lamp blanket pump pan jacket"))
    channels = [
        keyword_of_metadata(f"channel={name}") for name in ("email", "web", "chat", "a", "b")
    ]
    rare = [*keywords_of_words("zeppelin"), keyword_of_metadata("ticket=17")]
    async with asyncpg.create_pool(postgres_url, min_size=1) as pool:
        await pool.execute(f"""
            INSERT INTO runkeel_runs (tenant, run_id, agent, request_hash, version, status,
                waiting_on, code, created_at, finished_at, session_id, batch, agent_version)
            SELECT 't' || n % 7, 'run-' || n, 'a' || n % 3, '', 1, status,
                CASE status WHEN 'waiting' THEN 'approval' END,
                CASE status WHEN 'failed' THEN 'max_steps' END,
                at, CASE WHEN status IN ('completed', 'failed') THEN at END,
                CASE WHEN n % 7 = 3 THEN 's' || n / 35 END,
                CASE WHEN n % 7 = 1 THEN 'b' || n / 3500 END,
                'v' || n * 10 / {count}
            FROM generate_series(1, {count}::bigint) n, LATERAL (
                SELECT {start} + n * {MONTH // count} AS at, CASE
                    WHEN n % 9001 = 0 THEN 'waiting' WHEN n % 9002 = 0 THEN 'queued'
                    WHEN n % 23 = 0 THEN 'failed' ELSE 'completed' END AS status
            ) run;
            INSERT INTO runkeel_charges (at, run, tenant, agent, model, cost)
            SELECT created_at, id, tenant, agent, 'scripted', 1000000 FROM runkeel_runs;
            INSERT INTO runkeel_sessions (tenant, session_id, updated_at)
            SELECT tenant, session_id, max(created_at) FROM runkeel_runs
            WHERE session_id IS NOT NULL GROUP BY 1, 2;
            ALTER INDEX runkeel_search_entries_keywords SET (gin_pending_list_limit = 65536);
            INSERT INTO runkeel_search_entries (run, preview, keywords)
            SELECT id, '"Where is the order that I sent for last week, number ' || id || '?"',
                {_array(common)} || {_one_of(items)} || {_one_of(channels)}
                || CASE id WHEN 17 THEN {_array(rare)} ELSE ARRAY[id, -id] END
            FROM runkeel_runs
        """)
        tables = "runkeel_runs, runkeel_charges, runkeel_sessions, runkeel_search_entries"
        await pool.execute(f"VACUUM ANALYZE {tables}")
