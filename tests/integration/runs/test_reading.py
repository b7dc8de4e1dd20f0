"""What an application reads of runs and waits through `Client`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from runkeel import Approval, InvalidQuery, RunDetails, tool
from runkeel.core.jsontext import dumps
from runkeel.testing import Call
from tests.support.agents import agent
from tests.support.desk import desk, orders, script

PAY = ["pay", {"to": "acme", "cents": 5}]
ASK = ["ask", {"question": "Which one?"}]


def delegated(*steps):
    return ["helper", {"task": orders(*steps)}]


async def ids(listing, field="run_id", **filters):
    """Return a field of every item, read two at a time so that every cursor is used."""
    found, after = [], None
    while True:
        page = await listing(after=after, limit=2, **filters)
        found += [getattr(item, field) for item in page.items]
        if (after := page.next_cursor) is None:
            return found


async def test_a_run_is_read_while_its_child_waits_and_after_its_end(start):
    harness = await start(desk, script)
    run = await harness.run(
        orders(delegated(PAY), say="Paid."), requested_by="ann", metadata={"ticket": 7}
    )

    now = await harness.client.get(run.run_id)
    assert (now.status, now.waiting_on, now.result) == ("waiting", "children", None)
    assert (now.usage.steps, now.usage.cost_usd, now.metadata) == (1, "0.0012", {"ticket": 7})
    [wait], [asked] = now.waits, run.approvals
    assert (wait.id, wait.run_id, wait.agent) == (asked.approval_id, run.run_id, "helper")
    assert (wait.arguments, wait.arguments_hash) == (asked.arguments, asked.arguments_hash)
    child = await harness.client.get(wait.child_run_id)
    assert (child.parent_run_id, child.requested_by, child.waits) == (run.run_id, "ann", [wait])
    assert child.wakes_at == wait.expires_at == datetime.fromisoformat(asked.expires_at)

    await harness.client.approve(wait.run_id, wait.id, by="bob", wait=30)
    result = await harness.client.result(run.run_id)

    ended = await harness.client.get(run.run_id)
    assert (ended.status, ended.output, ended.waits) == ("completed", "Paid.", [])
    assert (ended.result, ended.usage) == (result, result.usage)


async def test_no_read_reaches_another_tenant(start):
    harness = await start(desk, script)
    for tenant in ("acme", "globex"):
        await harness.run(orders(PAY, say=tenant), run_id="r", session_id="s", tenant=tenant)
    client = harness.client

    assert await client.get("r") is None
    assert (await client.runs()).items == (await client.waits()).items == []
    assert (await client.session("s")).turns == []
    own = [
        await client.get("r", tenant="acme"),
        await client.runs(tenant="acme", session_id="s"),
        await client.waits(tenant="acme", run_id="r", session_id="s"),
        await client.session("s", tenant="acme"),
    ]
    for reading in own:
        assert "acme" in reading.model_dump_json() and "globex" not in reading.model_dump_json()


async def test_runs_are_filtered_and_a_page_is_not_shifted_by_new_runs(start):
    harness = await start(desk, script)
    client = harness.client
    await harness.run("hi", run_id="plain", batch="b")
    await harness.run(orders(delegated(PAY)), run_id="waits", requested_by="ann", session_id="s")
    middle = (await client.get("waits")).created_at
    await harness.run(orders(PAY), run_id="failed", requested_by="ann", limits={"max_tokens": 1})
    await client.retry("failed", "retry", limits={"max_tokens": 10**6})
    await harness.get("retry")

    assert await ids(client.runs) == ["retry", "failed", "waits", "plain"]
    assert await ids(client.runs, requested_by="ann") == ["retry", "failed", "waits"]
    assert len(await ids(client.runs, requested_by="ann", children=True)) == 4
    assert await ids(client.runs, requested_by="Ann") == []
    assert await ids(client.runs, needs_person=True) == ["retry", "waits"]
    assert await ids(client.runs, status="failed", codes=["max_tokens"]) == ["failed"]
    assert await ids(client.runs, batch="b") == await ids(client.runs, until=middle) == ["plain"]
    assert await ids(client.runs, ended_since=middle) == ["failed"]
    assert await ids(client.runs, session_id="s", since=middle) == ["waits"]

    first = await client.runs(limit=2)
    await harness.run("hi", run_id="newest")
    rest = await client.runs(after=first.next_cursor)
    assert [run.run_id for run in rest.items] == ["waits", "plain"]


async def test_waits_are_filtered_and_each_can_be_settled_from_its_listing(start):
    harness = await start(desk, script)
    client = harness.client
    await harness.run(orders(delegated(PAY)), run_id="a", session_id="s", requested_by="ann")
    await harness.run(orders(ASK), run_id="b", requested_by="bob")
    await harness.run(orders(["send_mail", {"to": "x"}]), run_id="c")

    assert await ids(client.waits, "topic") == ["approval", "question", "unknown"]
    for filters in ({"session_id": "s"}, {"requested_by": "ann"}, {"run_id": "a"}):
        assert await ids(client.waits, **filters) == ["a"]
    assert await ids(client.waits, topic="question", agent="desk") == ["b"]

    approval, question, unknown = (await client.waits()).items
    assert (approval.summary, question.question) == ("Pay acme", "Which one?")
    await client.approve(approval.run_id, approval.id, by="cem", wait=30)
    await client.answer(question.run_id, question.id, "that", wait=30)
    await client.resolve(unknown.run_id, unknown.id, "done", by="cem", wait=30)
    assert await ids(client.waits) == []


async def test_a_wait_says_whose_yes_is_still_missing(start_on_sqlite):
    @tool(approval=Approval(quorum=2, approvers=["ann", "bob", "cem"]))
    def wire(cents: int = 1) -> str:
        """Send money."""
        return "sent"

    harness = await start_on_sqlite(agent(wire), [Call("wire")])
    await harness.approve(await harness.run("go", requested_by="cem"), by="ann")

    [wait] = (await harness.client.waits()).items
    assert (wait.quorum, wait.voters, wait.missing, wait.requested_by) == (2, ["ann"], 1, "cem")
    assert (wait.approvers, wait.defaults) == (["ann", "bob", "cem"], ["/cents"])


async def test_an_erased_run_keeps_its_totals_and_its_unknown_outcome(start_on_sqlite):
    harness = await start_on_sqlite(desk, script)
    await harness.run(orders(["send_mail", {"to": "secret"}]), run_id="r", requested_by="secret")
    await harness.client.erase(run_id="r", wait=30)

    run = await harness.client.get("r")
    assert (run.erased, run.status, run.usage.steps) == (True, "cancelled", 1)
    assert [wait.topic for wait in run.waits] == ["unknown"]
    assert "secret" not in run.model_dump_json()


async def test_any_text_survives_the_way_to_json_and_back(start):
    text = "a\x00b \ud800 \U0001f600"
    harness = await start(desk, script)
    run = await harness.run(orders(["pay", {"to": "a\x00b", "cents": 1}]))
    said = await harness.run({"text": text}, metadata={"key": text})

    for run_id in (run.run_id, said.run_id):
        read = await harness.client.get(run_id)
        assert RunDetails.model_validate(json.loads(dumps(read.model_dump(mode="json")))) == read


BAD_READS = {
    "run_id": lambda client: client.get("a\x00"),
    "tenant": lambda client: client.get("r", tenant=""),
    "tenant: an id": lambda client: client.runs(tenant="*"),
    "status": lambda client: client.runs(status="expected"),
    "codes": lambda client: client.runs(codes="deadline"),
    "since": lambda client: client.runs(since=datetime(2030, 1, 1)),
    "until": lambda client: client.runs(until=timedelta(days=1)),
    "limit": lambda client: client.runs(limit=0),
    "limit: .* 500": lambda client: client.waits(limit=501),
    "limit: .* 100": lambda client: client.session("s", limit=101),
    "requested_by": lambda client: client.waits(requested_by="\ud800"),
    "requester: unknown field": lambda client: client.runs(requester="ann"),
    "topic": lambda client: client.waits(topic="sleep"),
    "session_id": lambda client: client.session(""),
    "that page": lambda client: client.waits(after="[1]"),
    "that page does": lambda client: client.session("s", before="x"),
}


async def test_a_malformed_read_names_its_cause(start_on_sqlite):
    harness = await start_on_sqlite(desk, script)
    for cause, read in BAD_READS.items():
        with pytest.raises(InvalidQuery, match=f"^{cause}"):
            await read(harness.client)
    assert (await harness.client.runs(until=datetime.max.replace(tzinfo=UTC))).items == []
