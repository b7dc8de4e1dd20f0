"""One connection to Kafka, and the subscribers that are made on it."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from confluent_kafka.admin import AdminClient
from faststream import AckPolicy
from faststream.confluent import KafkaBroker, Topic, TopicPartition

from runkeel.brokers.base import PLAIN_JSON
from runkeel.brokers.raw_messages import RAW_MESSAGES

POLL_SECONDS = 0.25


@dataclass(slots=True)
class KafkaConnection:
    """A connected FastStream broker and its admin client."""

    broker: KafkaBroker
    admin: AdminClient
    # What the clients last said of a server, such as that it refused the login.
    server_errors: deque[str]
    # An idempotent producer that has lost count of its messages refuses all further ones.
    broken: bool = False


def content_headers(content_type: str) -> dict[str, str]:
    """Return a message's headers. Plain JSON goes with no content type, as it always has."""
    return {} if content_type == PLAIN_JSON else {"content-type": content_type}


def subscriber_at(
    connection: KafkaConnection, topic: str, offsets: Mapping[int, int], *, group: str
) -> Any:
    """Return a subscriber that reads each partition from an offset, for one reader alone."""
    return connection.broker.subscriber(
        partitions=[
            TopicPartition(topic, partition, offset, declare=False)
            for partition, offset in offsets.items()
        ],
        # It joins no group, and commits nothing under this name.
        group_id=group,
        ack_policy=AckPolicy.MANUAL,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=100,
        polling_interval=POLL_SECONDS,
        **RAW_MESSAGES,
    )


def group_subscriber(
    connection: KafkaConnection,
    topics: Iterable[str],
    *,
    group: str,
    busy_seconds: int,
    on_assign: Callable[..., None] | None = None,
) -> Any:
    """Return a member of a group, which loses its partitions if it is busy for `busy_seconds`."""
    return connection.broker.subscriber(
        *(Topic(name, declare=False) for name in topics),
        group_id=group,
        auto_offset_reset="earliest",
        # Despite its name, this only turns on the client's periodic commit. That commits the
        # offsets that an acknowledgement has stored, since the client is told to store none.
        ack_policy=AckPolicy.ACK_FIRST,
        auto_commit_interval_ms=500,
        session_timeout_ms=8000,
        heartbeat_interval_ms=1000,
        max_poll_interval_ms=busy_seconds * 1000,
        fetch_max_wait_ms=100,
        isolation_level="read_committed",
        polling_interval=POLL_SECONDS,
        on_assign=on_assign,
        **RAW_MESSAGES,
    )
