"""PostgreSQL's statements.

Every run passes through four of those that are written out as text: create, append, and the
outbox's take and remove. A run that is queued also passes through the two that read and claim from
queues. Each is one prepared statement for any number of rows, so it is atomic with no BEGIN or
COMMIT. They are text because building such a statement costs more than running it. Create and
append each have a second form for a single run, which is what a quiet worker and a session commit.
"""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, Table, any_, func, literal, select, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.ext.compiler import compiles

from runkeel.core.status import Status
from runkeel.store.clock import DatabaseNow
from runkeel.store.dialects.base import (
    IS_CLAIMABLE,
    OUTBOX_BATCH,
    QUEUE_ORDER,
    Appended,
    Dialect,
    Upsert,
)
from runkeel.store.dialects.postgres_shortcuts import fetch
from runkeel.store.dialects.unnest import Unnest
from runkeel.store.moves import APPEND_SOURCE, CLAIM
from runkeel.store.rows import ClaimedRun, OutboxRow, QueuedRun
from runkeel.store.writes import (
    APPEND_COLUMNS,
    EVENT_COLUMNS,
    NEW_RUN_COLUMNS,
    Append,
    Charge,
    NewRun,
    OutboxEvent,
    QueueName,
    QueueShare,
    RunName,
)

# The keys of advisory locks, which every release has to share.
_MIGRATION_LOCK = 0x72756E6B65656C  # "runkeel"
_TENANT_LOCKS = 0x726B656C  # "rkel"
_TOOL_LOCKS = 0x746F6F6C  # "tool"

_NOW = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint"


@compiles(DatabaseNow, "postgresql")
def _compile_now(element: DatabaseNow, compiler: Any, **options: Any) -> str:
    return _NOW


_NEW_RUNS = Unnest(NewRun, "new", first_parameter=2)  # The first is the length of a lease.

_CREATE_FROM = f"""
WITH new AS (
    SELECT * FROM {{new_runs}}
), created AS (
    INSERT INTO runkeel_runs ({", ".join(NEW_RUN_COLUMNS)}, position, wake_at)
    SELECT {", ".join(NEW_RUN_COLUMNS)}, 1,
        CASE WHEN status = '{Status.RUNNING}' THEN {_NOW} + $1::int8 END
    FROM new ORDER BY ordinal
    ON CONFLICT (run_id, tenant) DO NOTHING
    RETURNING id, tenant, run_id
), paged AS (
    INSERT INTO runkeel_journal (run, position, epoch, page)
    SELECT id, 0, 0, page FROM created JOIN new USING (tenant, run_id)
), entered AS (
    INSERT INTO runkeel_search_entries (run, preview, keywords)
    SELECT id, preview, string_to_array(keywords, ' ')::int8[]
    FROM created JOIN new USING (tenant, run_id)
)
SELECT * FROM created
"""
_CREATE = _CREATE_FROM.format(new_runs=_NEW_RUNS.sql)
_CREATE_ONE = _CREATE_FROM.format(new_runs=_NEW_RUNS.sql_for_one)

_LOCK_TENANTS = f"SELECT pg_advisory_xact_lock({_TENANT_LOCKS}, key) FROM unnest($1::int4[]) key"


_QUEUES = Unnest(QueueName, "queue", first_parameter=3)  # After the tenants and the depth.

_FRONTS = f"""
SELECT front.* FROM unnest($1::text[]) tenants(name), {_QUEUES.sql}, LATERAL (
    SELECT {", ".join(field.name for field in fields(QueuedRun))} FROM runkeel_runs
    WHERE {IS_CLAIMABLE} AND tenant = tenants.name AND agent = queue.agent AND pin = queue.pin
    ORDER BY {QUEUE_ORDER} LIMIT $2::int8
) front
"""

_SHARES = Unnest(QueueShare, "share", first_parameter=3)  # After the worker and the lease.

