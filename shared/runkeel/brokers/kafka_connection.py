"""One connection to Kafka, and what events and live messages both do with it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from confluent_kafka.admin import AdminClient
from faststream import AckPolicy
from faststream.confluent import KafkaBroker, TopicPartition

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
