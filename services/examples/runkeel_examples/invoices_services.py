"""Stand-ins for the services that the `invoices` tools call: a register, a warehouse and a bank.

They keep their records in one SQLite file, which several workers can share.
"""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

LOOK_UPS_A_SECOND = 5
LARGE_OVER = 1000  # In euros. The warehouse has to confirm the goods of a large invoice.
DELIVERED = "The goods have arrived."  # What the warehouse then says.
NEW_SUPPLIER = "Pinewood Print"

_TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS look_ups (at, invoice, was_refused);
CREATE TABLE IF NOT EXISTS delivery_checks (key PRIMARY KEY, invoice, is_open);
CREATE TABLE IF NOT EXISTS confirmed_suppliers (name PRIMARY KEY);
CREATE TABLE IF NOT EXISTS transfers (key PRIMARY KEY, invoice, euros, approved_by);
"""


class Invoice(BaseModel):
    """An invoice, as the register returns it."""

    id: str
    supplier: str
    euros: int
    due_in_days: int = 0


class LookUp(NamedTuple):
    """A line of the register's own log."""

    at: float
    invoice: str
    was_refused: bool


class Transfer(NamedTuple):
    """A payment that the bank has made."""

    invoice: str
    euros: int
    approved_by: str


class TooManyRequests(Exception):
    """The register has had more look-ups within a second than it allows."""


class UnconfirmedSupplier(Exception):
    """The bank pays a new supplier only once somebody has confirmed the account."""


_OTHER_INVOICES = {
    "INV-800": Invoice(id="INV-800", supplier="Harbour Freight Lines", euros=640),
    "INV-900": Invoice(id="INV-900", supplier="Norland Steel", euros=2400, due_in_days=2),
}


def find_invoice(invoice_id: str) -> Invoice | None:
    """Return an invoice. `INV-1` to `INV-500` are small, and each tenth is a new supplier's."""
    found = re.fullmatch(r"INV-([1-9][0-9]{0,2})", invoice_id)
    if found is None or (number := int(found[1])) > 500:
        return _OTHER_INVOICES.get(invoice_id)
    supplier = "Corner Stationery" if number % 10 else NEW_SUPPLIER
    return Invoice(id=invoice_id, supplier=supplier, euros=20 + number % 70)


class Services:
    """The three services, which the tools get as `ctx.deps`. Any thread may call them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._records() as records:
            records.executescript(_TABLES)

    def look_up(self, invoice_id: str) -> Invoice | None:
        """Ask the register, which logs each request and refuses those over its limit."""
        now = time.time()
        within_a_second = "SELECT count(*) FROM look_ups WHERE at > ? - 1 AND at <= ?"
        with self._records() as records:
            records.execute("BEGIN IMMEDIATE")
            (recent,) = records.execute(within_a_second, (now, now)).fetchone()
            is_refused = recent >= LOOK_UPS_A_SECOND
            records.execute("INSERT INTO look_ups VALUES (?, ?, ?)", (now, invoice_id, is_refused))
        if is_refused:
            raise TooManyRequests
        return find_invoice(invoice_id)

    def look_ups(self) -> list[LookUp]:
        with self._records() as records:
            return [LookUp(*row) for row in records.execute("SELECT * FROM look_ups ORDER BY at")]

    def request_delivery_check(self, key: str, invoice_id: str) -> None:
        """Give the warehouse a job. It answers later, with a `complete` that names the key."""
        with self._records() as records:
            job = (key, invoice_id)
            records.execute("INSERT OR IGNORE INTO delivery_checks VALUES (?, ?, TRUE)", job)

    def take_delivery_checks(self) -> list[str]:
        """Return the keys of the jobs that nobody at the warehouse has taken yet."""
        taking = "UPDATE delivery_checks SET is_open = FALSE WHERE is_open RETURNING key"
        with self._records() as records:
            return [key for (key,) in records.execute(taking)]

    def confirm_supplier(self, name: str) -> None:
        with self._records() as records:
            records.execute("INSERT OR IGNORE INTO confirmed_suppliers VALUES (?)", (name,))

    def transfer(self, key: str, invoice: Invoice, approved_by: list[str]) -> None:
        """Pay an invoice. Like a real bank, this makes one transfer for each key."""
        confirmed = "SELECT 1 FROM confirmed_suppliers WHERE name = ?"
        with self._records() as records:
            is_confirmed = records.execute(confirmed, (invoice.supplier,)).fetchall()
            if invoice.supplier == NEW_SUPPLIER and not is_confirmed:
                raise UnconfirmedSupplier
            row = (key, invoice.id, invoice.euros, " and ".join(approved_by))
            records.execute("INSERT OR IGNORE INTO transfers VALUES (?, ?, ?, ?)", row)

    def transfers(self) -> list[Transfer]:
        with self._records() as records:
            rows = records.execute("SELECT invoice, euros, approved_by FROM transfers")
            return [Transfer(*row) for row in rows]

    @contextmanager
    def _records(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as records, records:
            records.execute("PRAGMA synchronous = OFF")
            yield records
