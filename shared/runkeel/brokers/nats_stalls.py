"""Noticing that NATS has stopped handing out the commands that it holds, and curing that.

After servers of a cluster have restarted, a consumer's record of what is unacknowledged can
disagree with its stream. It then tries for ever to send again what the stream no longer has, and
sends nothing new. Every request still gets a normal answer, so no error tells a worker.

A work queue holds exactly the commands that are not acknowledged. So its consumer can be made anew
with no loss: the new one sends them all, and the intake recognises any that it has already seen.
"""

from datetime import datetime
from typing import NamedTuple

from nats.errors import Error
from nats.js import JetStreamContext, api

from runkeel.brokers.nats_stored import last_sent_by
from runkeel.brokers.nats_streams import WORKERS_NAME
from runkeel.logs import log

# One look may just have caught a command on its way.
LOOKS_BEFORE_REPLACING = 4


class _Standstill(NamedTuple):
    """Which consumer holds commands back, and how far it had come."""

    consumer_created: datetime | None
    last_sent: int


class StallWatch:
    """Replaces the workers' consumer once several pulls in a row have passed a command over."""

    def __init__(self, jetstream: JetStreamContext, stream: str) -> None:
        self._jetstream = jetstream
        self._stream = stream
        self._standstill: _Standstill | None = None
        self._looks = 0

    async def look(self) -> None:
        """Look for commands that were held back. Call it when a pull has expired with room left."""
        try:
            consumer = await self._consumer_that_holds_back()
        except (Error, TimeoutError):
            return  # There may be an election. The next pull finds out whether it is worse.
        if consumer is None:
            self._standstill = None
            return
        standstill = _Standstill(consumer.created, last_sent_by(consumer))
        self._looks = self._looks + 1 if standstill == self._standstill else 1
        self._standstill = standstill
        if self._looks >= LOOKS_BEFORE_REPLACING:
            await self._replace(consumer)

    async def _consumer_that_holds_back(self) -> api.ConsumerInfo | None:
        stream = await self._jetstream.stream_info(self._stream)
        # Any other kind of stream keeps acknowledged commands, which a new consumer would repeat.
        if stream.config.retention != api.RetentionPolicy.WORK_QUEUE or not stream.state.messages:
            return None
        consumer = await self._jetstream.consumer_info(self._stream, WORKERS_NAME)
        in_hand = consumer.num_ack_pending or 0
        # An operator may have told it to hold commands back, in any of these ways.
        is_at_its_limit = 0 < (consumer.config.max_ack_pending or 0) <= in_hand
        is_filtered = consumer.config.filter_subject or consumer.config.filter_subjects
        if consumer.paused or is_at_its_limit or is_filtered:
            return None
        some_were_never_sent = stream.state.last_seq > last_sent_by(consumer)
        return consumer if some_were_never_sent or not in_hand else None

    async def _replace(self, consumer: api.ConsumerInfo) -> None:
        log.warning("the consumer hands out no commands, so it is made anew", stream=self._stream)
        self._standstill = None
        try:
            await self._jetstream.delete_consumer(self._stream, WORKERS_NAME)
            await self._jetstream.add_consumer(self._stream, consumer.config)
        except (Error, TimeoutError) as error:
            raise ConnectionError(
                f"the consumer {WORKERS_NAME} of {self._stream} hands out no commands, "
                f"and could not be made anew ({error}): delete it, and a worker creates it again"
            ) from None
