"""A broker's URL, taken apart so that its secrets stay out of every message."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from runkeel.errors import RunkeelError

TLS_OPTIONS = ("cafile", "certfile", "keyfile")
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>\d{1,5}))?", re.ASCII)
_MALFORMED = (
    "The broker URL must look like scheme://user:password@host:port, "
    "with any of / ? # [ ] in the user or password percent-encoded"
)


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
        """Take `url` apart, or raise a `RunkeelError` that does not quote it."""
        try:
            parts = urlsplit(url)
        except ValueError:
            raise RunkeelError(_MALFORMED) from None
        hosts = tuple(parts.netloc.rpartition("@")[2].split(","))
        # An unescaped "/" in a password would otherwise pass its first half off as the host.
        if "@" in parts.path + parts.query or parts.fragment or not all(map(_is_host, hosts)):
            raise RunkeelError(_MALFORMED)
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if not tls and options.keys() & TLS_OPTIONS:
            raise RunkeelError(
                f"The broker URL names a certificate, but {parts.scheme}:// is not TLS"
            )
        return cls(
            scheme=parts.scheme,
            hosts=hosts,
            tls=tls,
            path=parts.path,
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            options=options,
        )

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


def _is_host(text: str) -> bool:
    match = _HOST.fullmatch(text)
    return match is not None and int(match["port"] or 0) < 2**16
