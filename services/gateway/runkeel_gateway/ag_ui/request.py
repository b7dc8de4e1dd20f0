"""The little that is taken from a `RunAgentInput`: the thread, and the newest user message.

The earlier messages, `state`, `tools`, `context` and `forwardedProps` never reach a worker.
"""

from ag_ui.core import (
    ContentPart,
    DataSource,
    DocumentPart,
    ImagePart,
    RunAgentInput,
    TextPart,
    UrlSource,
    UserMessage,
)
from pydantic import ValidationError

from runkeel import Rejected
from runkeel.core.jsontext import Json, digest
from runkeel.core.wire.fields import RESERVED_PREFIX, fits_id_field
from runkeel.messages.problems import describe


def read_input(body: Json) -> RunAgentInput:
    try:
        given = RunAgentInput.model_validate(body)
    except ValidationError as error:
        raise Rejected("invalid_request", describe(error)) from None
    if not fits_id_field("session_id", given.thread_id):
        problem = "it is a session_id: 1 to 512 printable characters, with no space at either end"
        raise Rejected("invalid_request", f"threadId: {problem}")
    return given


def user_messages(given: RunAgentInput) -> list[UserMessage]:
    return [message for message in given.messages if isinstance(message, UserMessage)]


def newest_own_message(given: RunAgentInput) -> UserMessage | None:
    """Return the newest user message, unless the client has it from the gateway."""
    newest = next(reversed(user_messages(given)), None)
    return None if newest is None or newest.id.startswith(RESERVED_PREFIX) else newest


def run_id_of(thread_id: str, message: UserMessage) -> str:
    """Return the id of the turn that a message starts.

    It follows from the message and not from `runId`, which a client draws anew when it resumes or
    reconnects. So no message starts two turns.
    """
    return f"ag-ui-{digest([thread_id, message.id])[:32]}"


def run_fields(agent: str, thread_id: str, message: UserMessage) -> Json:
    """Return the fields of the `run` command for a message."""
    parts = _parts_of(message)
    text = "\n".join(part.text for part in parts if isinstance(part, TextPart))
    attachments = [attachment for part in parts if (attachment := _attachment(part))]
    if not text.strip() and not attachments:
        problem = "the newest user message has no text, image or document"
        raise Rejected("invalid_request", f"messages: {problem}")
    return {
        "run_id": run_id_of(thread_id, message),
        "agent": agent,
        "input": text,
        "attachments": attachments or None,
        "session_id": thread_id,
        # The protocol has no way to queue a message behind an interrupt that is still open.
        "on_busy": "interrupt",
        "stream": True,
    }


def skipped_parts(message: UserMessage) -> list[ContentPart]:
    """Return the parts that a run cannot take. The protocol wants them skipped, not refused."""
    parts = _parts_of(message)
    return [part for part in parts if not isinstance(part, TextPart) and not _attachment(part)]


def _parts_of(message: UserMessage) -> list[ContentPart]:
    content = message.content
    return [TextPart(text=content)] if isinstance(content, str) else content


def _attachment(part: ContentPart) -> Json | None:
    if not isinstance(part, ImagePart | DocumentPart):
        return None
    match part.source:
        case UrlSource():
            url = part.source.value
        case DataSource():
            url = f"data:{part.source.mime_type};base64,{part.source.value}"
        case _:  # A provider's handle would be read with the worker's key, whoever's file it is.
            return None
    attachment = {"type": "image" if isinstance(part, ImagePart) else "file", "url": url}
    if isinstance(part.metadata, dict) and "filename" in part.metadata:
        attachment["filename"] = part.metadata["filename"]
    return attachment
