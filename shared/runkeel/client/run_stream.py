"""One run as it happens: its live messages and its events, made whole from the record.

Live messages are quick and may be lost. The record is complete, and has a step's text only once
the step is committed. So before a reader is given anything that begins a new part of the run, it
is given what the record has up to that time and it lacks. The record is also read at the start,
and whenever nothing new has come for a while.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Self

from runkeel.backoff import Backoff
from runkeel.client import waiting
from runkeel.client.connections import Connections
from runkeel.client.encoding import typed_result
from runkeel.client.listening import Inbox, Listening
from runkeel.client.live_listening import LiveListening
from runkeel.client.own_events import OwnEvents
from runkeel.client.reply_text import Piece, ReplyText
from runkeel.client.run_record import FinalText, RecordReader, RunRecord, is_the_end
from runkeel.client.stream_position import EventPosition, StreamPosition
from runkeel.core.jsontext import as_text, digest
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import START_COMMAND_NAMES, RunCommand
from runkeel.messages.events import CommandRejected, Event, RunFinished
from runkeel.messages.live import LIVE_MODELS, TextDelta, live_envelope
from runkeel.messages.reading import Rejected

_REFUSED_ANSWER_CODES = ("guardrail", "invalid_output")


@dataclass(frozen=True, kw_only=True)
class StreamSource:
    """Which run a stream is of, and what it is read through."""

    connections: Connections
    listening: Listening
    live_listening: LiveListening
    tenant: str
    run_id: str
    live_token: str  # Where to listen, unless the record says otherwise.
    command: RunCommand | None = None  # The request, if the stream is to send it.
    command_body: bytes = b""


class RunStream:
    """A run's live messages and events, up to `run.finished`. Iterate it with `async for`.

    Its text deltas have no repeat and no gap: one at offset 0 replaces its step's text, and any
    other is appended. Use `async with` around a loop that may be left early. Leaving it, or a
    time-out, ends the reading and not the run.
    """

    def __init__(
        self, source: StreamSource, after: StreamPosition, output: Any, timeout: float | None
    ) -> None:
        self._source = source
        self._output = output
        self._timeout = math.inf if timeout is None else timeout
        command = source.command
        self._own_events = OwnEvents(command) if command else None
        request_hash = command.request_hash if command else None
        self._record = RecordReader(source.connections, source.tenant, source.run_id, request_hash)

        # What the reader has been given.
        self._reply = ReplyText(after.text)
        self._event_position = after.events
        self._resumes_after: EventPosition | None = after.events
        self._event_ids: set[str] = set()
        self._result: RunFinished[Any] | None = None

        # What is on its way to it. These hold all the state, so `__anext__` may be cancelled.
        self._inbox: Inbox | None = None
        self._arrived: Event | None = None
        self._due: deque[Event | FinalText] = deque()
        self._latest_step = 1
        self._was_event_last = False
        self._has_heard_of_run = False

        self._stack = AsyncExitStack()
        self._live_tokens: set[str] = set()
        self._is_closed = False
        self._looks = Backoff(first=1, longest=5)
        self._next_look_at = self._give_up_at = math.inf

    @property
    def run_id(self) -> str:
        """The run's id."""
        return self._source.run_id

    @property
    def text(self) -> str:
        """The latest step's text so far. After the end it is the answer, if the run has one."""
        if self._result is None:
            return next(reversed(self.texts.values()), "")
        return self.texts.get(self._result.usage.steps, "") if _has_answer(self._result) else ""

    @property
    def texts(self) -> dict[int, str]:
        """The text so far of each step that has any, by the step's number."""
        return self._reply.texts

    @property
    def result(self) -> RunFinished[Any] | None:
        """The data of `run.finished`, once that has been yielded."""
        return self._result

    @property
    def position(self) -> str:
        """What `follow` takes as `after`, to go on behind the last thing that was yielded."""
        return str(StreamPosition(self._event_position, self._reply.position))

    async def __aenter__(self) -> Self:
        if self._is_closed:
            raise RunkeelError("the stream is closed: to read on, call follow with its position")
        if self._inbox is None:
            self._give_up_at = _now() + self._timeout
            try:
                async with asyncio.timeout(None if self._timeout == math.inf else self._timeout):
                    await self._open()
            except BaseException:
                self._inbox = None
                self._live_tokens.clear()
                await self._stack.aclose()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_closed = True
        await self._stack.aclose()

    def __aiter__(self) -> AsyncIterator[Event]:
        return self if self._inbox else self._open_for_one_loop()

    async def _open_for_one_loop(self) -> AsyncIterator[Event]:
        async with self:
            async for event in self:
                yield event

    async def __anext__(self) -> Event:
        if self._result:
            await self._stack.aclose()
            raise StopAsyncIteration
        await self.__aenter__()
        while True:
            while self._due:
                if event := self._give(self._due.popleft()):
                    self._looks.reset()
                    self._plan_next_look()
                    return event
            await self._wait_for_more()

    async def _open(self) -> None:
        source = self._source
        listening = source.listening.to(source.tenant, source.run_id)
        self._inbox = await self._stack.enter_async_context(listening)
        if source.command is None:
            await self._catch_up()
        if self._record.latest is None:
            await self._listen_under(source.live_token)
        if source.command:
            await source.connections.broker.send(source.command.name, source.command_body)
        self._plan_next_look()

    async def _listen_under(self, token: str) -> None:
        source = self._source
        assert self._inbox is not None
        if token not in self._live_tokens:
            live = source.live_listening.to(source.tenant, source.run_id, token, self._inbox.offer)
            await self._stack.enter_async_context(live)
            self._live_tokens.add(token)

    def _plan_next_look(self) -> None:
        if self._source.connections.db:
            self._next_look_at = _now() + self._looks.next_pause()

    async def _wait_for_more(self) -> None:
        """Add to what is due: the next thing to arrive, or after a silence what the record has."""
        assert self._inbox is not None
        if _now() >= self._give_up_at:
            raise TimeoutError
        if self._arrived is None:
            self._arrived = await self._inbox.next_before(min(self._next_look_at, self._give_up_at))
        if self._arrived is None:
            await self._catch_up()
            self._plan_next_look()
            return
        if self._arrived.name in LIVE_MODELS:
            await self._take_live(self._arrived)
        else:
            await self._take_event(self._arrived)
        self._arrived = None

    async def _take_live(self, message: Event) -> None:
        if not self._is_own(message):
            return
        step = message.data.get("step", self._latest_step)
        # After a wait, its last event is still in the outbox when the tool starts.
        if step > self._latest_step or self._was_event_last:
            await self._catch_up(until=int(message.sequence))
        self._latest_step = max(step, self._latest_step)
        self._due.append(message)

    async def _take_event(self, event: Event) -> None:
        if self._source.command:
            waiting.raise_if_rejected(event, self._source.command)
        if not self._is_own(event) or event.id in self._event_ids:
            return
        await self._catch_up(until=math.inf if is_the_end(event) else int(event.sequence))
        is_rejection = event.name == CommandRejected.event_name
        if is_rejection and event.data["command"] in START_COMMAND_NAMES:
            self._raise_if_never_to_start(event)
        elif is_the_end(event):
            await self._take_end(event)
        else:
            self._due.append(event)

    def _is_own(self, event: Event) -> bool:
        return self._own_events is None or self._own_events.accept(event)

    def _raise_if_never_to_start(self, rejection: Event) -> None:
        """Raise if a run that is being waited for was refused. Otherwise it is another request."""
        error = rejection.data["error"]
        names_it = rejection.data.get("new_run_id", rejection.subject) == self.run_id
        exists = self._record.latest or self._has_heard_of_run or error["code"] == "run_id_conflict"
        if names_it and not exists:
            raise Rejected(error["code"], error["message"])

    async def _take_end(self, event: Event) -> None:
        """End the text by `run.finished` alone, unless the record has already ended it."""
        if self._record.latest and self._record.latest.row.finished_at:
            return
        if "output_ref" in event.data or "omitted" in event.data:
            source = self._source
            stored = await waiting.stored_result(source.connections, source.tenant, source.run_id)
            event = event.model_copy(update={"data": stored or event.data})
        result: RunFinished[Any] = RunFinished.model_validate(event.data)
        step, at = result.usage.steps, int(event.sequence)
        self._due.append(FinalText(step + 1, "", at))
        if _has_answer(result):
            self._due.append(FinalText(step, as_text(result.output), at))
        elif result.error and result.error.code in _REFUSED_ANSWER_CODES:
            self._due.append(FinalText(step, "", at))
        self._due.append(event)

    async def _catch_up(self, until: float = math.inf) -> None:
        """Make due what the record has up to a time. What the reader has had is left out later."""
        await self._record.refresh()
        record = self._record.latest
        if record is None:
            return
        if record.live_token and not record.row.finished_at:
            await self._listen_under(record.live_token)
        if self._resumes_after:
            self._skip_events_before(self._resumes_after, record)
        self._due += record.in_order(until)

    def _skip_events_before(self, position: EventPosition, record: RunRecord) -> None:
        # The end is always given, or a reader that came back after it would wait for ever.
        had = position.covers([event for event in record.events if not is_the_end(event)])
        self._event_ids.update(event.id for event in had)
        if not had:
            self._event_position = EventPosition()
        self._resumes_after = None

    def _give(self, item: Event | FinalText) -> Event | None:
        """Return an item as the reader is to get it, or None if it has nothing new."""
        self._has_heard_of_run = True
        if isinstance(item, FinalText):
            piece = self._reply.settle(item.step, item.text)
            return piece and self._delta_from_record(piece, item.at)
        if item.name not in LIVE_MODELS:
            return None if item.id in self._event_ids else self._give_event(item)
        self._was_event_last = False
        if item.name != TextDelta.event_name:
            return item
        delta = Piece(*(item.data[name] for name in Piece._fields))
        piece = self._reply.add(delta)
        if piece is None or piece == delta:
            return piece and item
        return item.model_copy(update={"data": item.data | piece._asdict()})

    def _give_event(self, event: Event) -> Event:
        self._event_ids.add(event.id)
        self._event_position = self._event_position.after(event)
        self._was_event_last = True
        if is_the_end(event):
            self._result = typed_result(event.data, self._output)
        return event

    def _delta_from_record(self, piece: Piece, at: int) -> Event:
        source = self._source
        data = TextDelta(tenant=source.tenant, run_id=source.run_id, **piece._asdict())
        envelope = live_envelope(
            data,
            namespace=source.connections.namespace,
            id=digest(data.model_dump())[:32],
            at=at,
            request_digest=None,
        )
        return Event.model_validate(envelope)


def _has_answer(result: RunFinished[Any]) -> bool:
    return result.status == "completed" and result.output is not None


def _now() -> float:
    return asyncio.get_running_loop().time()