_CLAIM = f"""
UPDATE runkeel_runs SET status = '{CLAIM.target}', owner = $1::text, epoch = epoch + 1,
    wake_at = {_NOW} + $2::int8, alone = false
WHERE id = ANY(ARRAY(
    SELECT front.id FROM {_SHARES.sql}, LATERAL (
        SELECT id FROM runkeel_runs
        WHERE {IS_CLAIMABLE} AND tenant = share.tenant AND agent = share.agent AND pin = share.pin
        ORDER BY {QUEUE_ORDER} LIMIT share.runs FOR UPDATE SKIP LOCKED
    ) front
))
RETURNING id, epoch, position, signals, crashes, tenant, run_id, agent, pin, {_NOW} AS now
"""

# The first parameter is the length of the lease on the events.
_APPENDS = Unnest(Append, "append", first_parameter=2, omit=["changes"])
_CHARGES = Unnest(Charge, "charge", first_parameter=_APPENDS.next_parameter)
_EVENTS = Unnest(OutboxEvent, "event", first_parameter=_CHARGES.next_parameter)

_APPEND_FROM = f"""
WITH fenced AS (
    UPDATE runkeel_runs run SET
        {", ".join(f"{column} = append.{column}" for column in APPEND_COLUMNS)},
        position = run.position + 1,
        version = GREATEST(run.version, append.version),
        wake_at = CASE
            WHEN append.status = '{Status.RUNNING}' THEN run.wake_at ELSE append.wake_at
        END,
        crashes = CASE WHEN append.progress THEN 0 ELSE run.crashes END,
        alone = run.alone AND NOT append.progress
    FROM {{appends}}
    WHERE run.id = append.id AND run.status = '{APPEND_SOURCE}'
        AND run.epoch = append.epoch AND run.position = append.position
        AND (append.signals IS NULL OR append.signals = run.signals)
    RETURNING append.id, append.position, append.epoch, append.page
), paged AS (
    INSERT INTO runkeel_journal (run, position, epoch, page) SELECT * FROM fenced
), charged AS (
    INSERT INTO runkeel_charges ({", ".join(Charge._fields)})
    SELECT {", ".join(Charge._fields)} FROM {{charges}}
    WHERE run IN (SELECT id FROM fenced)
), posted AS (
    INSERT INTO runkeel_outbox ({", ".join(EVENT_COLUMNS)}, due_at)
    SELECT {", ".join(EVENT_COLUMNS)}, CASE WHEN $1::int8 > 0 THEN {_NOW} + $1 ELSE 0 END
    FROM {{events}}
    WHERE run IN (SELECT id FROM fenced) ORDER BY ordinal
    RETURNING id
)
SELECT ARRAY(SELECT id FROM fenced) landed, ARRAY(SELECT id FROM posted ORDER BY id) event_ids
"""
_APPEND = _APPEND_FROM.format(appends=_APPENDS.sql, charges=_CHARGES.sql, events=_EVENTS.sql)
# A charge or an event that is all NULL belongs to no run, and so is not added.
_APPEND_ONE = _APPEND_FROM.format(
    appends=_APPENDS.sql_for_one, charges=_CHARGES.sql_for_one, events=_EVENTS.sql_for_one
)

_TAKE_EVENTS = f"""
UPDATE runkeel_outbox SET due_at = {_NOW} + $1::int8
WHERE id = ANY(ARRAY(
    SELECT id FROM runkeel_outbox WHERE due_at <= {_NOW}
    ORDER BY id LIMIT {OUTBOX_BATCH} FOR UPDATE SKIP LOCKED
))
RETURNING {", ".join(field.name for field in fields(OutboxRow))}
"""

# This commit alone does not wait for the disk. If a crash undoes it, the events are sent again.
_REMOVE_EVENTS = """
WITH removed AS (DELETE FROM runkeel_outbox WHERE id = ANY($1::int8[]))
SELECT set_config('synchronous_commit', 'off', true)
"""


