"""The errors of a Kafka consumer, such as a missing ACL, which FastStream drops without a word."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from runkeel.brokers.base import Fault

_TRIAL_SECONDS = 4
_MISSING_RIGHTS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED: "give the user Read on the group {group}",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "give the user Read on the topic {topic}",
}


class _ReportingConsumer:
    """A consumer that reports each error among the messages which it is polled for."""

    def __init__(self, consumer: Consumer, report: Callable[[Message], None]) -> None:
        self._consumer = consumer
        self._report = report

    def poll(self, timeout: float) -> Message | None:
        message = self._consumer.poll(timeout)
        if message is not None and message.error():
            self._report(message)
        return message

    def __getattr__(self, name: str) -> Any:
        return getattr(self._consumer, name)


def report_errors(subscriber: Any, report: Callable[[Message], None]) -> None:
    """Pass each error of a subscriber that has just started to `report`, in its own thread."""
    subscriber.consumer.consumer = _ReportingConsumer(subscriber.consumer.consumer, report)


def explain(error: KafkaError, *, group: str, topic: str | None = None) -> str:
    """Return the client's words for an error, and the ACL that is missing if that is the cause."""
    advice = _MISSING_RIGHTS.get(error.code())
    if advice is None:
        return str(error.str())
    return f"{error.str()}: {advice.format(group=group, topic=topic or 'that it reads')}"


def trouble_in(message: Message, *, group: str) -> str | None:
    """Return the cause of an error that a group's member was given, unless it passes by itself."""
    error = message.error()
    # This one comes of a long time without a poll, after which the client joins again.
    if error is None or error.code() == KafkaError._MAX_POLL_EXCEEDED:
        return None
    return explain(error, group=group, topic=message.topic())


def try_reading(config: dict[str, Any], group: str, topics: Iterable[str]) -> list[Fault]:
    """Ask for the group's offsets and read at each topic's end, and return what is refused.

    It blocks. It joins no group and commits nothing, so that running workers notice nothing.
    """
    trial = {
        "group.id": group,
        "enable.auto.commit": False,
        # An empty topic then answers too.
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 10,
        "log_level": 0,
    }
    deadline = time.monotonic() + _TRIAL_SECONDS
    unanswered = set(topics)
    causes = []
    with closing(Consumer(config | trial)) as consumer:
        ends = [TopicPartition(topic, 0, OFFSET_END) for topic in unanswered]
        consumer.assign(ends)
        try:
            consumer.committed(ends, timeout=_TRIAL_SECONDS / 2)
        except KafkaException as refusal:
            # A time-out proves nothing, and a refusal to name the coordinator comes with the polls.
            if refusal.args[0].code() in _MISSING_RIGHTS:
                causes.append(explain(refusal.args[0], group=group))
        while unanswered and time.monotonic() < deadline:
            if (message := consumer.poll(0.1)) is None:
                continue
            unanswered.discard(str(message.topic()))
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                causes.append(explain(error, group=group, topic=message.topic()))
    faults = [Fault(f"A worker cannot read: {cause}.") for cause in dict.fromkeys(causes)]
    if unanswered and not faults:
        faults.append(Fault(f"A trial read of {min(unanswered)} had no answer.", certain=False))
    return faults
