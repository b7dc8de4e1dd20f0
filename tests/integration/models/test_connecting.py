"""Connecting to a model's host, by one address or by several, on either event loop."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, closing

import pytest
import trustme
import uvloop
from aiohttp import ThreadedResolver

from runkeel import Model
from runkeel.models.server import Server, http_client
from runkeel.models.wire import ModelError
from tests.support.servers import HOST, free_port

NAME = "models.test"
UNUSED_ADDRESS = "127.0.0.2"


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def run(request):
    return lambda work: asyncio.to_thread(request.param, work)


@pytest.fixture(params=[[HOST], [UNUSED_ADDRESS, HOST]], ids=["one address", "two"], autouse=True)
def addresses(request, monkeypatch):
    async def resolve(_, name, port, family):
        fields = {"hostname": name, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [fields | {"host": address} for address in request.param]

    monkeypatch.setattr(ThreadedResolver, "resolve", resolve)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return trusted


async def post(url):
    async with http_client() as http:
        return await Server(Model("m", base_url=url), http).post("/", b"{}", None)


@asynccontextmanager
async def tls_server(serve, certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    with closing(await asyncio.start_server(serve, HOST, 0, ssl=context)) as server:
        yield f"https://{NAME}:{server.sockets[0].getsockname()[1]}"


async def post_over_tls(certificate, requests):
    async def serve(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n{}"))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ntext")
        writer.close()

    async with tls_server(serve, certificate) as url:
        return await post(url)


async def test_a_model_is_called_over_tls_by_its_name(run, authority):
    requests = []
    response = await run(post_over_tls(authority.issue_cert(NAME), requests))
    assert response.content == b"text"
    assert f"\r\nhost: {NAME}:".encode() in requests[0].lower()


@pytest.mark.parametrize("fault", ["only for its address", "from a stranger"])
async def test_nothing_is_sent_or_charged_under_a_wrong_certificate(run, authority, fault):
    is_from_stranger = fault == "from a stranger"
    certificate = trustme.CA().issue_cert(NAME) if is_from_stranger else authority.issue_cert(HOST)
    requests = []
    with pytest.raises(ModelError, match="SSLCertVerificationError") as raised:
        await run(post_over_tls(certificate, requests))
    assert (raised.value.reason, raised.value.billed, requests) == ("connection", False, [])


async def test_a_refused_connection_is_not_charged(run):
    with pytest.raises(ModelError, match=f"no connection to {NAME}") as raised:
        await run(post(f"http://{NAME}:{free_port()}"))
    assert not raised.value.billed


async def test_a_body_that_is_refused_unread_does_not_spoil_the_next_call(run, authority):
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        head = await reader.readuntil(b"\r\n\r\n")
        status = b"413 Too Large" if head.startswith(b"POST /large") else b"200 OK"
        writer.write(b"HTTP/1.1 %b\r\nContent-Length: 2\r\n\r\n{}" % status)

    async def post_twice():
        async with tls_server(serve, authority.issue_cert(NAME)) as url, http_client() as http:
            server = Server(Model("m", base_url=url), http)
            try:
                with pytest.raises(ModelError, match="413"):
                    await server.post("/large", b" " * 20_000_000, None)
                return await asyncio.wait_for(server.post("/small", b"{}", None), 30)
            finally:
                for writer in writers:
                    writer.transport.abort()

    assert (await run(post_twice())).content == b"{}"
