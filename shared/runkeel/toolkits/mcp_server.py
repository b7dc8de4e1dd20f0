"""An MCP server as a worker sees it: one shared connection, made again when it is lost."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

import httpx2
import structlog
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from runkeel.definitions.context import Retryable
from runkeel.errors import RunkeelError
from runkeel.masking import SecretMask
from runkeel.models.cookies import take_no_more_cookies

log = structlog.get_logger()

START_SECONDS = 60
_MAX_PAGES = 1000


class _Connection:
    """One connection to the server, and what its users and the task that holds it share."""

    def __init__(self) -> None:
        self.attempted = asyncio.Event()  # Set once connecting has succeeded or failed.
        self.released = asyncio.Event()  # Set to have it closed.
        self.client: Client | None = None  # Only while it is open.
        self.problem = "it was closed"
        self.calls = 0  # In flight.


class MCPServer:
    """A server that is reached at a URL, or started from a command."""

    def __init__(
        self, address: str | list[str], headers_or_env: dict[str, str], mask: SecretMask
    ) -> None:
        self._address = address
        self._headers_or_env = headers_or_env
        self.mask = mask
        # The rest of a URL or of a command may hold a secret.
        shown = urlsplit(address).netloc if isinstance(address, str) else Path(address[0]).name
        self.name = f"the MCP server {shown}"
        self._current: _Connection | None = None
        self._tasks: dict[asyncio.Task[None], _Connection] = {}

    async def list_tools(self) -> dict[str, types.Tool]:
        """Return the server's tools by name."""
        found: dict[str, types.Tool] = {}
        cursor = None
        try:
            async with self.client(START_SECONDS) as client, asyncio.timeout(START_SECONDS):
                for _ in range(_MAX_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    found |= {tool.name: tool for tool in page.tools}
                    cursor = page.next_cursor
                    if not cursor:
                        return found
        except Retryable as error:
            raise RunkeelError(str(error)) from None
        except Exception as error:
            raise RunkeelError(f"{self.name} lists no tools: {self.describe(error)}") from None
        raise RunkeelError(f"{self.name} lists over {_MAX_PAGES} pages of tools")

    @asynccontextmanager
    async def client(self, seconds: float) -> AsyncIterator[Client]:
        """Yield a client whose server has just answered, or raise `Retryable` within `seconds`.

        A call that is sent down a dead connection looks like one that was cut off at work. So a
        server that went away between calls must be noticed before the next is sent.
        """
        try:
            async with asyncio.timeout(seconds):
                connection, client = await self._live_connection()
        except TimeoutError:
            # With calls in flight it may be only busy, and ending it would cut them off.
            if self._current and self._current.client and not self._current.calls:
                self._retire(self._current)
            raise Retryable(f"{self.name} did not answer within {seconds:.3g} s") from None
        connection.calls += 1
        try:
            yield client
        finally:
            connection.calls -= 1
            if connection is not self._current:
                self._retire(connection)

    async def close(self) -> None:
        for task, connection in self._tasks.items():
            connection.released.set()
            if not connection.attempted.is_set():
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def describe(self, error: BaseException) -> str:
        """Return an error's cause, in words that hold no secret."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            return self.mask.star_out(error.error.message)[:2000]
        if isinstance(error, OSError) and error.strerror:
            return error.strerror
        return type(error).__name__

    async def _live_connection(self) -> tuple[_Connection, Client]:
        """Return a connection that answers a ping. An old one that does not is replaced."""
        while True:
            connection = self._current or self._connect()
            is_new = not connection.attempted.is_set()
            await connection.attempted.wait()
            if client := connection.client:
                try:
                    await _ping(client)
                    if not connection.released.is_set():
                        return connection, client
                except Exception as error:
                    connection.problem = self.describe(error)
            self._retire(connection)
            if is_new:
                raise Retryable(f"{self.name} cannot be reached: {connection.problem}")
            log.warning("reconnecting", to=self.name, cause=connection.problem)

    def _retire(self, connection: _Connection) -> None:
        """Give a connection no more calls, and close it once those in flight have ended."""
        if connection is self._current:
            self._current = None
        if not connection.calls:
            connection.released.set()

    def _connect(self) -> _Connection:
        # A task of its own, because a failing transport cancels the task that entered it.
        connection = self._current = _Connection()
        task = asyncio.create_task(self._keep_open(connection), name=self.name)
        self._tasks[task] = connection
        task.add_done_callback(self._tasks.pop)
        return connection

    async def _keep_open(self, connection: _Connection) -> None:
        try:
            async with asyncio.timeout(START_SECONDS) as starting, AsyncExitStack() as stack:
                connection.client = await self._open_client(stack)
                starting.reschedule(None)
                connection.attempted.set()
                await connection.released.wait()
        except Exception as error:
            connection.problem = self.describe(error)
        finally:
            connection.client = None
            connection.attempted.set()

    async def _open_client(self, stack: AsyncExitStack) -> Client:
        http = None
        if isinstance(self._address, str):
            # Each tool has its own time-out, and no call may spend it queueing for a connection.
            http = httpx2.AsyncClient(
                headers=self._headers_or_env,
                timeout=None,
                limits=httpx2.Limits(max_connections=None),
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                self._address, http_client=http, keep_open_on_network_error=True
            )
        else:
            program, *arguments = self._address
            command = StdioServerParameters(
                command=program, args=arguments, env=self._headers_or_env
            )
            transport = stdio_client(command, stack.enter_context(self._error_log()))
        # A result that breaks its declared schema still tells that the call took effect.
        client = Client(transport, cache=None, validate_tool_results=False)
        await stack.enter_async_context(client)
        if http:
            # A cookie from the handshake is no tenant's, and a load balancer may route by it.
            take_no_more_cookies(http)
        return client

    @contextmanager
    def _error_log(self) -> Iterator[TextIO]:
        """Yield a file for the child's stderr, whose lines go masked to the worker's own log."""
        source, sink = os.pipe()

        def relay() -> None:
            with open(source, encoding="utf-8", errors="replace") as lines:
                while line := lines.readline(1_000_000):
                    masked = self.mask.star_out(line.rstrip())
                    log.info("an MCP server wrote", server=self.name, line=masked)

        threading.Thread(target=relay, name="runkeel-mcp-log", daemon=True).start()
        with open(sink, "w", encoding="utf-8") as errors:
            yield errors


async def _ping(client: Client) -> None:
    try:
        await client.session.send_ping()
    except MCPError as error:
        # The newest protocol has no ping, but a server that says so is there.
        if error.error.code != types.METHOD_NOT_FOUND:
            raise
