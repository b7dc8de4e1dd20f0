"""The record gives each request to a model again, byte for byte."""

import asyncio
import json
import random
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from pydantic import BaseModel
from sqlalchemy import delete, func, update

from runkeel import HostedTool, Limits, Memory, Model, Tenant, ToolContext, tool
from runkeel.core.entries import ModelCallReserved, ModelCallWithdrawn, ModelReplied
from runkeel.definitions.tool import Toolkit
from runkeel.engine.worker import retention
from runkeel.evaluation.sent_requests import NotKnown, SentRequests
from runkeel.store import tables
from runkeel.testing import Call, Reply
from tests.integration.debugging.helpers import (
    assert_all_are_exact,
    requests_of,
    stored_forms,
    whole_database,
)
from tests.support.agents import MODEL, agent, echo, paying
from tests.support.databases import database_of
from tests.support.workers import PATIENCE

SECRET = "Tordenskjolds gate 9"
AWKWARD = 'é "quoted" \\ \x00 \u2028 🙂'
both_apis = pytest.mark.parametrize("api", ["chat", "responses"])


class Notes(BaseModel):
    address: str = ""


class Answer(BaseModel):
    text: str


@tool(effect="read", available=lambda state: bool(state.address))
async def track() -> str:
    """Say where the parcel is."""
    return "On its way. " * 60


class Lookups(Toolkit):
    @asynccontextmanager
    async def open(self):
        yield [echo]


def for_the_customer(ctx: ToolContext) -> str:
    return f"Help the customer at {ctx.state.address or 'no address'}. {AWKWARD}"


def remembering(*tools, **options):
    return agent(*tools, state=Notes, memory=Memory(writable=["address"]), **options)


@both_apis
async def test_a_request_is_the_same_after_the_code_has_changed(database_url, start, api):
    model = replace(MODEL, api=api, temperature=0.2, settings={"top_p": 0.9})
    before = agent(paying([], approval=True), Lookups(), model=model, instructions=AWKWARD)
    script = [Reply(calls=[Call("pay", cents=1)], reasoning="hm"), {"text": "Paid."}]
    harness = await start(before, script, database_url=database_url)
    waiting = await harness.run(AWKWARD.replace("\x00", ""))

    after = agent(paying([], approval=True), model=model, instructions="New.", output=Answer)
    await harness.restart(after)
    assert (await harness.approve(waiting)).status == "completed"
    await harness.restart(agent(name="another"))

    first, second = await assert_all_are_exact(harness)
    assert b"echo" in first.body and b"New." not in first.body
    assert b"echo" not in second.body and b"New." in second.body


@both_apis
async def test_each_attempt_of_a_step_has_its_own_request(start, api):
    backup = Model("gemini-3-pro", api="chat", max_output_tokens=500)
    model = replace(MODEL, api=api, retries=1, fallbacks=[backup])

    def script(conversation):
        if not conversation.results:
            return Reply(calls=[Call("echo", text="a")], reasoning="private")
        return Reply(status=500) if conversation.body["model"] == MODEL.name else "Done."

    harness = await start(agent(echo, model=model), script)
    await harness.run("go", stream=True, reply_to="me")

    sent = await assert_all_are_exact(harness)
    assert [(each.call.step, each.call.attempt, each.call.outcome[:6]) for each in sent] == [
        (1, 1, "answer"),
        (2, 1, "failed"),
        (2, 2, "failed"),
        (2, 3, "answer"),
    ]
    last = json.loads(sent[-1].body)
    assert (last["stream"], last["max_tokens"]) == (True, 500)
    assert b"thought_signature" in sent[-1].body


@pytest.mark.parametrize(
    "complaint",
    [
        "roles must alternate",
        "streaming is not supported",
        pytest.param("use max_completion_tokens", marks=pytest.mark.slow),
        pytest.param("stream_options is not known", marks=pytest.mark.slow),
        pytest.param("missing reasoning_content", marks=pytest.mark.slow),
    ],
)
async def test_what_a_server_taught_the_worker_is_in_the_record(start, complaint):
    replies = [Call("remember", address="A"), Reply(status=400, text=complaint), "Done."]
    model = replace(MODEL, max_output_tokens=100)
    harness = await start(remembering(model=model), lambda _: replies.pop(0))
    assert (await harness.run("go", stream=True, reply_to="me")).output == "Done."

    _, refused, adjusted = await assert_all_are_exact(harness)
    assert refused.body != adjusted.body


@both_apis
async def test_attachments_and_uploads_are_given_as_they_were_sent(start, api):
    harness = await start(agent(model=replace(MODEL, api=api)), lambda _: "Seen.")
    upload = await harness.upload(b"%PDF a claim", filename="claim.pdf")
    attachments = [
        {"type": "file", "url": upload},
        {"type": "image", "url": "data:image/png;base64,AAAA"},
    ]
    await harness.run("look", session_id="s", attachments=attachments)
    await harness.run("again", session_id="s")

    for sent in await assert_all_are_exact(harness):
        assert b"JVBERiBhIGNsYWlt" in sent.body


