"""The files of a run's workspace."""

from sqlalchemy import delete, func, insert, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.tables import files


async def listing(connection: AsyncConnection, run: int) -> dict[str, int]:
    """Return each file's size in bytes, by path."""
    sizes = select(files.c.path, func.length(files.c.content)).where(files.c.run == run)
    return dict(sorted((path, size) for path, size in await connection.execute(sizes)))


async def read(connection: AsyncConnection, run: int, path: str) -> bytes | None:
    """Return a file's content, or None if the run has no such file."""
    if not path.isprintable():  # No file has such a path, and a database may refuse it.
        return None
    content: bytes | None = await connection.scalar(
        select(files.c.content).where(files.c.run == run, files.c.path == path)
    )
    return content


async def write(connection: AsyncConnection, run: int, path: str, content: bytes) -> None:
    """Store a file, in place of any that has its path.

    Call it in the transaction that appends to the run's journal, whose fence then covers the file.
    """
    await connection.execute(delete(files).where(files.c.run == run, files.c.path == path))
    await connection.execute(insert(files).values(run=run, path=path, content=content))


async def copy(connection: AsyncConnection, run: int, new_run: int) -> None:
    """Give a new run a copy of each of another's files."""
    theirs = select(literal(new_run), files.c.path, files.c.content).where(files.c.run == run)
    await connection.execute(insert(files).from_select(list(files.c), theirs))
