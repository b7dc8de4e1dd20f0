"""Intake for `decide`, `answer` and `resolve`: who may say it, and whether it is still open."""

import json

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core import verdicts
from runkeel.core.entries import DecisionReceived
from runkeel.core.run import fold
from runkeel.engine.context import WorkerContext
from runkeel.messages import writing
from runkeel.messages.answers import answer_problem
from runkeel.messages.reading import Received, Rejected
from runkeel.messages.signatures import SIGNED_COMMANDS, ApproverKeys
from runkeel.store import journal, keys, outbox, runs, signals, waits
from runkeel.store.clock import read_now
from runkeel.store.rows import WaitRow


async def propose(
    connection: AsyncConnection,
    command: Received,
    worker: WorkerContext,
    approvers: ApproverKeys | None,
) -> str:
    body = command.body
    field, topic = verdicts.TARGETS[command.name]
    named = await runs.find(connection, body["tenant"], body["run_id"])
    if named is None:
        raise Rejected("unknown_run", f"run_id: there is no run {body['run_id']!r}")
    wait = await waits.find(connection, body["tenant"], body[field])
    if (
        wait is None
        or wait.topic != topic
        or (wait.run != named.id and wait.run_id != named.run_id)
    ):
        raise Rejected("invalid_command", f"{field}: the run has no {body[field]!r}")
    _authorise(command, wait, worker.namespace, approvers)

    # Under the run's lock the wait cannot be settled, by an expiry or anything else.
    await runs.lock(connection, wait.run)
    wait = await waits.find(connection, body["tenant"], wait.id) or wait
    if wait.verdict is not None:
        earlier = json.loads(wait.settled or "{}")
        if earlier.get("digest") == verdicts.decision_digest(body):
            return "duplicate"
        raise Rejected("too_late", f"{field}: {verdicts.already(wait.verdict, earlier.get('by'))}")
    schema = json.loads(wait.details).get("schema")
    if schema and (problem := answer_problem(schema, body["answer"])):
        raise Rejected("invalid_command", problem)
    # The worker's reading of the clock may lag, and would then let a late decision in.
    now = await read_now(connection)
    proposal = DecisionReceived(at=now, command=command.name, wait=wait.id, body=body)
    if await signals.send(connection, wait.run, proposal) is None:
        await _resolve_after_the_end(connection, wait, proposal, worker.namespace)
    return "accepted"


def _authorise(command: Received, wait: WaitRow, namespace: str, keys: ApproverKeys | None) -> None:
    body, details = command.body, json.loads(wait.details)
    if keys and (command.name in SIGNED_COMMANDS or "signature" in body):
        keys.verify(namespace, command.name, body, waits.shown_hash(details))
    if details.get("approvers") and body["by"] not in details["approvers"]:
        raise Rejected("not_allowed", f"by: {body['by']!r} is not one of this call's approvers")


async def _resolve_after_the_end(
    connection: AsyncConnection, wait: WaitRow, proposal: DecisionReceived, namespace: str
) -> None:
    """An unknown outcome outlives its run, and keeps its business key until it is resolved."""
    body = proposal.body
    if body.get("outcome") not in ("done", "failed"):
        raise Rejected("too_late", "outcome: the run has ended, so it can only be done or failed")
    settled = verdicts.settlement(wait.call, wait.id, body)
    settled.at = proposal.at
    await waits.close(connection, settled)
    result = verdicts.resolved_text(body) if body["outcome"] == "done" else None
    await keys.settle(connection, wait.run, wait.call, result)
    run = fold(await journal.read(connection, wait.run))
    run.request = run.request or {
        name: getattr(wait, name) for name in ("tenant", "run_id", "agent")
    }
    event = writing.settled(run, settled, wait.topic)
    await outbox.add(connection, outbox.stored(event, namespace))
