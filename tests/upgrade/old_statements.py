"""Tries each write of a 0.1.0 worker, with its own code, and prints what became of it as JSON.

It runs only under that release, so the names that it imports are 0.1.0's and never change. The
database is the one that 0.1.0 stored, after the upgrade. The one argument is the run `in-write`
as it was before, which stands for a lease that a paused worker still has.
"""

import asyncio
import json
import os
import sys

from runkeel.core import entries
from runkeel.engine import retention
from runkeel.messages.reading import Rejected
from runkeel.store import agents, dead_letters, erasures, journal, leases, runs, signals, tables
from runkeel.store.database import Database, is_passing

LEASE = 15_000_000


async def main(held: dict) -> None:
    db = Database(os.environ["RUNKEEL_DATABASE_URL"])
    worker, row = held["owner"], held["id"]
    append = journal.Append(
        id=row,
        epoch=held["epoch"],
        position=held["position"],
        signals=None,
        page="[]",
        changes=journal.Changes(),
        steps=1,
        cost=0,
        status="running",
    )
    claimed_at_intake = runs.NewRun(
        "default", "new", "shop", "hash", "[]", 0, status="running", owner=worker, epoch=1
    )
    cancel = entries.Stopped(code="cancelled", message="")

    async def wake_and_claim(connection):
        await leases.wake(connection, tables.runs.c.run_id == "gated")
        return await leases.claim(connection, worker, LEASE, "default", "shop", 1)

    writes = {
        "renew": lambda connection: leases.renew(connection, worker, LEASE, [row]),
        "append": lambda connection: journal.append(connection, [append]),
        "register": lambda connection: agents.register(connection, "shop", "definition", True),
        "claim": wake_and_claim,
        "claim at intake": lambda connection: runs.create(connection, [claimed_at_intake], LEASE),
        "take over": lambda connection: leases.take_over(connection, worker, LEASE, [row]),
        "signal": lambda connection: signals.send(connection, tables.runs.c.id == row, cancel),
        "keep an early cancel": lambda connection: runs.expect(
            connection, "default", "early", cancel
        ),
        "reject": lambda connection: dead_letters.add(
            connection, "1", "run", b"", Rejected("invalid_command", "")
        ),
        "erase": lambda connection: erasures.create(connection, "identity", None),
        "look for erasures": erasures.unfinished,
    }

    async def in_transaction(write):
        async with db.transaction() as connection:
            return await write(connection)

    outcomes = {name: await outcome_of(in_transaction(write)) for name, write in writes.items()}
    outcomes["purge"] = await outcome_of(retention.purge(db, 1))
    await db.close()
    print(json.dumps(outcomes))


async def outcome_of(write) -> str:
    try:
        return "done" if await write else "changed nothing"
    except Exception as error:
        if not hasattr(error, "orig"):  # It is not the database's error.
            raise
        return "tried again" if is_passing(error) else "refused"


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
