"""A plain JSON request on NATS becomes a durable run, an approval and a result.

The caller here is a stock NATS client. Only the model's stand-in comes from runkeel.
"""

import json
from decimal import Decimal

import asyncpg
import pytest
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent

from runkeel.testing import Reply, ScriptedModel
from runkeel_examples.workshop_script import script as workshop
from tests.support.stock_clients import StockNats
from tests.support.workers import Worker, eventually

pytestmark = pytest.mark.blank_database

REQUEST = {
    "run_id": "order:42/close.1",
    "agent": "workshop",
    "input": "Go ahead and close TW-A-02.",
    "metadata": {"ticket": 7},
    "reply_to": "caller",
    "progress": True,
}
# Three steps of gpt-5.4-mini, each of 200 input, 800 cached and 100 output tokens.
COST = 3 * (200 * Decimal("0.75") + 800 * Decimal("0.075") + 100 * Decimal("4.5")) / 10**6


def script(conversation):
    if len(model.requests) == 1:
        return Reply(status=429)
    said = workshop(conversation)
    reply = {"text": said} if isinstance(said, str) else {"calls": [said]}
    return Reply(input_tokens=1000, cached_tokens=800, output_tokens=100, **reply)


model = ScriptedModel(script)


async def test_a_request_and_its_approval_sent_twice_give_one_run_one_effect_and_one_cost(
    nats, postgres_url, namespace
):
    caller = StockNats(nats.url, namespace)

    async def send(command, fields):
        await caller.publish(command, json.dumps(fields).encode())

    async def events(name, at_least=1):
        found = [json.loads(body) for body in await caller.events()]
        found = [event for event in found if event["type"] == f"runkeel.{name}"]
        return found if len(found) >= at_least else []

    async def rows(query):
        connection = await asyncpg.connect(postgres_url)
        try:
            return [tuple(row) for row in await connection.fetch(query)]
        finally:
            await connection.close()

    def totals(worker):
        names = ("steps", "retries", "cost_usd", "runs")
        return [worker.metric(f"runkeel_{name}_total", agent="workshop") for name in names]

    where = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    with model.serve() as url:
        first, second = (Worker("runkeel_examples.workshop", model_url=url, **where) for _ in "12")
        with first.migrate():
            await send("run", REQUEST)
            await send("run", dict(reversed(REQUEST.items())))
            [asked] = await eventually(lambda: events("approval.requested"))
            assert asked["data"]["tool"] == "close_card"
            assert asked["data"]["arguments"]["card_id"] == "TW-A-02"
            assert await rows("SELECT to_regclass('workshop_closures')") == [(None,)]
            await eventually(lambda: totals(first)[0] == 2)
            before = totals(first)

        # The worker that asked is dead, and another takes the decision.
        with second:
            decision = {"run_id": REQUEST["run_id"], "verdict": "approve", "by": "finance"}
            for _ in range(2):
                await send("decide", decision | {"approval_id": asked["data"]["approval_id"]})
            await eventually(lambda: events("run.finished"))
            await send("run", REQUEST)
            results = await eventually(lambda: events("run.finished", at_least=2))
            await eventually(lambda: totals(second)[3])
            steps, retries, cost, runs = map(sum, zip(before, totals(second), strict=True))

    assert len({result["id"] for result in results}) == 1
    result = results[0]["data"]
    assert (result["status"], result["metadata"]) == ("completed", {"ticket": 7})
    assert result["output"].startswith("Card TW-A-02 is closed.")
    assert [(x["tool"], x["outcome"]) for x in result["effects"]] == [("close_card", "done")]
    assert await rows("SELECT card_id, run_id FROM workshop_closures") == [
        ("TW-A-02", REQUEST["run_id"])
    ]
    assert len(model.requests) == 4

    usage = result["usage"]
    assert (usage["steps"], usage["retries"], Decimal(usage["cost_usd"])) == (3, 1, COST)
    assert await rows("SELECT steps, cost FROM runkeel_runs") == [(3, COST * 10**9)]
    assert await rows("SELECT sum(steps), sum(cost) FROM runkeel_charges") == [(3, COST * 10**9)]
    assert (steps, retries, cost, runs) == (3, 1, pytest.approx(float(COST)), 1)

    published = {}
    for body in await caller.events():
        event, parsed = json.loads(body), JSONFormat().read(CloudEvent, body)
        # The SDK would invent a missing id.
        assert (parsed.get_id(), parsed.get_subject()) == (event["id"], REQUEST["run_id"])
        assert parsed.get_data() == event["data"]
        published[event["id"]] = event
    with_sorted_sets = sorted(published.values(), key=lambda event: event["sequence"])
    assert [event["type"].removeprefix("runkeel.") for event in with_sorted_sets] == [
        *("run.started", "step.finished", "approval.requested", "approval.decided"),
        *("step.finished", "step.finished", "run.finished"),
    ]
    assert {json.loads(body)["id"] for body in await caller.replies("caller")} == set(published)
