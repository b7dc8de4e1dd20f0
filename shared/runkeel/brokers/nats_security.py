"""How runkeel logs in to NATS: with a password, a token or a `.creds` file.

The client's own reader of `.creds` files is not used, because it loops for ever on a file that is
not one. It would also need two more packages, for a signature that `cryptography` makes.
"""

import base64
import binascii
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from faststream.nats import NatsJWT, NatsSecurity, NatsToken, NatsUserPassword

from runkeel.brokers.address import Address
from runkeel.errors import RunkeelError

_JWT = re.compile(rb"BEGIN NATS USER JWT-+\s+([\w.-]+)\s+-+END")
# In base 32: two bytes that mark a user's seed, 32 of the private key, and two of a checksum.
_SEED = re.compile(rb"BEGIN USER NKEY SEED-+\s+(SU[A-Z2-7]{56})\s+-+END")


@dataclass(frozen=True, slots=True)
class _Credentials:
    """What a `.creds` file holds: a user's JWT, and the key that proves that it is theirs."""

    jwt: bytes = field(repr=False)
    key: Ed25519PrivateKey

    @classmethod
    def read(cls, path: str) -> Self:
        """Read the file. An error never quotes `path`, which may be its content by mistake."""
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise RunkeelError(
                f"Cannot read the broker URL's creds file: {error.strerror}"
            ) from None
        jwt, seed = _JWT.search(content), _SEED.search(content)
        if jwt is None or seed is None:
            raise RunkeelError(
                "The broker URL's creds file must hold a user's JWT and NKey seed, "
                "as `nsc generate creds` writes them"
            )
        decoded = base64.b32decode(seed[1] + b"======")
        if binascii.crc_hqx(decoded[:-2], 0) != int.from_bytes(decoded[-2:], "little"):
            raise RunkeelError("The NKey seed in the broker URL's creds file is damaged")
        return cls(jwt[1], Ed25519PrivateKey.from_private_bytes(decoded[2:-2]))

    def sign(self, nonce: str) -> bytes:
        """Return the answer to a server's challenge."""
        return base64.urlsafe_b64encode(self.key.sign(nonce.encode())).rstrip(b"=")


def security_for(address: Address) -> NatsSecurity:
    """Return the URL's TLS settings and login. A user with no password is a token."""
    context = address.ssl_context()
    if "creds" in address.options:
        if address.user or address.password:
            raise RunkeelError("The broker URL has both a creds file and a login: give one")
        credentials = _Credentials.read(address.options["creds"])
        return NatsJWT(lambda: credentials.jwt, credentials.sign, ssl_context=context)
    if address.password:
        return NatsUserPassword(address.user, address.password, ssl_context=context)
    if address.user:
        return NatsToken(address.user, ssl_context=context)
    return NatsSecurity(ssl_context=context)
