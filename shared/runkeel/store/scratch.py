"""Throw-away databases, so that no test, trial or replay touches a real one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from runkeel import defaults
from runkeel.store.database import Database
from runkeel.store.schema import migrate

# The bytes of the first such file that this process made. Copying is much quicker than migrating.
_migrated: bytes | None = None


@asynccontextmanager
async def empty_database() -> AsyncIterator[str]:
    """Yield the URL of a temporary SQLite file that has runkeel's tables and no rows."""
    global _migrated
    with TemporaryDirectory(prefix="runkeel-") as folder:
        path = Path(folder, "runkeel.db")
        url = f"sqlite:///{path}"
        if _migrated is None:
            db = Database(url)
            try:
                await migrate(db, defaults.NAMESPACE)
            finally:
                await db.close()  # This leaves everything in the one file.
            _migrated = path.read_bytes()
        else:
            path.write_bytes(_migrated)
        yield url
