"""A large database in seconds: copies, made in SQL, of runs that a real worker wrote."""

import asyncio

import asyncpg

from runkeel.store import tables

# For each table: the column that names the run, and what differs from copy to copy. Run ids are
# random, as callers' are, so that new runs land all over their index.
_NAME = "md5(copy::text)"
_COPIED = {
    tables.runs: ("id", {"run_id": _NAME}),
    tables.journal: ("run", {}),
    tables.search_entries: ("run", {}),
    tables.charges: ("run", {"at": "at - 1000000000 + copy"}),
    tables.waits: ("run", {"id": _NAME, "run_id": _NAME}),
}

# These are built after the rows are in, which is much faster. The unique indexes stay, so that
# the one on the random run ids has the half-full pages that inserts leave.
_OTHER_INDEXES = """
    select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition
    from pg_index where not indisunique and indrelid::regclass::text = any($1)
"""


async def fill(url: str, copies: dict[str, int]) -> None:
    """Copy each named run that many times. No worker may be running meanwhile."""
    settings = {"maintenance_work_mem": "512MB"}
    async with asyncpg.create_pool(url, min_size=2, max_size=2, server_settings=settings) as pool:
        indexes = await pool.fetch(_OTHER_INDEXES, [table.name for table in _COPIED])
        for index in indexes:
            await pool.execute(f"drop index {index['name']}")
        for run_id, count in copies.items():
            original = await pool.fetchval("select id from runkeel_runs where run_id = $1", run_id)
            last = await pool.fetchval(
                "select setval('runkeel_runs_id_seq', nextval('runkeel_runs_id_seq') + $1)", count
            )
            await asyncio.gather(
                *(pool.execute(_copy(table), original, last - count + 1, last) for table in _COPIED)
            )
        await asyncio.gather(*(pool.execute(index["definition"]) for index in indexes))
        # As autovacuum and the checkpointer would have left it.
        await asyncio.gather(*(pool.execute(f"vacuum analyze {table.name}") for table in _COPIED))
        await pool.execute("checkpoint")


def _copy(table) -> str:
    link, changed = _COPIED[table]
    names = [f'"{column.name}"' for column in table.columns]
    values = [
        "copy" if column.name == link else changed.get(column.name, f'original."{column.name}"')
        for column in table.columns
    ]
    return f"""
        with original as materialized (select * from {table.name} where {link} = $1)
        insert into {table.name} ({", ".join(names)})
        select {", ".join(values)} from generate_series($2::int8, $3::int8) copy, original
    """
