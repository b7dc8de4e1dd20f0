"""Reading a PostgreSQL URL as libpq and the hosted services write it.

asyncpg reads such URLs too, but it ignores some options and sends others to the server as settings,
after the password. So every option is sorted here: it is honoured, it is known to make no
difference, or it is refused. No error quotes the URL, which may hold a password.
"""

import configparser
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from runkeel.errors import RunkeelError
from runkeel.store.dialects.postgres_tls import TLS_OPTIONS, Tls, read_tls

_DEFAULT_PORT = 5432
_CONNECT_SECONDS = 5

_START_OF_OPTIONS = re.compile(r"\?[\w.]+=")
# A colon begins a password if an @ comes later, unless it is the colon of `host:5432/` or `a:1,b`.
_USER_AND_PASSWORD = re.compile(r"[^:/?\[]*:(?!\d+[/,])[^@]*@")
_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:\[\]]*))(?::(?P<port>.*))?")

# The variables from which libpq takes an option that the URL does not give.
_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "service": "PGSERVICE",
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "channel_binding": "PGCHANNELBINDING",
    "gssencmode": "PGGSSENCMODE",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "sslcert": "PGSSLCERT",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "sslkey": "PGSSLKEY",
    "sslmode": "PGSSLMODE",
    "sslnegotiation": "PGSSLNEGOTIATION",
    "sslrootcert": "PGSSLROOTCERT",
    "sslsni": "PGSSLSNI",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
}

# What `asyncpg.connect` takes under the same name. It reads their variables by itself.
_LOGIN_OPTIONS = ("user", "password", "passfile", "krbsrvname", "gsslib")

# None of these bears on security. runkeel sizes its own pool, watches its own connections, always
# speaks UTF-8, and needs the one primary.
_WITHOUT_EFFECT = frozenset(
    {
        "client_encoding",
        "connection_limit",  # Prisma's.
        "keepalives",
        "keepalives_count",
        "keepalives_idle",
        "keepalives_interval",
        "load_balance_hosts",
        "pool_timeout",  # Prisma's.
        "sslcompression",
        "supa",  # Supabase's.
        "tcp_user_timeout",
    }
)

# Options that the driver does not have, with the values that ask for what it does anyway.
_ONLY_VALUES = {
    "gssdelegation": ("0",),
    "gssencmode": ("disable", "prefer"),
    "replication": ("0", "false", "no", "off"),
    "require_auth": (),
    "requirepeer": (),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
}
# Any other option is a setting for the server, unless it looks like one of the connection's own.
_SECURITY_OPTION = re.compile(r"ssl|tls|gss|oauth|scram_(client|server)|channel|require", re.I)

TARGETS = ("any", "read-write", "primary", "read-only", "standby", "prefer-standby")


class Host(NamedTuple):
    """One place where the server may be: a name, an address, or the folder of a Unix socket."""

    name: str  # Empty for the driver's default, which is a local socket or else localhost.
    port: int

    def __str__(self) -> str:
        is_ipv6 = ":" in self.name and not self.name.startswith("/")
        return f"[{self.name}]:{self.port}" if is_ipv6 else f"{self.name}:{self.port}"


@dataclass(frozen=True, kw_only=True)
class PostgresUrl:
    """All that a URL, its service file and libpq's variables say about how to connect."""

    hosts: tuple[Host, ...]
    database: str | None
    login: Mapping[str, str] = field(repr=False)
    tls: Tls
    target: str  # One of `TARGETS`: the kind of server that is wanted.
    connect_seconds: float  # For each host.
    names_pooler: bool
    server_settings: Mapping[str, str]

    @property
    def address(self) -> str:
        """The hosts and the database, for messages."""
        return f"postgresql://{','.join(map(str, self.hosts))}/{self.database or ''}"


def read_url(url: str) -> PostgresUrl:
    """Return what a URL means, or raise `RunkeelError` if any part of it cannot be honoured."""
    in_url = _options_in(url)
    in_variables = {
        option: value for option, name in _VARIABLES.items() if (value := os.environ.get(name))
    }
    service = in_url.pop("service", in_variables.pop("service", None))
    given = (_options_of_service(service) if service else {}) | in_url
    options = in_variables | given

    tls = read_tls(given, in_variables)
    for name, allowed in _ONLY_VALUES.items():
        if name in options and options.pop(name) not in allowed:
            raise _unsupported(name, allowed)
    fallback_name = options.pop("fallback_application_name", "runkeel")
    options.setdefault("application_name", fallback_name)
    target = options.pop("target_session_attrs", "any")
    if target not in TARGETS:
        raise _unsupported("target_session_attrs", TARGETS)
    return PostgresUrl(
        hosts=_take_hosts(options),
        database=options.pop("dbname", None),
        login={name: options.pop(name) for name in _LOGIN_OPTIONS if name in options},
        tls=tls,
        target=target,
        connect_seconds=_connect_seconds(options.pop("connect_timeout", "0")),
        names_pooler=options.pop("pgbouncer", "false") == "true",
        server_settings=_settings_among(options),  # Last, since it gets all that is left.
    )


