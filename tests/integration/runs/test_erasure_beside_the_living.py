"""An erasure or a purge takes only what it is meant to from the runs that go on."""

import asyncio
import json

import pytest
from pydantic import BaseModel, model_validator

from runkeel import Limits, Rejected, Tenant, ToolContext, tool
from runkeel.core.entries import ModelCallReserved, ModelReplied
from runkeel.core.rollback import Rollback
from runkeel.engine.worker import retention
from runkeel.testing import Call, Reply
from tests.support.agents import agent, events_named, paying
from tests.support.databases import database_of, entries_of

SECRET = "Wintermute-7731"


class Trip(BaseModel):
    """A state whose fields depend on each other."""

    status: str = "new"
    first_day: int = 1
    last_day: int = 9
    notes: list[str] = []
    seats: dict[str, str] = {}

    @model_validator(mode="after")
    def _days_are_in_order(self):
        assert self.first_day <= self.last_day
        return self


@tool
def change(ctx: ToolContext, values: dict) -> str:
    """Set some fields. A list or an object is added to the one that is there."""
    for name, value in values.items():
        old = getattr(ctx.state, name)
        if isinstance(value, list | dict):
            value = old + value if isinstance(value, list) else old | value
        setattr(ctx.state, name, value)
    return "changed"


def make_the_change(conversation):
    values = json.loads(conversation.input)
    return Call("change", values=values) if values and not conversation.results else "Done."


async def turn(harness, run_id, options=None, **values):
    return await harness.run(json.dumps(values), session_id="s", run_id=run_id, **options or {})


async def test_what_later_turns_wrote_stands_and_the_erased_part_goes(start):
    harness = await start(agent(change, state=Trip), make_the_change)
    await turn(harness, "before", notes=["first"])
    await turn(harness, "erased", status="quoted", last_day=20, notes=[SECRET], seats={"a": SECRET})
    await turn(harness, "later", status="booked", notes=["last"], seats={"b": "12"})

    await harness.client.erase(run_id="erased", wait=20)

    expected = Trip(status="booked", notes=["first", "last"], seats={"b": "12"})
    assert (await turn(harness, "next")).state == expected.model_dump()
    assert SECRET not in str(await entries_of(harness, "later"))


def test_what_an_erased_turn_removed_comes_back_beside_what_a_later_one_added():
    rollback = Rollback()
    rollback.start_from({"seats": {"a": "1"}, "notes": ["kept", "removed"]})
    rollback.write({"seats": {}, "notes": ["kept"]}, erased=True)
    rollback.write({"seats": {"b": "2"}, "notes": ["new", "kept"]}, erased=False)
    assert rollback.kept == {"seats": {"a": "1", "b": "2"}, "notes": ["new", "kept", "removed"]}


def test_but_not_into_a_list_or_an_object_that_a_later_turn_replaced():
    rollback = Rollback()
    rollback.start_from({"seats": {"a": "1"}, "notes": ["a"]})
    rollback.write({"seats": {"b": "2"}, "notes": ["b"]}, erased=True)
    rollback.write({"seats": {"c": "3"}, "notes": ["c"]}, erased=False)
    assert rollback.kept == {"seats": {"c": "3"}, "notes": ["c"]}


async def test_a_value_that_a_later_turn_wrote_again_is_its_own(start_on_sqlite):
    harness = await start_on_sqlite(agent(change, state=Trip), make_the_change)
    for run_id, status in (("erased", "booked"), ("second", "cancelled"), ("third", "booked")):
        await turn(harness, run_id, status=status)
    await harness.client.erase(run_id="erased", wait=20)
    assert (await turn(harness, "next")).state["status"] == "booked"


async def test_a_dry_run_and_a_retry_keep_no_copy_of_an_erased_value(start_on_sqlite):
    harness = await start_on_sqlite(agent(change, state=Trip), make_the_change)
    await turn(harness, "erased", status=SECRET, notes=[SECRET])
    await turn(harness, "failed", {"limits": {"max_steps": 1}}, status="booked")
    await turn(harness, "dry", {"dry_run": True}, notes=["only tried"])
    retry = await harness.client.retry("failed", limits={"max_steps": 5}, wait=20)
    await harness.get(retry)

    await harness.client.erase(run_id="erased", wait=20)

    for run_id in ("failed", "dry", retry):
        assert SECRET not in str(await entries_of(harness, run_id))
    assert (await turn(harness, "next")).state == Trip(status="booked").model_dump()


async def test_a_rollback_that_would_not_validate_gives_up_only_what_it_must(start_on_sqlite):
    harness = await start_on_sqlite(agent(change, state=Trip), make_the_change)
    await turn(harness, "erased", last_day=30)
    await turn(harness, "later", first_day=20, status="booked")

    await harness.client.erase(run_id="erased", wait=20)

    following = await turn(harness, "next", notes=["still works"])
    assert following.state == Trip(status="booked", notes=["still works"]).model_dump()


