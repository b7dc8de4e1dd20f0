"""Chooses the adapter for a broker URL. Only that broker's libraries are imported."""

import re
from importlib import import_module

from runkeel.brokers.address import Address
from runkeel.brokers.base import Broker
from runkeel.errors import MissingExtra, RunkeelError

# The module and extra, its class, the plain scheme, and the schemes that mean TLS.
_ADAPTERS = (
    ("nats", "Nats", "nats", ("tls", "nats+tls")),
    ("rabbitmq", "RabbitMQ", "amqp", ("amqps",)),
    ("redis", "Redis", "redis", ("rediss",)),
    ("kafka", "Kafka", "kafka", ("kafkas", "kafka+ssl")),
)
# Lower case only, because NATS stream names are the namespace in capitals.
_NAMESPACE = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def open_broker(url: str, namespace: str) -> Broker:
    """The adapter for `url`, not yet connected."""
    if not _NAMESPACE.fullmatch(namespace):
        raise RunkeelError(
            f"The namespace {namespace!r} must be 1 to 64 lower-case letters, digits, '_' or '-', "
            "starting with a letter or digit"
        )
    scheme = url.partition("://")[0].lower()
    for name, class_name, plain, secure in _ADAPTERS:
        if scheme == plain or scheme in secure:
            address = Address.parse(url, tls=scheme in secure)
            try:
                module = import_module(f"runkeel.brokers.{name}")
            except ImportError as error:
                raise MissingExtra(f"A {scheme}:// broker", name) from error
            broker: Broker = getattr(module, class_name)(address, namespace)
            return broker
    known = ", ".join(f"{each}://" for *_, plain, secure in _ADAPTERS for each in (plain, *secure))
    raise RunkeelError(f"The broker URL must start with one of {known}")
