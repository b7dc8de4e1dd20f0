"""The options that each broker's own clients take in a URL, and what runkeel makes of them.

An option that bears on security is either honoured or refused. Only tuning is ever ignored.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from runkeel.brokers.address import Address
from runkeel.errors import RunkeelError

_YES = ("true", "1", "yes", "on")
_NO = ("false", "0", "no", "off")


@dataclass(frozen=True, kw_only=True)
class UrlOptions:
    """One broker's options. Their names are in lower case, with `_` in place of `.` or `-`.

    Args:
        aliases: From an option to runkeel's name for it. That is one which the adapter reads, or
            `@user`, `@password`, `@db`, `@tls` or `@protocol` for a part of the address.
        fixed: Options that runkeel has no choice in, with the values that say what it does.
        ignored: Tuning that runkeel sets itself, since its time-outs depend on it.
    """

    aliases: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()

    def apply(self, address: Address) -> Address:
        """Return the address with its options in runkeel's names, and its login and TLS settled."""
        options = self._renamed(address.options)
        needs_tls = any(_plain_name(name) in _VERIFICATION for name in address.options)
        # Kafka's own configuration writes the protocol as the scheme, as in SASL_SSL://host.
        in_scheme = address.scheme.upper() if address.scheme.upper() in KAFKA_PROTOCOLS else ""
        protocol = _agreed("protocol", in_scheme, options.pop("@protocol", "").upper())
        database = options.pop("@db", "")
        address = replace(
            address,
            tls=_uses_tls(address, options.pop("@tls", None), protocol),
            user=_agreed("user", address.user, options.pop("@user", "")),
            password=_agreed("password", address.password, options.pop("@password", "")),
            path=f"/{_agreed('db', address.path[1:], database)}" if database else address.path,
            options=options,
        )
        if needs_tls and not address.tls:
            raise RunkeelError(
                f"The broker URL asks to verify TLS, but {address.scheme}:// has none"
            )
        if protocol.startswith("SASL_") and not address.user:
            raise RunkeelError("The broker URL asks for SASL, but has no user")
        if protocol in ("PLAINTEXT", "SSL") and address.user:
            raise RunkeelError(
                f"The broker URL has a user, so its protocol must be SASL_{protocol}"
            )
        address.check_certificates()
        return address

    def _renamed(self, given: Mapping[str, str]) -> dict[str, str]:
        options: dict[str, str] = {}
        for written, value in given.items():
            name = _plain_name(written)
            if name in self.fixed:
                if value.lower() not in self.fixed[name]:
                    only = self.fixed[name][0]
                    raise RunkeelError(f"The broker URL's option {written!r} can only be {only}")
            elif name not in self.ignored:
                name = self.aliases.get(name, name)
                options[name] = _agreed(name.lstrip("@"), options.get(name, ""), value)
        return options


def _plain_name(option: str) -> str:
    return option.lower().replace(".", "_").replace("-", "_")


def _agreed(what: str, first: str, second: str) -> str:
    if first and second and first != second:
        raise RunkeelError(f"The broker URL gives its {what} twice, with different values")
    return first or second


def _uses_tls(address: Address, switch: str | None, protocol: str) -> bool:
    """Return whether the connection uses TLS. An option may turn that on, and never off."""
    if switch is not None and switch.lower() not in _YES + _NO:
        raise RunkeelError("The broker URL's option for TLS must be true or false")
    if protocol and protocol not in KAFKA_PROTOCOLS:
        raise RunkeelError(f"The broker URL's protocol must be one of {', '.join(KAFKA_PROTOCOLS)}")
    wishes = {True} if address.tls else set()
    if switch is not None:
        wishes.add(switch.lower() in _YES)
    if protocol:
        wishes.add(protocol.endswith("SSL"))
    if len(wishes) > 1:
        raise RunkeelError("The broker URL turns TLS both on and off")
    return True in wishes


KAFKA_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")

# Whoever gives one of these believes that the connection is encrypted.
_VERIFICATION = {
    "verify": ("verify_peer",),
    "fail_if_no_peer_cert": _YES,
    "no_verify_ssl": _NO,
    "ssl_cert_reqs": ("required", "cert_required"),
    "ssl_check_hostname": _YES,
    "ssl_endpoint_identification_algorithm": ("https",),
    "enable_ssl_certificate_verification": _YES,
}
_SHARED_ALIASES = {
    "ssl": "@tls",
    "tls": "@tls",
    "ssl_cafile": "cafile",
    "ssl_ca_certs": "cafile",
    "ssl_certfile": "certfile",
    "ssl_keyfile": "keyfile",
}

NATS = UrlOptions(
    aliases=_SHARED_ALIASES
    | {"tlsca": "cafile", "tlscert": "certfile", "tlskey": "keyfile"}
    | {"credentials": "creds", "user_credentials": "creds"}
)
AMQP = UrlOptions(
    aliases=_SHARED_ALIASES | {"cacertfile": "cafile"},
    fixed=_VERIFICATION | {"auth_mechanism": ("plain",), "auth": ("plain",)},
    ignored=(
        *("heartbeat", "connection_timeout", "blocked_connection_timeout", "socket_timeout"),
        *("timeout", "connection_attempts", "retry_delay", "reconnect_interval"),
        *("channel_max", "frame_max", "locale", "name"),
    ),
)
REDIS = UrlOptions(
    aliases=_SHARED_ALIASES | {"username": "@user", "password": "@password", "db": "@db"},
    fixed=_VERIFICATION,
    ignored=(
        *("socket_timeout", "socket_connect_timeout", "socket_keepalive", "timeout"),
        *("dial_timeout", "read_timeout", "write_timeout", "retry_on_timeout", "max_retries"),
        *("health_check_interval", "max_connections", "pool_size", "client_name"),
        *("protocol", "decode_responses", "encoding", "family"),
    ),
)
KAFKA = UrlOptions(
    aliases=_SHARED_ALIASES
    | {
        "security_protocol": "@protocol",
        "sasl_mechanism": "mechanism",
        "sasl_mechanisms": "mechanism",
        "sasl_username": "@user",
        "sasl_password": "@password",
        "sasl_plain_username": "@user",
        "sasl_plain_password": "@password",
        "ssl_ca_location": "cafile",
        "ssl_certificate_location": "certfile",
        "ssl_key_location": "keyfile",
    },
    fixed=_VERIFICATION | {"acks": ("all", "-1")},
    ignored=("client_id", "session_timeout_ms", "request_timeout_ms", "client_dns_lookup"),
)
