"""From the bytes on the broker to a valid command, or to the reason why there is none."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel.core.uploads import advice_on_size
from runkeel.core.waits.approval import DecideCommand
from runkeel.core.wire.commands import Command
from runkeel.core.wire.fields import MAX_METADATA_BYTES, REPLY_TOKEN, fits_id_field
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_MODELS
from runkeel.messages.problems import describe

MAX_COMMAND_BYTES = 4 * 1024 * 1024
# In the rejection of a command whose tenant is malformed. No tenant can have this name.
NO_TENANT = "?"

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_ID_FIELDS = dict.fromkeys(
    name
    for model in COMMAND_MODELS.values()
    for name in model.model_fields
    if name.endswith("_id") or name in ("tenant", "agent", "data_subject", "idempotency_key")
)


class Rejected(RunkeelError):
    """A command was refused. `code` is one of the codes of `command.rejected`."""

    def __init__(self, code: str, message: str, ids: Json | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.ids = ids or {}


@dataclass(frozen=True, slots=True)
class Received:
    """A valid command, with the trace context that came with it."""

    command: Command
    traceparent: str | None = None


def read_command(name: str, raw: bytes, traceparent: str | None = None) -> Received:
    """Read a command that is bare JSON or the `data` of a CloudEvent, or raise `Rejected`."""
    may_edit = name == DecideCommand.name  # An edit is refused if a number in it loses digits.
    given = _parse(raw, mark_rounded=may_edit)
    if isinstance(given, dict) and "specversion" in given:
        traceparent = given.get("traceparent", traceparent)
        encoded = _encoded_data(given)
        given = given.get("data") if encoded is None else _parse(encoded, mark_rounded=may_edit)
    if not isinstance(given, dict):
        raise Rejected("invalid_command", "a command, or a CloudEvent's data, is a JSON object")
    is_traced = _matches(_TRACEPARENT, traceparent)
    return Received(validate(name, given), traceparent if is_traced else None)


def unwrapped(raw: bytes) -> bytes:
    """Return the command that a CloudEvent holds as base64 or as text, or else `raw` itself."""
    with suppress(Rejected):
        given = _parse(raw)
        if isinstance(given, dict) and "specversion" in given:
            return _encoded_data(given) or raw
    return raw


def validate(name: str, given: Json) -> Command:
    """Return the command that these fields make, or raise `Rejected`. A null counts as absent."""
    model = COMMAND_MODELS.get(name)
    if model is None:
        problem = f"there is no command {name[:80]!r}; there are: {', '.join(COMMAND_MODELS)}"
        raise Rejected("invalid_command", problem, named_ids(given))
    known = model.model_fields
    given = {key: value for key, value in given.items() if value is not None or key not in known}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Rejected("invalid_command", describe(error), named_ids(given)) from None


def named_ids(given: Json) -> Json:
    """Return what a rejection may echo of a command that may be wrong in any way."""
    ids = {name: given[name] for name in _ID_FIELDS if fits_id_field(name, given.get(name))}
    if given.get("tenant") is not None:
        ids.setdefault("tenant", NO_TENANT)
    if _matches(REPLY_TOKEN, given.get("reply_to")):
        ids["reply_to"] = given["reply_to"]
    metadata = given.get("metadata")
    if isinstance(metadata, dict) and len(jsontext.dumps(metadata)) <= MAX_METADATA_BYTES:
        ids["metadata"] = metadata
    return ids


def _encoded_data(event: Json) -> bytes | None:
    """Return a CloudEvent's data if it is base64 or text, as libraries write bytes and strings."""
    data, in_base64 = event.get("data"), event.get("data_base64")
    if data is not None and in_base64 is not None:
        raise Rejected("invalid_command", "a CloudEvent has data or data_base64, and not both")
    if str(event.get("datacontentencoding")).lower() == "base64":  # As version 0.3 has it.
        in_base64 = data
    if in_base64 is None:
        return data.encode(errors="surrogatepass") if isinstance(data, str) else None
    try:
        return base64.b64decode("".join(in_base64.split()), validate=True)
    except (AttributeError, ValueError):
        raise Rejected("invalid_command", "the CloudEvent's data is not valid base64") from None


def _parse(raw: bytes, *, mark_rounded: bool = False) -> Any:
    if len(raw) > MAX_COMMAND_BYTES:
        problem = f"the command is {len(raw)} bytes; the limit is {MAX_COMMAND_BYTES}"
        raise Rejected("too_large", problem + advice_on_size(raw))
    if not raw.strip():
        raise Rejected("invalid_command", "the command is empty")
    try:
        return jsontext.parse(raw, mark_rounded=mark_rounded)
    except jsontext.TooDeep as error:
        raise Rejected("too_large", f"the command is {error}") from None
    except ValueError as error:
        raise Rejected("invalid_command", f"the command is not valid JSON: {error}") from None


def _matches(pattern: re.Pattern[str], value: Any) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None
