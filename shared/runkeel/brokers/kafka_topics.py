"""The Kafka topics and client settings that runkeel needs, and what makes them unsafe."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    TopicMetadata,
)

from runkeel.brokers.adapter import EVENT_RETENTION_SECONDS, TIMEOUT, UNPREPARED
from runkeel.brokers.address import Address
from runkeel.brokers.base import Fault
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_NAMES

PARTITIONS = 6
# Kafka deletes by age whether or not a record was read, so this is the longest safe outage.
COMMAND_RETENTION_SECONDS = 30 * 24 * 3600
# Kafka stores even a live message, and deletes only segments that it has closed.
_LIVE_SETTINGS = {"retention.ms": "60000", "segment.ms": "600000"}
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
# Short enough that the cluster's own error is reported before the adapter's time-out.
_DESCRIBE_SECONDS = TIMEOUT - 2
_HIDDEN_SETTINGS = Fault(
    "Kafka hides its topics' settings: check min.insync.replicas.", certain=False
)
_TLS_SETTINGS = {
    "cafile": "ssl.ca.location",
    "certfile": "ssl.certificate.location",
    "keyfile": "ssl.key.location",
}


def client_config(address: Address) -> dict[str, Any]:
    """Return the librdkafka settings for a URL, which every kind of client shares."""
    address.allow_options("mechanism")
    # Only to name an unreadable file now, and in the same words as for the other brokers.
    address.ssl_context()
    config: dict[str, Any] = {
        "security.protocol": "ssl" if address.tls else "plaintext",
        # Or a command would count as acknowledged as soon as it was read.
        "enable.auto.offset.store": False,
        "queued.max.messages.kbytes": 16 * 1024,
        "message.timeout.ms": int(TIMEOUT - 1) * 1000,
        # How long a topic may be unknown before a publish to it is refused.
        "topic.metadata.propagation.max.ms": 500,
        "reconnect.backoff.max.ms": 1000,
        "enable.metrics.push": False,
    }
    for option, setting in _TLS_SETTINGS.items():
        if option in address.options:
            config[setting] = address.options[option]
    if not address.user and (address.password or "mechanism" in address.options):
        raise RunkeelError("The broker URL asks for SASL, but has no user")
    if address.user:
        mechanism = address.options.get("mechanism", "PLAIN").upper()
        if mechanism not in MECHANISMS:
            raise RunkeelError(f"The broker URL's mechanism must be one of {', '.join(MECHANISMS)}")
        config |= {
            "security.protocol": f"sasl_{config['security.protocol']}",
            "sasl.mechanism": mechanism,
            "sasl.username": address.user,
            "sasl.password": address.password,
        }
    return config


def reason_for(error: KafkaException) -> KafkaError:
    """Return the error, with its code and text, that the client wrapped in an exception."""
    reason: KafkaError = error.args[0]
    return reason


def faults_in_settings(topic: str, entries: Mapping[str, ConfigEntry]) -> list[Fault]:
    """Return what could lose a topic's messages. A hosted cluster reports only some settings."""
    settings = {name: str(entry.value or "") for name, entry in entries.items()}
    faults = []
    in_sync = settings.get("min.insync.replicas", "")
    if not in_sync.isdecimal():
        faults.append(_HIDDEN_SETTINGS)
    elif int(in_sync) < 2:
        faults.append(Fault(f"One server confirms for {topic}: set min.insync.replicas 2."))
    if "compact" in settings.get("cleanup.policy", ""):
        faults.append(Fault(f"Compaction thins {topic}: set cleanup.policy delete."))
    return faults


