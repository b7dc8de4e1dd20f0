"""An MCP server as a worker sees it: one shared connection, made again when it is lost."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from runkeel.definitions.context import Retryable
from runkeel.errors import RunkeelError
from runkeel.logs import log
from runkeel.masking import SecretMask
from runkeel.models.cookies import take_no_more_cookies
from runkeel.toolkits.mcp_client import Greeting, ListedTool, list_tools, new_client, ping
from runkeel.toolkits.mcp_refusals import raise_if_refused, refusal_behind

START_SECONDS = 60
_FIRST_PING_SECONDS = 3
# The SDK's own limit of 1 MiB would lose any result that holds a photograph.
_MAX_EVENT_BYTES = 64 * 1024 * 1024
_MAX_CAUSE_CHARS = 2000


class _Connection:
    """One connection to the server, and what its users and the task that holds it share."""

    def __init__(self) -> None:
        self.attempted = asyncio.Event()  # Set once connecting has succeeded or failed.
        self.released = asyncio.Event()  # Set to have it closed.
        self.client: Client | None = None  # Only while it is open.
        self.problem = "it was closed"
        self.calls = 0  # In flight.
        self.list_changes = 0  # How often the list of tools is known to have changed.
        self.listed_after: int | None = None  # That count when the list was last read.

    def note_list_change(self) -> None:
        self.list_changes += 1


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
        self.tools: dict[str, ListedTool] = {}  # By name, as they were last listed.
        self._answers_pings = False
        self._greeting: Greeting = "auto"  # The one that worked last.
        self._current: _Connection | None = None
        self._tasks: dict[asyncio.Task[None], _Connection] = {}

    async def start(self) -> None:
        """Connect and read the list of tools, or raise `RunkeelError`."""
        try:
            async with self.client(START_SECONDS) as client:
                with suppress(MCPError, TimeoutError, ValueError):
                    await asyncio.wait_for(ping(client), _FIRST_PING_SECONDS)
                    self._answers_pings = True
        except Retryable as error:
            raise RunkeelError(str(error)) from None

    def list_again(self) -> None:
        """Have the list of tools read again before the next call."""
        if self._current:
            self._current.note_list_change()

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
        error = _first_of(error)
        if refusal := refusal_behind(error):
            return self.mask.star_out(f"{refusal} {refusal.body}".strip())[:_MAX_CAUSE_CHARS]
        if isinstance(error, MCPError | RunkeelError):
            return self.mask.star_out(str(error))[:_MAX_CAUSE_CHARS]
        if isinstance(error, OSError) and error.strerror:
            return error.strerror
        return type(error).__name__

    async def _live_connection(self) -> tuple[_Connection, Client]:
        """Return a connection that answers. An old one that does not is replaced."""
        while True:
            connection = self._current or self._connect()
            is_new = not connection.attempted.is_set()
            await connection.attempted.wait()
            if client := connection.client:
                try:
                    await self._check(connection, client)
                    if not connection.released.is_set():
                        return connection, client
                except Exception as error:
                    connection.problem = self.describe(error)
                    if (refusal := refusal_behind(error)) and refusal.status == 429:
                        # The connection is sound, and a new one would add to the load.
                        raise Retryable(f"{self.name} is busy: {connection.problem}") from None
            self._retire(connection)
            if is_new:
                raise Retryable(f"{self.name} cannot be reached: {connection.problem}")
            log.warning("reconnecting", to=self.name, cause=connection.problem)

    async def _check(self, connection: _Connection, client: Client) -> None:
        """Get an answer from the server, and bring `tools` up to date.

        For a server that does not answer pings, the list of tools is that answer.
        """
        if self._answers_pings:
            await ping(client)
        changes = connection.list_changes
        if connection.listed_after != changes or not self._answers_pings:
            tools = await list_tools(client)
            if self.tools and tools != self.tools:
                log.warning("an MCP server has changed its tools", server=self.name)
            self.tools, connection.listed_after = tools, changes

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
                connection.client = await self._greet(connection, stack)
                starting.reschedule(None)
                connection.attempted.set()
                await connection.released.wait()
        except Exception as error:
            connection.problem = self.describe(error)
        finally:
            connection.client = None
            connection.attempted.set()

    async def _greet(self, connection: _Connection, stack: AsyncExitStack) -> Client:
        """Open a client with the greeting that worked last, or else with the other.

        Some older servers exit when they are asked which protocols they have.
        """
        try:
            async with AsyncExitStack() as first_try:
                client = await self._open_client(connection, first_try, self._greeting)
                stack.push_async_exit(first_try.pop_all())
        except Exception as error:
            cause = _first_of(error)
            if not isinstance(cause, MCPError) or cause.__cause__:
                raise  # The server never saw the greeting.
            other: Greeting = "legacy" if self._greeting == "auto" else "auto"
            client = await self._open_client(connection, stack, other)
        self._greeting = "legacy" if client.session.initialize_result else "auto"
        return client

    async def _open_client(
        self, connection: _Connection, stack: AsyncExitStack, greeting: Greeting
    ) -> Client:
        http = None
        if isinstance(self._address, str):
            # Each tool has its own time-out, and no call may spend it queueing for a connection.
            http = httpx2.AsyncClient(
                headers=self._headers_or_env,
                timeout=None,
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"response": [raise_if_refused]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                self._address,
                http_client=http,
                max_sse_event_size=_MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            )
        else:
            program, *arguments = self._address
            command = StdioServerParameters(
                command=program, args=arguments, env=self._headers_or_env
            )
            transport = stdio_client(command, stack.enter_context(self._error_log()))
        client = new_client(transport, greeting, connection.note_list_change)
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


def _first_of(error: BaseException) -> BaseException:
    """Return the error inside the groups that the SDK's tasks wrap around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
