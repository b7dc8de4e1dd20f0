"""The requests that a run sent to its models, written again from the record.

A body has three parts. Its head and its ending come from a stored form, and its messages from the
journal as it stood at the call. A checksum tells whether those came out as they were sent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.compaction import message_to_summarise
from runkeel.core.entries import (
    Entry,
    ModelCallEnded,
    ModelCallFailed,
    ModelCallReserved,
    ModelCallWithdrawn,
    RunStarted,
)
from runkeel.core.refused_history import offered_messages
from runkeel.core.run import Run, fold
from runkeel.core.transcript import ERASED_NOTES, Message
from runkeel.core.typed_json import from_json
from runkeel.core.uploads import as_sent, fill_in, uploads_in
from runkeel.errors import RunkeelError
from runkeel.models.request_forms import RequestForm, checksum_of
from runkeel.store import journal, request_forms, uploads
from runkeel.store.rows import RunRow

_ERASED_INSTRUCTIONS = "[The instructions were erased.]"
_WITHHELD_INSTRUCTIONS = "[The instructions that were written for this run are withheld.]"


class NotKnown(RunkeelError):
    """The record does not hold the request that was asked for. The text says why."""


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """One of the calls that a run made for a step."""

    step: int
    attempt: int  # Within its step, from 1. A call to a fallback counts too.
    reservation: ModelCallReserved
    position: int  # How many entries of the journal come before its reservation.
    ended: ModelCallEnded | None = None

    @property
    def outcome(self) -> str:
        if isinstance(self.ended, ModelCallFailed):
            return f"failed: {self.ended.reason}"
        return "answered" if self.ended else "no reply yet"


@dataclass(frozen=True, kw_only=True)
class SentRequest:
    """The body of one model call."""

    call: ModelCall
    body: bytes
    differences: list[str]  # How it differs from what was sent. With none, no byte does.


class SentRequests:
    """The model calls in one run's journal. Use it on one `snapshot` connection."""

    def __init__(self, connection: AsyncConnection, entries: Sequence[Entry]) -> None:
        self._connection = connection
        self._entries = entries
        self.calls = _model_calls(entries)

    @classmethod
    async def of_run(cls, connection: AsyncConnection, row: RunRow) -> "SentRequests":
        if row.erased:
            raise NotKnown("the run's content was erased or purged, and its requests with it")
        try:
            with journal.detecting_damage("the run's journal"):
                return cls(connection, await journal.read(connection, row.id))
        except journal.Damaged as damage:
            raise NotKnown(str(damage)) from None

    def calls_of(self, step: int) -> list[ModelCall]:
        return [call for call in self.calls if call.step == step]

    def find(self, step: int, attempt: int | None = None) -> ModelCall:
        """Return a call of a step: by default the last, which is the one that got any reply."""
        calls = self.calls_of(step)
        if not self.calls:
            raise NotKnown("the run has not called a model")
        if not calls:
            raise NotKnown(f"the run has no step {step}: {_range_in_words(self.calls[-1].step)}")
        if attempt is not None and not 1 <= attempt <= len(calls):
            raise NotKnown(f"step {step} has no attempt {attempt}: {_range_in_words(len(calls))}")
        return calls[-1 if attempt is None else attempt - 1]

    async def read(self, call: ModelCall, *, may_show_context: bool = True) -> SentRequest:
        """Return what was sent in a call, or raise `NotKnown`."""
        reservation, form = call.reservation, await self._form_of(call)
        run = await self._run_at(call)
        differences = []
        if form.hides_credentials:
            differences.append(
                "What may be a credential in the model's settings or hosted tools reads [secret]."
            )
        instructions = run.instructions.text
        if instructions is None and len(form.head) > 1:
            instructions = _ERASED_INSTRUCTIONS
            differences.append("The instructions went with an erased turn of the session.")
        elif instructions and not may_show_context:
            instructions = _WITHHELD_INSTRUCTIONS
            differences.append(
                "Only an approver is shown the instructions, as they may quote the run's context."
            )

        messages, lacks_uploads = await self._messages(run, reservation)
        is_plain = run.transcript.withheld.plain_before > 0
        listed = form.list_messages(messages, run.model.reminder, plainly=is_plain)
        if checksum_of(listed) != reservation.checksum:
            differences += _why_messages_differ(run, lacks_uploads=lacks_uploads)
        ending = form.ending(reservation.output_cap, is_streamed=reservation.streamed)
        body = form.head_with(instructions or "") + listed + ending
        return SentRequest(call=call, body=body, differences=differences)

    async def _form_of(self, call: ModelCall) -> RequestForm:
        if call.reservation.form is None:
            raise NotKnown(
                f"release 0.1.0 made this call to {call.reservation.model}, and kept neither its "
                "instructions nor its tools. The run's timeline has its input, replies and results"
            )
        stored = await request_forms.read(self._connection, call.reservation.form)
        if stored is None:
            raise NotKnown("the call's instructions and tools are missing from the database")
        return from_json(RequestForm, stored)

    async def _run_at(self, call: ModelCall) -> Run:
        """Return the run as it stood when the call had been reserved."""
        entries = self._entries[: call.position + 1]
        started = next((entry for entry in entries if isinstance(entry, RunStarted)), None)
        try:
            earlier = await journal.read_history(self._connection, started)
            with journal.detecting_damage("the run's journal"):
                return fold(entries, earlier)
        except journal.Damaged as damage:
            raise NotKnown(str(damage)) from None

    async def _messages(
        self, run: Run, reservation: ModelCallReserved
    ) -> tuple[list[Message], bool]:
        """Return a call's messages, and whether an upload that it had is gone."""
        if reservation.summarises is not None:
            return [message_to_summarise(run.transcript, reservation.summarises)], False
        messages = offered_messages(run.transcript)
        to_fill = [each for each in messages if each.index in (reservation.filled or ())]
        found = await uploads.read(self._connection, run.tenant, uploads_in(to_fill))
        contents = {upload.url: upload.inline() for upload in found}
        filled_copies = fill_in(to_fill, contents)
        return as_sent(messages, filled_copies), len(filled_copies) < len(to_fill)


def _model_calls(entries: Sequence[Entry]) -> list[ModelCall]:
    calls: list[ModelCall] = []
    step, attempt = 1, 1
    for position, entry in enumerate(entries):
        if isinstance(entry, ModelCallReserved):
            calls.append(
                ModelCall(step=step, attempt=attempt, reservation=entry, position=position)
            )
            attempt += 1
        elif isinstance(entry, ModelCallWithdrawn):  # It was never sent.
            attempt = calls.pop().attempt
        elif isinstance(entry, ModelCallEnded):
            calls[-1] = replace(calls[-1], ended=entry)
            if not isinstance(entry, ModelCallFailed):
                step, attempt = step + 1, 1
    return calls


def _range_in_words(last: int) -> str:
    return "it has only one" if last == 1 else f"they go from 1 to {last}"


def _why_messages_differ(run: Run, *, lacks_uploads: bool) -> list[str]:
    causes = []
    if run.transcript.turns_gone:
        causes.append("Earlier turns of the session were erased or purged, and are left out.")
    if run.transcript.summaries_gone:
        causes.append("A summary was erased. The remaining messages that it covered are shown.")
    if run.model.reminder == ERASED_NOTES:
        causes.append("The summary of the state went with an erased turn of the session.")
    if lacks_uploads:
        causes.append("An upload was erased, and is left out.")
    return causes or [
        "The messages are not byte for byte those that were sent. The record has been changed, "
        "or the call was made by a release that wrote them differently."
    ]
