"""Throw-away databases, so that no trial or replay touches a real one."""

import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from runkeel import defaults
from runkeel.store.database import Database
from runkeel.store.schema import migrate


@asynccontextmanager
async def empty_database() -> AsyncIterator[Path]:
    """Yield the path of a temporary SQLite file that has runkeel's tables and no rows."""
    with TemporaryDirectory(prefix="runkeel-") as folder:
        path = Path(folder, "runkeel.db")
        db = Database(f"sqlite:///{path}")
        try:
            await migrate(db, defaults.NAMESPACE)
        finally:
            await db.close()  # This leaves everything in the one file.
        yield path


@contextmanager
def copy_of(database: Path) -> Iterator[str]:
    """Yield the URL of a temporary copy. Copying is much quicker than migrating."""
    with TemporaryDirectory(prefix="runkeel-") as folder:
        yield f"sqlite:///{shutil.copy(database, folder)}"
