"""Our openai client calls private methods, so it is compared with the stock one."""

import httpx2
import openai
import pytest
from aiohttp import web

from runkeel import Model
from runkeel.models.openai_client import OpenAIClient
from runkeel.models.server import Server, http_client
from runkeel.models.wire import ModelError
from tests.integration.models.helpers import raw_server

# Each path and key comes twice, with another body, because only a repeat is built from a template.
CALLS = [
    (path, body, tenant_key)
    for body in (b"{}", '{"input": "café"}'.encode())
    for path in ("/responses", "/chat/completions")
    for tenant_key in (None, "sk-tenant")
]


async def stock_post(client, url, body, headers):
    options = {"headers": headers, "security": {}, "follow_redirects": False}
    return await client.post(
        url, cast_to=httpx2.Response, content=body, options=options, stream=True
    )


async def test_the_server_receives_what_the_stock_client_would_send(monkeypatch):
    received = []

    async def record(request):
        headers = sorted(request.headers.items())
        received.append((request.method, request.raw_path, headers, await request.read()))
        return web.Response(text="{}")

    async with raw_server(record) as url, http_client() as http:
        model = Model(
            "m",
            base_url=f"{url}/v1?api-version=1",
            api_key="sk-own",
            headers={"X-Team": "blue"},
            tenant_keys=True,
        )

        async def send_all():
            received.clear()
            server = Server(model, http)
            for path, body, tenant_key in CALLS:
                await server.post(path, body, tenant_key)
            return list(received)

        ours = await send_all()
        monkeypatch.setattr(OpenAIClient, "post_bytes", stock_post)
        stock = await send_all()
    assert len(ours) == len(CALLS)
    assert ours == stock


@pytest.mark.parametrize("status", [307, 400, 401, 429, 503])
@pytest.mark.parametrize("text", ['{"error": {"message": "No.", "code": "no"}}', "<html>", ""])
async def test_a_refusal_is_the_error_that_the_stock_client_would_raise(monkeypatch, status, text):
    async def refuse(_):
        return web.Response(status=status, text=text, headers={"Retry-After": "7", "Location": "/"})

    async with raw_server(refuse) as url, http_client() as http:

        async def refusal():
            with pytest.raises(ModelError) as raised:
                await Server(Model("m", base_url=url), http).post("/responses", b"{}", None)
            error = raised.value
            return error.reason, error.message, error.billed, error.retry_after

        ours = await refusal()
        monkeypatch.setattr(OpenAIClient, "post_bytes", stock_post)
        assert ours == await refusal()


async def test_the_stock_client_builds_only_the_first_of_like_requests(monkeypatch):
    build, built = openai.AsyncOpenAI._build_request, []

    def counting_build(self, options, **keywords):
        built.append(options.url)
        return build(self, options, **keywords)

    async def answer(_):
        return web.Response(text="{}")

    monkeypatch.setattr(openai.AsyncOpenAI, "_build_request", counting_build)
    async with raw_server(answer) as url, http_client() as http:
        server = Server(Model("m", base_url=url), http)
        for _ in range(3):
            await server.post("/responses", b"{}", None)
    assert built == [f"{url}/responses"]
