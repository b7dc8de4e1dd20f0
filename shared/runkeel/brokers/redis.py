"""Redis Streams: a stream for each command, read by one group, and one stream of events.

Entries hold plain JSON in the field `data`, which any language can read. FastStream's publishers
cannot write that field, and its subscribers cannot read several streams in order, so commands are
read, and everything is written, through its client.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from faststream.redis import BinaryMessageFormatV1, RedisBroker, StreamSub
from faststream.redis.message import DefaultStreamMessage
from faststream.security import BaseSecurity
from redis.exceptions import NoPermissionError, ResponseError

from runkeel.brokers.adapter import (
    REDELIVER_SECONDS,
    RENEW_SECONDS,
    TIMEOUT,
    UNPREPARED,
    Emit,
    Interrupted,
    Listener,
    best_effort,
    raise_if_cancelled,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import Delivery, Fault, Outgoing
from runkeel.brokers.bookmarks import AdapterWithBookmarks
from runkeel.brokers.headers import traceparent_in
from runkeel.brokers.in_flight import MAX_IN_FLIGHT, InFlightCommands
from runkeel.brokers.raw_messages import RAW_MESSAGES
from runkeel.brokers.redis_bookmarks import RedisBookmarks
from runkeel.brokers.redis_connection import (
    BLOCK_MILLISECONDS,
    CONSUMER,
    RedisConnection,
    may_be_failover,
)
from runkeel.brokers.redis_live import RedisLive
from runkeel.errors import RunkeelError
from runkeel.logs import log
from runkeel.messages.catalog import COMMAND_NAMES

GROUP = "workers"
MAX_EVENTS = 100_000
MAX_REPLIES = 10_000
REPLY_SECONDS = 24 * 3600
# Where FastStream's own publisher puts a message, framed together with its headers.
_FASTSTREAM_FIELD = b"__data__"


class _Receipt(NamedTuple):
    """Where a command is: its stream, and the id of its entry there."""

    stream: bytes
    entry_id: bytes


class _StreamEntry(NamedTuple):
    """A command as Redis returns it."""

    stream: bytes
    entry_id: bytes
    fields: dict[bytes, bytes]

    @property
    def added_at(self) -> tuple[int, int]:
        """The two numbers of its id, which order entries by the time that they were added."""
        milliseconds, sequence = self.entry_id.split(b"-")
        return int(milliseconds), int(sequence)


class Redis(AdapterWithBookmarks[RedisConnection, _Receipt]):
    """The adapter for Redis Streams. The workers are one consumer group on each stream."""

    keeps_commands_across_connections = True

    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        address.allow_options()
        # The client would take anything else for database 0.
        if not re.fullmatch(r"(/[0-9]*)?", address.path):
            raise RunkeelError("The path of a Redis URL must be a database number")
        self._url = (
            f"redis://{address.encoded_login}@{address.only_host()}{address.path}?protocol=2"
        )
        self._security = BaseSecurity(ssl_context=address.ssl_context())
        # From each stream's name to its command's.
        self._streams = {f"{namespace}.commands.{name}".encode(): name for name in COMMAND_NAMES}
        self._events = f"{namespace}.events"
        self._live = RedisLive(namespace)
        self._bookmarks = RedisBookmarks(self._events)

    async def _connect(self) -> RedisConnection:
        broker = RedisBroker(
            self._url,
            security=self._security,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            # The pool would refuse a request, and not make it wait, once it is full.
            max_connections=10_000,
            graceful_timeout=None,
            apply_types=False,
            logger=None,  # type: ignore[arg-type]
        )
        client = await broker.connect()
        try:
            await client.ping()
        except BaseException:
            await broker.stop()
            raise
        return RedisConnection(broker, client)

    def _alive(self, connection: RedisConnection) -> bool:
        return not connection.left

    def _may_be_failover(self, error: Exception) -> bool:
        return super()._may_be_failover(error) or may_be_failover(error)

    def _leave(self, connection: RedisConnection) -> None:
        # The client's pool replaces broken sockets, but keeps those to a demoted server for ever.
        connection.left = True

    async def _disconnect(self, connection: RedisConnection) -> None:
        await connection.broker.stop()

    async def _prepare(self, connection: RedisConnection) -> None:
        # A replica may be set to take writes, which nobody else would ever see.
        await _require_primary(connection)
        for stream in self._streams:
            # From the start, or what was published before the group would be skipped.
            await connection.create_group(stream, GROUP, after="0")

    async def _diagnose(self, connection: RedisConnection) -> list[Fault]:
        client = connection.client
        faults = []
        if await connection.reaches_replica():
            faults.append(Fault("The server is a replica: use a name that follows the primary."))
        if await client.exists(*self._streams) < len(self._streams):
            faults.append(Fault("The command streams are missing: run `runkeel migrate`."))
        try:
            config = await client.config_get("append*") | await client.config_get("maxmemory*")
        except ResponseError:
            config = {}
        return faults + _faults_in_settings(config)

    async def _receive(
        self, connection: RedisConnection, in_flight: InFlightCommands[_Receipt]
    ) -> None:
        stream_count = len(self._streams)
        reclaim_at = 0.0
        self.ready = True
        try:
            while not connection.left:
                per_stream = await in_flight.wait_for_room(stream_count) // stream_count
                if time.monotonic() < reclaim_at:
                    entries = await self._read_new(connection.client, per_stream)
                else:
                    await _require_primary(connection)
                    entries = await self._reclaim(connection.client, per_stream)
                    if not entries:
                        reclaim_at = time.monotonic() + RENEW_SECONDS
                # In order of time, so that a cancel does not overtake the request that it names.
                for entry in sorted(entries, key=lambda entry: entry.added_at):
                    in_flight.start(self._delivery(entry), _Receipt(entry.stream, entry.entry_id))
                raise_if_cancelled()
        except asyncio.CancelledError:
            self.ready = False
            await in_flight.let_finish()
            raise

    async def _read_new(self, client: Any, per_stream: int) -> list[_StreamEntry]:
        """Return commands that no worker has had yet, after a short wait if there are none."""
        unread = dict.fromkeys(self._streams, ">")
        found = await client.xreadgroup(
            GROUP, CONSUMER, unread, count=per_stream, block=BLOCK_MILLISECONDS
        )
        return [
            _StreamEntry(stream, entry_id, fields)
            for stream, entries in found or ()
            for entry_id, fields in entries
        ]

    async def _reclaim(self, client: Any, per_stream: int) -> list[_StreamEntry]:
        """Take over what a dead or paused worker held. Redis redelivers nothing by itself."""
        idle_milliseconds = int(REDELIVER_SECONDS * 1000)
        pipeline = client.pipeline(transaction=False)
        for stream in self._streams:
            pipeline.xpending_range(stream, GROUP, "-", "+", per_stream, idle=idle_milliseconds)
        reclaimed = []
        for stream, stale in zip(self._streams, await pipeline.execute(), strict=True):
            if not stale:
                continue
            entry_ids = [pending["message_id"] for pending in stale]
            claimed = await client.xclaim(stream, GROUP, CONSUMER, idle_milliseconds, entry_ids)
            # An entry that was deleted meanwhile comes back with no id.
            reclaimed += [
                _StreamEntry(stream, entry_id, fields) for entry_id, fields in claimed if entry_id
            ]
        return reclaimed

    def _delivery(self, entry: _StreamEntry) -> Delivery:
        command = self._streams[entry.stream]
        headers: Any = entry.fields
        body = entry.fields.get(b"data", b"")
        if not body and _FASTSTREAM_FIELD in entry.fields:
            body, headers = BinaryMessageFormatV1.parse(entry.fields[_FASTSTREAM_FIELD])
        return Delivery(
            command=command,
            body=body,
            id=f"{command}-{entry.entry_id.decode()}",
            traceparent=traceparent_in(headers) if isinstance(headers, dict) else None,
        )

    async def _ack(self, receipt: _Receipt) -> None:
        if self._connection is not None:
            await asyncio.gather(
                self._connection.write("XACK", receipt.stream, GROUP, receipt.entry_id),
                self._connection.write("XDEL", receipt.stream, receipt.entry_id),
            )

    async def _renew(self, connection: RedisConnection, receipts: list[_Receipt]) -> None:
        """Claim the entries again, which sets their idle time back to zero."""
        pipeline = connection.client.pipeline(transaction=False)
        for stream in self._streams:
            entry_ids = [receipt.entry_id for receipt in receipts if receipt.stream == stream]
            if entry_ids:
                pipeline.xclaim(stream, GROUP, CONSUMER, 0, entry_ids, justid=True)
        await pipeline.execute()

    async def _send(
        self, connection: RedisConnection, destination: str, body: bytes, message_id: str
    ) -> None:
        entry_id = await connection.write("XADD", destination, "NOMKSTREAM", "*", "data", body)
        if entry_id is None:
            raise LookupError(UNPREPARED)

    async def _publish(self, connection: RedisConnection, event: Outgoing) -> None:
        await connection.append(self._events, event.body, keep=MAX_EVENTS)

    async def _reply(self, connection: RedisConnection, destination: str, event: Outgoing) -> None:
        try:
            await connection.append(destination, event.body, keep=MAX_REPLIES)
            await connection.write("EXPIRE", destination, REPLY_SECONDS)
        except ResponseError as error:
            if not isinstance(error, NoPermissionError) and "WRONGTYPE" not in str(error):
                raise
            log.warning("reply_refused", stream=destination, cause=self._address.explain(error))

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        newest = await (await self._connected()).client.xrevrange(self._events, count=1)
        last_id: bytes = newest[0][0] if newest else b"0-0"

        async def listen(emit: Emit) -> None:
            async def take(message: DefaultStreamMessage) -> None:
                nonlocal last_id
                await emit(message["data"].get(b"data", b""))
                [last_id] = message["message_ids"]

            async with asyncio.timeout(TIMEOUT):
                connection = await self._connect()
            # One socket of its own, so that the checks go to the server that the subscriber reads.
            connection.client.single_connection_client = True
            try:
                await self._read_events(connection, last_id, take)
            finally:
                await best_effort(self._disconnect(connection))

        yield listen

    async def _read_events(
        self,
        connection: RedisConnection,
        last_id: bytes,
        take: Callable[[DefaultStreamMessage], Awaitable[None]],
    ) -> None:
        """Pass the events after `last_id` to `take`, until the server fails or is demoted."""

        async def raise_if_unreadable() -> None:
            """Make the subscriber's own request, since it reports no failure and may spin."""
            await connection.client.xread({self._events: "$"})
            raise_if_cancelled()

        await raise_if_unreadable()
        stream = StreamSub(
            self._events,
            last_id=last_id.decode(),
            max_records=MAX_IN_FLIGHT,
            polling_interval=BLOCK_MILLISECONDS,
        )
        subscriber = connection.broker.subscriber(stream=stream, **RAW_MESSAGES)
        subscriber(take)
        try:
            await subscriber.start()
            while True:
                await asyncio.sleep(BLOCK_MILLISECONDS / 1000)
                await raise_if_unreadable()
                # A replica can be read, but one that has lost its primary gets no more events.
                await _require_primary(connection)
        finally:
            await subscriber.stop()


async def _require_primary(connection: RedisConnection) -> None:
    if await connection.reaches_replica():
        raise Interrupted(
            "the server is a read-only replica, and its name has yet to move to the primary"
        )


def _faults_in_settings(config: dict[str, str]) -> list[Fault]:
    """Return the server's settings that could lose commands. A hosted one may report none."""
    faults = []
    if config.get("appendonly") == "no":
        faults.append(Fault("Redis loses commands in a restart: set appendonly yes."))
    elif "appendonly" not in config or "appendfsync" not in config:
        hidden = "Redis hides its settings: check that appendfsync is always."
        faults.append(Fault(hidden, certain=False))
    elif config["appendfsync"] != "always":
        faults.append(Fault("A power cut can lose confirmed commands: set appendfsync always."))
    if config.get("maxmemory-policy", "").startswith("allkeys"):
        faults.append(Fault("Redis may evict whole streams: set maxmemory-policy noeviction."))
    return faults