def _options_in(url: str) -> dict[str, str]:
    """Return every part of a URL under libpq's name for it, without those that are empty."""
    credentials, rest = _split_credentials(url.partition("://")[2])
    location, _, query = rest.partition("?")
    user, _, password = credentials.partition(":")
    hosts, _, database = location.partition("/")

    if any(part and "=" not in part for part in query.split("&")):
        raise RunkeelError("an option in the database URL has no value: write NAME=VALUE")
    pairs = parse_qsl(query)
    options = dict(pairs)
    if "database" in options:
        options.setdefault("dbname", options.pop("database"))
    # SQLAlchemy writes a list as `host=a:1&host=b:2`.
    options["host"] = ",".join(value for name, value in pairs if name == "host")
    parts = {"user": user, "password": password, "dbname": database}
    options |= {name: unquote(part) for name, part in parts.items() if part}
    if hosts:
        found = [_split_host(host) for host in hosts.split(",")]
        options["host"] = options["host"] or ",".join(unquote(name) for name, _ in found)
        if any(port for _, port in found):
            options.setdefault("port", ",".join(port for _, port in found))
    return {name: value for name, value in options.items() if value}


def _split_credentials(url: str) -> tuple[str, str]:
    """Return `user:password`, and what follows its @, from a URL with no scheme.

    People leave characters such as @, / and ? unescaped in a password, and @ in an option too. So
    it is the last @ before the options, and those cannot begin within a password.
    """
    login = _USER_AND_PASSWORD.match(url)
    options = _START_OF_OPTIONS.search(url, login.end() if login else 0)
    credentials, at, _ = url[: options.start() if options else None].rpartition("@")
    return credentials, url.removeprefix(credentials + at)


def _options_of_service(service: str) -> dict[str, str]:
    path = Path(os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf"))
    services = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        services.read(path)
    except (configparser.Error, UnicodeError):
        raise RunkeelError(f"the service file {path} cannot be read") from None
    if service not in services:
        raise RunkeelError(f"the database's service {service!r} is not in {path}")
    return {name: value for name, value in services[service].items() if value}


def _split_host(host: str) -> tuple[str, str]:
    """Return the name and the port in `name:port`. Either may be empty."""
    if host.startswith("/") or (host.count(":") > 1 and not host.startswith("[")):
        return host, ""  # A socket's folder, or an IPv6 address with no brackets.
    match = _HOST.fullmatch(host)
    if not match:
        raise RunkeelError("a host in the database URL is not a name, an address or a folder")
    return match["ipv6"] or match["name"], match["port"] or ""


def _take_hosts(options: dict[str, str]) -> tuple[Host, ...]:
    if "host" in options and "hostaddr" in options:
        raise RunkeelError("the database URL has both a host and hostaddr: give only one of them")
    names = (options.pop("host", None) or options.pop("hostaddr", "")).split(",")
    ports = options.pop("port", "").split(",")
    if len(ports) == 1:
        ports *= len(names)
    if len(ports) != len(names):
        raise RunkeelError("the database URL needs one port for all its hosts, or one for each")
    return tuple(
        Host(name, _port_number(own_port or port))
        for (name, own_port), port in zip(map(_split_host, names), ports, strict=True)
    )


def _port_number(port: str) -> int:
    if not port:
        return _DEFAULT_PORT
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise RunkeelError("a port in the database URL is not a number from 1 to 65535")
    return int(port)


def _connect_seconds(given: str) -> float:
    """Return the time for each host. To libpq 0 means for ever, which would stop a failover."""
    if not given.removeprefix("-").isdecimal():
        raise RunkeelError("the database URL's connect_timeout is a whole number of seconds")
    return int(given) if int(given) > 0 else _CONNECT_SECONDS


def _settings_among(options: Mapping[str, str]) -> dict[str, str]:
    """Return the options that are for the server, such as `options` and `search_path`."""
    names = options.keys() - _WITHOUT_EFFECT - TLS_OPTIONS
    for name in sorted(names):
        if _SECURITY_OPTION.match(name):
            raise _unsupported(name, allowed=())
    return {name: options[name] for name in names}


def _unsupported(name: str, allowed: tuple[str, ...]) -> RunkeelError:
    if allowed:
        return RunkeelError(f"the database option {name} can only be {' or '.join(allowed)}")
    return RunkeelError(
        f"the database option {name} is not supported: take it out, and have the server's "
        "identity checked with sslmode=verify-full"
    )
