"""The waits and states that release 0.2.0 added open in every later release, and go on.

Each test finds the database as if its worker had been killed an hour ago.
"""

import json

import pytest
from starlette.requests import Request

from runkeel.evaluation.sent_requests import SentRequests
from runkeel.store import runs, sent_decisions
from runkeel.store.sent_decisions import Fate
from tests.compatibility.databases import STORED, engine_of, restore
from tests.compatibility.waits_program import PREAMBLE, World, harness_on
from tests.compatibility.waits_recording import (
    IN_OUTAGE,
    OLD_MOTTO,
    console_logins,
    reach,
)

pytestmark = pytest.mark.blank_database

RELEASES = sorted(folder.name for folder in STORED.iterdir() if folder.name != "0.1.0")
NEW_MOTTO = "Be brief."

# What the model has been told by the end of each run that needs nobody's help.
GO_ON_ALONE = {
    "short-sleep": ["awake"],
    "backing-off": ["quote Q: done"],
    "beyond-rate": ["remind 2: done"],
    "has-the-place": ["label 1: done"],
    "wants-the-place": ["label 2: done"],
    "completed-early": ["export E: early"],
    "what-if-in-flight": ["ship B: done"],
    **{run_id: [] for run_id in ("late", "streamed", "refused", "rate-limited", *IN_OUTAGE)},
}
STILL_WAIT_ON = {
    "deferred": "deferred",
    "interrupting": "deferred",
    "pinned": "deferred",
    "with-upload": "deferred",
    "long-sleep": "sleep",
    "voted": "approval",
    "paused": "pause",
    "deferred-in-vain": "unknown",
}


@pytest.mark.parametrize("release", RELEASES)
async def test_every_stored_wait_is_carried_to_its_end(release, database_url):
    stored = STORED / release / f"{engine_of(database_url)}-waits.sql"
    then = await restore(stored, database_url)
    world = World(NEW_MOTTO)
    async with harness_on(database_url, world) as harness:
        for run_id, results in GO_ON_ALONE.items():
            assert (await seen_by(harness, run_id))["results"] == results, run_id
        waiting_on = {run_id: (await harness.get(run_id)).waiting_on for run_id in STILL_WAIT_ON}
        assert waiting_on == STILL_WAIT_ON

        await complete_the_deferred_calls(harness, then["keys"])
        await deliver_the_second_yes(harness, then["decision"])
        await end_the_other_waits(harness, then["pause_id"])
        await check_turns_and_versions(harness)
        await check_the_stream(harness)
        await check_the_batch_and_the_other_ended_runs(harness)
        await check_the_schedules(harness)
        await check_the_uploads(harness, then["upload"])
        await check_the_instructions_and_requests(harness)
        await check_the_login(harness, then["cookie"])

    # Two idempotent calls were cut off. The export's result had already come, so only the label
    # is printed again, under the key that it had.
    first_time = ["book B", "label 2", "pay V by ann and bob", "remind 2", "ship P"]
    assert sorted(world.effects) == sorted(["label 1", *first_time])
    assert world.keys["label 1"] == then["keys"]["label 1"]


async def seen_by(harness, run_id: str) -> dict:
    """Return what the model had seen when it answered in a run."""
    return seen_in((await reach(harness.client, run_id, "completed")).output)


def seen_in(answer: str) -> dict:
    return json.loads(answer.removeprefix(PREAMBLE))


async def complete_the_deferred_calls(harness, keys: dict[str, str]) -> None:
    for order in "DCIPU":
        await harness.client.complete(keys[f"export {order}"], f"export {order}: ready")
    assert (await seen_by(harness, "deferred"))["results"] == ["export D: ready"]
    [of_the_child] = (await seen_by(harness, "deferred-in-child"))["results"]
    assert seen_in(of_the_child)["results"] == ["export C: ready"]


