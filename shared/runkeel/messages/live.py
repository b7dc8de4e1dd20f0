"""Live messages: what a run with `stream` says while it works, before any of it is committed.

They are never the record. Any of them may be lost, and none passes through the database.
"""

import re
from typing import Annotated, ClassVar

from pydantic import Field

from runkeel.core.jsontext import Json, digest
from runkeel.core.times import timestamp
from runkeel.core.wire.events import Tolerant

_TOKEN_FOR_RUN = re.compile(r"runkeel-[0-9a-f]{32}")


class LiveData(Tolerant):
    """What the `data` of every live message has."""

    event_name: ClassVar[str]  # The message's type, less the `runkeel.` in front.

    tenant: str
    run_id: str


class TextDelta(LiveData):
    """A piece of the text that the model is writing."""

    event_name = "text.delta"

    step: Annotated[int, Field(ge=1)]
    attempt: Annotated[int, Field(ge=1)]
    """Which model call for the step this is. A higher one replaces the step's text so far."""
    offset: Annotated[int, Field(ge=0)]
    """Where `text` begins, in code points, within that attempt."""
    text: str
    """The piece of text. It is empty if a new attempt only withdraws the earlier one's text."""


class ToolStarted(LiveData):
    """A tool call has begun."""

    event_name = "tool.started"

    step: int
    tool: str
    call_id: str


class ToolFinished(LiveData):
    """A tool call has its result."""

    event_name = "tool.finished"

    step: int
    tool: str
    call_id: str
    outcome: str


class ToolProgress(LiveData):
    """A tool has called `ctx.progress`."""

    event_name = "tool.progress"

    call_id: str
    text: str


_ALL: tuple[type[LiveData], ...] = (TextDelta, ToolStarted, ToolFinished, ToolProgress)
LIVE_MODELS = {model.event_name: model for model in _ALL}


def live_envelope(
    data: LiveData, *, namespace: str, id: str, at: int, request_digest: str | None
) -> Json:
    """Return a live message as a CloudEvent, with the attributes that an event has."""
    envelope = {
        "specversion": "1.0",
        "id": id,
        "source": f"/runkeel/{namespace}",
        "type": f"runkeel.{data.event_name}",
        "subject": data.run_id,
        "time": timestamp(at),
        "sequence": f"{at:020d}",
        "datacontenttype": "application/json",
        "data": data.model_dump(),
    }
    return envelope | {"requestdigest": request_digest} if request_digest else envelope


def token_for_run(tenant: str, run_id: str) -> str:
    """Return the `reply_to` that a streamed run gets if its caller names none.

    It follows from the run's name, so a repeat of the request is the same request, and a reader
    with no database knows where to listen.
    """
    return f"runkeel-{digest([tenant, run_id])[:32]}"


def is_token_for_run(reply_to: str) -> bool:
    """Return whether a `reply_to` is from `token_for_run`. Nobody reads the replies to those."""
    return _TOKEN_FOR_RUN.fullmatch(reply_to) is not None
