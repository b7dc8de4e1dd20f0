"""Finding runs by their keywords, and reading what each was asked with no need of its journal.

A run's entry is written by the statement that creates the run, and is deleted with its journal.
"""

import json
from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.dialects import among, dialect_of
from runkeel.store.tables import runs, search_entries
from runkeel.store.writes import RunName

MANY_MATCHES = 5000

_entries = search_entries.c


async def has_keywords(
    connection: AsyncConnection, keywords: Collection[int]
) -> ColumnElement[bool]:
    """Return the condition that a run has every one of the keywords.

    PostgreSQL takes any word that it has not seen for a fairly common one, and would look for it
    by reading back through all runs. So the index is asked first, and few matches are named.
    """
    matches = dialect_of(connection).contains_keywords(_entries.keywords, keywords)
    rows = (await connection.scalars(select(_entries.run).where(matches).limit(MANY_MATCHES))).all()
    if len(rows) < MANY_MATCHES:
        return among(connection, runs.c.id, rows)
    return exists().where(_entries.run == runs.c.id, matches)


async def previews(connection: AsyncConnection, names: Collection[RunName]) -> dict[RunName, str]:
    """Return the start of each run's input. An erased run has none."""
    query = (
        select(runs.c.tenant, runs.c.run_id, _entries.preview)
        .join(search_entries, _entries.run == runs.c.id)
        .where(runs.c.run_id.in_({run_id for _, run_id in names}))
        .where(runs.c.tenant.in_({tenant for tenant, _ in names}))
    )
    rows = await connection.execute(query)
    found = {(row.tenant, row.run_id): json.loads(row.preview) for row in rows}
    return {name: found[name] for name in names if name in found}


async def latest_previews(
    connection: AsyncConnection, sessions: Collection[tuple[str, str]]
) -> dict[tuple[str, str], str]:
    """Return the start of the latest input of each session, named by its tenant and its id."""
    found = {}
    for tenant, session_id in sessions:
        latest = (
            select(_entries.preview)
            .join(runs, _entries.run == runs.c.id)
            .where(runs.c.session_id == session_id, runs.c.tenant == tenant)
            .order_by(runs.c.id.desc())
        )
        if preview := await connection.scalar(latest.limit(1)):
            found[tenant, session_id] = json.loads(preview)
    return found
