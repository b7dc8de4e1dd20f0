"""What every command has in common."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from runkeel.core.jsontext import Json
from runkeel.core.times import micros
from runkeel.core.wire.fields import Attachment, Id, RequestLimits, Strict


class Command(Strict):
    """What every command has. `messages.catalog` lists the commands that there are."""

    name: ClassVar[str]
    # Whether a worker that has approver keys refuses the command unless it is signed.
    must_be_signed: ClassVar[bool] = False
    # Fields of any size, which a signature binds by their hash, each with the name of its claim.
    signed_by_hash: ClassVar[Mapping[str, str]] = {}

    tenant: Id = "default"
    """The tenant that the command is for."""
    command_id: Id | None = None
    """Echoed in the events that answer the command."""

    @classmethod
    def can_be_signed(cls) -> bool:
        return "signature" in cls.model_fields

    @property
    def answered_under(self) -> str | None:
        """The id of the run whose events answer this command. None if they name no one run."""
        return None

    def as_json(self) -> Json:
        """Return the command as it is stored and hashed: no nulls, and times as microseconds."""
        return {name: _as_stored(value) for name, value in vars(self).items() if value is not None}


def _as_stored(value: Any) -> Any:
    if isinstance(value, datetime):
        return micros(value)
    if isinstance(value, RequestLimits):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, list) and value and isinstance(value[0], Attachment):
        return [attachment.model_dump(exclude_none=True) for attachment in value]
    return value
