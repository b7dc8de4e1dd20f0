"""Turning a run's signals into journal entries, which only the run's owner may do."""

from runkeel.core import decisions, fatal, votes
from runkeel.core.entries import (
    ChildFinished,
    CompletionReceived,
    DecisionReceived,
    Entry,
    LateAttemptEnded,
    ToolFinished,
    WaitSettled,
)
from runkeel.core.jsontext import digest
from runkeel.core.waits import DecisionCommand
from runkeel.definitions.context import ToolError
from runkeel.engine.run import approvals, completing, postponing
from runkeel.engine.run.arguments import cleared_arguments
from runkeel.engine.run.checks import open_state
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.recorder import Recorder
from runkeel.engine.run.results import MAX_GIVEN_RESULT_CHARS, shorten
from runkeel.engine.run.validation import check_edit
from runkeel.engine.threads import text_of
from runkeel.store import signals

_MAX_REFUSAL_CHARS = 2000


async def read_signals(context: RunContext, recorder: Recorder, after: int) -> None:
    """Note the entries for each signal whose number is above `after`."""
    context.lease.signalled = False
    for signal in await context.worker.db.read_when_up(signals.read, context.lease.row, after):
        entries: list[Entry] = []
        for entry in await _entries_for(context, recorder, signal.entries):
            if isinstance(entry, ToolFinished):
                entries += await _give_result(context, entry, signal.entries[0])
            else:
                entries.append(entry)
        recorder.note(*entries)
        recorder.note_signal_read(signal.number)


async def _give_result(context: RunContext, result: ToolFinished, cause: Entry) -> list[Entry]:
    """Return the entries for a result that a signal brings. `cause` is the signal's first entry."""
    run = context.run
    result.content = shorten(result.content, MAX_GIVEN_RESULT_CHARS)
    # A worker that lacks the agent is only here to end the run.
    may_sleep = context.has_agent
    until = cause.sleeps_until if may_sleep and isinstance(cause, LateAttemptEnded) else None
    return await postponing.result_or_sleep(context, run.calls.open[result.call_id], result, until)


async def _entries_for(context: RunContext, recorder: Recorder, signal: list[Entry]) -> list[Entry]:
    match signal:
        case [DecisionReceived() as received]:
            _open_state_for_hooks(context)
            return await _judge(context, received)
        case [LateAttemptEnded() as ended, ToolFinished() as result]:
            _open_state_for_hooks(context)
            return decisions.judge_late_attempt(context.run, ended, result)
        case [CompletionReceived() as completion]:
            _open_state_for_hooks(context)
            return completing.entries_for(context, recorder, completion)
        case [ChildFinished() as finished, ToolFinished() as result]:
            return [finished, fatal.judge_child_result(context.run, finished, result)]
    return signal


def _open_state_for_hooks(context: RunContext) -> None:
    """Open the state under today's schema, if that has not been done.

    A signal can run hooks before the run's first action, and they must see today's form.
    """
    run, schema = context.run, context.rules.state_schema
    if schema and run.notes.state_schema != schema and not run.ending.stop:
        context.note(open_state(context))


async def _judge(context: RunContext, received: DecisionReceived) -> list[Entry]:
    """Return the core's judgement of a decision, after putting any edit to the tool's checks."""
    entries = decisions.judge(context.run, context.rules, received)
    command = decisions.command_in(received)
    match entries:
        case [WaitSettled() as approval] if command.decision.arguments is not None:
            try:
                return await _judge_edit(context, command, approval)
            except ToolError as error:
                problem = f"arguments: {text_of(error)[:_MAX_REFUSAL_CHARS]}"
                return [decisions.refuse(received, "invalid_command", problem)]
    return entries


async def _judge_edit(
    context: RunContext, command: DecisionCommand, approval: WaitSettled
) -> list[Entry]:
    """Return the entries for a yes that comes with arguments, or raise `ToolError` to refuse it.

    If they differ from those shown, no earlier yes counts and the terms are worked out again.
    """
    call, edit = context.run.calls.open[approval.call_id], command.decision.arguments
    assert edit is not None
    before = cleared_arguments(context, call)
    edited = await check_edit(context, call, edit)
    # A secret is masked in what is shown, so a change to one is only in what is given.
    if digest([edited.shown, edited.given]) == digest([before.shown, before.given]):
        return votes.count_yes(call, command)
    approval.arguments, approval.given = edited.shown, edited.given
    rule = approvals.rule_of_gated_call(context, call)
    terms = await approvals.terms_for(context, call, rule, edited)
    if terms.missing(approval.yeses):
        wait = await approvals.wait_on(terms, context, call, rule, edited)
        return votes.ask_about_edit(call, approval, wait)
    if terms.approvers != call.clearance.terms.approvers:
        approval.approvers = list(terms.approvers)
    return [approval]
