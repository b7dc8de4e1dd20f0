"""The AsyncAPI document and the guide describe what really passes through the broker."""

import asyncio
import json
import os
import re

import nats as stock
import pytest
import yaml
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from jsonschema import Draft7Validator

from runkeel import Rejected, Schedule, Tenant, ToolContext, tool
from runkeel.messages.asyncapi import document
from runkeel.messages.catalog import COMMAND_MODELS, RunCommand
from runkeel.messages.events import EVENT_MODELS
from runkeel.messages.live import LIVE_MODELS
from runkeel.messages.reading import read_command
from runkeel.testing import Call, Harness, ScriptedModel
from tests.integration.data.agents import do
from tests.integration.data.site import runkeel
from tests.support.agents import agent
from tests.support.programs import NODE_MODULES, find
from tests.support.workers import PATIENCE, ROOT, eventually

GUIDE = (ROOT / "docs/reference/commands-and-events.md").read_text()


def at(described, reference):
    for part in reference.split("/")[1:]:
        described = described[part]
    return described


def fits(described, address, message):
    """Whether exactly one message of the channel at that address describes it."""
    [channel] = (x for x in described["channels"].values() if x["address"] == address)
    payloads = (at(described, x["$ref"])["payload"] for x in channel["messages"].values())
    schema = {"components": described["components"], "oneOf": list(payloads)}
    return Draft7Validator(schema).is_valid(message)


async def test_every_command_and_event_on_the_wire_matches_its_schema(postgres_url, nats, new_site):
    site = await new_site(postgres_url, nats.url).prepare()
    client, described, traffic = site.client, document(site.namespace, "nats"), []

    async def record(message):
        traffic.append((message.subject, message.data))

    tap = await site.enter_async_context(await stock.connect(nats.url))
    subscription = await tap.subscribe(f"{site.namespace}.>", cb=record)
    await tap.flush()
    tenants = {"default": Tenant(), "poor": Tenant(budget_usd="0.05")}
    stuck = Schedule("stuck", agent="clerk", input=[do("refund", order="2")], every=1)
    async with site.serving(tenants=tenants, schedules=[stuck]):
        await site.event("schedule.skipped")
        await client.pause_schedule("stuck", by="k", wait=PATIENCE)
        gated = json.dumps([do("refund", order="1")])
        steps = [do("helper", task=gated), do("ask", question="?"), do("ship", order="1")]
        steps.append(do("export"))
        await client.submit("clerk", steps, run_id="r", progress=True, session_id="s")
        await client.approve(
            "r", (await site.event("approval.requested", run_id="r"))["approval_id"], by="k"
        )
        await client.answer("r", (await site.event("question.asked"))["question_id"], "yes")
        await client.resolve("r", (await site.event("outcome.unknown"))["call_id"], "done", by="k")
        completion = {"idempotency_key": (await site.event("call.deferred"))["idempotency_key"]}
        body = json.dumps(completion | {"result": "a file"}).encode()
        await tap.publish(f"{site.namespace}.commands.complete", body)  # As a stock client does.
        assert (await site.event("run.finished", run_id="r"))["output"] == "a file"
        await client.submit("clerk", [do("write_off", order="1")], run_id="two")
        asked = await site.event("approval.requested", run_id="two")
        await client.approve("two", asked["approval_id"], by="k")
        await site.event("approval.voted")
        await site.run(steps, run_id="short", limits={"max_steps": 1}, dry_run=True)
        await client.retry("short", "again", wait=PATIENCE)
        await client.what_if("short", "tried", wait=PATIENCE)
        await site.event("run.finished", run_id="tried")
        await client.submit("clerk", "x", run_id="late", not_before="2999-01-01T00:00:00Z")
        await client.cancel("late", wait=PATIENCE)
        with pytest.raises(Rejected):
            await client.run("nobody", "x")
        await site.run({"repeat": "long ", "times": 250_000})
        for _ in range(6):
            await site.run({"repeat": "long ", "times": 3000}, tenant="poor")
        await site.event("budget.warning")
        await client.credit(since="2000-01-01T00:00:00Z", by="k", tenant="poor", wait=PATIENCE)
        pause_id = await client.pause(agent="clerk", by="k", tenant="poor", wait=PATIENCE)
        await client.resume(pause_id, by="k", tenant="poor", wait=PATIENCE)
        await site.erase(run_id="late")
        await client.submit("clerk", "x", run_id="late", not_before="2999-01-01T00:00:00Z")
        await site.event("run.finished", erased=True)

    channels = {x["address"] for x in described["channels"].values() if "parameters" not in x}
    await tap.flush()
    await eventually(lambda: not subscription.pending_msgs)
    assert {subject for subject, _ in traffic} == channels
    for subject, body in traffic:
        message = json.loads(body)
        assert fits(described, subject, message), body[:2000]
        if ".events." in subject:
            assert fits(document("runkeel", "kafka"), "runkeel.events", message)
            assert JSONFormat().read(CloudEvent, body).get_id() == message["id"]
            known = described["components"]["schemas"][_model_of(message).__name__]["properties"]
            echoed = message["type"] == "runkeel.command.rejected"
            assert echoed or message["data"].keys() <= known.keys()


