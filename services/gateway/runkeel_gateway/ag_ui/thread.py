"""A thread as one exchange sees it: a session's latest turns, and the client's ids for them."""

from collections.abc import Mapping
from itertools import takewhile

from ag_ui.core import AssistantMessage, Message, RunAgentInput, UserMessage

from runkeel.reports.readings import RunTranscript
from runkeel_gateway.access import Access
from runkeel_gateway.ag_ui.messages import first_run_id, messages_of, reply_id
from runkeel_gateway.ag_ui.request import run_id_of, user_messages


class Thread:
    """What the record has of a thread, as of the last `read`."""

    def __init__(self, access: Access, tenant: str, given: RunAgentInput) -> None:
        self._access = access
        self._tenant = tenant
        self._given = given
        self._client_ids = {
            run_id_of(given.thread_id, message): message.id for message in user_messages(given)
        }
        self._turns: list[RunTranscript] = []
        self._earlier: list[Message] = []
        self._messages_by_run: dict[str, list[Message]] = {}
        self.unstored: UserMessage | None = None  # A message that this exchange has sent.

    async def read(self) -> None:
        session = await self._access.session(self._tenant, self._given.thread_id)
        self._turns = session.turns
        self._messages_by_run = {
            turn.run_id: messages_of(turn, self._client_ids) for turn in session.turns
        }
        self._earlier = self._client_messages_before_these() if session.earlier_cursor else []

    def current_turn(self) -> RunTranscript | None:
        """Return the turn that is under way, or else the last that has ended."""
        begun = [turn for turn in self._turns if turn.waiting_on != "not_before"]
        open_turns = [turn for turn in begun if turn.finished_at is None]
        return next(iter(open_turns or reversed(begun)), None)

    def messages(self, run_id: str, live_texts: Mapping[int, str]) -> list[Message]:
        """Return the whole thread, with the text that one run has streamed and not recorded."""
        messages = list(self._earlier)
        for turn in self._turns:
            recorded = self._messages_by_run[turn.run_id]
            messages += recorded
            if turn.run_id == run_id and turn.finished_at is None:
                recorded_ids = {message.id for message in recorded}
                for step, text in sorted(live_texts.items()):
                    message_id = reply_id(first_run_id(turn), step)
                    if text and message_id not in recorded_ids:
                        messages.append(AssistantMessage(id=message_id, content=text))
        if self.unstored and self.unstored.id not in self._message_ids():
            messages.append(self.unstored)
        return messages

    def _message_ids(self) -> set[str]:
        return {message.id for each in self._messages_by_run.values() for message in each}

    def _client_messages_before_these(self) -> list[Message]:
        """Return the client's own copy of older turns, which a snapshot would otherwise delete."""
        known = self._message_ids()
        messages = self._given.messages
        if not any(message.id in known for message in messages):
            return []
        return list(takewhile(lambda message: message.id not in known, messages))
