"""Signed decisions: a compact JWS that binds a person to one command."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from runkeel.core.jsontext import Json, digest
from runkeel.core.wire.commands import Command
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_MODELS
from runkeel.messages.reading import Rejected

# Long enough for a command to outwait an outage on the broker. A replay is harmless, since the
# signature names one target and the first decision on it is final.
LIFETIME_SECONDS = 3600
# The owner of a key that may sign in any name, such as the console's.
ANYONE = "_anyone"

_SIGNABLE = [model for model in COMMAND_MODELS.values() if model.can_be_signed()]
# Every signature binds the fields of all the signable commands, by their absence if need be.
_BOUND_FIELDS = {
    name: model.signed_by_hash.get(name)
    for model in _SIGNABLE
    for name in model.model_fields
    if name not in ("command_id", "signature")
}


def claims(namespace: str, command: str, fields: Json, arguments_hash: str | None) -> Json:
    """Return what a signature must say. `arguments_hash` is that of what the signer was shown."""
    bound = {"aud": namespace, "command": command, "arguments_hash": arguments_hash}
    for name, hash_claim in _BOUND_FIELDS.items():
        if hash_claim:
            bound[hash_claim] = digest(fields[name]) if name in fields else None
        else:
            bound[name] = fields.get(name)
    return bound


def _algorithm(key: Any) -> str:
    """Return the algorithm that goes with a key. A token's own header is never believed."""
    if isinstance(key, ed25519.Ed25519PublicKey):
        return "EdDSA"
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp256r1":
        return "ES256"
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
        return "RS256"
    raise ValueError("it is not Ed25519, P-256, or RSA of at least 2048 bits")


class Signer:
    """An approver's private key, which signs commands."""

    def __init__(self, path: str | Path) -> None:
        try:
            self._key: Any = serialization.load_pem_private_key(Path(path).read_bytes(), None)
            self._algorithm = _algorithm(self._key.public_key())
        except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise RunkeelError(f"{path} is not a usable private key: {error}") from None

    def sign(self, namespace: str, command: str, fields: Json, arguments_hash: str | None) -> str:
        bound = claims(namespace, command, fields, arguments_hash)
        payload = {name: value for name, value in bound.items() if value is not None}
        payload["exp"] = int(time.time()) + LIFETIME_SECONDS
        return jwt.encode(payload, self._key, self._algorithm)


@dataclass(frozen=True)
class _PublicKey:
    """An approver's public key, with the one algorithm that it may be used with."""

    key: Any
    algorithm: str


class ApproverKeys:
    """A folder of `NAME.pub` files, or `NAME/*.pub` for several keys of one approver.

    It is read for each command, so a key is added or revoked with no restart.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not list(self._load(self._files())):
            raise RunkeelError(f"{folder} holds no approver keys: make one with `runkeel keygen`")

    def verify(self, namespace: str, command: Command, arguments_hash: str | None) -> None:
        """Raise `Rejected` unless the command is signed by the person whom it names.

        A command that need not be signed passes without a signature, but not with a wrong one.
        """
        fields = command.as_json()
        if "signature" not in fields:
            if not command.must_be_signed:
                return
            raise Rejected(
                "not_allowed", f"signature: {command.name} must be signed by an approver"
            )
        files = [file for file in self._files() if self._owner(file) in (fields.get("by"), ANYONE)]
        try:
            keys = list(self._load(files))
        except RunkeelError as error:
            raise Rejected("not_allowed", f"signature: {error}") from None
        for key in keys:
            try:
                signed = jwt.decode(
                    fields["signature"],
                    key.key,
                    [key.algorithm],
                    options={"require": ["exp"], "verify_aud": False},
                )
            except jwt.ExpiredSignatureError:
                raise Rejected("not_allowed", "signature: it has expired") from None
            except jwt.PyJWTError:
                continue
            for name, value in claims(namespace, command.name, fields, arguments_hash).items():
                if signed.get(name) != value:
                    raise Rejected("not_allowed", f"signature: it was made for another {name}")
            return
        raise Rejected("not_allowed", "signature: it was not made with a key of the named approver")

    def _files(self) -> list[Path]:
        found = (*self._folder.glob("*.pub"), *self._folder.glob("*/*.pub"))
        # A mounted Kubernetes secret keeps its real files in a hidden folder.
        return [file for file in found if not self._owner(file).startswith(".")]

    def _owner(self, file: Path) -> str:
        return file.stem if file.parent == self._folder else file.parent.name

    def _load(self, files: Iterable[Path]) -> Iterable[_PublicKey]:
        for file in files:
            try:
                key = serialization.load_pem_public_key(file.read_bytes())
                yield _PublicKey(key, _algorithm(key))
            except (OSError, ValueError, UnsupportedAlgorithm):
                raise RunkeelError(
                    f"{file.name} is not a public Ed25519, P-256 or RSA key in PEM form"
                ) from None


def generate_key_pair() -> tuple[bytes, bytes]:
    """Return a new private key and its public key, both in PEM form."""
    key = ed25519.Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )
