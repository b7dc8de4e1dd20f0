"""The gateway as a service: its command, its users file, its limits and others' outages."""

import asyncio
import re
from asyncio.subprocess import PIPE

import pytest

from runkeel import Client, RunkeelError
from runkeel.users import UsersFile
from runkeel_console import serve as serve_console
from tests.integration.gateway.rig import JSON, Http, error_of, expect, gateway_with, token_of
from tests.support.cli import Cli
from tests.support.network import Proxy
from tests.support.workers import RUNKEEL, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_command_serves_on_loopback_with_no_broker_and_no_worker(shops, tmp_path):
    del shops.users["bob"]["agents"]
    shops.save_users()
    words = (*RUNKEEL, "gateway", "--port", "0", "--users", shops.users_file)
    process = await asyncio.create_subprocess_exec(
        *words, "--max-body-bytes", "500", cwd=tmp_path, stdout=PIPE, stderr=PIPE
    )
    try:
        line = (await process.stdout.readline()).decode()
        url = re.fullmatch(r"Serving: (http://127.0.0.1:\d+)\n", line)[1]
        async with Http(url) as anyone, Http(url, "alice") as alice:
            assert (await anyone.get("/healthz")).text == "ok"
            assert not expect(202, await alice.post_run(wait=0.1))["confirmed"]
            assert error_of(await alice.post_run("x" * 500)) == (413, "too_large")
    finally:
        process.terminate()
        logged = b"".join(await process.communicate()).decode()
    assert process.returncode == 0
    assert "sending a command" in logged and token_of("alice") not in logged
    [warning] = [line for line in logged.splitlines() if "may start every agent" in line]
    assert "bob" in warning


async def test_it_does_not_start_without_users_or_without_the_database(shops):
    assert "--users FILE" in Cli()("gateway", status=2).err
    no_database = Cli(broker_url="nats://127.0.0.1:1", gateway_users=shops.users_file)
    assert "RUNKEEL_DATABASE_URL" in no_database("gateway", status=2).err


async def test_a_request_without_a_listed_token_is_refused_before_its_body_is_read(log_in, shops):
    del shops.users["auditor"]["token_sha256"]  # As in a file for a console behind a proxy.
    shops.save_users()
    for header in (b"", b"Bearer", b"Bearer wrong", b"Basic YTpi", b"Bearer \xff"):
        response = await log_in(None).post(
            "/v1/runs", content="{", headers={"authorization": header}
        )
        assert error_of(response) == (401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"
    assert error_of(await log_in("alice").get("/v2")) == (404, "not_found")
    assert error_of(await log_in("alice").delete("/v1/runs/x")) == (405, "method_not_allowed")


async def test_a_user_with_several_tenants_names_one(log_in, shops):
    shops.users["backend"]["tenants"].append(shops.other_tenant)
    shops.save_users()
    backend = log_in("backend")
    assert error_of(await backend.post_run()) == (403, "not_allowed")
    assert (await backend.run(tenant=shops.other_tenant))["tenant"] == shops.other_tenant


async def test_a_service_and_an_end_user_cannot_enter_the_console(fleet, shops):
    async with serve_console(**fleet.urls, users=shops.users_file) as url, Http(url) as browser:
        for name, status in (("alice", 403), ("backend", 403), ("auditor", 303)):
            response = await browser.post("/login", data={"token": token_of(name)})
            assert response.status_code == status


@pytest.mark.parametrize(("field", "value"), [("agents", ["shop"]), ("context", {"plan": "gold"})])
async def test_a_field_that_does_not_fit_its_users_role_is_a_mistake(shops, field, value):
    shops.users["lead"][field] = value
    shops.save_users()
    with pytest.raises(RunkeelError, match=f"user 4: {field}: only a"):
        UsersFile(shops.users_file, need_tokens=False)


BAD_BODIES = {
    b"": (422, "invalid_request"),
    b"[]": (422, "invalid_request"),
    b"\xff": (422, "invalid_request"),
    b'{"input": NaN}': (422, "invalid_request"),
    b'{"tenant": "a", "tenant": "b"}': (422, "invalid_request"),
    b'{"tenant": ["a"]}': (403, "not_allowed"),
    b'{"\\ud800": 1}': (422, "invalid_command"),
    b'{"agent": "shop", "input": 1, "run_id": "\\ud800", "stream": true}': (422, "invalid_command"),
    b'{"input": ' + b"[" * 70 + b"]" * 70 + b"}": (413, "too_large"),
    b"[" * 100_000: (413, "too_large"),
    b" " * 1_000_001: (413, "too_large"),
    # It fits as UTF-8, and not in the ASCII that the broker is sent.
    f'{{"agent": "shop", "input": "{"é" * 200_000}"}}'.encode(): (413, "too_large"),
}


async def test_a_bad_body_is_refused_with_its_cause(log_in):
    alice = log_in("alice")
    for body, refusal in BAD_BODIES.items():
        assert error_of(await alice.post("/v1/runs", content=body, headers=JSON)) == refusal, body[
            :80
        ]
    assert error_of(await alice.post("/v1/runs", data={"a": "b"})) == (
        415,
        "unsupported_media_type",
    )
    form = await alice.post("/v1/uploads", files={"file": ("a.png", b"x")})
    assert error_of(form) == (415, "unsupported_media_type")
    for wait in (-1, 301, "nan", "soon"):
        assert error_of(await alice.post_run(wait=wait)) == (422, "invalid_request")


async def test_a_chunked_body_has_the_same_limits(log_in, fleet):
    async def chunks():
        for _ in range(20):
            yield b" " * 100

    limits = {"max_body_bytes": 1000, "max_upload_bytes": 1500}
    async with gateway_with(fleet.users_file, fleet.client, **limits) as url:
        for path, limit in (("/v1/runs", 1000), ("/v1/uploads", 1500)):
            response = await log_in("alice", url).post(path, content=chunks(), headers=JSON)
            assert error_of(response) == (413, "too_large")
            assert f"{limit} bytes" in response.text


async def test_a_body_that_never_ends_is_given_up(fleet, shops):
    async with gateway_with(fleet.users_file, fleet.client, stall_seconds=0.1) as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", url.rpartition(":")[2])
        headers = (
            f"Host: x\r\nAuthorization: Bearer {token_of('alice')}\r\n"
            "Content-Type: application/json\r\nContent-Length: 2"
        )
        writer.write(f"POST /v1/runs HTTP/1.1\r\n{headers}\r\n\r\n{{".encode())
        assert b" 408 " in await reader.readline()
        writer.close()


@pytest.mark.parametrize("away", ["broker_url", "database_url"])
async def test_an_outage_is_a_503_that_names_no_address_and_passes(log_in, fleet, away):
    with Proxy(fleet.urls[away]) as proxy:
        async with (
            Client(**fleet.urls | {away: proxy.url}) as client,
            gateway_with(fleet.users_file, client) as url,
        ):
            alice = log_in("alice", url)
            await alice.run()
            proxy.refuse()
            response = await (alice.post_run() if away == "broker_url" else alice.get("/v1/runs"))
            assert error_of(response) == (503, "unavailable")
            assert "127.0.0.1" not in response.text
            assert (await alice.get("/healthz")).status_code == 200
            proxy.restore()

            async def works_again():
                return (await alice.post_run()).status_code == 202

            await eventually(works_again)
