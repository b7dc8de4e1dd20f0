"""Listings, usage and stories, on both databases."""

import json
from functools import partial

import pytest

from runkeel import RunkeelError
from runkeel.core.entries import (
    ModelCallReserved,
    ModelReplied,
    RunRequested,
    RunResumed,
    RunStarted,
    ToolAttemptFailed,
    ToolStarted,
)
from runkeel.core.request import RunRequest, ToolCallSpec
from runkeel.reports.story import read_story
from runkeel.reports.timeline import retell
from runkeel.store import journal, listings, usage
from runkeel.store.database import Database
from runkeel.store.snapshots import snapshot
from runkeel.store.usage import Dimension
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.support.desk import desk, orders, script, tenants

PAY = ["pay", {"to": "acme", "cents": 1}]


@pytest.fixture
async def harness(database_url):
    model = ScriptedModel(
        lambda conversation: script(conversation) if model.requests[1:] else Reply(status=429)
    )
    async with Harness(desk, model, tenants=tenants, database_url=database_url) as harness:
        yield harness


@pytest.fixture
async def connection(harness, database_url):
    db = Database(database_url)
    async with db.read() as connection:
        yield connection
    await db.close()


async def paged(listing, field):
    """Return a field of every item, read two at a time so that every cursor is used."""
    found, after = [], None
    while True:
        page = await listing(after=after, limit=2)
        found += [getattr(item, field) for item in page.items]
        after = page.next_cursor
        if after is None:
            return found


async def test_pages_filters_and_tenants_give_each_item_once(harness, connection):
    await harness.client.cancel("not-yet-here")
    asked = []
    for name in "abcde":
        tenant = "capped" if name == "e" else "default"
        run = await harness.run(orders(PAY), run_id=name, session_id=name, tenant=tenant)
        asked.append(run)
    await harness.reject(asked[1])

    async def runs(tenants=None, **filters):
        found = await paged(partial(listings.runs, connection, tenants, **filters), "run_id")
        return "".join(found)

    assert await runs() == "edcba"
    assert (await runs(["default"]), await runs(["capped", "x"]), await runs([])) == (
        "dcba",
        "e",
        "",
    )
    assert await runs(status="waiting") == await runs(needs_person=True) == "edca"
    assert (await runs(status="completed"), await runs(agent="helper")) == ("b", "")
    assert (await runs(since=0, until=2**62), await runs(until=1)) == ("edcba", "")
    waits = partial(listings.waits, connection, None)
    assert await paged(waits, "run_id") == list("acde")
    assert await paged(partial(waits, settled=None), "run_id") == list("edcba")
    assert await paged(partial(listings.sessions, connection, None), "session_id") == list("bedca")
    assert await listings.count_open(connection, ["default"]) == {"approval": 3}
    for cursor in ("", "[]", "[1,2]", '["1"]', f"[{2**70}]", "[" * 5000):
        with pytest.raises(RunkeelError, match="page does not exist"):
            await listings.runs(connection, None, after=cursor)

    spent = await usage.spent(connection, None, by=["day", "tenant"])
    assert sum(row.steps for row in spent if row.labels[Dimension.TENANT] == "default") == 5
    assert [row.cost_usd for row in spent if row.labels[Dimension.TENANT] == "capped"] == ["0.0012"]
    ended = await usage.outcomes(connection, None, by=[Dimension.STATUS], since=0)
    assert [group.as_json() for group in ended] == [{"status": "completed", "runs": 1}]


async def test_a_retried_runs_story_keeps_the_first_runs_steps_and_children(harness, connection):
    steps = orders(["helper", {"task": "x"}])
    await harness.run(steps, run_id="first", limits={"max_steps": 1})
    await harness.client.retry("first", "second", limits={"max_steps": 2})
    await harness.get("second")

    story = await read_story(connection, "default", "second")
    assert json.loads(json.dumps(story.as_json())) == story.as_json()
    # After the 429, the run waits only if its pause is not over by the time it is to go on.
    assert [moment.kind for moment in story.timeline if moment.kind != "waiting"] == [
        *("request", "model_failed", "step", "call", "child", "returned", "result"),
        *("stopped", "finished", "retried", "step", "finished"),
    ]
    assert [(child.agent, child.cost_usd) for child in story.children] == [("helper", "0.0012")]
    assert (story.output, story.error, story.cost_usd) == ("You said: x", None, "0.0036")
    assert await read_story(connection, "other", "second") is None


async def test_a_story_has_no_wait_that_was_asked_after_its_timeline_was_read(
    harness, database_url, monkeypatch
):
    run = await harness.run(orders(PAY, ["pay", {"to": "globex", "cents": 2}]))
    read, db = journal.read, Database(database_url)

    async def read_and_let_the_run_go_on(*arguments):
        entries = await read(*arguments)
        monkeypatch.undo()
        await harness.approve(run)
        return entries

    monkeypatch.setattr(journal, "read", read_and_let_the_run_go_on)
    for verdicts in ([None], ["approve", None]):
        async with snapshot(db) as connection:
            story = await read_story(connection, "default", run.run_id)
        asked = [moment.wait_id for moment in story.timeline if moment.kind == "asked"]
        assert [wait.id for wait in story.waits] == asked
        assert [wait.verdict for wait in story.waits] == verdicts
    await db.close()


def test_a_takeover_and_the_call_that_it_cut_off_are_told():
    entries = [
        RunRequested(request=RunRequest(tenant="t", run_id="r", agent="a", input="x")),
        RunStarted(definition=""),
        ModelCallReserved(model="m", input_tokens=1, output_tokens=1),
        ModelReplied(
            model="m", text="I will mail.", calls=[ToolCallSpec("1", "mail", "{broken", "write")]
        ),
        ToolStarted(call_id="1.1", effect="write"),
        RunResumed(reason="takeover", worker="second"),
        ToolAttemptFailed(call_id="1.1", reason="cut_off"),
    ]
    _, timeline = retell(entries)
    assert (timeline[1].text, timeline[2].arguments) == ("I will mail.", "{broken")
    assert [moment.headline for moment in timeline if moment.trouble] == [
        "taken over by second",
        "mail: no result (cut off)",
    ]


async def test_in_json_a_moment_has_the_fields_of_its_kind_even_when_they_are_null(
    harness, connection
):
    await harness.run(orders(["echo", {"text": "x"}]), run_id="plain")
    story = await read_story(connection, "default", "plain")
    fields = {moment["kind"]: list(moment) for moment in story.as_json()["timeline"]}
    common = ["at", "step", "kind", "headline", "text", "seconds", "cost_usd", "trouble"]
    assert fields["request"] == common
    assert fields["call"] == [*common, "arguments", "call", "tool", "effect"]
    assert fields["result"] == [*common, "outcome", "state", "call", "tool"]