def random_replies(draw):
    """Return a script that does whatever its request allows, and sometimes fails."""

    def script(conversation):
        if conversation.instructions.startswith("Summarise"):
            return "They talked."
        calls = {
            "echo": Call("echo", text=AWKWARD * draw.randrange(90)),
            "remember": Call("remember", address=f"Road {draw.randrange(3)}"),
            "track": Call("track"),
            "hand_over_to_expert": Call("hand_over_to_expert"),
        }
        offered = [call for name, call in calls.items() if name in conversation.tools]
        failures = [
            Reply(status=500),
            Reply(status=400, text="the maximum context length was exceeded"),
            Reply(status=400, text="invalid messages"),
        ]
        choices = [
            "An answer. " * draw.randrange(1, 60),
            draw.choice(failures),
            *(Reply(calls=[call], reasoning="hm") for call in offered),
        ]
        return draw.choice(choices)

    return script


async def test_any_conversation_is_given_exactly(start):
    sent = []
    for seed, (api, name) in enumerate(
        [("chat", "m"), ("responses", "m"), ("chat", "mistral-7b"), ("chat", "bedrock")]
    ):
        draw = random.Random(seed)
        small = replace(MODEL, name=name, api=api, context_window=2000, retries=0)
        model = replace(small, fallbacks=[replace(small, name="deepseek-chat", api="chat")])
        expert = agent(name="expert", model=model, instructions="Be an expert.")
        front = remembering(
            track,
            Lookups(),
            model=model,
            instructions=for_the_customer,
            handoffs=[expert],
            limits=Limits(max_steps=6, max_cost_usd=1),
        )
        tenants = {"default": Tenant(budget_usd=10)}
        harness = await start(front, random_replies(draw), tenants=tenants)
        for turn in range(8):
            streaming = {"stream": True, "reply_to": "me"} if draw.random() < 0.5 else {}
            run = await harness.run(f"Turn {turn}", session_id="s", **streaming)
            if run.status == "failed" and draw.random() < 0.5:
                await harness.client.retry(run.run_id, f"retry-{turn}", limits={"max_steps": 9})
                await harness.get(f"retry-{turn}")
        sent += await assert_all_are_exact(harness)

    everything = b"".join(each.body for each in sent)
    for sign in (b"Summarise this", b"Summary of the", b"Be an expert", b"On its way", b"deepseek"):
        assert sign in everything


async def test_a_plan_follows_a_runs_own_instructions(start):
    own = ["Mine.", ""]
    planner = agent(instructions=lambda ctx: own.pop(), plan=True, limits=Limits(max_steps=2))
    harness = await start(planner, [Call("write_plan", items=["Look"]), "Done."])
    await harness.run("one")
    await harness.run("two")
    assert b"Your plan" in (await assert_all_are_exact(harness))[-1].body


async def test_a_what_if_has_its_originals_requests_and_then_its_own(start):
    script = [Call("remember", address="A"), "Noted."]
    harness = await start(remembering(instructions="Old."), lambda asked: script[asked.step % 2])
    await harness.run("before", session_id="s")
    await harness.run("go", run_id="r", session_id="s")
    await harness.restart(remembering(instructions="New."))
    await harness.get(await harness.client.what_if("r", "tried", step=2))

    copied, own = await requests_of(harness, "tried")
    assert [copied.body, own.body] == harness.model.received[2::2]
    assert copied.differences == own.differences == []


async def test_a_child_has_requests_of_its_own(start):
    def script(conversation):
        delegates = "clerk" in conversation.tools and not conversation.results
        return Call("clerk", task="look") if delegates else "Done."

    harness = await start(agent(agent(name="clerk", instructions="Look.")), script)
    await harness.run("go")
    assert len(await assert_all_are_exact(harness)) == 3


async def test_a_definition_is_stored_once_for_all_runs_and_workers(database_url, start):
    desk = agent(echo, instructions=lambda ctx: f"You serve {ctx.run_id}.")
    harness = await start(desk, [Call("echo", text="a"), "Done."], database_url=database_url)
    for number in range(10):
        await harness.client.submit("agent", "go", run_id=f"first-{number}")
    await harness.get("first-9")
    await harness.restart()
    await harness.run("go")

    [form] = await stored_forms(harness)
    assert "You serve" not in form
    assert (await whole_database(harness)).count("Return the text.") == 1


async def test_a_form_that_a_failover_lost_is_stored_again(start):
    harness = await start(agent(), ["Done."])
    await harness.run("go", run_id="before")
    async with database_of(harness).write() as connection:
        await connection.execute(delete(tables.request_forms))
    with pytest.raises(NotKnown, match="missing from the database"):
        await requests_of(harness, "before")

    database_of(harness).failed_at = 0
    await harness.run("go")
    await assert_all_are_exact(harness)


