"""The owner reads a run's signals. It alone judges decisions, so only one of them can win."""

from functools import partial

from runkeel.core import verdicts
from runkeel.core.calls import Call
from runkeel.core.entries import DecisionReceived, DecisionRefused, Entry, ToolFinished, WaitSettled
from runkeel.core.jsontext import digest
from runkeel.definitions.context import ToolError
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.tool_calls import shorten
from runkeel.engine.run.validation import examine
from runkeel.store import signals

_MAX_RESULT_CHARS = 200_000  # Of an answer, a resolved result, or a child's output.


async def read_signals(context: RunContext, after: int) -> None:
    lease, db = context.lease, context.worker.db

    async def read() -> list[signals.Signal]:
        async with db.read() as connection:
            return await signals.read(connection, lease.row, after)

    lease.signalled = False
    for number, page in await db.retry_while_down(read):
        if isinstance(page[0], DecisionReceived):
            page = await _judge(context, page[0])
        for entry in page:
            if isinstance(entry, ToolFinished):
                entry.content = shorten(entry.content, _MAX_RESULT_CHARS)
        context.note(*page)
        context.recorder.changes.writes.append(
            partial(signals.forget, run=lease.row, through=number)
        )
        lease.signals = max(lease.signals, number)


async def _judge(context: RunContext, proposal: DecisionReceived) -> list[Entry]:
    run, body = context.run, proposal.body
    if earlier := run.settled.get(proposal.wait):
        if earlier.digest == verdicts.decision_digest(body):
            return []
        return [_refuse(proposal, "too_late", verdicts.already(earlier.verdict, earlier.by))]
    call = next(
        (c for c in run.open_calls.values() if c.wait and c.wait.wait == proposal.wait), None
    )
    if call is None or call.wait is None:
        return [_refuse(proposal, "too_late", "the run was ending: send this again once it has")]
    if call.wait.expires_at is not None and proposal.at >= call.wait.expires_at:
        return [*verdicts.expire(call), _refuse(proposal, "too_late", "it has expired")]
    if proposal.command == "decide":
        return await _judge_decision(context, call, proposal)
    return verdicts.settle(call, body)


async def _judge_decision(
    context: RunContext, call: Call, proposal: DecisionReceived
) -> list[Entry]:
    tool = context.agent.served.tools.get(call.tool)
    if context.run.stop:
        return [_refuse(proposal, "too_late", "the run is ending")]
    entries = verdicts.settle(call, proposal.body)
    if proposal.body["verdict"] == "reject":
        return entries
    if tool is None or call.vetted is None or tool.rule.fingerprint != call.vetted.fingerprint:
        return [_refuse(proposal, "too_late", "the tool was changed by a deploy: it asks again")]
    if "arguments" in proposal.body:
        try:
            arguments, key = await examine(context, tool, call, proposal.body["arguments"])
        except ToolError as error:
            return [_refuse(proposal, "invalid_command", f"arguments: {str(error)[:2000]}")]
        if digest(arguments) != digest(call.arguments):
            assert isinstance(entries[0], WaitSettled)
            entries[0].arguments, entries[0].key = arguments, key
    return entries


def _refuse(proposal: DecisionReceived, code: str, message: str) -> DecisionRefused:
    target = verdicts.TARGETS[proposal.command][0]
    ids = {n: proposal.body[n] for n in ("run_id", "command_id", target) if n in proposal.body}
    message = f"{target}: {message}" if code == "too_late" else message
    return DecisionRefused(command=proposal.command, ids=ids, code=code, message=message)
