"""Repeated, early, late and broken commands."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from runkeel import Limits, Rejected
from runkeel.store import dead_letters, tables
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, events_named, paying
from tests.support.databases import database_of
from tests.support.workers import eventually

RUN = {"run_id": "r", "agent": "agent", "input": {"a": 1, "b": [1.0]}}


def run_command(**changes) -> bytes:
    return json.dumps(RUN | changes).encode()


async def test_the_same_request_starts_nothing_and_gets_its_result_again(start):
    harness = await start(agent(), ["done"])
    respelt = b'{ "input": {"b": [1], "a": 1}, "dry_run": null,\r\n"agent":"agent", "run_id":"r"}'
    enveloped = json.dumps({"specversion": "1.0", "id": "1", "data": RUN}).encode()
    for body in (run_command(), respelt, b"\xef\xbb\xbf" + respelt, enveloped):
        await harness._broker.send("run", body)
        await harness.get("r")

    assert len(harness.model.requests) == 1
    assert len(harness.events) == 4 and all(event == harness.events[0] for event in harness.events)


async def test_other_content_under_a_used_id_is_refused_but_not_in_another_tenant(start):
    harness = await start(agent(), ["done"])
    await harness.run("one", run_id="r")
    with pytest.raises(Rejected) as refused:
        await harness.client.run("agent", "two", run_id="r")
    assert refused.value.code == "run_id_conflict"
    assert (await harness.run("two", run_id="r", tenant="other")).status == "completed"


BROKEN = [
    (b"", "invalid_command", "empty"),
    (b"\xff\xfe\x00", "invalid_command", "not valid JSON"),
    (b"{'run_id': 1}", "invalid_command", "not valid JSON"),
    (b"[1]", "invalid_command", "JSON object"),
    (b'{"input": NaN}', "invalid_command", "finite"),
    (b'{"input": ' + b"9" * 5000 + b"}", "invalid_command", "digits"),
    (b'{"dry_run": true, "dry_run": false}', "invalid_command", "twice"),
    (b"[" * 1_000_000, "too_large", "64 levels"),
    (b" " * 5_000_000, "too_large", "limit is 4194304"),
    (run_command(dryrun=True), "invalid_command", "dryrun: unknown field"),
    (run_command(dry_run="false"), "invalid_command", "dry_run: "),
    (run_command(input=None), "invalid_command", "input: required"),
    (run_command(run_id=7), "invalid_command", "run_id: "),
    (run_command(run_id="a\0b"), "invalid_command", "run_id: "),
    (run_command(tenant=["x"]), "invalid_command", "tenant: "),
    (run_command(reply_to="a.>"), "invalid_command", "reply_to: "),
    (run_command(limits={"max_steps": 0}), "invalid_command", "limits.max_steps: "),
    (run_command(deadline=1900000000), "invalid_command", "RFC 3339"),
    (run_command(**{"\ud800": 1}), "invalid_command", ""),
    (run_command(agent="other"), "unknown_agent", "there are: agent"),
]


async def test_each_broken_command_gets_one_rejection_and_blocks_nothing(start):
    harness = await start(agent(), ["done"])
    for body, _, _ in BROKEN:
        await harness._broker.send("run", body)
    assert (await harness.run("go")).status == "completed"

    for data, (_, code, cause) in zip(
        events_named(harness, "command.rejected"), BROKEN, strict=True
    ):
        assert (data["error"]["code"], cause in data["error"]["message"]) == (code, True), data
    async with database_of(harness).read() as connection:
        letters = (await connection.execute(select(tables.dead_letters))).all()
    assert sorted(letter.size for letter in letters) == sorted(len(body) for body, *_ in BROKEN)
    assert max(len(letter.body) for letter in letters) == dead_letters.MAX_BODY_BYTES


async def test_a_cancel_ends_a_model_call_and_charges_it_as_an_estimate(start):
    harness = await start(agent(), [Reply(text="late", delay=600)])
    run_id = await harness.client.submit("agent", "go")
    await eventually(lambda: harness.model.requests)

    await harness.client.cancel(run_id, reason="not needed", wait=60)
    await harness.client.cancel(run_id, wait=60)

    run = await harness.get(run_id)
    assert (run.status, run.error.message) == ("cancelled", "not needed")
    assert run.usage.estimated and float(run.usage.cost_usd) > 0
    assert len(harness.events) == 1


async def test_a_cancel_that_overtakes_its_run_is_kept_for_an_hour(start_on_sqlite):
    harness = await start_on_sqlite(agent(), ["done"])
    await harness.client.cancel("soon")
    await harness.client.cancel("late")
    assert (await harness.run("go", run_id="soon")).status == "cancelled"
    assert not harness.model.requests
    await harness.advance(timedelta(minutes=61))
    late = await harness.run("go", run_id="late")
    assert late.status == "completed"
    with pytest.raises(Rejected, match="already completed"):
        await harness.cancel(late)


async def test_a_run_waits_for_not_before_and_ends_at_its_deadline(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(
        agent(paying(paid, approval=True)), [Call("pay", cents=1), "done"]
    )
    now = datetime.now(UTC)
    run = await harness.run(
        "go", not_before=now + timedelta(hours=1), deadline=now + timedelta(hours=2)
    )
    assert (run.status, harness.model.requests) == ("waiting", [])

    await harness.advance(timedelta(minutes=61))
    assert (await harness.get(run)).approvals
    await harness.advance(timedelta(minutes=61))

    assert ((await harness.get(run)).error.code, paid) == ("deadline", [])
    assert events_named(harness, "approval.decided")[0]["verdict"] == "withdrawn"


async def test_a_retry_goes_on_from_the_failure_and_repeats_nothing(start):
    paid = []
    script = [Call("pay", cents=5), Call("echo", text="a"), "done"]
    harness = await start(agent(paying(paid), echo, limits=Limits(max_steps=5)), script)
    failed = await harness.run("go", limits={"max_steps": 1})

    for _ in range(2):
        await harness.client.retry(failed.run_id, "again", limits={"max_steps": 5}, wait=60)
    run = await harness.get("again")

    assert (run.status, run.usage.steps, len(harness.model.requests)) == ("completed", 3, 3)
    assert (paid, run.effects) == ([5], failed.effects)
    for run_id, code in (
        (failed.run_id, "too_late"),
        ("again", "not_allowed"),
        ("x", "unknown_run"),
    ):
        with pytest.raises(Rejected) as refused:
            await harness.client.retry(run_id, wait=60)
        assert refused.value.code == code


async def test_a_run_whose_agent_is_no_longer_served_can_be_cancelled(start):
    harness = await start(agent(paying([], approval=True)), [Call("pay", cents=5)])
    run = await harness.run("go")
    await harness.restart(agent(name="renamed"))
    assert (await harness.cancel(run)).status == "cancelled"
    assert events_named(harness, "approval.decided")[0]["verdict"] == "withdrawn"


async def test_one_amount_in_any_spelling_is_the_same_request(start_on_sqlite):
    harness = await start_on_sqlite(agent(), ["done"])
    for amount in (10, 10.0, "10.00", "1e1"):
        await harness.run("go", run_id="r", limits={"max_cost_usd": amount})
    assert len(harness.model.requests) == 1


async def test_events_echo_the_command_that_they_answer(start_on_sqlite):
    harness = await start_on_sqlite(agent(paying([], approval=True)), [Call("pay", cents=5)])
    await harness.run("go", run_id="r", command_id="first")
    await harness.client.send("cancel", {"run_id": "r", "command_id": "stop"}, wait=60)
    await harness.run("go", run_id="r", command_id="again")
    echoed = [
        (data["command_id"], data["cancel_command_id"])
        for data in events_named(harness, "run.finished")
    ]
    assert echoed == [("first", "stop"), ("again", "stop")]


async def test_the_longest_ids_name_a_session_and_a_person_to_erase(start):
    harness = await start(agent(), ["done"])
    # Characters of four bytes that do not repeat, so an index cannot compress them.
    person = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(512))
    ids = {"tenant": "auth0|" + "t" * 194, "session_id": person, "data_subject": person}
    assert (await harness.run("go", run_id="o'brien#1", **ids)).status == "completed"
    counts = await harness.client.erase(data_subject=person, tenant=ids["tenant"], wait=60)
    assert (counts["runs"], counts["sessions"]) == (1, 1)
