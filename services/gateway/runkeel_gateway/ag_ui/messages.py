"""A session's turns as AG-UI messages, and the events that bring a client's copy up to date."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from ag_ui.core import (
    AssistantMessage,
    BaseEvent,
    ContentPart,
    DocumentPart,
    ImagePart,
    Message,
    MessagesSnapshotEvent,
    TextMessageContentEvent,
    TextMessageEndEvent,
    TextMessageStartEvent,
    TextPart,
    UrlSource,
    UserMessage,
)

from runkeel.core.wire.fields import RESERVED_PREFIX
from runkeel.reports.readings import RunAttachment, RunMessage, RunTranscript


def first_run_id(turn: RunTranscript) -> str:
    """Return the id that names a turn's messages. A `retry` does not change it."""
    return turn.retry_of or turn.run_id


def reply_id(run_id: str, step: int | None) -> str:
    return f"{run_id}/{step}"


def messages_of(turn: RunTranscript, client_ids: Mapping[str, str]) -> list[Message]:
    """Return what was said in a turn, which is the same for every role.

    Its input keeps the id that the client gave it, if `client_ids` has one for the run's id. Any
    other message of the user's gets a reserved id, so that it is never taken for a new one.
    """
    run_id = first_run_id(turn)
    messages: list[Message] = []
    for said in turn.messages:
        match said.kind:
            case "input":
                message_id = client_ids.get(run_id, f"{RESERVED_PREFIX}{run_id}")
                content = _content(said, turn.attachments)
                messages.append(UserMessage(id=message_id, content=content))
            case "text":
                messages.append(AssistantMessage(id=reply_id(run_id, said.step), content=said.text))
            case "question":
                messages.append(AssistantMessage(id=str(said.question_id), content=said.text))
            case "answer":
                message_id = f"{RESERVED_PREFIX}{said.question_id}"
                messages.append(UserMessage(id=message_id, content=said.text))
    return messages


def _content(said: RunMessage, attachments: Sequence[RunAttachment]) -> str | list[ContentPart]:
    if not attachments:
        return said.text
    parts: list[ContentPart] = [TextPart(text=said.text)]
    for attachment in attachments:
        part_type = ImagePart if attachment.type == "image" else DocumentPart
        metadata = {"filename": attachment.filename} if attachment.filename else None
        parts.append(part_type(source=UrlSource(value=attachment.url), metadata=metadata))
    return parts


class ClientCopy:
    """The messages that a client has, which begin as those that it sent.

    Text that only grows is streamed. AG-UI cannot take streamed text back, so any other change,
    such as a reply that begins again after a retry, is sent as a snapshot.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = list(messages)
        self._open_id: str | None = None  # Of the message that is being streamed.

    def restate(self, messages: Sequence[Message]) -> Iterator[BaseEvent]:
        """Yield the events that replace the client's messages with these."""
        yield from self.close()
        ids = {message.id for message in messages}
        kept = [message for message in self._messages if message.id in ids]
        # The reference client leaves the messages that it knows where they are, and puts the others
        # at the end. If that would give the wrong order, it must first forget some.
        pairs = zip(kept, messages, strict=False)
        in_order = [new for _, new in takewhile(lambda pair: pair[0].id == pair[1].id, pairs)]
        if len(in_order) < len(kept):
            yield MessagesSnapshotEvent(messages=in_order)
        yield MessagesSnapshotEvent(messages=list(messages))
        self._messages = list(messages)

    def update(self, messages: Sequence[Message]) -> Iterator[BaseEvent]:
        """Yield the events, if any are needed, after which the client has these messages."""
        additions = self._additions(messages)
        if additions is None:
            yield from self.restate(messages)
            return
        for message_id, text in additions.items():
            if message_id != self._open_id:
                yield from self.close()
                yield TextMessageStartEvent(message_id=message_id, role="assistant")
                self._open_id = message_id
            yield TextMessageContentEvent(message_id=message_id, delta=text)
        self._messages = list(messages)

    def close(self) -> Iterator[BaseEvent]:
        """Yield the end of the message that is being streamed, if one is."""
        if self._open_id is not None:
            yield TextMessageEndEvent(message_id=self._open_id)
            self._open_id = None

    def _additions(self, messages: Sequence[Message]) -> dict[str, str] | None:
        """Return the text to add to each assistant's message, or None if adding is not enough."""
        if len(messages) < len(self._messages):
            return None
        additions = {}
        for position, new in enumerate(messages):
            is_known = position < len(self._messages)
            old = self._messages[position] if is_known else AssistantMessage(id=new.id)
            if new is old or new == old:
                continue
            if not (isinstance(old, AssistantMessage) and isinstance(new, AssistantMessage)):
                return None
            before, after = old.content or "", new.content or ""
            if new.id != old.id or not after.startswith(before):
                return None
            additions[new.id] = after[len(before) :]
        return additions
