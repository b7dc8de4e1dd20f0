"""The live messages of one run: its text as it is written, and what its tools are doing.

They only ever follow the journal. Nothing here adds an entry or a commit, or can fail a run.

Each model call for a step is an attempt, and shows its text under its own number. Once a commit
says what became of that text, and if that is not what was shown, it is replaced under the next
number: by nothing if the call failed or the answer was refused, and otherwise by the stored text.
A later call that has this number starts from nothing too, so the two cannot disagree.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from runkeel.core.calls import Call
from runkeel.core.entries import (
    ContentChecked,
    ModelCallFailed,
    ModelReplied,
    RunEnded,
    ToolFinished,
)
from runkeel.core.jsontext import as_text
from runkeel.core.run import Run
from runkeel.definitions.context import ToolContext
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.context import WorkerContext
from runkeel.engine.observer import Observed, StateBefore
from runkeel.messages import live

MAX_PROGRESS_CHARS = 2000


class RunReporter:
    """Sends a run's live messages, if its caller has asked for them."""

    def __init__(self, worker: WorkerContext, run: Run, *, is_on: bool) -> None:
        self._worker = worker
        self._run = run
        self._is_on = is_on
        self._latest: ShownText | None = None  # Of the latest model call that this owner has made.
        self._reported_early: set[str] = set()

    def shows_text_of(self, agent: PreparedAgent) -> bool:
        return self._is_on and agent.streams_text

    def text_of_next_reply(self, agent: PreparedAgent) -> "ShownText | None":
        """Return where to show the text of the call that was just reserved, if it may be shown."""
        if self.shows_text_of(agent):
            self._latest = ShownText(self, self._run.usage.steps + 1, self._run.model.attempt)
            return self._latest
        return None

    def tool_started(self, call: Call) -> None:
        if self._is_on:
            self.send(live.ToolStarted, **_naming(call))

    def tool_running(self, call: Call, ctx: ToolContext) -> AbstractContextManager[None]:
        """Report an attempt at a call, and pass on its progress for as long as it counts."""
        return self._reporting(call, ctx) if self._is_on else nullcontext()

    @contextmanager
    def _reporting(self, call: Call, ctx: ToolContext) -> Iterator[None]:
        self.tool_started(call)
        ctx._on_progress = partial(self._send_progress, _id_of(call))
        try:
            yield
        finally:
            ctx._on_progress = None  # Its thread may run on after a time-out.

    def read_finished(self, call: Call) -> None:
        """Report the result of a read at once. Its commit waits for the reads beside it."""
        if self._is_on and call.result:
            self.send(live.ToolFinished, outcome=call.result.outcome, **_naming(call))
            self._reported_early.add(call.id)

    def committed(self, entries: Sequence[Observed]) -> None:
        for entry, before in entries if self._is_on else ():
            match entry:
                case ToolFinished() if entry.call_id in self._reported_early:
                    self._reported_early.remove(entry.call_id)
                case ToolFinished() if before.call:
                    self.send(live.ToolFinished, outcome=entry.outcome, **_naming(before.call))
                case ModelCallFailed() if not _is_summary(before):
                    self._settle(before, before.steps + 1, "")
                case ModelReplied() if entry.calls and entry.may_be_shown:
                    self._settle(before, before.steps + 1, entry.text)
                case ContentChecked(verdict="repair"):
                    self._settle(before, before.steps, "")
                case RunEnded() if self._run.ending.answer:
                    self._settle(before, before.steps, self._final_text())

    def send(self, message_type: type[live.LiveData], **fields: Any) -> None:
        run = self._run
        assert run.request.reply_to is not None
        data = message_type(tenant=run.tenant, run_id=run.run_id, **fields)
        self._worker.live.send(data, run.request.reply_to, request_digest=run.callers_digest)

    def _send_progress(self, call_id: str, text: str) -> None:
        self.send(live.ToolProgress, call_id=call_id, text=text[:MAX_PROGRESS_CHARS])

    def _final_text(self) -> str:
        """Return the answer, if the run has accepted it.

        The JSON that the model wrote may have fields that its type drops and no guardrail saw.
        """
        ending, agent = self._run.ending, self._worker.agents.of(self._run)
        if ending.stop or ending.answer is None or agent is None:
            return ""
        return ending.answer.text if agent.streams_text else as_text(ending.output)

    def _settle(self, before: StateBefore, step: int, text: str) -> None:
        """See that readers are left with this text for a step, whatever they have been shown."""
        shown, agent = self._latest, self._worker.agents.find(before.agent, before.version)
        if shown is None or (shown.step, shown.attempt) != (step, before.attempt):
            shown = ShownText(self, step, before.attempt)
            if agent is None or agent.streams_text:
                shown.replace(text)  # An earlier owner may have shown anything.
                return
        shown.complete(text)
        if shown.text != text:
            shown.replace(text)


class ShownText:
    """The text that readers have been sent for one model call."""

    def __init__(self, reporter: RunReporter, step: int, attempt: int) -> None:
        self.step = step
        self.attempt = attempt
        self._reporter = reporter
        self._sent_as = attempt
        self._pieces: list[str] = []
        self._length = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, text: str) -> None:
        self._reporter.send(
            live.TextDelta, step=self.step, attempt=self._sent_as, offset=self._length, text=text
        )
        self._pieces.append(text)
        self._length += len(text)

    def take_back(self) -> None:
        self.replace("")

    def replace(self, text: str) -> None:
        self._sent_as = self.attempt + 1
        self._pieces, self._length = [], 0
        self.add(text)

    def complete(self, text: str) -> None:
        """Show the rest of a text, if what has been shown is its beginning.

        After `take_back` that has to wait for `replace`, since the number is not yet this call's.
        """
        goes_on = len(text) > self._length and text.startswith(self.text)
        if goes_on and self._sent_as == self.attempt:
            self.add(text[self._length :])


def _is_summary(before: StateBefore) -> bool:
    return before.reservation is not None and before.reservation.summarises is not None


def _id_of(call: Call) -> str:
    """Return one id for all attempts at a call: the one that its first effect is listed under."""
    return call.derived_id("call", 1)


def _naming(call: Call) -> dict[str, Any]:
    return {"step": call.step, "tool": call.tool, "call_id": _id_of(call)}
