"""What libpq's TLS options mean for a connection. In doubt, the stricter reading holds."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from runkeel.errors import RunkeelError

# From the least strict to the strictest.
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
# How the drivers of other languages spell them.
_OTHER_SPELLINGS = {
    "false": "disable",
    "0": "prefer",
    "1": "require",
    "true": "require",
    "no-verify": "require",
    "verify_ca": "verify-ca",
    "verify_full": "verify-full",
}
_MODE_OPTIONS = ("sslmode", "ssl", "requiressl")

_SERVER_CHECKS = ("sslrootcert", "sslcrl", "sslcrldir")
_FILES = (*_SERVER_CHECKS, "sslcert", "sslkey")
_VERSIONS = {
    "TLSv1": ssl.TLSVersion.TLSv1,
    "TLSv1.1": ssl.TLSVersion.TLSv1_1,
    "TLSv1.2": ssl.TLSVersion.TLSv1_2,
    "TLSv1.3": ssl.TLSVersion.TLSv1_3,
}
_CHOICES = {
    "channel_binding": ("disable", "prefer", "require"),
    "sslnegotiation": ("postgres", "direct"),
    "ssl_min_protocol_version": tuple(_VERSIONS),
    "ssl_max_protocol_version": tuple(_VERSIONS),
}
TLS_OPTIONS = frozenset({*_MODE_OPTIONS, *_FILES, *_CHOICES, "sslpassword"})

# The files in ~/.postgresql that stand in for options which are not given.
_DEFAULT_FILES = {
    "sslrootcert": "root.crt",
    "sslcrl": "root.crl",
    "sslcert": "postgresql.crt",
    "sslkey": "postgresql.key",
}
_SYSTEM = "system"

CHANNEL_BINDING_NOTICE = (
    "the driver has no channel binding, so channel_binding=require is met by checking the "
    "server's certificate and name, as sslmode=verify-full does"
)


@dataclass(frozen=True)
class Tls:
    """How a connection is encrypted, and how the server's identity is checked."""

    mode: str
    options: Mapping[str, str] = field(repr=False)

    @property
    def replaces_channel_binding(self) -> bool:
        return self.options.get("channel_binding") == "require"

    @property
    def notices(self) -> list[str]:
        """What a person should know of options that do not do what they seem to ask for."""
        if self.replaces_channel_binding:
            return [CHANNEL_BINDING_NOTICE]
        if self.mode not in ("allow", "prefer"):
            return []
        return [
            f"{name} checks nothing with sslmode={self.mode}: use sslmode=verify-full"
            for name in _SERVER_CHECKS
            if name in self.options
        ]

    def driver_arguments(self) -> dict[str, Any]:
        """Return the arguments of `asyncpg.connect`, from the files as they are now."""
        if _is_optional(self.mode):
            # Only from a URL does asyncpg take a client's certificate for TLS that is optional.
            known = self.options.keys() - {"channel_binding", *_SERVER_CHECKS}
            query = urlencode({name: self.options[name] for name in known})
            return {"ssl": self.mode, "dsn": f"postgresql://?{query}"}
        is_direct = self.options.get("sslnegotiation") == "direct"
        return {"ssl": self._context(), "direct_tls": is_direct}

    def _context(self) -> ssl.SSLContext:
        options = self.options
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["postgresql"])
        context.minimum_version = _VERSIONS[options.get("ssl_min_protocol_version", "TLSv1.2")]
        if highest := options.get("ssl_max_protocol_version"):
            context.maximum_version = _VERSIONS[highest]
        if certificate := options.get("sslcert"):
            # With no password at all, OpenSSL would ask for one on the terminal.
            password = options.get("sslpassword", "")
            context.load_cert_chain(certificate, options.get("sslkey"), lambda: password)

        context.check_hostname = self.mode == "verify-full"
        if self.mode == "require":
            context.verify_mode = ssl.CERT_NONE
        elif options["sslrootcert"] == _SYSTEM:
            context.load_default_certs()
        else:
            context.load_verify_locations(options["sslrootcert"])
        if "sslcrl" in options or "sslcrldir" in options:
            context.load_verify_locations(options.get("sslcrl"), options.get("sslcrldir"))
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
        return context


def read_tls(given: Mapping[str, str], in_variables: Mapping[str, str]) -> Tls:
    """Return what the options that were given mean, together with libpq's variables."""
    merged = {**in_variables, **given}
    options = {name: merged[name] for name in merged.keys() & TLS_OPTIONS - {*_MODE_OPTIONS}}
    for name, choices in _CHOICES.items():
        if options.get(name, choices[0]) not in choices:
            raise RunkeelError(f"the database option {name} can only be {' or '.join(choices)}")

    mode = _stated_mode(given) or _stated_mode(in_variables)
    server_checks = [name for name in _SERVER_CHECKS if name in given]
    if options.get("channel_binding") == "require":
        # Both keep a machine in the middle from passing the login on to the real server.
        if mode == "disable":
            raise RunkeelError("channel_binding=require needs TLS: take out sslmode=disable")
        mode = "verify-full"
    elif mode != "disable" and options.get("sslrootcert") == _SYSTEM:
        # Anyone can get a certificate from the system's authorities, for a name of their own.
        mode = "verify-full"
    mode = mode or ("require" if server_checks else "prefer")

    if not _is_optional(mode):
        options = _default_files() | options
        mode = _with_authority(mode, options)
    elif options.get("sslnegotiation") == "direct":
        raise RunkeelError("sslnegotiation=direct needs sslmode=require or a stricter one")
    for name in _FILES:
        path = options.get(name, _SYSTEM)
        is_used = not _is_optional(mode) or (mode != "disable" and name not in _SERVER_CHECKS)
        if is_used and path != _SYSTEM and not os.access(path, os.R_OK):
            raise RunkeelError(f"the database option {name} names {path}, which cannot be read")
    return Tls(mode, options)


def _stated_mode(options: Mapping[str, str]) -> str | None:
    """Return the strictest mode that these options name, if they name any."""
    spellings = [options[name].lower() for name in _MODE_OPTIONS if name in options]
    modes = [_OTHER_SPELLINGS.get(spelling, spelling) for spelling in spellings]
    if not set(modes) <= set(_MODES):
        raise RunkeelError(f"the database option sslmode can only be {' or '.join(_MODES)}")
    return max(modes, key=_MODES.index, default=None)


def _with_authority(mode: str, options: dict[str, str]) -> str:
    """Settle who vouches for the server, in `options`, and return the mode that follows."""
    if "sslrootcert" in options:
        return "verify-ca" if mode == "require" else mode
    if mode == "verify-full":
        options["sslrootcert"] = _SYSTEM
    elif mode == "verify-ca" or "sslcrl" in options or "sslcrldir" in options:
        raise RunkeelError(
            "the database server's certificate cannot be checked with no authority: "
            "give sslrootcert=FILE, or use sslmode=verify-full"
        )
    return mode


def _default_files() -> dict[str, str]:
    paths = {
        option: os.path.expanduser(f"~/.postgresql/{name}")
        for option, name in _DEFAULT_FILES.items()
    }
    return {option: path for option, path in paths.items() if os.path.exists(path)}


def _is_optional(mode: str) -> bool:
    """Return whether the mode allows a connection with no TLS."""
    return _MODES.index(mode) < _MODES.index("require")
