"""Empty databases for a stage, and a clock on PostgreSQL that can be moved on."""

import tempfile
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import asyncpg

_MEMORY = Path("/dev/shm")


@asynccontextmanager
async def new_database(postgres: str | None) -> AsyncIterator[str]:
    """Yield the URL of a database on the server at `postgres`, or with None of a SQLite file."""
    if postgres is None:
        with tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as folder:
            yield f"sqlite:///{folder}/runkeel.db"
        return
    name = f"promises_{uuid.uuid4().hex[:12]}"
    url = f"{postgres.rpartition('/')[0]}/{name}"
    await _execute(postgres, f"CREATE DATABASE {name}")
    try:
        await _execute(postgres, f"ALTER DATABASE {name} SET search_path = public, pg_catalog")
        await shift_postgres_clock(url, timedelta())
        yield url
    finally:
        await _execute(postgres, f"DROP DATABASE {name} WITH (FORCE)")


async def shift_postgres_clock(url: str, ahead: timedelta) -> None:
    """Replace the function from which runkeel takes its time. The search path finds ours first."""
    await _execute(
        url,
        "CREATE OR REPLACE FUNCTION public.statement_timestamp() RETURNS timestamptz STABLE "
        "LANGUAGE sql AS $$ SELECT pg_catalog.statement_timestamp() "
        f"+ interval '{ahead.total_seconds()} seconds' $$",
    )


async def _execute(url: str, sql: str) -> None:
    connection = await asyncpg.connect(url)
    try:
        await connection.execute(sql)
    finally:
        await connection.close()
