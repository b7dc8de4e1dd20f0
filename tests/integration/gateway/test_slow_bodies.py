"""Bodies that arrive slowly: what they can outlast, and how much memory they can hold."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest

from runkeel.errors import DefinitionError
from runkeel.users import UsersFile
from runkeel_gateway import GatewayLimits
from runkeel_gateway.access import OpenStreams
from runkeel_gateway.service import build_app
from tests.integration.gateway.rig import JSON, WAIT, Http, error_of, expect

pytestmark = pytest.mark.asyncio(loop_scope="module")

PNG = {"content-type": "image/png"}
TOO_MUCH = (429, "too_many_streams")


def users_of_gateway(fleet, *names, **limits):
    """Return users who call a gateway with no socket, so a part is sent only as it is read."""
    users = UsersFile(fleet.users_file, need_tokens=False)
    app = build_app(users, fleet.client, OpenStreams(GatewayLimits(**limits)))
    return [Http("http://gateway", name, transport=httpx2.ASGITransport(app)) for name in names]


@asynccontextmanager
async def held_open(user, path, body, **options):
    """Post a body whose end comes only when the block is left. Yield the task that sends it."""
    was_read, may_end = asyncio.Event(), asyncio.Event()

    async def parts():
        yield body
        was_read.set()
        await may_end.wait()

    sending = asyncio.create_task(user.post(path, content=parts(), **options))
    await was_read.wait()
    try:
        yield sending
    finally:
        may_end.set()
        await sending


async def upload(user, size):
    return await user.post("/v1/uploads", content=b"x" * size, headers=PNG)


async def test_an_approver_who_is_removed_while_sending_decides_nothing(log_in, fleet, shops):
    alice, [lead] = log_in("alice"), users_of_gateway(fleet, "lead")
    run_id = await alice.start("refund")
    wait = await alice.open_wait(run_id)
    yes = json.dumps({"run_id": run_id, "approval_id": wait["id"], "verdict": "approve"}).encode()
    async with held_open(lead, "/v1/commands/decide", yes, headers=JSON, params=WAIT) as sending:
        del shops.users["lead"]
        shops.save_users()
    assert error_of(sending.result()) == (401, "unauthorized")
    assert (await alice.read_run(run_id))["waits"] == [wait]


async def test_a_body_that_keeps_trickling_is_given_up(fleet, shops):
    async def trickle():
        while True:
            yield b" "
            await asyncio.sleep(0.01)

    [alice] = users_of_gateway(fleet, "alice", max_stream_seconds=0.05)
    response = await alice.post("/v1/runs", content=trickle(), headers=JSON)
    assert error_of(response) == (408, "too_slow")


async def test_uploads_in_memory_are_limited_for_each_user_and_in_all(fleet, shops):
    limits = {"max_upload_bytes": 1000, "max_upload_memory_bytes": 2000}
    alice, bob, backend = users_of_gateway(fleet, "alice", "bob", "backend", **limits)
    async with held_open(alice, "/v1/uploads", b"x" * 900, headers=PNG) as hers:
        assert error_of(await upload(alice, 101)) == TOO_MUCH
        expect(201, await upload(alice, 100))
        async with held_open(bob, "/v1/uploads", b"x" * 1000, headers=PNG):
            assert error_of(await upload(backend, 101)) == TOO_MUCH
        expect(201, await upload(backend, 1000))
    expect(201, hers.result())
    expect(201, await upload(alice, 1000))


async def test_the_memory_for_uploads_must_hold_the_largest_one():
    with pytest.raises(DefinitionError, match="at least max_upload_bytes"):
        GatewayLimits(max_upload_memory_bytes=1000)
