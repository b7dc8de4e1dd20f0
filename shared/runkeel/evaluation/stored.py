"""A stored run, with its children and its session's earlier runs, and the case that it makes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.calls import Call
from runkeel.core.entries import JOURNAL_VERSION, RunStarted, ToolFinished
from runkeel.core.jsontext import Json
from runkeel.core.run import Run, fold
from runkeel.core.transcript import Transcript
from runkeel.core.typed_json import to_json
from runkeel.core.uploads import Upload, uploads_among, uploads_in, with_content
from runkeel.errors import RunkeelError
from runkeel.evaluation.trials import Journal, Trial, json_or_text, observe, read_family
from runkeel.store import history, journal, uploads
from runkeel.store.rows import RunRow


@dataclass(frozen=True)
class StoredRun:
    """All that is needed to replay a run, or to make a case of it."""

    family: list[Journal]  # Its own journal, then its descendants'.
    earlier: list[list[Journal]]  # The family of each of its session's earlier turns.
    history: Transcript  # The conversation that those turns left.
    uploads: list[Upload]  # Those of its request and of that conversation.


async def read_run(connection: AsyncConnection, row: RunRow) -> StoredRun:
    if row.erased:
        raise RunkeelError(f"the content of the run {row.run_id!r} was erased or purged")
    if row.version > JOURNAL_VERSION:
        raise RunkeelError(f"the run {row.run_id!r} was stored by a later version: upgrade runkeel")
    if row.what_if_of:  # Its journal is part real and part dry, which no one request gives.
        raise RunkeelError(f"the run {row.run_id!r} is a what-if: name {row.what_if_of!r}")
    family = await read_family(connection, row.id)
    started = next((entry for entry in family[0] if isinstance(entry, RunStarted)), None)
    turns = await history.turns_of(connection, started)
    earlier = [await read_family(connection, turn.row) for turn in turns]
    transcript = await journal.read_history(connection, started)
    urls = uploads_in(transcript.messages) + uploads_among(fold(family[0]).request.attachments)
    attached = await uploads.read(connection, row.tenant, urls)
    return StoredRun(family, [each for each in earlier if each], transcript, attached)


def as_case(stored: StoredRun) -> Json:
    """Return a case that makes the same request, responds as people did, and expects the same."""
    run, seen = fold(stored.family[0]), observe(stored.family)
    if not run.ending.finished and not seen.waits_for:
        raise RunkeelError(f"the run {run.run_id!r} is still going: export it when it has ended")
    if seen.status == "cancelled":
        raise RunkeelError(f"the run {run.run_id!r} was cancelled, so it shows no outcome")
    request = run.request
    families = (*stored.earlier, stored.family)
    responses = _responses([fold(entries) for family in families for entries in family])
    contents = {upload.url: upload.inline() for upload in stored.uploads}
    case = {
        "name": run.run_id,
        "agent": request.agent,
        "earlier": [fold(family[0]).request.input for family in stored.earlier],
        "input": request.input,
        "tenant": None if run.tenant == "default" else run.tenant,
        "context": request.context,
        "attachments": [
            to_json(with_content(each, contents)) for each in request.attachments or ()
        ],
        "limits": request.limits and to_json(request.limits),
        "approvals": dict(responses.approvals),
        "answers": responses.answers,
        "results": dict(responses.results),
        "expect": _expectation(stored, seen),
    }
    return {name: value for name, value in case.items() if value or name == "input"}


def _expectation(stored: StoredRun, seen: Trial) -> Json:
    expect: Json = {"status": seen.status}
    if seen.error:
        expect["error"] = seen.error["code"]
    expect["calls"] = [
        {"tool": call.tool, "arguments": call.arguments}
        if isinstance(call.arguments, dict)
        else {"tool": call.tool}
        for call in seen.calls
    ]
    expect["no_other_calls"] = True
    calls = (call for entries in stored.family for call in fold(entries).calls.closed)
    if not any(_skipped_its_approval(call) for call in calls):
        expect["approvals"] = [call.tool for call in seen.calls if call.asked_approval]
    expect["questions"] = len(seen.questions)
    expect["max_steps"] = max(seen.steps, 1)
    return expect


def _skipped_its_approval(call: Call) -> bool:
    """Return whether a call was simulated, or its key was taken. A trial may be asked anyway."""
    outcome = call.result.outcome if call.result else None
    if outcome == "invalid":
        return call.clearance.key is not None
    return outcome in ("simulated", "reused")


@dataclass
class _Responses:
    """What people, and tools with effects, said during some runs, as a case states it."""

    approvals: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    answers: list[Any] = field(default_factory=list)
    results: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def add(self, run: Run, call: Call, result: ToolFinished) -> None:
        settled = [each for each in run.calls.settled_waits.values() if each.call_id == call.id]
        approval = call.clearance.approval
        if approval and approval.arguments is not None:
            self.approvals[call.tool].append(
                {"verdict": "approve", "arguments": approval.arguments}
            )
        elif approval or _skipped_its_approval(call):
            self.approvals[call.tool].append("approve")
        elif result.outcome in ("rejected", "expired") and call.effect != "local":
            comment = settled[-1].comment
            rejection = {"verdict": "reject", "comment": comment} if comment else "reject"
            self.approvals[call.tool].append(rejection)
        if any(each.verdict == "answered" for each in settled):
            self.answers.append(json_or_text(result.content))
        elif call.effect not in ("read", "local") and result.outcome in ("done", "reused"):
            self.results[call.tool].append(result.content)


def _responses(runs: list[Run]) -> _Responses:
    closed = [(call.result, call, run) for run in runs for call in run.calls.closed if call.result]
    responses = _Responses()
    for result, call, run in sorted(closed, key=lambda each: each[0].at):
        responses.add(run, call, result)
    return responses
