"""Gateways and keys, over real connections on loopback."""

import asyncio

import pytest
from aiohttp import web

from runkeel import Agent, Model, Tenant
from runkeel.models.server import Server, http_client
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.integration.models.helpers import error_reply, raw_server, replying_in_turn, run_once

TENANTS = {"default": Tenant(), "acme": Tenant(api_key="sk-tenant-key\n")}


@pytest.fixture
def default_server(monkeypatch):
    """The default address, with all that the openai client reads from the environment."""
    server = ScriptedModel(lambda asked: error_reply(503) if asked.input == "down" else "Yes.")
    with server.serve() as url:
        for name, value in {
            "BASE_URL": url,
            "API_KEY": "sk-worker-key",
            "ADMIN_KEY": "sk-worker-admin",
            "ORG_ID": "org-worker",
            "CUSTOM_HEADERS": "X-Proxy-Key: worker-proxy",
        }.items():
            monkeypatch.setenv(f"OPENAI_{name}", value)
        yield server


async def test_keys_go_to_the_default_address_and_not_to_a_fallback_elsewhere(default_server):
    with (other := replying_in_turn("Elsewhere.")).serve() as url:
        model = Model("m", retries=0, fallbacks=[Model("m", base_url=url)])
        async with Harness(Agent(name="a", model=model), None, tenants=TENANTS) as harness:
            for tenant in TENANTS:
                assert (await harness.run("down", tenant=tenant)).output == "Elsewhere."
    workers, tenants = (request.headers for request in default_server.requests)
    assert workers["authorization"] == "Bearer sk-worker-key"
    assert (workers["openai-organization"], workers["x-proxy-key"]) == (
        "org-worker",
        "worker-proxy",
    )
    assert tenants["authorization"] == "Bearer sk-tenant-key"
    assert "openai-organization" not in tenants
    for request in other.requests:
        assert "authorization" not in request.headers and "worker" not in str(request.headers)


async def test_a_gateway_gets_its_own_key_and_a_tenants_only_if_asked_to(default_server):
    with (gateway := replying_in_turn("Yes.")).serve() as url:
        own = Agent(name="own", model=Model("m", base_url=url, api_key="sk-gateway"))
        model = Model("m", base_url=url, api_key="sk-gateway", tenant_keys=True)
        agents = [own, Agent(name="shared", model=model)]
        async with Harness(agents, None, tenants=TENANTS) as harness:
            for agent, tenant in (("own", "acme"), ("shared", "acme"), ("shared", "default")):
                await harness.run("go", agent=agent, tenant=tenant)
    keys = [request.headers["authorization"] for request in gateway.requests]
    assert keys == ["Bearer sk-gateway", "Bearer sk-tenant-key", "Bearer sk-gateway"]


async def test_a_redirect_is_not_followed(default_server, monkeypatch):
    with (other := replying_in_turn("No.")).serve() as url:
        moved = replying_in_turn(Reply(status=307, headers={"Location": f"{url}/chat/completions"}))
        with moved.serve() as first:
            model = Model("m", base_url=first, headers={"api-key": "azure-secret"})
            run = await run_once(Agent(name="a", model=model), None)
    assert (run.error.code, other.requests) == ("bad_request", [])


async def test_no_secret_that_a_server_echoes_reaches_the_runs_error():
    server = ScriptedModel(lambda asked: error_reply(400, " ".join(sorted(asked.headers.values()))))
    model = Model("m", headers={"X-Key": "Token header-secret"})
    async with Harness(Agent(name="a", model=model), server, tenants=TENANTS) as harness:
        message = (await harness.run("go", tenant="acme")).error.message
    assert "Bearer [secret]" in message and "Token [secret]" in message


async def test_a_server_that_wants_a_key_it_was_not_sent_says_how_to_give_one(default_server):
    with replying_in_turn(error_reply(401)).serve() as url:
        run = await run_once(Agent(name="a", model=Model("m", base_url=url)), None)
    assert run.error.code == "invalid_key" and "Model(api_key=" in run.error.message


async def test_an_azure_deployments_address_keeps_its_query_and_its_header():
    async def echo(request):
        return web.Response(text=f"{request.path_qs} {request.headers['api-key']}")

    async with raw_server(echo) as url, http_client() as http:
        address = f"{url}/openai/deployments/mine/?api-version=2024-10-21"
        server = Server(Model("gpt-4o", base_url=address, headers={"api-key": "k"}), http)
        seen = await server.post("/chat/completions", b"{}", None)
    assert seen.content == b"/openai/deployments/mine/chat/completions?api-version=2024-10-21 k"


async def test_more_than_a_hundred_calls_can_be_in_flight():
    everyone = asyncio.Barrier(120)

    async def meet(_):
        return web.Response(text=str(await everyone.wait()))

    async with raw_server(meet) as url, http_client() as http, asyncio.timeout(60):
        server = Server(Model("m", base_url=url), http)
        places = await asyncio.gather(*(server.post("/", b"{}", None) for _ in range(120)))
    assert len({place.content for place in places}) == 120


async def test_a_connection_that_breaks_in_mid_reply_is_retried_and_charged():
    async def break_off(request):
        reply = web.StreamResponse(headers={"Content-Length": "1000"})
        await reply.prepare(request)
        await reply.write(b'{"choices"')
        request.transport.close()
        return reply

    async with raw_server(break_off) as url:
        run = await run_once(Agent(name="a", model=Model("gpt-4o", base_url=url, retries=1)), None)
    assert (run.error.code, run.usage.retries, run.usage.estimated) == ("model_error", 1, True)


@pytest.mark.parametrize("route", ["by address", "by name", "through a proxy"])
async def test_no_cookie_passes_from_one_call_to_the_next(route, monkeypatch):
    async def set_cookie(request):
        sent = request.headers.get("Cookie", "none")
        return web.Response(text=sent, headers={"Set-Cookie": "session=first; Path=/"})

    async with raw_server(set_cookie) as url:
        if route == "through a proxy":
            monkeypatch.setenv("HTTP_PROXY", url)
        # aiohttp's own jar ignores a server that has no name, and httpx's does not.
        base_url = url if route == "by address" else url.replace("127.0.0.1", "localhost")
        async with http_client() as http:
            server = Server(Model("m", base_url=base_url, tenant_keys=True), http)
            sent = [await server.post("/responses", b"{}", key) for key in ("a", "b", "a")]
    assert [each.content for each in sent] == [b"none"] * 3
