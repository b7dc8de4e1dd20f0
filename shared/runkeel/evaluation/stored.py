"""A stored run, with its children and its session's earlier runs, and the case it makes."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.calls import Call
from runkeel.core.entries import JOURNAL_VERSION, RunStarted
from runkeel.core.jsontext import Json
from runkeel.core.run import fold
from runkeel.core.transcript import Transcript
from runkeel.errors import RunkeelError
from runkeel.evaluation.trials import Journal, json_or_text, observe, read_family
from runkeel.store import journal
from runkeel.store.rows import RunRow


@dataclass(frozen=True)
class StoredRun:
    family: list[Journal]  # Its own journal, then its descendants'.
    earlier: list[list[Journal]]
    history: Transcript


async def read_run(connection: AsyncConnection, row: RunRow) -> StoredRun:
    run_id = row.run_id
    if row.erased:
        raise RunkeelError(f"the content of the run {run_id!r} was erased or purged")
    if row.version > JOURNAL_VERSION:
        raise RunkeelError(f"the run {run_id!r} was stored by a later version: upgrade runkeel")
    family = await read_family(connection, row.id)
    history = next((x.history for x in family[0] if isinstance(x, RunStarted)), None)
    earlier = [await read_family(connection, turn) for turn, _ in history or ()]
    transcript = await journal.read_history(connection, history)
    return StoredRun(family, [each for each in earlier if each], transcript)


def as_case(stored: StoredRun) -> Json:
    """A case that makes the same request, responds as people did, and expects the same calls."""
    run, seen = fold(stored.family[0]), observe(stored.family)
    if not run.finished and not seen.waits_for:
        raise RunkeelError(f"the run {run.run_id!r} is still going: export it when it has ended")
    if seen.status == "cancelled":
        raise RunkeelError(f"the run {run.run_id!r} was cancelled, so it shows no outcome")
    request = run.request
    case = {
        "name": run.run_id,
        "agent": request["agent"],
        "earlier": [fold(family[0]).request["input"] for family in stored.earlier],
        "input": request["input"],
        "tenant": None if run.tenant == "default" else run.tenant,
        **{name: request.get(name) for name in ("context", "attachments", "limits")},
        **_responses([entries for each in (*stored.earlier, stored.family) for entries in each]),
    }
    calls = [
        {"tool": call.tool}
        | ({"arguments": call.arguments} if type(call.arguments) is dict else {})
        for call in seen.calls
    ]
    gates_seen = not any(_needed_no_yes(c) for x in stored.family for c in fold(x).closed_calls)
    expect = {
        "status": seen.status,
        **({"error": seen.error["code"]} if seen.error else {}),
        "calls": calls,
        "no_other_calls": True,
        **({"approvals": [c.tool for c in seen.calls if c.asked_approval]} if gates_seen else {}),
        "questions": len(seen.questions),
        "max_steps": max(seen.steps, 1),
    }
    return {k: v for k, v in case.items() if v or k == "input"} | {"expect": expect}


def _needed_no_yes(call: Call) -> bool:
    """In a dry run, or under a business key that was taken. A trial may be asked all the same."""
    outcome = call.result and call.result.outcome
    return outcome in ("simulated", "reused") or (outcome == "invalid" and call.key is not None)


def _responses(journals: list[Journal]) -> Json:
    """What people and tools with effects said, in order."""
    approvals: dict[str, list[Any]] = defaultdict(list)
    results: dict[str, list[Any]] = defaultdict(list)
    answers = []
    runs = [fold(entries) for entries in journals]
    closed = [(call.result, call, run) for run in runs for call in run.closed_calls if call.result]
    for result, call, run in sorted(closed, key=lambda each: each[0].at):
        settled = [each for each in run.settled.values() if each.call == call.id]
        if call.approval and call.approval.arguments is not None:
            edit = {"verdict": "approve", "arguments": call.approval.arguments}
            approvals[call.tool].append(edit)
        elif call.approval or _needed_no_yes(call):
            approvals[call.tool].append("approve")
        elif result.outcome in ("rejected", "expired") and call.effect != "local":
            why = settled[-1].comment
            approvals[call.tool].append({"verdict": "reject", "comment": why} if why else "reject")
        if any(each.verdict == "answered" for each in settled):
            answers.append(json_or_text(result.content))
        elif call.effect not in ("read", "local") and result.outcome in ("done", "reused"):
            results[call.tool].append(result.content)
    return {"approvals": dict(approvals), "answers": answers, "results": dict(results)}
