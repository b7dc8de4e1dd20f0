"""One connection to NATS, and the pull requests that bring JetStream's messages over it."""

import asyncio
import json
import logging
import random
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from faststream.nats import NatsBroker, NatsSecurity
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error, NoServersError
from nats.js import api

from runkeel.brokers.adapter import TIMEOUT, Interrupted, best_effort
from runkeel.brokers.raw_messages import RAW_MESSAGES

# Short, because a paused worker's open pull goes on collecting commands until it expires.
PULL_SECONDS = 3
_ABSENT = (ConnectionRefusedError, TimeoutError)


class StoppedReading(ConnectionError):
    """The client has gone silent, as it does on a message that it cannot decode."""


@dataclass(eq=False)
class _Pull:
    """The state of the request for messages that is open at this moment."""

    remaining: int = 0
    # Whether a message is being handed over.
    taking: bool = False
    failure: ConnectionError | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def fail(self, failure: ConnectionError) -> None:
        self.failure = self.failure or failure
        self.ended.set()


class NatsConnection:
    """A FastStream broker that connects once. When it is no longer `alive`, build another."""

    def __init__(self, host: str, security: NatsSecurity) -> None:
        self._last_error: Exception | None = None
        self._usable = True
        self._pulls: set[_Pull] = set()
        self.broker = NatsBroker(
            f"nats://{host}",
            security=security,
            name="runkeel",
            # The client's own reconnect gives up for good on most server errors, and meanwhile
            # buffers publishes that have already been reported as failed.
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            ping_interval=4,
            max_outstanding_pings=2,
            error_cb=self._remember_error,
            closed_cb=self._on_closed,
            graceful_timeout=None,
            apply_types=False,
            logger=None,
        )

    @property
    def client(self) -> Client:
        return self.broker.connection

    @property
    def alive(self) -> bool:
        return self._usable and self.client.is_connected

    async def connect(self) -> None:
        # The client's reading task is created in here, and so inherits this value.
        token = _connection_being_read.set(self)
        try:
            await self.broker.connect()
        except NoServersError as error:
            raise self._last_error or error from None
        finally:
            _connection_being_read.reset(token)

    async def close(self) -> None:
        # The broker's own stop() drains, which waits on a server that may be gone.
        await self.client.close()

    def leave(self) -> None:
        """Give the connection up, because its server may be cut off from the rest of a cluster."""
        self._usable = False

    def mark_stopped_reading(self, cause: str) -> None:
        """Give the connection up. The client itself would go on saying that it is connected."""
        self._usable = False
        for pull in self._pulls:
            pull.fail(StoppedReading(cause))

    async def pull(
        self,
        stream: str,
        consumer: str,
        *,
        wait_for_room: Callable[[], Awaitable[int]],
        take: Callable[[Msg], Awaitable[None]],
        after_expiry: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Keep one pull open, for as many messages as there is room for, until something fails.

        FastStream's pull subscriber freezes the event loop once the connection closes. So the
        requests are sent from here, and a plain subscriber takes each message as it arrives. The
        server deals messages out in turn to all open pulls, which shares the work evenly.
        `after_expiry` is called whenever the server has ended a pull that still had room.
        """
        pull = _Pull()

        async def on_message(message: Msg) -> None:
            if message.reply:
                pull.taking = True
                await take(message)
                pull.taking = False
                pull.remaining -= 1
                if pull.remaining <= 0:
                    pull.ended.set()
                return
            # With no subject to acknowledge it on, this is the server ending the request.
            status = message.headers or {}
            if status.get("Status") == api.StatusCode.REQUEST_TIMEOUT:
                pull.ended.set()
            elif status.get("Status") == api.StatusCode.SERVICE_UNAVAILABLE:
                pull.fail(Interrupted("no server answers for the consumer"))
            else:
                pull.fail(ConnectionError(status.get("Description", "the consumer is gone")))

        inbox = self.client.new_inbox()
        subscriber = self.broker.subscriber(
            inbox,
            # No limit: the pull's size bounds memory, and what is over a limit is dropped unseen.
            pending_bytes_limit=-1,
            **RAW_MESSAGES,
        )
        subscriber(on_message)
        await subscriber.start()
        self._pulls.add(pull)
        try:
            while pull.failure is None:
                pull.remaining = await wait_for_room()
                if pull.failure is None:
                    await self._request_messages(f"{stream}.{consumer}", inbox, pull)
                if after_expiry and pull.failure is None and pull.remaining > 0:
                    await after_expiry()
            raise pull.failure
        finally:
            self._pulls.discard(pull)
            subscription: Any = subscriber.subscription
            if self.alive:
                # Draining takes the messages that are already on their way.
                await best_effort(subscription.drain())
            await best_effort(subscriber.stop())

    async def _request_messages(self, consumer: str, inbox: str, pull: _Pull) -> None:
        """Ask for messages, and wait until all have come or the request has expired."""
        pull.ended.clear()
        request = json.dumps({"batch": pull.remaining, "expires": PULL_SECONDS * 10**9})
        subject = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{consumer}"
        await self.client.publish(subject, request.encode(), reply=inbox)
        try:
            async with asyncio.timeout(PULL_SECONDS + TIMEOUT):
                await pull.ended.wait()
        except TimeoutError:
            # A listener whose caller is slow is late too, but it has messages to hand over.
            if pull.taking:
                raise
            self.mark_stopped_reading("it did not answer in time")

    async def _remember_error(self, error: Exception) -> None:
        self._last_error = error

    async def _on_closed(self) -> None:
        for pull in self._pulls:
            pull.fail(ConnectionError("the connection was closed"))


async def connect_to_any(hosts: tuple[str, ...], security: NatsSecurity) -> NatsConnection:
    """Connect to one of a cluster's servers, chosen at random.

    Given them all, the client would give up at the first that takes a connection and says nothing.
    """
    failures = []
    for host in random.sample(hosts, len(hosts)):
        connection = NatsConnection(host, security)
        try:
            await connection.connect()
        except (OSError, Error) as error:
            failures.append(error)
        else:
            return connection
    # What a server has said, such as that the login is wrong, tells more than one that is down.
    raise next((error for error in failures if not isinstance(error, _ABSENT)), failures[-1])


_connection_being_read: ContextVar[NatsConnection] = ContextVar("nats_connection")


def _notice_undecodable_message(record: logging.LogRecord) -> bool:
    """Give up a connection whose client has stopped reading, and return whether to log `record`.

    On a subject or status line that it cannot decode, the client logs the exception, stops reading
    and calls no callback. If that log is switched off, the pull's time-out notices instead.
    """
    connection = _connection_being_read.get(None)
    error = record.exc_info[1] if record.exc_info else None
    if connection is None or not isinstance(error, UnicodeDecodeError | IndexError):
        return True
    connection.mark_stopped_reading("a message has a subject or header that cannot be decoded")
    return False


logging.getLogger("nats.aio.client").addFilter(_notice_undecodable_message)
