"""No caller or tenant gets another's result, events or rejections."""

import asyncio
import json
from collections import Counter

import pytest
from sqlalchemy import select

from runkeel import Client, Rejected
from runkeel.client.connections import Connections
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.writing import command_rejected
from runkeel.store import erasures, outbox, tables
from runkeel.testing import Call
from tests.support.agents import agent, events_named, paying
from tests.support.databases import database_of
from tests.support.workers import eventually


class SlowPost:
    """A broker that holds each command until `deliver` is set, so that events can overtake it."""

    def __init__(self, broker):
        self.events = broker.events
        self.posted, self.deliver, self.delivered = (asyncio.Event() for _ in range(3))
        self._broker = broker

    async def send(self, command, body):
        self.posted.set()
        await self.deliver.wait()
        await self._broker.send(command, body)
        self.delivered.set()


class Caller(Client):
    """A second client, which has asked for the run `r` and whose command is still on its way."""

    def __init__(self, harness, input, *, has_database):
        self.post, self.shown = SlowPost(harness._broker), []
        database = database_of(harness) if has_database else None
        self._attach(Connections(self.post, database, "runkeel"), "default")
        self._open = True
        run = self.run("agent", input, run_id="r", on_event=self.shown.append, timeout=60)
        self.waiting = asyncio.create_task(run)

    async def outcome(self):
        self.post.deliver.set()
        try:
            return await self.waiting
        finally:
            await self._listening.close()


def delegating(conversation):
    if conversation.results:
        return f"re: {conversation.input}"
    return Call("pay", cents=5) if conversation.input == "pay" else Call("payer", task="pay")


@pytest.fixture
async def harness(start_on_sqlite):
    payer = agent(paying([], approval=True), name="payer", description="Pays.")
    return await start_on_sqlite(agent(payer), delegating)


with_and_without_database = pytest.mark.parametrize("has_database", [True, False])


@with_and_without_database
@pytest.mark.parametrize("erased", [False, True])
async def test_a_conflicting_request_is_shown_nothing_and_is_refused(harness, has_database, erased):
    other = Caller(harness, "two", has_database=has_database)
    await other.post.posted.wait()
    await harness.approve(await harness.run("one", run_id="r", progress=True))
    if erased:
        await harness.client.erase(run_id="r", wait=60)
        await harness.run("one", run_id="r", progress=True)
    with pytest.raises(Rejected):
        await harness.client.run("agent", "three", run_id="r", metadata={"of": "a third"})

    with pytest.raises(Rejected, match="already used"):
        await other.outcome()
    assert other.shown == []


@with_and_without_database
async def test_the_same_request_from_another_caller_follows_the_run(harness, has_database):
    run = await harness.run("one", run_id="r")
    other = Caller(harness, "one", has_database=has_database)
    other.post.deliver.set()
    await other.post.delivered.wait()
    with pytest.raises(Rejected):
        await harness.client.run("agent", "two", run_id="r")
    await harness.client.approve("r", run.approvals[0].approval_id, by="ops")

    assert (await other.outcome()).output == "re: one"
    assert [event.name for event in other.shown] == ["approval.decided", "run.finished"]


async def test_the_same_request_gets_an_erased_result_with_no_database(harness):
    await harness.approve(await harness.run("one", run_id="r"))
    await harness.client.erase(run_id="r", wait=60)
    assert (await Caller(harness, "one", has_database=False).outcome()).erased


@pytest.mark.parametrize("tenant", ["", "a b", 7, ["acme"]])
async def test_a_malformed_tenant_is_not_taken_for_the_default_one(harness, tenant):
    await harness.run("one", run_id="r", metadata={"of": "default"}, reply_to="inbox")
    command = {"tenant": tenant, "run_id": "r", "command_id": "c"}
    with pytest.raises(Rejected, match="tenant: "):
        await harness.client.cancel("r", tenant=tenant)
    await harness._broker.send("cancel", json.dumps(command).encode())

    [data] = await eventually(lambda: events_named(harness, "command.rejected"))
    assert data["tenant"] == "?"
    assert data.keys() == {"tenant", "run_id", "command_id", "command", "error"}


async def test_an_erasure_finds_a_refused_command_whose_tenant_was_malformed(harness):
    command = {"tenant": "a b", "run_id": "r", "data_subject": "Zoë", "input": "private"}
    await harness._broker.send("run", json.dumps(command, ensure_ascii=False).encode())
    counts = await harness.client.erase(data_subject="Zoë", tenant="acme", wait=60)
    assert counts["dead_letters"] == 1


@pytest.mark.parametrize("found_by", ["run", "dead letter"])
async def test_an_erasure_leaves_the_same_key_of_another_tenant_that_also_erases(
    start, found_by, monkeypatch
):
    harness = await start(agent(), ["done"])
    if found_by == "run":
        await harness.run("go", tenant="a", run_id="b/c")
    else:
        with pytest.raises(Rejected):
            await harness.run("go", tenant="a", run_id="b/c", agent="absent")

    # The other tenant erases something else, and its erasure is kept from finishing.
    finish = erasures.finish

    async def finish_only_ours(connection, erasure, at):
        if erasure != theirs:
            await finish(connection, erasure, at)

    monkeypatch.setattr(erasures, "finish", finish_only_ours)
    async with database_of(harness).transaction() as connection:
        theirs = await erasures.create(connection, "theirs", by=None)
        echo = erasures.Echo(ids={"tenant": "a/b", "run_id": "other"}, refused=[])
        await erasures.save_progress(connection, theirs, Counter(), echo)
        for tenant, run_id in (("a", "b/c"), ("a/b", "c")):
            ids = {"tenant": tenant, "run_id": run_id}
            draft = EventDraft(command_rejected("cancel", "too_late", "private", ids), at=1)
            event = outbox.stored(draft, "runkeel")
            # As in embedded mode, where published events stay in this table for a while.
            row = {
                "topic": "events",
                "key": event.key,
                "body": event.body.encode(),
                "due_at": 2**62,
            }
            await connection.execute(tables.messages.insert().values(row))

    await harness.client.erase(run_id="b/c", tenant="a", wait=60)

    async with database_of(harness).read() as connection:
        bodies = (await connection.scalars(select(tables.messages.c.body))).all()
    assert [json.loads(body)["data"]["tenant"] for body in bodies if b"private" in body] == ["a/b"]
    assert "a" in {json.loads(body)["data"]["tenant"] for body in bodies}
