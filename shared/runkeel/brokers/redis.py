"""Redis Streams: a stream for each command, read by one group, and one stream of events.

Entries hold plain JSON in the field `data`. FastStream's publishers and subscribers wrap it in a
binary frame that other languages cannot read, so only its connection is used.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

from faststream.redis import RedisBroker
from faststream.security import BaseSecurity
from redis.exceptions import NoPermissionError, ResponseError

from runkeel.brokers.adapter import (
    REDELIVER_SECONDS,
    RENEW_SECONDS,
    TIMEOUT,
    UNPREPARED,
    Adapter,
    Emit,
    Listener,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import Delivery, Outgoing
from runkeel.brokers.in_flight import SIZE, InFlightCommands, log
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_NAMES

GROUP = "workers"
# One name for all: a pending entry is reclaimed by its age, and Redis never forgets a consumer.
CONSUMER = "runkeel"
MAX_EVENTS = 100_000
MAX_REPLIES = 10_000
REPLY_SECONDS = 24 * 3600
BLOCK_MILLISECONDS = 1000

# A stream's name and the id of an entry in it.
_Receipt = tuple[bytes, bytes]
_Command = tuple[str | bytes | int, ...]


class _Connection:
    """Sends writes in the order they were asked for, all that are waiting in one round trip."""

    def __init__(self, broker: RedisBroker, client: Any) -> None:
        self.broker = broker
        self.client = client
        self._waiting: list[tuple[_Command, asyncio.Future[Any]]] = []
        self._writer: asyncio.Task[None] | None = None

    def write(self, *command: str | bytes | int) -> asyncio.Future[Any]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((command, answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._flush())
        return answer

    async def _flush(self) -> None:
        # A write whose caller has given up is not sent late.
        while batch := [write for write in self._waiting if not write[1].done()]:
            self._waiting = []
            pipeline = self.client.pipeline(transaction=False)
            for command, _ in batch:
                pipeline.execute_command(*command)
            try:
                results = await pipeline.execute(raise_on_error=False)
            except Exception as error:
                results = [error] * len(batch)
            for (_, answer), result in zip(batch, results, strict=True):
                if answer.done():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)


class Redis(Adapter[_Connection, _Receipt]):
    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        address.allow_options()
        # The client would take anything else for database 0.
        if not re.fullmatch(r"(/[0-9]*)?", address.path):
            raise RunkeelError("The path of a Redis URL must be a database number")
        login = f"{quote(address.user, safe='')}:{quote(address.password, safe='')}"
        self._url = f"redis://{login}@{address.only_host()}{address.path}?protocol=2"
        self._security = BaseSecurity(ssl_context=address.ssl_context())
        self._streams = {f"{namespace}.commands.{name}".encode(): name for name in COMMAND_NAMES}
        self._events = f"{namespace}.events"

    async def _connect(self) -> _Connection:
        broker = RedisBroker(
            self._url,
            security=self._security,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            # Each listener blocks on a connection of its own.
            max_connections=10_000,
            logger=None,  # type: ignore[arg-type]
        )
        client = await broker.connect()
        try:
            await client.ping()
        except BaseException:
            await broker.stop()
            raise
        return _Connection(broker, client)

    def _alive(self, connection: _Connection) -> bool:
        # The client's pool replaces broken connections.
        return True

    async def _disconnect(self, connection: _Connection) -> None:
        await connection.broker.stop()

    async def _prepare(self, connection: _Connection) -> None:
        for stream in self._streams:
            try:
                # From the start: the default would skip what was published before the group.
                await connection.client.xgroup_create(stream, GROUP, id="0", mkstream=True)
            except ResponseError as error:
                if "BUSYGROUP" not in str(error):
                    raise

    async def _diagnose(self, connection: _Connection) -> list[str]:
        client, problems = connection.client, []
        if await client.exists(*self._streams) < len(self._streams):
            problems.append("The command streams are missing: run `runkeel migrate`.")
        try:
            config = await client.config_get("append*") | await client.config_get("maxmemory*")
        except ResponseError:
            return [*problems, "Redis hides its settings: check that appendfsync is always."]
        if config.get("appendonly") != "yes":
            problems.append("Redis loses commands in a restart: set appendonly yes.")
        elif config.get("appendfsync") != "always":
            problems.append("A power cut can lose confirmed commands: set appendfsync always.")
        if config.get("maxmemory-policy", "").startswith("allkeys"):
            problems.append("Redis may evict whole streams: set maxmemory-policy noeviction.")
        return problems

    async def _receive(self, connection: _Connection, window: InFlightCommands[_Receipt]) -> None:
        client, reclaim_at = connection.client, 0.0
        unread = dict.fromkeys(self._streams, ">")
        self.ready = True
        try:
            while True:
                # The count applies to each stream.
                count = await window.room(len(unread)) // len(unread)
                if time.monotonic() < reclaim_at:
                    found = await client.xreadgroup(
                        GROUP, CONSUMER, unread, count, BLOCK_MILLISECONDS
                    )
                elif not (found := await self._reclaim(client, count)):
                    reclaim_at = time.monotonic() + RENEW_SECONDS
                entries = [(stream, *entry) for stream, some in found or () for entry in some]
                for stream, id, fields in sorted(entries, key=lambda entry: _order(entry[1])):
                    window.start(self._delivery(stream, id, fields), (stream, id))
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
        except asyncio.CancelledError:
            self.ready = False
            await window.settle()
            raise

    async def _reclaim(self, client: Any, count: int) -> list[tuple[bytes, Any]]:
        """Take over what a dead or paused worker held. Redis redelivers nothing by itself."""
        pipeline, idle = client.pipeline(transaction=False), int(REDELIVER_SECONDS * 1000)
        for stream in self._streams:
            pipeline.xpending_range(stream, GROUP, "-", "+", count, idle=idle)
        found = []
        for stream, stale in zip(self._streams, await pipeline.execute(), strict=True):
            if ids := [entry["message_id"] for entry in stale]:
                claimed = await client.xclaim(stream, GROUP, CONSUMER, idle, ids)
                found.append((stream, [entry for entry in claimed if entry[0]]))
        return found

    def _delivery(self, stream: bytes, id: bytes, fields: dict[bytes, bytes]) -> Delivery:
        command = self._streams[stream]
        traceparent = fields.get(b"traceparent", b"").decode(errors="replace") or None
        return Delivery(command, fields.get(b"data", b""), f"{command}-{id.decode()}", traceparent)

    async def _ack(self, receipt: _Receipt) -> None:
        stream, id = receipt
        if connection := self._connection:
            await asyncio.gather(
                connection.write("XACK", stream, GROUP, id), connection.write("XDEL", stream, id)
            )

    async def _renew(self, connection: _Connection, receipts: list[_Receipt]) -> None:
        pipeline = connection.client.pipeline(transaction=False)
        for stream in self._streams:
            if ids := [id for source, id in receipts if source == stream]:
                pipeline.xclaim(stream, GROUP, CONSUMER, 0, ids, justid=True)
        await pipeline.execute()

    async def _send(self, connection: _Connection, destination: str, body: bytes) -> None:
        if await connection.write("XADD", destination, "NOMKSTREAM", "*", "data", body) is None:
            raise LookupError(UNPREPARED)

    async def _publish(self, connection: _Connection, event: Outgoing) -> None:
        await connection.write(*_append(self._events, event.body, MAX_EVENTS))

    async def _reply(self, connection: _Connection, destination: str, event: Outgoing) -> None:
        try:
            await connection.write(*_append(destination, event.body, MAX_REPLIES))
            await connection.write("EXPIRE", destination, REPLY_SECONDS)
        except ResponseError as error:
            if not isinstance(error, NoPermissionError) and "WRONGTYPE" not in str(error):
                raise
            log.warning("reply_refused", stream=destination, cause=self._address.explain(error))

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        newest = await (await self._connected()).client.xrevrange(self._events, count=1)
        position = newest[0][0] if newest else b"0-0"

        async def listen(emit: Emit) -> None:
            nonlocal position
            client, task = (await self._connected()).client, asyncio.current_task()
            while task and not task.cancelling():
                found = await client.xread({self._events: position}, SIZE, BLOCK_MILLISECONDS)
                for position, fields in found[0][1] if found else ():  # noqa: B007
                    await emit(fields.get(b"data", b""))

        yield listen


def _append(stream: str, body: bytes, limit: int) -> _Command:
    return ("XADD", stream, "MAXLEN", "~", limit, "*", "data", body)


def _order(id: bytes) -> list[int]:
    return [int(part) for part in id.split(b"-")]