class Topics:
    """One namespace's topics. `commands` maps each command's topic to the command's name."""

    def __init__(self, namespace: str) -> None:
        self.commands = {f"{namespace}.commands.{name}": name for name in COMMAND_NAMES}
        self.events = f"{namespace}.events"
        # It needs no durability, and commands are served without it.
        self.live = f"{namespace}.live"

    async def missing(self, admin: AdminClient, timeout: float = _DESCRIBE_SECONDS) -> list[str]:
        """Return the names of the topics that do not exist."""
        found = await self.describe(admin, timeout)
        return [name for name, topic in found.items() if not _exists(topic)]

    async def create(self, admin: AdminClient) -> None:
        """Create the topics that are missing. Another worker may be doing the same."""
        await self._create(admin, await self.missing(admin), seconds=2 * TIMEOUT)
        with suppress(ConnectionError):
            if not await self._has_live(admin):
                await self._create(admin, [self.live], seconds=_DESCRIBE_SECONDS)

    async def _has_live(self, admin: AdminClient) -> bool:
        """Return whether the topic of live messages exists, and the user may see it."""
        return bool((await _describe(admin, [self.live]))[self.live].partitions)

    async def _create(self, admin: AdminClient, names: Sequence[str], seconds: float) -> None:
        wanted = [
            NewTopic(
                name,
                num_partitions=PARTITIONS,
                replication_factor=-1,  # The cluster's default.
                config=self._settings(name),
            )
            for name in names
        ]
        if not wanted:
            return
        for name, result in admin.create_topics(wanted, request_timeout=seconds).items():
            try:
                await asyncio.wrap_future(result)
            except KafkaException as error:
                reason = reason_for(error)
                if reason.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise ConnectionError(f"{name} was not created: {reason.str()}") from None

    async def unusable(self, admin: AdminClient) -> list[Fault]:
        """Return each topic that is missing, or that the user may not see."""
        faults = []
        for name, topic in (await self.describe(admin)).items():
            try:
                if not _exists(topic):
                    faults.append(Fault(f"The topic {name} is missing: run `runkeel migrate`."))
            except PermissionError as error:
                faults.append(Fault(f"Kafka refuses: {error}."))
        return faults

    async def diagnose(self, admin: AdminClient) -> list[Fault]:
        """Return each setting that could lose messages. No topic may be `unusable`."""
        found = await self.describe(admin)
        faults = [
            Fault(f"The topic {name} can be lost with one server: give it 3 replicas.")
            for name, topic in found.items()
            if min(len(partition.replicas) for partition in topic.partitions.values()) < 2
        ]
        resources = [ConfigResource("topic", name) for name in found]
        for resource, result in admin.describe_configs(resources, request_timeout=2).items():
            try:
                faults += faults_in_settings(resource.name, await asyncio.wrap_future(result))
            except KafkaException:
                faults.append(_HIDDEN_SETTINGS)
        if not await self._has_live(admin):
            advice = f"`Client.stream` is slow without the topic {self.live}: check it and its ACL."
            faults.append(Fault(advice, certain=False))
        return list(dict.fromkeys(faults))

    def _settings(self, topic: str) -> dict[str, str]:
        if topic == self.live:
            return _LIVE_SETTINGS
        seconds = EVENT_RETENTION_SECONDS if topic == self.events else COMMAND_RETENTION_SECONDS
        return {"retention.ms": str(seconds * 1000)}

    async def describe(
        self, admin: AdminClient, timeout: float = _DESCRIBE_SECONDS
    ) -> dict[str, TopicMetadata]:
        """Return what the cluster says of the topics of commands and events."""
        return await _describe(admin, [*self.commands, self.events], timeout)


async def end_offsets(admin: AdminClient, topic: str) -> dict[int, int]:
    """Return the offset that a topic's next message will have, for each partition."""
    found = (await _describe(admin, [topic]))[topic]
    if not _exists(found):
        raise LookupError(UNPREPARED)
    wanted = {
        TopicPartition(topic, partition): OffsetSpec.latest()  # type: ignore[no-untyped-call]
        for partition in found.partitions
    }
    answers = admin.list_offsets(wanted, request_timeout=TIMEOUT)
    return {
        asked.partition: (await asyncio.wrap_future(answer)).offset
        for asked, answer in answers.items()
    }


async def _describe(
    admin: AdminClient, names: Sequence[str], timeout: float = _DESCRIBE_SECONDS
) -> dict[str, TopicMetadata]:
    """Ask for each topic by name, since a list of all is large on a shared cluster."""

    def ask() -> dict[str, TopicMetadata]:
        return {name: admin.list_topics(name, timeout=timeout).topics[name] for name in names}

    try:
        return await asyncio.to_thread(ask)
    except KafkaException as error:
        raise ConnectionError(reason_for(error).str()) from None


def _exists(topic: TopicMetadata) -> bool:
    """Return whether a topic exists. One that the user may not see has no partitions either."""
    if topic.error is not None and topic.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        raise PermissionError(f"the user has no ACL for the topic {topic.topic}")
    return bool(topic.partitions)
