"""Server-sent events, and the limits on how many streams there are and how long they last."""

import asyncio
import socket
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest

from runkeel import Client
from tests.integration.gateway import agents
from tests.integration.gateway.rig import error_of, expect, gateway_with, token_of
from tests.support.workers import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

TOO_MANY = (429, "too_many_streams")


def text_of(events):
    """Put the text together as the docs tell a reader to."""
    text = ""
    for delta in (each.body["data"] for each in events if each.name == "text.delta"):
        text = text[: delta["offset"]] + delta["text"]
    return text


async def test_a_reply_goes_on_from_its_last_event_through_another_replica(log_in, fleet):
    agents.resumed.clear()
    alice, seen = log_in("alice"), []
    # The stream is opened first, and waits for its run, so that it misses no live message.
    starting = asyncio.create_task(alice.start("ask first", run_id="r", stream=True))
    async with alice.events("r") as events:
        asked = await anext(each async for each in events if each.name == "question.asked")
        answer = {"question_id": asked.body["data"]["question_id"], "answer": "pause"}
        expect(200, await alice.command("answer", run_id=await starting, **answer))
        while text_of(seen) != "Before, ":
            seen.append(await anext(events))

    async with (
        Client(**fleet.urls) as client,
        gateway_with(fleet.users_file, client) as replica,
        log_in("alice", replica).events("r", after=seen[-1].id) as events,
    ):
        agents.resumed.set()
        later = [each async for each in events]
    assert text_of(seen + later) == "Before, and after."
    assert "question.asked" not in [each.name for each in later]
    assert later[-1].body["data"]["output"] == "Before, and after."


async def test_a_run_that_has_ended_is_replayed_and_then_tells_its_reader_to_stop(log_in):
    alice, lead = log_in("alice"), log_in("lead")
    run_id = await alice.start("refund")
    yes = {"approval_id": (await alice.open_wait(run_id))["id"], "verdict": "approve"}
    expect(200, await lead.command("decide", run_id=run_id, **yes))
    await alice.all_events(run_id)

    events = [each for each in await alice.all_events(run_id) if each.name != "text.delta"]
    names = ["approval.requested", "approval.decided", "run.finished"]
    assert [each.name for each in events] == names
    assert [each.body["type"] for each in events] == [f"runkeel.{name}" for name in names]
    assert (await alice.all_events(run_id, after=events[0].id))[0].name == "approval.decided"

    def after(id):
        return alice.get(f"/v1/runs/{run_id}/events", headers={"last-event-id": id})

    assert (await after(events[-1].id)).status_code == 204
    assert error_of(await after("nonsense")) == (422, "invalid_request")


async def test_streams_are_limited_for_each_user_and_in_all_and_closing_frees_one(log_in, fleet):
    limits = {"max_streams": 3, "max_streams_per_user": 1}
    async with gateway_with(fleet.users_file, fleet.client, **limits) as url:
        alice, bob, backend = (log_in(name, url) for name in ("alice", "bob", "backend"))
        run_id = await alice.start("refund")
        async with alice.events(run_id):
            assert error_of(await alice.get(f"/v1/runs/{run_id}/events")) == TOO_MANY
            assert error_of(await alice.post_run(wait=1)) == TOO_MANY
            await bob.run()
            async with backend.events(run_id), backend.events(run_id):
                assert error_of(await bob.post_run(wait=1)) == TOO_MANY
                await bob.start()
        await until_there_is_room(alice)


async def until_there_is_room(user):
    async def has_room():
        return (await user.post_run(wait=PATIENCE)).status_code == 200

    await eventually(has_room)


async def test_a_reader_that_stops_reading_loses_its_stream(log_in, fleet):
    run_id = (await log_in("alice").run("flood"))["run_id"]
    limits = {"max_streams_per_user": 1, "stall_seconds": 0.3}
    async with gateway_with(fleet.users_file, fleet.client, **limits) as url:
        with socket.socket() as reader:
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
            reader.connect((urlsplit(url).hostname, urlsplit(url).port))
            head = f"Host: x\r\nAuthorization: Bearer {token_of('alice')}"
            reader.sendall(f"GET /v1/runs/{run_id}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert await asyncio.to_thread(reader.recv, 12) == b"HTTP/1.1 200"
            await until_there_is_room(log_in("alice", url))
            rest = await asyncio.to_thread(reader.makefile("rb").read)
    assert b"event: text.delta" in rest and b"event: run.finished" not in rest


async def test_a_request_that_waits_gives_its_place_up_when_its_sender_goes(log_in, fleet):
    async with gateway_with(fleet.users_file, fleet.client, max_streams_per_user=1) as url:
        alice = log_in("alice", url)
        waiting = asyncio.create_task(alice.post_run("refund", run_id="r", wait=300))
        async with log_in("alice").events("r"):
            waiting.cancel()
        await until_there_is_room(alice)


@pytest.mark.parametrize("change", ["removed", "moved", "broken"])
async def test_a_user_who_loses_their_rights_loses_their_streams(log_in, shops, change):
    alice = log_in("alice")
    waiting = asyncio.create_task(alice.post_run("refund", run_id="r", wait=PATIENCE))
    async with alice.events("r") as events:
        assert (await anext(events)).name == "approval.requested"
        if change == "removed":
            del shops.users["alice"]
        elif change == "moved":
            shops.users["alice"]["tenants"] = [shops.other_tenant]
        else:
            shops.users["alice"]["role"] = "typo"
        shops.save_users()
        [last] = [each async for each in events]
    assert (last.name, last.body["error"]["code"]) == ("gateway.error", "unauthorized")
    assert error_of(await waiting) == (401, "unauthorized")
    status = {"removed": 401, "moved": 404, "broken": 503}[change]
    assert error_of(await alice.get("/v1/runs/r"))[0] == status


async def test_a_stream_ends_at_the_limit_on_its_age(log_in, fleet):
    run_id = await log_in("alice").start("refund")
    async with gateway_with(fleet.users_file, fleet.client, max_stream_seconds=0.2) as url:
        events = await log_in("alice", url).all_events(run_id)
    assert {each.name for each in events} <= {"approval.requested"}


async def test_a_gateway_that_stops_tells_its_readers_to_come_back(log_in, fleet):
    async with AsyncExitStack() as stack:
        async with gateway_with(fleet.users_file, fleet.client) as url:
            alice = log_in("alice", url)
            events = await stack.enter_async_context(alice.events(await alice.start("refund")))
        last = [each async for each in events][-1]
    assert (last.name, last.body["error"]["code"]) == ("gateway.error", "unavailable")
