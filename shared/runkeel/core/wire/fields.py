"""The types of the fields that commands, case files and users files share, with their limits."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

from runkeel.core.jsontext import Json, dumps
from runkeel.core.limits import MAX_DOLLARS, MAX_SECONDS
from runkeel.core.money import dollars, nanos
from runkeel.core.uploads import UPLOAD_URL

# One word, since it names things in URLs, logs and commands. `*` stands for all tenants.
ID = re.compile(r"[A-Za-z0-9_.:/@+=|#~,'!$%-]{1,200}")
# These are only ever stored and compared, so they take whatever an identity provider issues.
_EXTERNAL_ID_FIELDS = ("session_id", "data_subject")
_MAX_EXTERNAL_ID_CHARS = 512  # At four bytes each, an index of PostgreSQL still has room.
REPLY_TOKEN = re.compile(r"[A-Za-z0-9_-]{1,100}")
_IDEMPOTENCY_KEY = re.compile(r"[0-9a-f]{32}")
RESERVED_PREFIX = "runkeel:"
MAX_REMARK_CHARS = 4000
MAX_METADATA_BYTES = 16 * 1024


def _require_id(value: str) -> str:
    if not ID.fullmatch(value):
        raise ValueError(
            "an id is 1 to 200 letters, digits or any of _ . : / @ + = - | # ~ , ' ! $ %"
        )
    return value


def _require_idempotency_key(value: str) -> str:
    if not _IDEMPOTENCY_KEY.fullmatch(value):
        raise ValueError("must be a call's ctx.idempotency_key, which is 32 of 0-9 and a-f")
    return value


def _is_external_id(value: str) -> bool:
    is_one_line = value.isprintable() and value == value.strip()
    return is_one_line and 0 < len(value) <= _MAX_EXTERNAL_ID_CHARS


def _require_external_id(value: str) -> str:
    if not _is_external_id(value):
        length = f"1 to {_MAX_EXTERNAL_ID_CHARS}"
        raise ValueError(f"must be {length} printable characters, with no space at either end")
    return value


def fits_id_field(field: str, value: Any) -> bool:
    """Return whether a value is well formed for the field of that name, which holds an id."""
    if not isinstance(value, str):
        return False
    return _is_external_id(value) if field in _EXTERNAL_ID_FIELDS else bool(ID.fullmatch(value))


def _require_unreserved(value: str) -> str:
    if value.startswith(RESERVED_PREFIX):
        raise ValueError(f"ids that start with {RESERVED_PREFIX!r} are runkeel's own")
    return value


def _require_small(value: Json) -> Json:
    if len(dumps(value)) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes as JSON")
    return value


def _require_printable(value: str) -> str:
    if not value.strip() or not value.isprintable():
        raise ValueError("must be a name with no control characters")
    return value


def _require_number(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise ValueError("must be a number")
    return value


def _require_timestamp(value: Any) -> Any:
    # A bare number could be seconds, milliseconds or a duration.
    if not isinstance(value, datetime) and not (isinstance(value, str) and ":" in value):
        raise ValueError("must be an RFC 3339 time with an offset, such as 2030-01-31T09:00:00Z")
    return value


Id = Annotated[
    str, AfterValidator(_require_id), Field(json_schema_extra={"pattern": f"^{ID.pattern}$"})
]
ExternalId = Annotated[
    str,
    AfterValidator(_require_external_id),
    Field(json_schema_extra={"minLength": 1, "maxLength": _MAX_EXTERNAL_ID_CHARS}),
]
IdempotencyKey = Annotated[
    str,
    AfterValidator(_require_idempotency_key),
    Field(json_schema_extra={"pattern": f"^{_IDEMPOTENCY_KEY.pattern}$"}),
]
NewId = Annotated[Id, AfterValidator(_require_unreserved)]
Name = Annotated[str, StringConstraints(max_length=200), AfterValidator(_require_printable)]
Remark = Annotated[str, StringConstraints(max_length=MAX_REMARK_CHARS)]
ReplyToken = Annotated[str, StringConstraints(pattern=f"^{REPLY_TOKEN.pattern}$")]
Jws = Annotated[str, StringConstraints(max_length=8192)]
Count = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(_require_number)]
# Zero is read as none, so that a request is the same whether or not it spells out the default.
Priority = Annotated[
    Annotated[int, Field(ge=-100, le=100), BeforeValidator(_require_number)] | None,
    AfterValidator(lambda priority: priority or None),
]
# Likewise for `queue`.
OnBusy = Annotated[
    Literal["queue", "interrupt", "reject"] | None,
    AfterValidator(lambda choice: None if choice == "queue" else choice),
]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS), BeforeValidator(_require_number)]
# Rounded down to a nano-dollar, and in one spelling, so that 1 and 1.0 are the same request.
Amount = Annotated[
    Decimal,
    Field(ge=Decimal(dollars(1)), le=MAX_DOLLARS),
    AfterValidator(lambda amount: Decimal(dollars(nanos(amount)))),
]
Metadata = Annotated[Json, AfterValidator(_require_small)]
Time = Annotated[AwareDatetime, BeforeValidator(_require_timestamp)]


class Strict(BaseModel):
    """A model that refuses a field which it does not know, so that a typo is never ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


class RequestLimits(Strict):
    """Limits for a run. Each applies only where it is tighter than the agent's own."""

    max_steps: Count | None = None
    max_tool_calls: Count | None = None
    max_seconds: Seconds | None = None
    max_tokens: Count | None = None
    max_cost_usd: Amount | None = None
    max_repeats: Count | None = None
    max_children: Count | None = None
    max_depth: Annotated[int, Field(ge=0, le=100), BeforeValidator(_require_number)] | None = None


class Attachment(Strict):
    """An image or a file for the model."""

    type: Literal["image", "file"]
    url: Annotated[str, StringConstraints(pattern=rf"^(https?://|data:|{UPLOAD_URL.pattern}$)")]
    """An upload's URL, a `data:` URL, or an address that the provider, not the worker, fetches."""
    filename: Name | None = None
