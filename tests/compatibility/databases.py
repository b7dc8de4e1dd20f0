"""Databases as SQL text."""

import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import asyncpg

from tests.support.programs import find

STORED = Path(__file__).with_name("stored")
# A hash in a JSON text can be all digits too, but then it is quoted.
_MICROS = re.compile(r"(?<![\w\"'])\d{16}\b")
_HOUR = 3600 * 10**6


def engine_of(url: str) -> str:
    """Return `sqlite` or `postgres`, which names the stored file for this URL."""
    return "sqlite" if url.startswith("sqlite") else "postgres"


def dump(url: str, notes: dict) -> str:
    """Return a database as SQL. Its first line holds `notes`: what the world outside it knows."""
    if engine_of(url) == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("BEGIN")  # All tables as of one moment, while a worker writes.
            lines = list(connection.iterdump())
    else:
        program = Path(find("postgres")).resolve().with_name("pg_dump")
        text = subprocess.check_output([program, "--inserts", "--no-owner", url], text=True)
        # Comments and the session's settings differ between versions of PostgreSQL.
        lines = [
            line for line in text.splitlines() if line and not line.startswith(("--", "SET ", "\\"))
        ]
    return "\n".join([f"-- {json.dumps(notes | {'at': time.time_ns() // 1000})}", *lines, ""])


async def restore(path: Path, url: str) -> dict:
    """Load a stored database, and return its notes.

    Its times are moved as if it was stored an hour ago, so that its leases have lapsed and its
    approvals have not.
    """
    first, _, sql = path.read_text(encoding="utf-8").partition("\n")
    notes = json.loads(first.removeprefix("-- "))
    shift = time.time_ns() // 1000 - notes["at"] - _HOUR
    sql = _MICROS.sub(lambda found: str(int(found[0]) + shift), sql)
    if engine_of(url) == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(sql)
    else:
        connection = await asyncpg.connect(url)
        await connection.execute(sql)
        await connection.close()
    return notes