async def deliver_the_second_yes(harness, decision: dict) -> None:
    async def fates():
        async with harness._db.read() as connection:
            sent = await sent_decisions.on_waits(connection, [decision["approval_id"]])
        return [each.fate for each in sent]

    [approval] = (await harness.client.get("voted")).waits
    assert (approval.voters, approval.missing, approval.requested_by) == (["ann"], 1, "cem")
    assert await fates() == [Fate.PENDING]
    await harness.client.send("decide", decision)
    assert (await seen_by(harness, "voted"))["results"] == ["pay V by ann and bob: done"]
    assert await fates() == [Fate.APPLIED]


async def end_the_other_waits(harness, pause_id: str) -> None:
    await harness.resume(pause_id)
    assert (await seen_by(harness, "paused"))["results"] == ["ship P: done"]
    await harness.resolve(await harness.get("deferred-in-vain"), "done", result="found")
    assert (await seen_by(harness, "deferred-in-vain"))["results"] == ["found"]
    assert (await harness.cancel(await harness.get("long-sleep"))).status == "cancelled"


async def check_turns_and_versions(harness) -> None:
    turns = {"late": 2, "interrupting": 2, "queued-turn": 3}
    assert {run_id: (await seen_by(harness, run_id))["turns"] for run_id in turns} == turns
    interrupted = await harness.client.get("interrupted")
    assert (interrupted.code, interrupted.result.interrupted_by) == ("interrupted", "interrupting")

    await harness.run([], run_id="after-the-pinned", session_id="canary")
    for run_id in ("pinned", "after-the-pinned"):
        assert (await seen_by(harness, run_id))["instructions"] == "Be the canary."
        assert (await harness.get(run_id)).agent_version == "v2"


async def check_the_stream(harness) -> None:
    """The reply that was cut off is charged, and a reader gets the whole of a second attempt."""
    run = await harness.get("streamed")
    deltas = [each.data for each in harness.live if each.name == "text.delta"]
    assert {delta["attempt"] for delta in deltas} == {2}
    assert "".join(delta["text"] for delta in deltas) == run.output
    assert run.usage.estimated


async def check_the_batch_and_the_other_ended_runs(harness) -> None:
    client = harness.client
    await client.retry("batch-fatal", "batch-retried")
    assert (await seen_by(harness, "batch-retried"))["results"] == ["book B: done"]
    codes = {run.run_id: run.code for run in (await client.runs(batch="night")).items}
    assert codes == {"batch-done": None, "batch-fatal": "tool_failed", "batch-retried": None}

    what_if = await client.get("what-if")
    assert (what_if.what_if_of, what_if.agent_version) == ("batch-done", "v2")
    assert (await client.get("erased")).erased


async def check_the_schedules(harness) -> None:
    """The hourly one makes up for the tick that it missed, and the yearly one is still paused."""
    hourly, yearly = await harness.schedules()
    assert (await seen_by(harness, hourly.last_run_id))["results"] == []
    assert (yearly.state, yearly.last_run_id) == ("paused", "triggered")
    await harness.resume_schedule("yearly")
    assert all(schedule.next_tick for schedule in await harness.schedules())


async def check_the_uploads(harness, unused: str) -> None:
    await harness.run([], run_id="with-old-upload", attachments=[{"type": "file", "url": unused}])
    assert (await seen_by(harness, "with-upload"))["has_file"]
    assert (await seen_by(harness, "with-old-upload"))["has_file"]


async def check_the_instructions_and_requests(harness) -> None:
    """A run keeps the instructions that were written for it, and its requests can be shown."""
    assert (await seen_by(harness, "deferred"))["instructions"] == OLD_MOTTO
    assert (await seen_by(harness, "queued-turn"))["instructions"] == NEW_MOTTO
    async with harness._db.read() as connection:
        for run_id in ("deferred", "interrupting", "with-upload", "streamed"):
            row = await runs.find(connection, "default", run_id)
            requests = await SentRequests.of_run(connection, row)
            first = await requests.read(requests.calls[0])
            assert first.differences == [], run_id
            assert OLD_MOTTO in first.body.decode()


async def check_the_login(harness, cookie: str) -> None:
    request = Request({"type": "http", "headers": [(b"cookie", cookie.encode())]})
    visitor = await console_logins(harness._db).identify(request)
    assert visitor.user.name == "bob"
