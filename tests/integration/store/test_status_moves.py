"""The store changes a run's status in exactly the ways that the table of transitions lists."""

import re
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import delete, insert, select

from runkeel.core.entries import JOURNAL_VERSION, TurnCame
from runkeel.core.status import FINISHED, INITIAL, TRANSITIONS, IllegalMove, Status
from runkeel.core.times import SECOND
from runkeel.store import journal, leases, queues, runs, schema, signals, tables, timers
from runkeel.store.database import Database
from runkeel.store.journal import CommitStatus
from runkeel.store.moves import Move
from runkeel.store.writes import Append, Changes, NewRun, QueueShare

ROW = 1
MOVES = {(source, target) for source, targets in TRANSITIONS.items() for target in targets}
ARCHITECTURE = Path(__file__).parents[3] / "docs/explanation/architecture.md"


@pytest.fixture
async def connection(database_url):
    db = Database(database_url)
    await schema.migrate(db, "runkeel")
    async with db.transaction(may_idle=600) as connection:
        yield connection
    await db.close()


async def put_run(connection, status):
    """Leave one run, which meets every condition of every statement apart from its status."""
    for table in (tables.runs, tables.journal, tables.signals):
        await connection.execute(delete(table))
    await connection.execute(
        insert(tables.runs).values(
            id=ROW,
            tenant="tenant",
            run_id="run",
            agent="agent",
            request_hash="",
            version=JOURNAL_VERSION,
            status=status,
            created_at=1,
            wake_at=1,
            owner="worker",
            cancelled=True,
        )
    )


def append_as(status):
    return Append(
        id=ROW,
        epoch=0,
        position=0,
        version=1,
        signals=None,
        page="[]",
        changes=Changes(),
        steps=0,
        cost=0,
        status=status,
    )


def new_run_as(status):
    return NewRun(
        version=1,
        tenant="tenant",
        run_id=status,
        agent="agent",
        request_hash="",
        page="[]",
        created_at=1,
        status=status,
    )


async def signal(connection):
    await signals.send(connection, ROW, TurnCame())


HOLDER = {"worker": "worker", "lease": SECOND}
STATEMENTS = {
    "claim": partial(queues.claim, **HOLDER, shares=[QueueShare("tenant", "agent", runs=1)]),
    "take over": partial(leases.take_over, **HOLDER, ids=[ROW]),
    "take to close": partial(leases.take_to_close, **HOLDER, ids=[ROW]),
    "queue all": partial(leases.queue_all_of, agents=["agent"]),
    "give back": partial(leases.give_back, worker="worker"),
    "wake": partial(timers.wake, ids=[ROW]),
    "signal": signal,
    **{
        f"append as {status}": partial(journal.append, appends=[append_as(status)])
        for status in TRANSITIONS[Status.RUNNING]
    },
}


async def test_the_statements_make_every_move_of_the_table_and_no_other(connection):
    made = set()
    for name, statement in STATEMENTS.items():
        for before in Status:
            await put_run(connection, before)
            await statement(connection)
            after = (await connection.execute(select(tables.runs))).one()
            # A run can move to the status that it had, which its epoch or position then shows.
            if after.status != before or after.epoch or after.position:
                assert (before, after.status) in MOVES, name
                made.add((before, after.status))
    assert made == MOVES


@pytest.mark.parametrize("status", [Status.QUEUED, Status.WAITING, Status.COMPLETED])
async def test_an_append_to_a_run_that_is_not_running_is_lost(connection, status):
    await put_run(connection, status)
    append = append_as(Status.RUNNING)

    assert not (await journal.append(connection, [append])).landed
    assert await journal.commit_status(connection, append) == CommitStatus.LOST


async def test_an_append_cannot_choose_a_status_outside_the_table(connection):
    await put_run(connection, Status.RUNNING)
    with pytest.raises(IllegalMove, match="from running to expected"):
        await journal.append(connection, [append_as(Status.EXPECTED)])


async def test_a_run_begins_only_as_queued_or_running(connection):
    assert len(await runs.create(connection, [new_run_as(status) for status in INITIAL])) == 2
    for status in (Status.EXPECTED, Status.WAITING, *FINISHED):
        with pytest.raises(IllegalMove, match=f"cannot begin as {status}"):
            await runs.create(connection, [new_run_as(status)])


def test_a_move_outside_the_table_cannot_be_declared():
    with pytest.raises(IllegalMove, match="from waiting to running"):
        Move(Status.WAITING, Status.RUNNING)


def test_the_diagram_on_the_architecture_page_has_exactly_the_moves_of_the_table():
    [diagram] = re.findall(r"stateDiagram-v2\n(.*?)```", ARCHITECTURE.read_text(), re.DOTALL)
    assert set(re.findall(r"(\w+) --> (\w+)", diagram)) == MOVES
    assert set(re.findall(r"\[\*\] --> (\w+)", diagram)) <= set(INITIAL)