async def test_every_live_message_matches_its_schema():
    @tool(effect="read")
    def look(ctx: ToolContext) -> str:
        """Say how it is going."""
        ctx.progress("half way")
        return "found"

    async with Harness(agent(look), ScriptedModel([Call("look"), "Done."])) as harness:
        await harness.run("go", stream=True, reply_to="chat")
    assert {message.name for message in harness.live} == LIVE_MODELS.keys()
    for body in harness._broker.published_live:
        assert fits(document(), "runkeel.live.{token}", json.loads(body))
        assert JSONFormat().read(CloudEvent, body).get_subject()


def _model_of(event):
    return EVENT_MODELS[event["type"].removeprefix("runkeel.")]


RUN = {"run_id": "r", "agent": "a", "input": "x"}


@pytest.mark.parametrize(
    ("name", "command", "valid"),
    [
        ("run", RUN | {"tenant": None, "limits": {"max_cost_usd": "0.5"}}, True),
        ("run", {"specversion": "1.0", "data": RUN}, True),
        ("run", {"specversion": "1.0", "data": {"run_id": "r"}}, False),
        ("run", RUN | {"input": None}, False),
        ("run", RUN | {"dryrun": True}, False),
        ("run", RUN | {"run_id": "a b"}, False),
        ("run", RUN | {"limits": {"max_steps": 0}}, False),
        ("erase", {"run_id": None, "session_id": "s"}, True),
        ("erase", {"run_id": "r", "session_id": "s"}, False),
        ("erase", {}, False),
        ("complete", {"idempotency_key": "0" * 32, "result": False, "error": None}, True),
        ("complete", {"idempotency_key": "0" * 32, "result": None}, False),
        ("complete", {"idempotency_key": "0" * 32, "result": 1, "error": "no"}, False),
        ("complete", {"idempotency_key": "job-7", "error": "no"}, False),
    ],
)
def test_the_schema_and_the_worker_agree_on_what_is_a_command(name, command, valid):
    try:
        taken = bool(read_command(name, json.dumps(command).encode()))
    except Rejected:
        taken = False
    assert fits(document(), f"runkeel.commands.{name}", command) == taken == valid


async def test_the_command_prints_the_document_and_no_secret():
    done = await runkeel("asyncapi", "--yaml", broker_url="rediss://a:hunter2@b", namespace="shop")
    assert yaml.safe_load(done.stdout) == document("shop", "redis")
    assert "hunter2" not in done.stdout


def test_the_guide_names_every_message_and_its_example_is_valid():
    for name in (*COMMAND_MODELS, *EVENT_MODELS, *RunCommand.model_fields):
        assert f"`{name}`" in GUIDE
    [example] = re.findall(r"```json\n(.*?)```", GUIDE, re.DOTALL)
    assert fits(document(), "runkeel.events.run.finished", json.loads(example))


async def test_the_guides_node_publisher_and_subscriber_work(postgres_url, nats, new_site):
    site = await new_site(postgres_url, nats.url).prepare()
    (site.folder / "node_modules").symlink_to(NODE_MODULES)
    for name, code in re.findall(r'```js title="(.*?)"\n(.*?)```', GUIDE, re.DOTALL):
        (site.folder / name).write_text(code)
    env = os.environ | {"RUNKEEL_BROKER_URL": nats.url, "RUNKEEL_NAMESPACE": site.namespace}

    def node(*arguments):
        return asyncio.create_subprocess_exec(
            find("node"), *arguments, cwd=site.folder, env=env, stdout=asyncio.subprocess.PIPE
        )

    async with site.serving(), asyncio.timeout(PATIENCE):
        assert await (await node("publish.mjs", "clerk", "Where is order 42?")).wait() == 0
        subscriber = await node("subscribe.mjs")
        try:
            assert await subscriber.stdout.readline() == b"ticket-42 completed Where is order 42?\n"
        finally:
            if subscriber.returncode is None:
                subscriber.kill()
            await subscriber.wait()