async def test_a_hand_over_to_another_schema_keeps_what_later_turns_wrote(start_on_sqlite):
    class Invoice(BaseModel):
        """The state of the agent that takes over."""

        paid: bool = False

    def script(conversation):
        if conversation.input == "hand over":
            steps = [Call("hand_over_to_billing"), Call("change", values={"paid": True}), "Done."]
            return steps[len(conversation.results)]
        return make_the_change(conversation)

    billing = agent(change, name="billing", state=Invoice)
    harness = await start_on_sqlite(agent(change, state=Trip, handoffs=[billing]), script)
    await turn(harness, "erased", notes=[SECRET])
    await turn(harness, "later", status="booked")
    await harness.run("hand over", session_id="s")

    await harness.client.erase(run_id="erased", wait=20)

    state = (await turn(harness, "next")).state
    assert state == Trip(status="booked").model_dump() | {"paid": True}


@pytest.mark.parametrize("how", ["erase", "purge"])
async def test_the_bound_of_a_waiting_turn_holds_after_an_earlier_turn_went(start_on_sqlite, how):
    def script(conversation):
        asks_to_pay = conversation.input == "pay" and not conversation.results
        return Call("pay", cents=1) if asks_to_pay else "Done."

    capped = agent(paying([], approval=True), limits=Limits(max_cost_usd="1"))
    harness = await start_on_sqlite(capped, script)
    await harness.run("My order is late. " * 300, session_id="s", run_id="earlier")
    waiting = await harness.run("pay", session_id="s")
    if how == "erase":
        await harness.client.erase(run_id="earlier", wait=20)
    else:
        assert await retention.purge(database_of(harness), seconds=0) == 1

    assert (await harness.approve(waiting)).status == "completed"
    entries = await entries_of(harness, waiting.run_id)
    reserved = [each.input_tokens for each in entries if isinstance(each, ModelCallReserved)]
    used = [each.input_tokens for each in entries if isinstance(each, ModelReplied)]
    assert reserved[-1] >= used[-1] > 0


async def test_a_turn_whose_summary_is_erased_still_knows_what_it_did(start_on_sqlite):
    overflow = Reply(status=400, body={"error": {"code": "context_length_exceeded"}})
    pay, ask_again = Call("pay", cents=7), Call("pay", cents=8)
    replies = iter(["ok", pay, ask_again, overflow, f"{SECRET}; paid.", Call("pay", cents=9), "ok"])
    harness = await start_on_sqlite(agent(paying([], approval=True)), lambda _: next(replies))
    await harness.run(SECRET, session_id="s", run_id="erased")
    waiting = await harness.approve(await harness.approve(await harness.run("go", session_id="s")))
    assert "paid 7" not in json.dumps(harness.model.requests[-1].body)

    await harness.client.erase(run_id="erased", wait=20)

    assert (await harness.approve(waiting)).status == "completed"
    prompt = json.dumps(harness.model.requests[-1].body)
    assert "paid 7" in prompt
    assert SECRET not in prompt


async def test_an_erase_stops_a_child_whose_parent_has_no_slot(start):
    sent, began, may_end = [], asyncio.Event(), asyncio.Event()

    @tool
    async def send(number: int) -> str:
        """Send a letter."""
        began.set()
        await may_end.wait()
        sent.append(number)
        return "sent"

    def script(conversation):
        if conversation.input == "letters":
            return Call("send", number=conversation.step)
        return Call("clerk", task="letters")

    boss = agent(agent(send, name="clerk"))
    harness = await start(boss, script, tenants={"default": Tenant(max_concurrency=1)})
    await harness.client.submit("agent", "go", run_id="root")
    await began.wait()
    await harness.client.erase(run_id="root")
    may_end.set()

    assert (await harness.get("root")).status == "cancelled"
    assert sent == [0]
    assert len(events_named(harness, "run.finished")) == 2


@pytest.mark.parametrize(
    ("later", "is_accepted"),
    [({"dry_run": True}, True), ({"deadline": "2001-01-01T00:00:00Z"}, True), ({}, False)],
)
async def test_only_a_turn_that_changed_the_session_blocks_a_retry(
    start_on_sqlite, later, is_accepted
):
    harness = await start_on_sqlite(agent(change, state=Trip), make_the_change)
    await turn(harness, "failed", {"limits": {"max_steps": 1}}, status="booked")
    await turn(harness, "later", later)

    retrying = harness.client.retry("failed", limits={"max_steps": 5}, wait=20)
    if is_accepted:
        assert (await harness.get(await retrying)).status == "completed"
    else:
        with pytest.raises(Rejected, match="gone on"):
            await retrying
