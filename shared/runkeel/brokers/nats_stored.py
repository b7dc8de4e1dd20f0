"""Reading stored messages through JetStream's API, when a subscription cannot deliver them.

nats-py stops reading at a message whose subject or status line is not UTF-8, and would do so again
at each redelivery. The API returns the same message inside JSON, where it does no harm. So after
a client has stopped reading, whatever was sent to it is fetched in this way instead.
"""

import base64
import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api

from runkeel.brokers.adapter import TIMEOUT

_EPOCH = datetime.fromtimestamp(0, UTC)
_TRACEPARENT = re.compile(rb"\r\ntraceparent: *([ -~]+)\r\n")
_NOT_FOUND = 404


class Position(NamedTuple):
    """Where and when a stream stored a message. It is the same on every delivery."""

    sequence: int
    nanoseconds: int

    @classmethod
    def of(cls, message: Msg) -> "Position":
        """Read it from the ack subject, which is cheaper and more exact than `Msg.metadata`."""
        tokens = message.reply.split(".")
        # $JS.ACK.<stream>.<consumer>.<deliveries>.<sequence>.<consumer's sequence>.<time>.<pending>
        # The long form has a domain and an account after "$JS.ACK".
        extra = 0 if len(tokens) == 9 else 2
        return cls(sequence=int(tokens[5 + extra]), nanoseconds=int(tokens[7 + extra]))

    @property
    def time(self) -> datetime:
        """The time, rounded down to a microsecond."""
        return _EPOCH + timedelta(microseconds=self.nanoseconds // 1000)


@dataclass(frozen=True, slots=True)
class StoredMessage:
    """A message as the API returns it. Bytes of the subject that are not UTF-8 are replaced."""

    position: Position
    subject: str
    body: bytes
    traceparent: str | None

    def as_delivered(self, client: Client, consumer: api.ConsumerInfo) -> Msg:
        """Return it as `consumer` delivered it, so that it is acknowledged like any other."""
        sequence, nanoseconds = self.position
        # The server finds the delivery by the stream's sequence, whatever the other counts say.
        reply = f"$JS.ACK.{consumer.stream_name}.{consumer.name}.1.{sequence}.1.{nanoseconds}.0"
        headers = {"traceparent": self.traceparent} if self.traceparent else None
        return Msg(client, subject=self.subject, reply=reply, data=self.body, headers=headers)


def last_sent_by(consumer: api.ConsumerInfo) -> int:
    """Return the stream's sequence of the last message that a consumer has sent, or 0."""
    return consumer.delivered.stream_seq if consumer.delivered else 0


async def sent_by(
    client: Client, consumer: api.ConsumerInfo, *, after: int
) -> AsyncIterator[StoredMessage]:
    """Yield what `consumer` has sent beyond the sequence `after`, if its stream still has it."""
    last_sent = last_sent_by(consumer)
    while after < last_sent:
        message = await _next_stored(client, consumer, after)
        if message is None or message.position.sequence > last_sent:
            return
        yield message
        after = message.position.sequence


def unacknowledged(client: Client, consumer: api.ConsumerInfo) -> AsyncIterator[StoredMessage]:
    """Yield what `consumer` has sent, from the first message that is not acknowledged."""
    acknowledged = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
    before_its_start = (consumer.config.opt_start_seq or 1) - 1
    return sent_by(client, consumer, after=max(acknowledged, before_its_start))


async def _next_stored(
    client: Client, consumer: api.ConsumerInfo, after: int
) -> StoredMessage | None:
    # Not the client's get_msg(), which decodes the headers as strictly as a subscription does.
    request = {"seq": after + 1, "next_by_subj": consumer.config.filter_subject or ">"}
    subject = f"{api.DEFAULT_PREFIX}.STREAM.MSG.GET.{consumer.stream_name}"
    response = await client.request(subject, json.dumps(request).encode(), TIMEOUT)
    answer = json.loads(response.data)
    if "error" in answer:
        if answer["error"].get("code") == _NOT_FOUND:
            return None
        raise ConnectionError(answer["error"].get("description", "a message cannot be read"))
    stored = answer["message"]
    traceparent = _TRACEPARENT.search(base64.b64decode(stored.get("hdrs", "")))
    return StoredMessage(
        position=Position(sequence=stored["seq"], nanoseconds=_nanoseconds(stored["time"])),
        subject=stored["subject"],
        body=base64.b64decode(stored.get("data", "")),
        traceparent=traceparent[1].decode() if traceparent else None,
    )


def _nanoseconds(timestamp: str) -> int:
    """Convert the server's UTC time, which has more digits than a `datetime` keeps."""
    whole, _, fraction = timestamp.removesuffix("Z").partition(".")
    seconds = int(datetime.fromisoformat(whole).replace(tzinfo=UTC).timestamp())
    return seconds * 10**9 + int(fraction.ljust(9, "0"))
