"""Sending many requests that differ only in their body, on the connections of aiohttp's pool.

aiohttp's session builds a request, a task and a response anew for each call, for cookies, redirects
and uploads that a model call does not have. That takes an eighth of a step's CPU time. Here the
request is built once, and aiohttp still connects, writes the headers, parses and unpacks.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from http import HTTPStatus

import aiohttp
import httpx2
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from yarl import URL

# Answers such as "103 Early Hints", which the real one follows.
_INTERIM_STATUSES = set(range(100, 200)) - {HTTPStatus.SWITCHING_PROTOCOLS}
_SMALL_BODY = 64 * 1024  # A body of this many bytes fits in a socket's buffers.


class DirectSender:
    """Sends what openai's transport would send for `template`, with another body each time."""

    def __init__(self, connector: aiohttp.BaseConnector, template: httpx2.Request) -> None:
        self._connector = connector
        self._template = template
        self._loop = asyncio.get_running_loop()
        self._request = aiohttp.ClientRequest(
            template.method, URL(str(template.url)), headers=dict(template.headers), loop=self._loop
        )
        self._first_line = f"{template.method} {self._request.url.raw_path_qs} HTTP/1.1"
        # This limit covers the look-up of the name too. The caller limits the wait for the reply.
        self._timeout = aiohttp.ClientTimeout(connect=template.extensions["timeout"]["connect"])

    async def send(self, body: bytes) -> httpx2.Response:
        """Return the response as soon as its headers have come. The caller has to close it."""
        if self._connector.closed:
            raise aiohttp.ClientConnectionError("the client is closed")
        try:
            connection = await self._connector.connect(self._request, [], self._timeout)
        except TimeoutError as error:
            raise aiohttp.ConnectionTimeoutError from error
        try:
            head, content = await self._exchange(connection, body)
            may_be_unread = head.code >= HTTPStatus.MULTIPLE_CHOICES and len(body) > _SMALL_BODY
            # The next request would wait for ever behind a body that the server does not read.
            let_go = connection.close if may_be_unread else connection.release
            return _DirectResponse(head, content, let_go, self._template)
        except BaseException:
            connection.close()
            raise

    async def _exchange(
        self, connection: Connection, body: bytes
    ) -> tuple[RawResponseMessage, aiohttp.StreamReader]:
        protocol = connection.protocol
        assert protocol is not None
        protocol.set_response_params(read_until_eof=True)
        writer = StreamWriter(protocol, self._loop)
        # All calls share the headers. They are turned into bytes before another task can run.
        self._request.headers["Content-Length"] = str(len(body))
        await writer.write_headers(self._first_line, self._request.headers)
        # A server may refuse a large body unread, so this does not wait for the body to be sent.
        await writer.write(body, drain=False)
        while True:
            head, content = await protocol.read()
            if head.code not in _INTERIM_STATUSES:
                return head, content


class _DirectResponse(httpx2.Response):
    """aiohttp's response, in the type that openai's errors and httpx's reader of events expect."""

    def __init__(
        self,
        head: RawResponseMessage,
        content: aiohttp.StreamReader,
        let_go: Callable[[], None],
        request: httpx2.Request,
    ) -> None:
        unused = httpx2.AsyncByteStream()
        super().__init__(head.code, headers=head.raw_headers, stream=unused, request=request)
        self.headers.encoding = "latin-1"  # It fits any bytes, so httpx need not try others.
        self._source = content
        self._let_go = let_go

    async def aiter_bytes(self, chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        self.is_stream_consumed = True
        while chunk := await self._source.readany():
            yield chunk

    async def aclose(self) -> None:
        self.is_closed = True
        self._let_go()  # The pool takes no connection back unless all of its reply has come.
