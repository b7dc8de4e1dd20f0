"""From the bytes on the broker to a valid command, or the reason why not."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel.core.times import micros
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_MODELS, Command
from runkeel.messages.fields import ID, MAX_METADATA_BYTES
from runkeel.messages.problems import describe

MAX_COMMAND_BYTES = 4 * 1024 * 1024

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_TOKEN = re.compile(r"[A-Za-z0-9_-]{1,100}")
_IDS = (
    *("tenant", "command_id", "run_id", "agent", "new_run_id", "session_id"),
    *("approval_id", "question_id", "call_id", "data_subject"),
)


class Rejected(RunkeelError):
    """A command was refused. `code` is one of the codes of `command.rejected`."""

    def __init__(self, code: str, message: str, ids: Json | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.ids = code, message, ids or {}


@dataclass(frozen=True, slots=True)
class Received:
    name: str
    body: Json  # Validated: it has `tenant` and no nulls, and its times are microseconds.
    traceparent: str | None = None

    @property
    def request_hash(self) -> str:
        """Leaves out `command_id`, which a caller may renew each time that it sends."""
        if self.name == "retry":
            return jsontext.digest([self.body["run_id"], self.body.get("limits")])[:32]
        supplied = {name: value for name, value in self.body.items() if name != "command_id"}
        return jsontext.digest(supplied)[:32]


def read_command(name: str, raw: bytes, traceparent: str | None = None) -> Received:
    if len(raw) > MAX_COMMAND_BYTES:
        problem = f"the command is {len(raw)} bytes; the limit is {MAX_COMMAND_BYTES}"
        raise Rejected("too_large", problem)
    if not raw.strip():
        raise Rejected("invalid_command", "the command is empty")
    try:
        given = jsontext.parse(raw)
    except jsontext.TooDeep as error:
        raise Rejected("too_large", f"the command is {error}") from None
    except ValueError as error:
        raise Rejected("invalid_command", f"the command is not valid JSON: {error}") from None
    if isinstance(given, dict) and "specversion" in given:
        traceparent = given.get("traceparent", traceparent)
        given = given.get("data")
    if not isinstance(given, dict):
        raise Rejected("invalid_command", "a command, or a CloudEvent's data, is a JSON object")
    traced = isinstance(traceparent, str) and _TRACEPARENT.fullmatch(traceparent)
    return Received(name, validate(name, given), traceparent if traced else None)


def validate(name: str, given: Json) -> Json:
    model = COMMAND_MODELS.get(name)
    if model is None:
        problem = f"there is no command {name[:80]!r}; there are: {', '.join(COMMAND_MODELS)}"
        raise Rejected("invalid_command", problem, named_ids(given))
    given = {k: v for k, v in given.items() if v is not None or k not in model.model_fields}
    try:
        return _plain(model.model_validate(given))
    except ValidationError as error:
        raise Rejected("invalid_command", describe(error), named_ids(given)) from None


def named_ids(given: Json) -> Json:
    """What a rejection may echo of a command that may be wrong in any way."""
    ids = {name: given[name] for name in _IDS if _matches(ID, given.get(name))}
    if _matches(_TOKEN, given.get("reply_to")):
        ids["reply_to"] = given["reply_to"]
    metadata = given.get("metadata")
    if isinstance(metadata, dict) and len(jsontext.dumps(metadata)) <= MAX_METADATA_BYTES:
        ids["metadata"] = metadata
    return ids


def _matches(pattern: re.Pattern[str], value: Any) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None


def _plain(command: Command) -> Json:
    body: Json = {}
    for name, value in vars(command).items():
        if value is None:
            continue
        if isinstance(value, datetime):
            value = micros(value)
        elif name == "limits":
            value = value.model_dump(mode="json", exclude_none=True)
        elif name == "attachments":
            value = [item.model_dump(exclude_none=True) for item in value]
        body[name] = value
    return body
