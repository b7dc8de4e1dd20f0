"""One AG-UI run: the commands that its input asks for, and then the events of one turn."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import chain

from ag_ui.core import (
    PROTOCOL_VERSION,
    BaseEvent,
    CustomEvent,
    ResumeEntry,
    RunAgentInput,
    RunErrorEvent,
    RunFinishedCancelledOutcome,
    RunFinishedEvent,
    RunFinishedInterruptOutcome,
    RunFinishedOutcome,
    RunFinishedSuccessOutcome,
    RunStartedEvent,
    UserMessage,
)

from runkeel import Event, Rejected, RunFinished
from runkeel.client.base import new_id
from runkeel.client.run_stream import RunStream
from runkeel.reports.readings import RunDetails, RunTranscript
from runkeel_gateway import commands
from runkeel_gateway.access import Access
from runkeel_gateway.ag_ui import request
from runkeel_gateway.ag_ui.interrupts import (
    UncheckedCommand,
    command_for,
    interrupt_for,
    open_interrupts,
)
from runkeel_gateway.ag_ui.messages import ClientCopy
from runkeel_gateway.ag_ui.thread import Thread
from runkeel_gateway.views import OwnResult, own_event

# After one of these the record is read again.
_CHANGE_THE_TURN = ("approval.requested", "question.asked", "question.answered", "run.finished")
# These are told as messages, interrupts and outcomes. Any other event is passed on as it is.
_TRANSLATED = ("text.delta", "approval.requested", "question.asked", "run.finished")


class Exchange:
    """One request and its response. Call `begin`, and then read `events`."""

    def __init__(self, access: Access, tenant: str, agent: str, given: RunAgentInput) -> None:
        self._access = access
        self._tenant = tenant
        self._agent = agent
        self._given = given
        self._thread = Thread(access, tenant, given)
        self._client_copy = ClientCopy(given.messages)
        self._warnings: list[str] = []
        self._stream: RunStream | None = None  # None if the thread has no turn.
        # The interrupts that may stay open without ending this exchange.
        self._awaited: set[str] = set()
        self._unconfirmed_commands: set[str] = set()

    async def begin(self) -> None:
        """Send what the input asks for. A `Rejected` from here can still be an HTTP error."""
        if message := request.newest_own_message(self._given):
            run_id = request.run_id_of(self._given.thread_id, message)
            stored = await self._access.client.get(run_id, tenant=self._tenant)
            if stored is None:
                await self._start_turn(message)
                return
            # An erased turn is nobody's, and its message must still not count as new.
            if not stored.erased:
                if not self._access.reaches(stored):
                    raise Rejected("not_allowed", "threadId: the thread is not yours")
                if stored.result is None:
                    await self._resume(stored)
                    return
        await self._thread.read()
        if turn := self._thread.current_turn():
            await self._resume(turn)

    async def events(self) -> AsyncIterator[BaseEvent]:
        """Yield the AG-UI run, from `RUN_STARTED` to its last event."""
        given = self._given
        yield RunStartedEvent(
            thread_id=given.thread_id, run_id=given.run_id, protocol_version=PROTOCOL_VERSION
        )
        for warning in self._warnings:
            yield CustomEvent(name="runkeel.warning", value={"message": warning})
        if self._stream is None:
            for event in self._client_copy.restate([]):
                yield event
            yield self._finished(RunFinishedSuccessOutcome())
            return
        async for event in self._events_of_turn(self._stream):
            yield event

    async def _start_turn(self, message: UserMessage) -> None:
        """Start a message's turn, which withdraws every interrupt of the turn before."""
        for part in request.skipped_parts(message):
            self._warnings.append(
                f"A part of the type {part.type} cannot be used, and was skipped."
            )
        for entry in self._given.resume or ():
            if entry.payload is not None:
                self._warn_of_unused(entry)
        fields = request.run_fields(self._agent, self._given.thread_id, message)
        checked = await commands.check(self._access, "run", fields | {"tenant": self._tenant})
        await self._follow(fields["run_id"])
        await self._send(checked)
        self._thread.unstored = message

    async def _resume(self, turn: RunTranscript) -> None:
        """Go on with a turn that exists. Nothing is sent unless every entry is allowed."""
        waits = open_interrupts(turn)
        entries = {}
        for entry in self._given.resume or ():
            if entry.interrupt_id in waits:
                entries[entry.interrupt_id] = entry
            elif entry.payload is not None or entry.status == "cancelled":
                self._warn_of_unused(entry)
        if any(entry.status == "cancelled" for entry in entries.values()):
            cancel = UncheckedCommand("cancel", {"tenant": self._tenant, "run_id": turn.run_id})
            checked = await commands.check(self._access, *cancel)
            await self._follow(turn.run_id)
            await self._send(checked)
            self._awaited.update(waits)
            return

        decisions = {}
        for wait_id, entry in entries.items():
            if command := command_for(entry, waits[wait_id], self._access.user):
                decisions[wait_id] = await commands.check(self._access, *command)
            else:
                self._awaited.add(wait_id)
        await self._follow(turn.run_id)
        for wait_id, checked in decisions.items():
            # A yes that is confirmed and leaves the quorum unmet brings the interrupt back.
            if not await self._send(checked):
                self._awaited.add(wait_id)

    def _warn_of_unused(self, entry: ResumeEntry) -> None:
        problem = f"The interrupt {entry.interrupt_id!r} is not open, so its entry was not used."
        self._warnings.append(problem)

    async def _follow(self, run_id: str) -> None:
        """Listen before anything is sent, so that the first words of a reply are not missed."""
        following = self._access.client.follow(run_id, tenant=self._tenant)
        self._stream = await self._access.until_sent.enter_async_context(following)

    async def _send(self, checked: commands.CheckedCommand) -> bool:
        """Return whether a worker took the command in time. If not, it may yet be refused."""
        command_id = checked.fields["command_id"] = new_id()
        is_confirmed = await commands.send(self._access, checked) is not None
        if not is_confirmed:
            self._unconfirmed_commands.add(command_id)
        return is_confirmed

    async def _find(self, run_id: str) -> RunDetails | None:
        with suppress(Rejected):
            return await self._access.require_run(self._tenant, run_id)
        return None

    async def _events_of_turn(self, stream: RunStream) -> AsyncIterator[BaseEvent]:
        run_id = stream.run_id
        # The turn is read before the thread, so that the thread has all that led to its state.
        turn = await self._find(run_id)
        await self._thread.read()
        for told in self._client_copy.restate(self._thread.messages(run_id, {})):
            yield told
        while turn is None or (last_event := self._last_event(turn)) is None:
            event = await self._next_event(stream)
            # Until the turn has been read, a run with its id may be someone else's.
            if turn is None or event.name in _CHANGE_THE_TURN:
                turn = await self._access.require_run(self._tenant, run_id)
                await self._thread.read()
            text_events = self._client_copy.update(self._thread.messages(run_id, stream.texts))
            for told in chain(text_events, self._passed_on(event)):
                yield told
        # What the client is left with comes from the record alone.
        corrections = self._client_copy.update(self._thread.messages(run_id, {}))
        for told in chain(corrections, self._client_copy.close(), [last_event]):
            yield told

    async def _next_event(self, stream: RunStream) -> Event:
        """Return the turn's next event. Raises `Rejected` if a worker refuses a command late."""
        try:
            while (event := await anext(stream)).name == "command.rejected":
                if event.data.get("command_id") in self._unconfirmed_commands:
                    raise Rejected(event.data["error"]["code"], event.data["error"]["message"])
        except Rejected as refusal:
            raise commands.refusal_for(self._access.user, refusal) from None
        return event

    def _passed_on(self, event: Event) -> Iterator[BaseEvent]:
        """Yield, as a custom event, what the user may see of one that AG-UI has no word for."""
        if event.name in _TRANSLATED:
            return
        shown = own_event(event) if self._access.user.is_end_user else {"data": event.data}
        if shown is not None:
            yield from self._client_copy.close()
            yield CustomEvent(name=event.type, value=shown["data"])

    def _last_event(self, turn: RunDetails) -> BaseEvent | None:
        """Return the event that ends the exchange, or None if the turn is to be followed on."""
        if turn.result is not None:
            return self._ending(turn.result)
        waits = open_interrupts(turn)
        if waits.keys() <= self._awaited:
            return None
        interrupts = [interrupt_for(wait, self._access.user) for wait in waits.values()]
        return self._finished(RunFinishedInterruptOutcome(interrupts=interrupts))

    def _ending(self, result: RunFinished) -> BaseEvent:
        is_end_user = self._access.user.is_end_user
        shown = OwnResult.model_validate(result) if is_end_user else result
        details = shown.model_dump(mode="json")
        output = details.pop("output")
        ending: RunFinishedEvent | RunErrorEvent
        if result.status == "completed":
            ending = self._finished(RunFinishedSuccessOutcome())
            ending.result = output
        elif result.status == "cancelled":
            ending = self._finished(RunFinishedCancelledOutcome())
        else:
            error = details["error"] or {}  # An erased run may have none.
            message = error.get("message", "The agent could not answer.")
            ending = RunErrorEvent(message=message, code=error.get("code"))
        ending.metadata = {"runkeel": details}
        return ending

    def _finished(self, outcome: RunFinishedOutcome) -> RunFinishedEvent:
        given = self._given
        return RunFinishedEvent(thread_id=given.thread_id, run_id=given.run_id, outcome=outcome)