async def test_a_call_that_a_crash_cut_off_has_its_request(start):
    called = asyncio.Event()

    async def script(conversation):
        if not called.is_set():
            called.set()
            await asyncio.Future()
        return "Done."

    harness = await start(agent(), script)
    await harness.client.submit("agent", "go", run_id="r")
    await called.wait()
    [in_flight] = await requests_of(harness, "r")
    assert in_flight.call.outcome == "no reply yet"

    await harness.restart()
    await harness.get("r")
    outcomes = [each.call.outcome for each in await assert_all_are_exact(harness)]
    assert outcomes == ["failed: cut_off", "answered"]


async def test_no_credential_is_stored_or_shown(start):
    connector = HostedTool(
        "mcp",
        may_act=True,
        settings={
            "server_label": "crm",
            "server_url": "https://hush-1@127.0.0.1/hush-2?k=hush-3",
            "authorization": "hush-4",
            "headers": {"X-Team": "hush-5"},
        },
    )
    model = Model(
        "m",
        api_key="hush-6-the-key",
        headers={"X-Key": "hush-7"},
        hosted_tools=[connector],
        settings={
            "api_key": "hush-8",
            "metadata": {"again": "hush-6-the-key", "access_token": "hush-9"},
            "prompt_cache_key": "desk",
        },
    )
    harness = await start(agent(model=model), ["Done."])
    await harness.run("go", run_id="r")

    [sent] = await requests_of(harness, "r")
    assert harness.model.received[0].count(b"hush") == 8
    assert "hush" not in sent.body.decode() + await whole_database(harness)
    body = json.loads(sent.body)
    assert body["tools"][0]["server_url"] == "https://127.0.0.1/[secret]"
    assert (body["tools"][0]["server_label"], body["prompt_cache_key"]) == ("crm", "desk")
    assert "[secret]" in sent.differences[0]


async def test_an_erased_turn_is_gone_from_the_requests_of_later_turns(database_url, start):
    def script(conversation):
        is_new = conversation.input != "again" and not conversation.results
        return Call("remember", address=SECRET) if is_new else "Noted."

    desk = remembering(instructions=for_the_customer)
    harness = await start(desk, script, database_url=database_url)
    await harness.run(f"I live at {SECRET}", run_id="first", session_id="s")
    await harness.run("again", run_id="second", session_id="s")
    assert (await assert_all_are_exact(harness))[-1].body.count(SECRET.encode()) >= 4

    await harness.client.erase(run_id="first", wait=PATIENCE)

    with pytest.raises(NotKnown, match="erased or purged"):
        await requests_of(harness, "first")
    [later] = await requests_of(harness, "second")
    assert SECRET not in later.body.decode() + await whole_database(harness)
    assert json.loads(later.body)["messages"][1]["content"] == "again"
    assert [difference[:24] for difference in later.differences] == [
        "The instructions went wi",
        "Earlier turns of the ses",
        "The summary of the state",
    ]


async def test_retention_takes_a_runs_requests_and_leaves_newer_ones_readable(start):
    harness = await start(agent(), lambda _: "Noted.")
    await harness.run(SECRET, run_id="old", session_id="s")
    await harness.advance(7200)
    await harness.run("again", run_id="new", session_id="s")
    assert await retention.purge(database_of(harness), 3600) == 1

    with pytest.raises(NotKnown, match="erased or purged"):
        await requests_of(harness, "old")
    [new] = await requests_of(harness, "new")
    assert SECRET.encode() not in new.body
    assert "purged" in new.differences[0]


async def test_an_upload_that_is_gone_and_a_changed_record_are_both_noticed(start):
    harness = await start(agent(), lambda _: "Seen.")
    upload = await harness.upload(b"a photo", filename="a.png")
    await harness.run("look", run_id="photo", attachments=[{"type": "image", "url": upload}])
    await harness.run("cat", run_id="changed")
    async with database_of(harness).transaction() as connection:
        await connection.execute(delete(tables.upload_uses))
        await connection.execute(delete(tables.uploads))
        page = func.replace(tables.journal.c.page, '"cat"', '"dog"')
        await connection.execute(update(tables.journal).values(page=page))

    assert "upload was erased" in (await requests_of(harness, "photo"))[0].differences[0]
    assert "not byte for byte" in (await requests_of(harness, "changed"))[0].differences[0]


def test_a_call_that_a_pause_kept_from_being_sent_is_no_attempt():
    reserved = ModelCallReserved(model="m", input_tokens=1, output_tokens=1)
    entries = [reserved, ModelCallWithdrawn(model="m"), reserved, ModelReplied(model="m"), reserved]
    calls = SentRequests(None, entries).calls
    assert [(call.step, call.attempt, call.position) for call in calls] == [(1, 1, 2), (2, 1, 4)]
