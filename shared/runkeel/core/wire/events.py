"""What every event has in common."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from runkeel.core.jsontext import Json


class Tolerant(BaseModel):
    """A model that keeps the fields which it does not know."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True, defer_build=True)


class EventData(Tolerant):
    """What the `data` of every event has."""

    event_name: ClassVar[str]  # The event's type, less the `runkeel.` in front.

    tenant: str
    run_id: str | None = None
    agent: str | None = None
    metadata: Json | None = None
    command_id: str | None = None
    """The `command_id` of the command that this event answers."""
    omitted: list[str] | None = None
    """Fields that were too large for the broker. `runkeel show` has them."""


class WaitEventData(EventData):
    """What the `data` of every event about a wait has."""

    child_run_id: str | None = None
    """Set if it was a child that asked. `run_id` is then the root run, which the reply names."""
