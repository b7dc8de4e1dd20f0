"""A NATS server in operator mode, and the `.creds` files that its account gives to users."""

import base64
import binascii
import json
import time
import uuid

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.servers import Nats

_NO_LIMITS = dict.fromkeys(("subs", "data", "payload"), -1)
_ACCOUNT_LIMITS = _NO_LIMITS | dict.fromkeys(("conn", "leaf", "imports", "exports"), -1)
_JETSTREAM_LIMITS = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)


class NKey:
    """A key pair in NATS's notation. `kind` is O for an operator, A an account and U a user."""

    def __init__(self, kind: str):
        self._key = Ed25519PrivateKey.generate()
        letter = ord(kind) - ord("A")
        self.public = _spell(bytes([letter << 3]) + self._key.public_key().public_bytes_raw())
        seed_prefix = (ord("S") - ord("A")) << 11 | letter << 6
        self.seed = _spell(seed_prefix.to_bytes(2) + self._key.private_bytes_raw())

    def issue(self, subject: "NKey", **facts) -> str:
        """Return a JWT in which this key vouches for `subject`."""
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        claims = {
            "jti": uuid.uuid4().hex,
            "iat": int(time.time()),
            "iss": self.public,
            "sub": subject.public,
            "nats": {"version": 2, **facts},
        }
        signed = b".".join(_base64(json.dumps(part).encode()) for part in (header, claims))
        return (signed + b"." + _base64(self._key.sign(signed))).decode()


class NatsOperator(Nats):
    """A server that admits only the users of `account`, which has JetStream."""

    def __init__(self):
        operator, system, self.account = NKey("O"), NKey("A"), NKey("A")
        limits = {system: _ACCOUNT_LIMITS, self.account: _ACCOUNT_LIMITS | _JETSTREAM_LIMITS}
        accounts = {
            account.public: operator.issue(account, type="account", limits=limits[account])
            for account in limits
        }
        super().__init__(
            config=f'operator: "{operator.issue(operator, type="operator")}"\n'
            f"system_account: {system.public}\nresolver: MEMORY\n"
            f"resolver_preload: {json.dumps(accounts)}\n"
        )


def creds_from(account: NKey) -> str:
    """Return the content of a new user's `.creds` file."""
    user = NKey("U")
    jwt = account.issue(user, type="user", **_NO_LIMITS)
    return (
        f"-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n"
    )


def _spell(key: bytes) -> str:
    checksum = binascii.crc_hqx(key, 0).to_bytes(2, "little")
    return base64.b32encode(key + checksum).decode().rstrip("=")


def _base64(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")
