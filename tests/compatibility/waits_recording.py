"""Bringing runs into each wait and state that release 0.2.0 added.

A harness's own methods would skip a back-off or an outage, so this uses only its client.
"""

import json
from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from runkeel import Client, RunDetails
from runkeel.messages.reading import read_command
from runkeel.store import sent_decisions
from runkeel.store.database import Database
from runkeel.users import User, hash_token
from runkeel_console.access import TokenLogins
from tests.compatibility.databases import dump
from tests.compatibility.waits_program import World, harness_on
from tests.support.workers import eventually

OLD_MOTTO = "Be kind."
# It takes five runs to open a breaker. One more makes sure that some are not its probe.
IN_OUTAGE = [f"outage-{number}" for number in range(6)]
_TOKEN = "the token of a stored login"


def call(tool: str, order: str) -> list:
    """Return the input of a run that makes one call."""
    return [[tool, {"order": order}]]


def console_logins(db: Database) -> TokenLogins:
    user = User(name="bob", role="approver", tenants="all", token_sha256=hash_token(_TOKEN))
    return TokenLogins(db, lambda: {user.name: user}, port=8000, https=False, by_link=False)


async def reach(client: Client, run_id: str, state: str) -> RunDetails:
    """Return a run once its status, or what it waits on, is `state`."""

    async def is_there():
        run = await client.get(run_id)
        if run and state in (run.status, run.waiting_on):
            return run
        assert not (run and run.finished_at), f"{run_id} has ended: {run.result}"
        return None

    try:
        return await eventually(is_there)
    except AssertionError as error:
        error.add_note(f"{run_id} was to reach {state}: {await client.get(run_id)}")
        raise


async def record_waits(url: str) -> str:
    """Return, as SQL, a database that a crash has left with all of those states."""
    world = World(OLD_MOTTO, has_trouble=True)
    async with harness_on(url, world) as harness:
        client, db = harness.client, harness._db
        await _leave_calls_waiting(client)
        await _leave_turns_waiting(client)
        await _leave_ended_runs(client)
        notes = {
            "decision": await _leave_a_vote_and_a_sent_decision(client, db),
            "pause_id": await _leave_pauses(client),
            "upload": await _leave_uploads(client),
            "cookie": await _log_in(db),
        }
        await _leave_runs_waiting_for_models(client)
        await client.submit("desk", [], run_id="streamed", stream=True, reply_to="reader")
        await eventually(lambda: any(each.name == "text.delta" for each in harness.live))
        await _leave_calls_in_flight(client, world)
        return dump(url, notes | {"keys": world.keys})


async def _start(client: Client, run_id: str, state: str, calls: list, **options) -> RunDetails:
    await client.submit("desk", calls, run_id=run_id, **options)
    return await reach(client, run_id, state)


async def _leave_calls_waiting(client: Client) -> None:
    await _start(client, "deferred", "deferred", call("export", "D"))
    await _start(client, "deferred-in-vain", "deferred", call("export", "never"))
    task = json.dumps(call("export", "C"))
    await client.submit("desk", [["courier", {"task": task}]], run_id="deferred-in-child")
    await _start(client, "short-sleep", "sleep", [["wait", {"minutes": 30}]])
    await _start(client, "long-sleep", "sleep", [["wait", {"minutes": 24 * 60}]])
    await _start(client, "backing-off", "backoff", call("quote", "Q"))
    await _start(client, "within-rate", "completed", call("remind", "1"))
    await _start(client, "beyond-rate", "tool_limit", call("remind", "2"))

    async def has_the_child_deferred():
        runs = await client.runs(agent="courier", children=True)
        return [run.waiting_on for run in runs.items] == ["deferred"]

    await eventually(has_the_child_deferred)