class PostgresDialect(Dialect):
    """The dialect of a server that many workers write to at once, each locking its own rows."""

    can_host_broker = False

    def upsert(self, table: Table) -> Upsert:
        return postgresql.insert(table)

    def among(self, column: ColumnElement[int], ids: Collection[int]) -> ColumnElement[bool]:
        return column == any_(literal(list(ids), postgresql.ARRAY(BigInteger)))

    def one_of(self, column: ColumnElement[int], chosen: Select[Any]) -> ColumnElement[bool]:
        # As an array the query is evaluated once. With `IN` it may be evaluated again and so pass
        # its LIMIT, or be joined to a scan of the whole table.
        unlocked = chosen.with_for_update(skip_locked=True).scalar_subquery()
        return column == func.any(func.array(unlocked))

    def contains_bytes(self, column: ColumnElement[bytes], part: bytes) -> ColumnElement[bool]:
        return func.pg_catalog.position(column, part) > 0

    def contains_keywords(
        self, column: ColumnElement[Any], keywords: Collection[int]
    ) -> ColumnElement[bool]:
        return column.bool_op("@>")(literal(list(keywords), postgresql.ARRAY(BigInteger)))

    async def plan_for_values(self, connection: AsyncConnection) -> None:
        # After five uses, a prepared statement may get one plan for a common and a rare word alike.
        await connection.execute(text("SET LOCAL plan_cache_mode = force_custom_plan"))

    async def lock_for_migration(self, connection: AsyncConnection) -> None:
        await connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))

    async def lock_tenants(self, connection: AsyncConnection, tenants: Collection[str]) -> None:
        # A key has to fit a signed 32-bit integer. Taking them in one order rules out a deadlock.
        keys = sorted({zlib.crc32(tenant.encode()) >> 1 for tenant in tenants})
        await connection.exec_driver_sql(_LOCK_TENANTS, (tuple(keys),))

    async def queue_fronts(
        self,
        connection: AsyncConnection,
        tenants: Collection[str],
        names: Collection[QueueName],
        depth: int,
    ) -> list[QueuedRun]:
        parameters = tuple(tenants), depth, *_QUEUES.arrays(list(names))
        rows = await connection.exec_driver_sql(_FRONTS, parameters)
        return [QueuedRun(**row._asdict()) for row in rows]

    async def claim_queued(
        self, connection: AsyncConnection, worker: str, lease: int, shares: Sequence[QueueShare]
    ) -> list[ClaimedRun]:
        rows = await connection.exec_driver_sql(_CLAIM, (worker, lease, *_SHARES.arrays(shares)))
        return [ClaimedRun(**row._asdict()) for row in rows]

    async def lock_tool(self, connection: AsyncConnection, tool: str) -> None:
        key = zlib.crc32(tool.encode()) >> 1
        await connection.execute(select(func.pg_advisory_xact_lock(_TOOL_LOCKS, key)))

    async def create_runs(
        self, connection: AsyncConnection, new_runs: Sequence[NewRun], lease: int
    ) -> dict[RunName, int]:
        if len(new_runs) == 1:
            statement, values = _CREATE_ONE, _NEW_RUNS.one_row(new_runs)
        else:
            statement, values = _CREATE, _NEW_RUNS.arrays(new_runs)
        rows = await fetch(connection, statement, lease, *values)
        return {(tenant, run_id): row_id for row_id, tenant, run_id in rows}

    async def append(
        self, connection: AsyncConnection, appends: Sequence[Append], event_lease: int
    ) -> Appended:
        charges = [charge for append in appends for charge in append.changes.charges]
        events = [event for append in appends for event in append.changes.events]
        if len(appends) == 1 and len(charges) <= 1 and len(events) <= 1:
            statement = _APPEND_ONE
            values = _APPENDS.one_row(appends) + _CHARGES.one_row(charges) + _EVENTS.one_row(events)
        else:
            statement = _APPEND
            values = _APPENDS.arrays(sorted(appends, key=lambda append: append.id))  # Lock order.
            values += _CHARGES.arrays(charges) + _EVENTS.arrays(events)
        [(landed, event_ids)] = await fetch(connection, statement, event_lease, *values)
        return Appended(set(landed), event_ids)

    async def take_events(self, connection: AsyncConnection, lease: int) -> list[OutboxRow]:
        rows = await connection.exec_driver_sql(_TAKE_EVENTS, (lease,))
        return [OutboxRow(**row._asdict()) for row in rows]

    async def remove_events(self, connection: AsyncConnection, ids: Collection[int]) -> None:
        await fetch(connection, _REMOVE_EVENTS, list(ids))
