"""The choice of an adapter by the broker's URL. Only that broker's libraries are imported."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from runkeel.brokers.address import Address
from runkeel.brokers.base import Broker
from runkeel.errors import MissingExtra, RunkeelError

# Lower case only, because NATS stream names are the namespace in capitals.
_NAMESPACE = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


@dataclass(frozen=True, kw_only=True)
class _BrokerKind:
    """One supported broker: its URL schemes, the extra that installs it, and its adapter."""

    extra: str
    plain_scheme: str
    tls_schemes: tuple[str, ...]
    build: Callable[[Address, str], Broker]

    @property
    def schemes(self) -> tuple[str, ...]:
        return (self.plain_scheme, *self.tls_schemes)


def _nats(address: Address, namespace: str) -> Broker:
    from runkeel.brokers.nats import Nats

    return Nats(address, namespace)


def _rabbitmq(address: Address, namespace: str) -> Broker:
    from runkeel.brokers.rabbitmq import RabbitMQ

    return RabbitMQ(address, namespace)


def _redis(address: Address, namespace: str) -> Broker:
    from runkeel.brokers.redis import Redis

    return Redis(address, namespace)


def _kafka(address: Address, namespace: str) -> Broker:
    from runkeel.brokers.kafka import Kafka

    return Kafka(address, namespace)


_KINDS = (
    _BrokerKind(extra="nats", plain_scheme="nats", tls_schemes=("tls", "nats+tls"), build=_nats),
    _BrokerKind(extra="rabbitmq", plain_scheme="amqp", tls_schemes=("amqps",), build=_rabbitmq),
    _BrokerKind(extra="redis", plain_scheme="redis", tls_schemes=("rediss",), build=_redis),
    _BrokerKind(
        extra="kafka", plain_scheme="kafka", tls_schemes=("kafkas", "kafka+ssl"), build=_kafka
    ),
)


def open_broker(url: str, namespace: str) -> Broker:
    """Return the adapter for `url`, not yet connected."""
    if not _NAMESPACE.fullmatch(namespace):
        raise RunkeelError(
            f"The namespace {namespace!r} must be 1 to 64 lower-case letters, digits, '_' or '-', "
            "starting with a letter or digit"
        )
    scheme = url.partition("://")[0].lower()
    for kind in _KINDS:
        if scheme in kind.schemes:
            address = Address.parse(url, tls=scheme in kind.tls_schemes)
            try:
                return kind.build(address, namespace)
            except ImportError as error:
                raise MissingExtra(f"A {scheme}:// broker", kind.extra) from error
    known = ", ".join(f"{known_scheme}://" for kind in _KINDS for known_scheme in kind.schemes)
    raise RunkeelError(f"The broker URL must start with one of {known}")
