"""Knowing the drivers' own rows, which a tool may return."""

import sqlite3
import sys


def is_driver_row(value: object) -> bool:
    """Return whether a value is a row whose `keys()` are its columns and whose items are values."""
    asyncpg = sys.modules.get("asyncpg")  # None of its rows can exist before it is imported.
    return isinstance(value, (sqlite3.Row, getattr(asyncpg, "Record", ())))
