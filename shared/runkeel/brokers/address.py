"""A broker's URL, taken apart so that its secrets stay out of every message."""

import re
import ssl
from dataclasses import dataclass, field, replace
from typing import TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from runkeel.errors import RunkeelError

TLS_OPTIONS = ("cafile", "certfile", "keyfile")
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>\d{1,5}))?", re.ASCII)
_NEXT_SERVER = re.compile(r"\s*[,;]\s*(?=[A-Za-z][\w+]*://)")
_MALFORMED = (
    "The broker URL must look like scheme://user:password@host:port, "
    "with any of / ? # [ ] in the user or password percent-encoded"
)

_Part = TypeVar("_Part")


@dataclass(frozen=True, slots=True)
class Address:
    """A broker's URL in parts. Its `str` and `repr` hold no secret, so both can be logged."""

    scheme: str
    hosts: tuple[str, ...]
    tls: bool
    path: str
    user: str = field(repr=False)
    password: str = field(repr=False)
    options: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, *, tls: bool) -> "Address":
        """Take `url` apart, or raise a `RunkeelError` that does not quote it.

        It may be a list of URLs that differ only in their hosts. A login, a path or an option that
        one of them gives holds for all.
        """
        first, *others = (cls._parse_one(each, tls) for each in split_servers(url))
        for other in others:
            login = _shared("logins", first._login, other._login) or ("", "")
            first = replace(
                first,
                hosts=first.hosts + other.hosts,
                path=_shared("paths", first.path.rstrip("/"), other.path.rstrip("/")),
                user=login[0],
                password=login[1],
                options=_shared("options", first.options, other.options),
            )
        return first

    @classmethod
    def _parse_one(cls, url: str, tls: bool) -> "Address":
        scheme, _, rest = url.partition("://")
        try:
            parts = urlsplit(f"//{rest}")  # It takes no scheme with an underscore, as Kafka has.
        except ValueError:
            raise RunkeelError(_MALFORMED) from None
        hosts = tuple(host.strip() for host in parts.netloc.rpartition("@")[2].split(","))
        # An unescaped "/" in a password would otherwise pass its first half off as the host.
        if "@" in parts.path + parts.query or parts.fragment or not all(map(_is_host, hosts)):
            raise RunkeelError(_MALFORMED)
        options: dict[str, str] = {}
        for name, value in parse_qsl(parts.query, keep_blank_values=True):
            if "@" in name:
                raise RunkeelError(_MALFORMED)
            if options.setdefault(name, value) != value:
                raise RunkeelError(f"The broker URL gives {name!r} twice, with different values")
        return cls(
            scheme=scheme.lower(),
            hosts=hosts,
            tls=tls,
            path=parts.path,
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            options=options,
        )

    @property
    def _login(self) -> tuple[str, str] | None:
        return (self.user, self.password) if self.user or self.password else None

    @property
    def encoded_login(self) -> str:
        """`user:password` as a URL spells it. It holds the secret, so it must never be logged."""
        return f"{quote(self.user, safe='')}:{quote(self.password, safe='')}"

    def __str__(self) -> str:
        return f"{self.scheme}://{','.join(self.hosts)}"

    def allow_options(self, *names: str) -> None:
        """Refuse any option in the URL but those for TLS and `names`."""
        known = (*TLS_OPTIONS, *names)
        unknown = self.options.keys() - known
        if unknown:
            raise RunkeelError(
                f"The broker URL has an unknown option {min(unknown)!r}: "
                f"{self.scheme}:// takes {', '.join(known)}"
            )

    def check_certificates(self) -> None:
        """Refuse a certificate or a key that would not be used."""
        if not self.tls and self.options.keys() & TLS_OPTIONS:
            raise RunkeelError(
                f"The broker URL names a certificate, but {self.scheme}:// is not TLS"
            )
        if "keyfile" in self.options and "certfile" not in self.options:
            raise RunkeelError("The broker URL names a key, but no certfile")
        if not all(self.options.get(name, "absent") for name in TLS_OPTIONS):
            raise RunkeelError("The broker URL has an empty path for a certificate or a key")

    def only_host(self) -> str:
        """Return the host, for a broker whose URL may name only one."""
        if len(self.hosts) > 1:
            raise RunkeelError(f"A {self.scheme}:// URL takes one host")
        return self.hosts[0]

    def ssl_context(self) -> ssl.SSLContext | None:
        """Return a context that verifies the server, or `None` for a plain connection."""
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.options.get("cafile"))
            if "certfile" in self.options:
                context.load_cert_chain(self.options["certfile"], self.options.get("keyfile"))
        except OSError as error:
            raise RunkeelError(f"Cannot load the broker URL's certificate files: {error}") from None
        return context

    def explain(self, error: BaseException) -> str:
        """Return the error in one line, less any secret that a library put in it."""
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        text = " ".join(str(error).split()) or type(error).__name__
        # A user with no password is a token.
        secret = self.password or self.user
        if secret:
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


def split_servers(url: str) -> list[str]:
    """Return the URLs in a list such as `nats://a,nats://b`."""
    return _NEXT_SERVER.split(url.strip())


def _shared(what: str, first: _Part, second: _Part) -> _Part:
    if first and second and first != second:
        raise RunkeelError(f"The servers in the broker URL have different {what}")
    return first or second


def _is_host(text: str) -> bool:
    match = _HOST.fullmatch(text)
    return match is not None and int(match["port"] or 0) < 2**16