async def _leave_turns_waiting(client: Client) -> None:
    in_half_an_hour = datetime.now(UTC) + timedelta(minutes=30)
    await client.submit("desk", [], run_id="late", session_id="late", not_before=in_half_an_hour)
    await _start(client, "before-the-late", "completed", [], session_id="late")

    await _start(client, "interrupted", "approval", call("pay", "I"), session_id="chat")
    interrupting = {"session_id": "chat", "on_busy": "interrupt"}
    await _start(client, "interrupting", "deferred", call("export", "I"), **interrupting)
    await client.submit("desk", [], run_id="queued-turn", session_id="chat")

    pinned = {"session_id": "canary", "agent_version": "v2"}
    await _start(client, "pinned", "deferred", call("export", "P"), **pinned)


async def _leave_ended_runs(client: Client) -> None:
    await _start(client, "batch-done", "completed", call("ship", "B"), batch="night", priority=-5)
    await _start(client, "batch-fatal", "failed", call("book", "B"), batch="night", priority=-5)
    await client.what_if("batch-done", "what-if", agent_version="v2")
    await reach(client, "what-if", "completed")
    await client.trigger_schedule("yearly", "triggered", by="ann")
    await reach(client, "triggered", "completed")
    await _start(client, "erased", "completed", [], data_subject="eve")
    await client.erase(data_subject="eve", by="ann", wait=60)


async def _leave_a_vote_and_a_sent_decision(client: Client, db: Database) -> dict:
    """Return the second yes, which a console has sent and no worker has taken."""
    run = await _start(client, "voted", "approval", call("pay", "V"), requested_by="cem")
    [approval] = run.waits
    await client.approve("voted", approval.id, by="ann", wait=60)
    await reach(client, "voted", "approval")
    decision = {
        "command_id": "second-yes",
        "run_id": "voted",
        "approval_id": approval.id,
        "verdict": "approve",
        "by": "bob",
    }
    command = read_command("decide", json.dumps(decision).encode()).command
    async with db.transaction() as connection:
        await sent_decisions.add(connection, command, {"comment": ""})
        await sent_decisions.mark_on_broker(connection, command.command_id)
    return decision


async def _leave_pauses(client: Client) -> str:
    await client.pause_schedule("yearly", by="ann", wait=60)
    pause_id = await client.pause(tool="ship", by="ann", reason="a strike", wait=60)
    await _start(client, "paused", "pause", call("ship", "P"))
    return pause_id


async def _leave_uploads(client: Client) -> str:
    """Return the URL of an upload that no run has used yet."""
    used = await client.upload(b"%PDF used \xff", filename="used.pdf")
    attachments = [{"type": "file", "url": used}]
    await _start(client, "with-upload", "deferred", call("export", "U"), attachments=attachments)
    return await client.upload(b"%PDF unused \xff", filename="unused.pdf")


async def _log_in(db: Database) -> str:
    response = Response()
    await console_logins(db).log_in(_TOKEN, response)
    return response.headers["set-cookie"].partition(";")[0]


async def _leave_runs_waiting_for_models(client: Client) -> None:
    for run_id in IN_OUTAGE:
        await client.submit("on-a-model-that-is-down", [], run_id=run_id)
    for run_id in IN_OUTAGE:
        await reach(client, run_id, "outage")
    await client.submit("on-a-model-that-is-busy", [], run_id="refused")
    await reach(client, "refused", "waiting")
    await client.submit("on-a-model-that-is-busy", [], run_id="rate-limited")
    await reach(client, "rate-limited", "rate_limit")


async def _leave_calls_in_flight(client: Client, world: World) -> None:
    world.frozen = True
    await client.submit("desk", call("label", "1"), run_id="has-the-place")
    await client.submit("desk", call("export", "E"), run_id="completed-early")
    await client.what_if("batch-done", "what-if-in-flight", step=2)
    await eventually(lambda: {"label 1", "export E"} <= set(world.keys) and world.stuck >= 3)
    await _start(client, "wants-the-place", "tool_limit", call("label", "2"))
    await client.complete(world.keys["export E"], "export E: early")
