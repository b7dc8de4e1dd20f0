"""What the engine and the client need from a broker."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeVar

from runkeel.brokers.held_events import HeldEvents

# FastStream decodes only the first. On RabbitMQ, the CloudEvents SDK recognises only the second.
EventContentType = Literal["application/json", "application/cloudevents+json"]
PLAIN_JSON: EventContentType = "application/json"


@dataclass(frozen=True, slots=True)
class Delivery:
    """One message from a command subject, exactly as it was published."""

    command: str
    body: bytes
    # The same on every redelivery and different for every publish, where the broker can tell.
    id: str | None = None
    traceparent: str | None = None


@dataclass(frozen=True, slots=True)
class Outgoing:
    """One event on its way from the outbox to the broker."""

    name: str
    body: bytes
    # For the broker's duplicate filter. A deliberate repeat of an event has a new one.
    id: str
    # Events with one key stay in order on brokers that partition.
    key: str
    reply_to: str | None = None


class LiveOutgoing(NamedTuple):
    """One live message on its way to those who listen under a token."""

    reply_to: str
    body: bytes


@dataclass(frozen=True, slots=True)
class Fault:
    """Something about a broker that is missing or could lose messages."""

    # A sentence that says how to fix it.
    message: str
    # False if it could not be checked. A hosted broker may hide a setting that is right.
    certain: bool = True


Handler = Callable[[Delivery], Awaitable[None]]
# Takes one live message's body, and does not wait.
TakeLive = Callable[[bytes], None]
_Connection = TypeVar("_Connection", contravariant=True)


def live_address(namespace: str, reply_to: str) -> str:
    return f"{namespace}.live.{reply_to}"


class LiveFeed(Protocol):
    """One reader's subscriptions to live messages. After any error it is of no further use."""

    async def subscribe(self, tokens: Set[str]) -> None:
        """Return once what is published under these new tokens is passed on."""

    async def unsubscribe(self, tokens: Set[str]) -> None:
        """Stop passing on the messages under these tokens."""

    async def check(self) -> None:
        """Raise if messages can no longer arrive."""


class LiveTransport(Protocol[_Connection]):
    """How one kind of broker carries live messages. `Broker` says what its methods must do."""

    async def publish(
        self, connection: _Connection, messages: Sequence[LiveOutgoing], content_type: str
    ) -> int: ...

    def feed(
        self, connection: _Connection, take: TakeLive
    ) -> AbstractAsyncContextManager[LiveFeed]: ...


class Broker(Protocol):
    """A carrier of commands and events. It keeps no record: the database does."""

    @property
    def ready(self) -> bool:
        """Whether `consume` is connected and taking commands at this moment."""

    @property
    def problem(self) -> str | None:
        """Why it is not `ready`, in words that hold no secret, if anything has failed."""

    @property
    def max_event_bytes(self) -> int:
        """The largest body that `publish` can deliver, with room left for headers."""

    async def connect(self) -> None:
        """Connect, or raise `RunkeelError` within seconds. Later outages heal by themselves."""

    async def close(self) -> None:
        """Disconnect promptly, whatever state the connection is in."""

    async def prepare(self) -> None:
        """Create the streams and queues that are missing, and change none that exist."""

    async def consume(self, handle: Handler) -> None:
        """Hand over commands until cancelled, outliving any outage without spinning.

        `handle` is started in the broker's order, for a bounded number of commands at once. It
        returns when the command is committed, which takes as long as the database is away, and
        only then is the command acknowledged.
        """

    async def publish(self, event: Outgoing) -> None:
        """Return once the broker has confirmed the event; raise within seconds otherwise.

        Concurrent calls with one key reach the broker in the order in which they were started.
        """

    async def send(self, command: str, body: bytes) -> None:
        """Return once the broker has confirmed the command; raise `RunkeelError` otherwise.

        During a failover the command is published again, so it may be delivered twice.
        """

    def events(self) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """Yield every event published after the context is entered, for this listener alone."""

    async def create_bookmark(self, name: str) -> None:
        """Have the events from now on kept for this name, unless they already are."""

    async def remove_bookmark(self, name: str) -> None:
        """Stop keeping events for this name, if it exists."""

    async def read_from_bookmark(self, name: str, held_events: HeldEvents) -> None:
        """Put the name's next event into `held_events` whenever that is empty, until cancelled.

        It outlives any outage. The readers of one name share its events, and one that is not
        acknowledged is delivered again.
        """

    async def publish_live(self, messages: Sequence[LiveOutgoing]) -> int:
        """Publish live messages in order, with no confirmation; raise within seconds otherwise.

        Returns how many, of these and of earlier ones, have been found lost since the last call.
        """

    def live(self, take: TakeLive) -> AbstractAsyncContextManager[LiveFeed]:
        """Yield a feed that passes live messages to `take`. It starts with no subscription."""

    async def diagnose(self) -> list[Fault]:
        """Return what is missing or could lose messages."""
