"""The choice of an adapter by the broker's URL. Only that broker's libraries are imported."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from runkeel.brokers import url_options
from runkeel.brokers.address import Address, split_servers
from runkeel.brokers.base import PLAIN_JSON, Broker, EventContentType
from runkeel.brokers.bookmarks import AdapterWithBookmarks
from runkeel.errors import MissingExtra, RunkeelError

# Lower case only, because NATS stream names are the namespace in capitals.
_NAMESPACE = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")

_AnyAdapter = AdapterWithBookmarks[Any, Any]


@dataclass(frozen=True, kw_only=True)
class _BrokerKind:
    """One supported broker: its URL schemes, the extra that installs it, and its adapter."""

    extra: str
    plain_schemes: tuple[str, ...]  # The first is the name of its protocol.
    tls_schemes: tuple[str, ...]
    options: url_options.UrlOptions
    build: Callable[[Address, str], _AnyAdapter]
    caveat: str | None = None

    @property
    def schemes(self) -> tuple[str, ...]:
        return (*self.plain_schemes, *self.tls_schemes)


def _nats(address: Address, namespace: str) -> _AnyAdapter:
    from runkeel.brokers.nats import Nats

    return Nats(address, namespace)


def _rabbitmq(address: Address, namespace: str) -> _AnyAdapter:
    from runkeel.brokers.rabbitmq import RabbitMQ

    return RabbitMQ(address, namespace)


def _redis(address: Address, namespace: str) -> _AnyAdapter:
    from runkeel.brokers.redis import Redis

    return Redis(address, namespace)


def _kafka(address: Address, namespace: str) -> _AnyAdapter:
    from runkeel.brokers.kafka import Kafka

    return Kafka(address, namespace)


_KINDS = (
    _BrokerKind(
        extra="nats",
        plain_schemes=("nats",),
        tls_schemes=("tls", "nats+tls"),
        options=url_options.NATS,
        build=_nats,
    ),
    _BrokerKind(
        extra="rabbitmq",
        plain_schemes=("amqp", "pyamqp"),
        tls_schemes=("amqps",),
        options=url_options.AMQP,
        build=_rabbitmq,
    ),
    _BrokerKind(
        extra="redis",
        plain_schemes=("redis", "valkey"),
        tls_schemes=("rediss", "valkeys"),
        options=url_options.REDIS,
        build=_redis,
    ),
    _BrokerKind(
        extra="kafka",
        plain_schemes=("kafka", "plaintext", "sasl_plaintext"),
        tls_schemes=("kafkas", "kafka+ssl", "ssl", "sasl_ssl"),
        options=url_options.KAFKA,
        build=_kafka,
        caveat="Kafka is not proven: runkeel has been tested only against a mock cluster. "
        "docs/reference/brokers.md says how to test yours.",
    ),
)


def open_broker(
    url: str, namespace: str, *, event_content_type: EventContentType = PLAIN_JSON
) -> Broker:
    """Return the adapter for `url`, not yet connected."""
    if not _NAMESPACE.fullmatch(namespace):
        raise RunkeelError(
            f"The namespace {namespace!r} must be 1 to 64 lower-case letters, digits, '_' or '-', "
            "starting with a letter or digit"
        )
    kind, address = _kind_of(url), address_of(url)
    try:
        adapter = kind.build(address, namespace)
    except ImportError as error:
        raise MissingExtra(f"A {address.scheme}:// broker", kind.extra) from error
    adapter.event_content_type = event_content_type
    return adapter


def address_of(url: str) -> Address:
    """Return what a URL, or a list of them, says about one broker."""
    kind = _kind_of(url)
    schemes = [_scheme_of(server) for server in split_servers(url)]
    # One connection has one setting for TLS and one for SASL, whichever server it reaches.
    settings = {(each in kind.tls_schemes, each.startswith("sasl_")) for each in schemes}
    if len(settings) > 1 or not set(schemes) <= set(kind.schemes):
        raise RunkeelError("The servers in the broker URL must all have the same scheme")
    return kind.options.apply(Address.parse(url, tls=schemes[0] in kind.tls_schemes))


def protocol_of(url: str) -> str:
    """Return `nats`, `amqp`, `redis` or `kafka`."""
    return _kind_of(url).plain_schemes[0]


def caveat_about(url: str) -> str | None:
    """Return a warning for whoever relies on this kind of broker, if it needs one."""
    return _kind_of(url).caveat


def _kind_of(url: str) -> _BrokerKind:
    for kind in _KINDS:
        if _scheme_of(url) in kind.schemes:
            return kind
    known = ", ".join(f"{scheme}://" for kind in _KINDS for scheme in kind.schemes)
    raise RunkeelError(f"The broker URL must start with one of {known}")


def _scheme_of(url: str) -> str:
    return url.strip().partition("://")[0].lower()
