"""The Kafka topics and client settings that runkeel needs, and what makes them unsafe."""

import asyncio
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, NewTopic  # type: ignore[attr-defined]

from runkeel.brokers.adapter import EVENT_RETENTION_SECONDS, TIMEOUT
from runkeel.brokers.address import Address
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_NAMES

PARTITIONS = 6
# Kafka deletes by age whether or not a record was read, so this is the longest safe outage.
COMMAND_RETENTION_SECONDS = 30 * 24 * 3600
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_FILES = {
    "cafile": "ssl.ca.location",
    "certfile": "ssl.certificate.location",
    "keyfile": "ssl.key.location",
}


def client_config(address: Address) -> dict[str, Any]:
    address.allow_options("mechanism")
    # Only to name an unreadable file now, and in the same words as for the other brokers.
    address.ssl_context()
    config: dict[str, Any] = {
        "security.protocol": "ssl" if address.tls else "plaintext",
        "enable.auto.offset.store": False,
        "queued.max.messages.kbytes": 16 * 1024,
        "message.timeout.ms": int(TIMEOUT - 1) * 1000,
        # How long a topic may be unknown before a publish to it is refused.
        "topic.metadata.propagation.max.ms": 500,
        "reconnect.backoff.max.ms": 1000,
        "enable.metrics.push": False,
    }
    config |= {_FILES[name]: path for name, path in address.options.items() if name in _FILES}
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


class Topics:
    def __init__(self, namespace: str) -> None:
        self.commands = {f"{namespace}.commands.{name}": name for name in COMMAND_NAMES}
        self.events = f"{namespace}.events"

    async def missing(self, admin: Any, timeout: float = TIMEOUT - 2) -> list[str]:
        found = await self._describe(admin, timeout)
        return [name for name, topic in found.items() if not topic.partitions]

    async def create(self, admin: Any) -> None:
        # -1 leaves the number of replicas to the cluster.
        wanted = [
            NewTopic(name, PARTITIONS, -1, config={"retention.ms": str(self._seconds(name) * 1000)})
            for name in await self.missing(admin)
        ]
        results = admin.create_topics(wanted, request_timeout=2 * TIMEOUT) if wanted else {}
        for name, result in results.items():
            try:
                await asyncio.wrap_future(result)
            except KafkaException as error:
                if (reason := error.args[0]).code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise ConnectionError(f"{name} was not created: {reason.str()}") from None

    async def diagnose(self, admin: Any) -> list[str]:
        found = await self._describe(admin, TIMEOUT - 2)
        if missing := [name for name, topic in found.items() if not topic.partitions]:
            return [f"The topic {name} is missing: run `runkeel migrate`." for name in missing]
        problems = [
            f"The topic {name} can be lost with one server: give it 3 replicas."
            for name, topic in found.items()
            if min(len(partition.replicas) for partition in topic.partitions.values()) < 2
        ]
        resources = [ConfigResource("topic", name) for name in found]
        for resource, result in admin.describe_configs(resources, request_timeout=2).items():
            try:
                entries = await asyncio.wrap_future(result)
            except KafkaException:
                return [*problems, "Kafka hides its topics' settings: check min.insync.replicas."]
            if int(entries["min.insync.replicas"].value) < 2:
                problems.append(
                    f"One server confirms for {resource.name}: set min.insync.replicas 2."
                )
            if "compact" in entries["cleanup.policy"].value:
                problems.append(f"Compaction thins {resource.name}: set cleanup.policy delete.")
        return problems

    def _seconds(self, topic: str) -> int:
        return EVENT_RETENTION_SECONDS if topic == self.events else COMMAND_RETENTION_SECONDS

    async def _describe(self, admin: Any, timeout: float) -> dict[str, Any]:
        """Asked for by name, since a list of every topic is large on a shared cluster."""

        def describe() -> dict[str, Any]:
            names = (*self.commands, self.events)
            return {name: admin.list_topics(name, timeout=timeout).topics[name] for name in names}

        try:
            return await asyncio.to_thread(describe)
        except KafkaException as error:
            raise ConnectionError(error.args[0].str()) from None
