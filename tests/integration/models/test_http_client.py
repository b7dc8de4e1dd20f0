"""Requests that go straight to aiohttp end as those do that pass through httpx."""

import asyncio
import base64
import gc
import gzip
from contextlib import asynccontextmanager, closing, suppress

import pytest
from aiohttp import web

from runkeel import Model
from runkeel.models.http_client import SharedHttpClient
from runkeel.models.server import Server, http_client
from runkeel.models.wire import MAX_REPLY_BYTES, ModelError
from tests.integration.models.helpers import raw_server


@pytest.fixture(params=["direct", "through httpx"], autouse=True)
def route(request, monkeypatch):
    if request.param == "through httpx":
        monkeypatch.setattr(SharedHttpClient, "connector_for", lambda *_: None)


async def post_to(handler):
    async with raw_server(handler) as url, http_client() as http:
        return await Server(Model("m", base_url=url), http).post("/responses", b"{}", None)


def compressed(body, status=200):
    async def handler(request):
        assert "gzip" in request.headers["Accept-Encoding"]
        headers = {"Content-Encoding": "gzip", "X-Cost": "0.25"}
        return web.Response(status=status, body=gzip.compress(body), headers=headers)

    return handler


async def test_a_compressed_reply_is_read_with_its_headers():
    body = b'{"text": "%b"}' % (b"long " * 100_000)
    response = await post_to(compressed(body))
    assert (response.content, response.headers["x-cost"]) == (body, "0.25")


async def test_a_compressed_refusal_is_read():
    with pytest.raises(ModelError, match="No such thing"):
        await post_to(compressed(b'{"error": {"message": "No such thing."}}', status=400))


async def test_the_limit_on_a_reply_counts_what_it_unpacks_to():
    with pytest.raises(ModelError, match="is over 16 MiB"):
        await post_to(compressed(b" " * (MAX_REPLY_BYTES + 1)))


async def test_a_reply_that_cannot_be_unpacked_is_charged():
    async def garbled(_):
        return web.Response(body=b"This is no gzip.", headers={"Content-Encoding": "gzip"})

    with pytest.raises(ModelError) as raised:
        await post_to(garbled)
    assert (raised.value.reason, raised.value.billed) == ("connection", True)


async def test_a_model_can_ask_for_replies_that_are_not_compressed():
    async def echo(request):
        return web.Response(text=request.headers["Accept-Encoding"])

    async with raw_server(echo) as url, http_client() as http:
        server = Server(Model("m", base_url=url, headers={"Accept-Encoding": "identity"}), http)
        assert (await server.post("/responses", b"{}", None)).content == b"identity"


async def test_a_closed_client_sends_nothing():
    requests = []

    async def answer(request):
        requests.append(request)
        return web.Response(text="{}")

    async with raw_server(answer) as url:
        async with http_client() as http:
            server = Server(Model("m", base_url=url), http)
        with pytest.raises(ModelError):
            await server.post("/responses", b"{}", None)
    assert not requests


async def test_a_login_in_the_address_is_sent_and_is_a_secret():
    async def echo(request):
        return web.Response(text=request.headers["Authorization"])

    async with raw_server(echo) as url, http_client() as http:
        server = Server(Model("m", base_url=url.replace("//", "//team:hunter%402@")), http)
        sent = (await server.post("/responses", b"{}", None)).content
    assert sent == b"Basic " + base64.b64encode(b"team:hunter@2")
    assert server.redact(sent.decode(), None) == "Basic [secret]"
    assert server.redact("hunter@2 is wrong", None) == "[secret] is wrong"


async def test_a_connection_is_used_again_unless_its_reply_was_abandoned():
    ports, has_begun = [], asyncio.Event()

    async def answer(request):
        ports.append(request.transport.get_extra_info("peername")[1])
        if await request.read() == b"quick":
            return web.Response(text="{}")
        reply = web.StreamResponse()
        await reply.prepare(request)
        await reply.write(b"{")
        has_begun.set()
        while request.transport:
            await asyncio.sleep(0.01)
        return reply

    async with raw_server(answer) as url, http_client() as http:
        server = Server(Model("m", base_url=url), http)
        await server.post("/", b"quick", None)
        slow = asyncio.create_task(server.post("/", b"slow", None))
        await has_begun.wait()
        slow.cancel()
        await asyncio.wait([slow])
        assert (await server.post("/", b"quick", None)).content == b"{}"
    assert ports[0] == ports[1] != ports[2]


@asynccontextmanager
async def wire_server(serve):
    """Yield the address of a server whose every byte the test writes."""

    async def serve_and_close(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            await serve(reader, writer)

    async with await asyncio.start_server(serve_and_close, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def post_and_get(written, body=b"{}"):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n{}")
        writer.write(written)

    async with wire_server(serve) as url, http_client() as http:
        return await Server(Model("m", base_url=url), http).post("/", body, None)


@pytest.mark.parametrize(
    "written",
    [
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ntext",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nt\r\n3\r\next\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\ntext",
    ],
    ids=["after an interim answer", "in chunks", "ended by closing"],
)
async def test_a_reply_is_read_in_each_form_that_http_allows(written):
    assert (await post_and_get(written)).content == b"text"


@pytest.mark.parametrize(
    "written", [b"", b"This is no HTTP.\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"]
)
async def test_a_reply_that_is_missing_garbled_or_cut_off_is_charged(written):
    with pytest.raises(ModelError) as raised:
        await post_and_get(written)
    assert (raised.value.reason, raised.value.billed) == ("connection", True)


async def test_calls_at_the_same_time_each_state_their_own_length():
    async def echo(request):
        return web.Response(body=await request.read())

    bodies = [b"x" * length for length in range(1, 200)]
    async with raw_server(echo) as url, http_client() as http:
        server = Server(Model("m", base_url=url), http)
        for _ in range(2):  # On new connections, and then on those of the pool.
            responses = await asyncio.gather(*(server.post("/", body, None) for body in bodies))
            assert [response.content for response in responses] == bodies


class Prompt(bytes):
    """A body that says when it has been freed."""

    def __del__(self):
        self.freed.set()


@pytest.mark.parametrize(
    "written",
    [
        b"HTTP/1.1 400 Bad Request\r\nContent-Length: 2\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{",
        b"This is no HTTP.\r\n\r\n",
        b"",
    ],
)
@pytest.mark.parametrize("route", ["direct"], indirect=True)  # httpx makes cycles of its own.
async def test_a_failed_call_frees_its_prompt_with_no_collection(written):
    body = Prompt(b"{}")
    freed = body.freed = asyncio.Event()
    gc.disable()
    try:
        with pytest.raises(ModelError):
            await post_and_get(written, body)
        del body
        await asyncio.wait_for(freed.wait(), 10)
    finally:
        gc.enable()
