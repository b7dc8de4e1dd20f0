"""Writing a conversation as the list of messages that one model's server will take.

A transcript holds whatever happened: a turn that was cancelled after its tools ran, an answer that
was tried again, calls by another model. Servers have rules on the order of roles, on ids and on
empty text, and they are met here, without a change to the transcript.
"""

import hashlib
import re
from dataclasses import replace
from typing import NamedTuple

from runkeel.core.jsontext import Json
from runkeel.core.refused_history import CALLED_TOOLS, LEFT_OUT, as_plain_text
from runkeel.core.request import InputAttachment
from runkeel.core.transcript import REMINDER, Message
from runkeel.models.providers.needs import Needs
from runkeel.models.wire import Api, Prompt, encode

# In place of a message with no text, which Anthropic, Bedrock and Gemini refuse.
EMPTY = "[empty]"
# The model's turn, where a server wants one and the model took none.
NO_REPLY = "[No reply was given here.]"
# The user's turn after an answer that was not accepted, in a run that is retried. A request that
# ends with the model's own message is refused, or is taken as the start of the reply.
ANSWER_AGAIN = f"{REMINDER}\nThat answer was not used. Answer again."
# The texts that runkeel sends as the model's own. A reply that copies one of them is no answer.
STAND_INS = (NO_REPLY, CALLED_TOOLS, LEFT_OUT)

_ID_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
_ID_LENGTH = 9  # The one form that every server accepts.


class WrittenHistory(NamedTuple):
    """A prompt's messages, encoded."""

    listed: bytes  # The items of the request's list, without the brackets around them.
    reminder_bytes: int  # How many of the bytes the next step will not repeat.
    attachments: list[InputAttachment]
    withdrawn: int  # How many of the messages have lost a part.


class HistoryWriter:
    """Encodes messages for one model. Each is encoded once, and remembers who did it."""

    def __init__(self, api: Api, needs: Needs, author_id: str) -> None:
        self._api = api
        self._needs = needs
        self._author_id = author_id
        self._call_id = re.compile(needs.call_id, re.ASCII)
        self._no_reply = self._encode(Message("assistant", NO_REPLY))
        self._answer_again = self._encode(Message("user", ANSWER_AGAIN))

    def write(self, prompt: Prompt, *, plainly: bool = False) -> WrittenHistory:
        """Return the messages and the reminder. With `plainly`, the roles always alternate."""
        if self._needs.calls_need_tools and not prompt.tools:  # As after a hand-over.
            end = prompt.messages[-1].index + 1
            prompt = replace(prompt, messages=as_plain_text(prompt.messages, before=end))
        alternates = plainly or self._needs.alternating_roles
        items = []
        attachments: list[InputAttachment] = []
        withdrawn = 0
        last_role = None
        for message in prompt.messages:
            if message.role == last_role == "assistant":
                items.append(self._answer_again)
            elif alternates and message.role == "user" and last_role in ("user", "tool"):
                items.append(self._no_reply)
            if message.wire is None or message.wire[0] is not self:
                message.wire = self, self._encode(message)
            items.append(message.wire[1])
            if message.attachments:
                attachments += message.attachments
            withdrawn += message.withdrawn
            last_role = message.role

        last_item = items[-1]
        items[-1] = self._ending(prompt, last_item, alternates)
        reminder_bytes = len(items[-1]) - len(last_item)
        return WrittenHistory(b",".join(items), reminder_bytes, attachments, withdrawn)

    def _ending(self, prompt: Prompt, last_item: bytes, alternates: bool) -> bytes:
        """Return the last message, with whatever follows it in this request alone."""
        last = prompt.messages[-1]
        if last.role == "assistant":
            notes = ANSWER_AGAIN + prompt.reminder.removeprefix(REMINDER)
        elif not prompt.reminder:
            return last_item
        elif alternates:
            return self._encode(replace(last, text=f"{_not_empty(last)}\n\n{prompt.reminder}"))
        else:
            notes = prompt.reminder
        return last_item + b"," + self._encode(Message("user", notes))

    def _encode(self, message: Message) -> bytes:
        """Return a message's items as JSON, without the brackets around them."""
        sent = self._as_sent(message)
        return encode(self._api.items(sent, self._extra(sent)))[1:-1]

    def _as_sent(self, message: Message) -> Message:
        if message.calls:
            has_text = self._needs.text_beside_calls and message.text.strip()
            has_valid_ids = all(self._call_id.fullmatch(call.wire_id) for call in message.calls)
            if has_valid_ids and (has_text or not message.text):
                return message
            calls = [call._replace(wire_id=self._id(call.wire_id)) for call in message.calls]
            return replace(message, text=message.text if has_text else "", calls=calls)
        answers = None if message.answers is None else self._id(message.answers)
        if answers == message.answers and message.text.strip():
            return message
        return replace(message, text=_not_empty(message), answers=answers)

    def _id(self, wire_id: str) -> str:
        """Return a call's id, or one that stands for it in every request if it would be refused."""
        if self._call_id.fullmatch(wire_id):
            return wire_id
        hashed = hashlib.sha256(wire_id.encode()).digest()[:_ID_LENGTH]
        return "".join(_ID_CHARACTERS[byte % len(_ID_CHARACTERS)] for byte in hashed)

    def _extra(self, message: Message) -> Json:
        """Return a message's extra fields if this model wrote them. No other can read them."""
        is_own = message.extra is not None and message.extra.get("by") == self._author_id
        extra = (message.extra or {}) if is_own else {}
        if self._needs.stand_in_extra is None or message.role != "assistant":
            return extra
        stand_in = self._needs.stand_in_extra(message.calls[0].wire_id if message.calls else None)
        fields = stand_in.get("message", {}) | extra.get("message", {})
        return stand_in | extra | {"message": fields}


def _not_empty(message: Message) -> str:
    return message.text if message.text.strip() else EMPTY
