"""Uploads, and the runs that use them.

An upload is kept while it is *recent*, and for as long as any run that uses it is. Whoever adds a
use, or deletes an upload for having none, first locks the upload's row.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    delete,
    exists,
    func,
    insert,
    literal,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.uploads import Upload
from runkeel.store.clock import NOW
from runkeel.store.dialects import among, upsert
from runkeel.store.rows import columns_of, fetch_all
from runkeel.store.tables import upload_uses, uploads

_PURGE_BATCH = 20

_IS_RECENT = uploads.c.recent_since.is_not(None)
_IS_UNUSED = ~exists().where(upload_uses.c.url == uploads.c.url)


@dataclass(frozen=True, slots=True)
class UploadSummary:
    """What is known of an upload without its content."""

    url: str
    requested_by: str | None
    filename: str | None
    media_type: str
    size: int


async def add(connection: AsyncConnection, upload: Upload) -> None:
    """Store an upload. If it is there already, it only becomes recent again."""
    await connection.execute(
        upsert(connection, uploads)
        .values(**asdict(upload), url=upload.url, size=len(upload.content), recent_since=NOW)
        .on_conflict_do_update(index_elements=["url"], set_={"recent_since": NOW})
    )


async def unused_bytes_beside(connection: AsyncConnection, upload: Upload) -> int:
    """Return the size of the same person's other uploads that no run has used."""
    total = select(func.sum(uploads.c.size)).where(
        uploads.c.requested_by == upload.requested_by,
        uploads.c.tenant == upload.tenant,
        uploads.c.url != upload.url,
        _IS_RECENT,
        _IS_UNUSED,
    )
    return await connection.scalar(total) or 0


async def find(
    connection: AsyncConnection, tenant: str, urls: Collection[str], *, lock: bool = False
) -> dict[str, UploadSummary]:
    """Return those of the uploads that the tenant has. With `lock`, none can go before `use`."""
    query = select(*columns_of(UploadSummary, uploads)).where(_named(tenant, urls))
    if lock:
        query = query.order_by(uploads.c.url).with_for_update(read=True)
    return {found.url: found for found in await fetch_all(connection, UploadSummary, query)}


async def read(connection: AsyncConnection, tenant: str, urls: Collection[str]) -> list[Upload]:
    """Return those of the uploads that the tenant has, with their content."""
    query = select(*columns_of(Upload, uploads)).where(_named(tenant, urls))
    return await fetch_all(connection, Upload, query)


async def use(connection: AsyncConnection, run: int, urls: Collection[str]) -> None:
    """Record that a new run uses some uploads, which the caller has locked."""
    await connection.execute(insert(upload_uses), [{"run": run, "url": url} for url in urls])


async def share(connection: AsyncConnection, locked_run: int, new_run: int) -> None:
    """Record that a new run uses the uploads of another. That one's lock keeps them in place."""
    theirs = select(literal(new_run), upload_uses.c.url).where(upload_uses.c.run == locked_run)
    await connection.execute(insert(upload_uses).from_select(["run", "url"], theirs))


async def release(connection: AsyncConnection, runs: Sequence[int], *, even_if_recent: bool) -> int:
    """Delete the uploads that only these runs used, and return how many there were."""
    their_uses = delete(upload_uses).where(among(connection, upload_uses.c.run, runs))
    urls = set(await connection.scalars(their_uses.returning(upload_uses.c.url)))
    if not urls:
        return 0
    locked = await _lock(connection, uploads.c.url.in_(urls))
    return await _delete_unused(connection, locked, even_if_recent=even_if_recent)


async def drop_unused_of(connection: AsyncConnection, tenant: str, data_subject: str) -> int:
    """Delete a data subject's uploads that no run uses, and return how many there were."""
    theirs = (uploads.c.data_subject == data_subject) & (uploads.c.tenant == tenant)
    return await _delete_unused(connection, await _lock(connection, theirs), even_if_recent=True)


async def purge_older(connection: AsyncConnection, age: int) -> bool:
    """End the recent time of one batch of uploads, made over `age` microseconds ago.

    Those that no run uses are deleted. Return whether there were any of either kind.
    """
    oldest = (
        select(uploads.c.url)
        .where(uploads.c.recent_since < NOW - literal(age, BigInteger))
        .order_by(uploads.c.recent_since)
        .limit(_PURGE_BATCH)
    )
    urls = (await connection.scalars(oldest.with_for_update(skip_locked=True))).all()
    if urls:
        await _delete_unused(connection, urls, even_if_recent=True)
        await connection.execute(
            update(uploads).where(uploads.c.url.in_(urls)).values(recent_since=None)
        )
    return bool(urls)


def _named(tenant: str, urls: Collection[str]) -> ColumnElement[bool]:
    return uploads.c.url.in_(set(urls)) & (uploads.c.tenant == tenant)


async def _lock(connection: AsyncConnection, which: ColumnElement[bool]) -> Sequence[str]:
    query = select(uploads.c.url).where(which).order_by(uploads.c.url).with_for_update()
    return (await connection.scalars(query)).all()


async def _delete_unused(
    connection: AsyncConnection, locked: Sequence[str], *, even_if_recent: bool
) -> int:
    """Delete in a statement of its own, which sees the uses that came while the lock waited."""
    statement = delete(uploads).where(uploads.c.url.in_(locked), _IS_UNUSED)
    if not even_if_recent:
        statement = statement.where(~_IS_RECENT)
    return (await connection.execute(statement)).rowcount
