"""How a call's wait ends: by a decision, by expiring, or by being withdrawn."""

from dataclasses import replace

from runkeel.core.calls import Call
from runkeel.core.entries import (
    DecisionReceived,
    DecisionRefused,
    Entry,
    LateAttemptEnded,
    ToolFinished,
    WaitSettled,
)
from runkeel.core.late_state import CHANGED_MEANWHILE, basis_of, state_unchanged_notice
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.votes import count_yes
from runkeel.core.waits import DecisionCommand, SleepWait, wait_settled_by


def command_in(received: DecisionReceived) -> DecisionCommand:
    model = wait_settled_by(received.command).command
    assert model is not None
    return model.model_validate(received.fields)


def judge(run: Run, rules: Rules, received: DecisionReceived) -> list[Entry]:
    """Return the entries for a decision that has reached the run's owner.

    Intake has checked who sent it. Only the owner knows whether the wait is still open, and it
    judges decisions one at a time, so exactly one of them can win, and nobody is counted twice.
    A yes with an edit is given back as the wait's end, for the tool's own code to judge further.
    """
    command = command_in(received)
    decision = command.decision
    earlier = run.calls.settled_waits.get(decision.wait_id)
    if command.repeats_a_vote(run.calls.votes.get(decision.wait_id, ()), earlier):
        return []
    if earlier:
        conflict = command.conflict_with(earlier)
        return [_too_late(received, conflict)] if conflict else []

    call = run.calls.waiting_in(decision.wait_id)
    if call is None or call.wait is None:
        return [_too_late(received, "the run was ending: send this again once it has")]
    # What counts is when the decision arrived, however long it then waited for a worker.
    if call.wait.has_expired(received.at):
        return [*expire(call), _too_late(received, "it has expired")]

    subject = call.wait.subject
    if subject.guards_the_call and run.ending.stop:
        return [_too_late(received, "the run is ending")]
    if result := subject.result_of(decision):
        return [command.settlement(call.id), call.finish(result.outcome, result.content)]
    if subject.guards_the_call and call.tool not in rules.tools:
        return [_too_late(received, "the tool is gone, or its run is ending")]
    if subject.guards_the_call and not _tool_is_unchanged(call, rules):
        return [_too_late(received, "the tool was changed by a deploy: it asks again")]
    if decision.arguments is not None:
        return [command.settlement(call.id)]
    return count_yes(call, command)


def judge_late_attempt(run: Run, ended: LateAttemptEnded, result: ToolFinished) -> list[Entry]:
    """Return the entries for an attempt that timed out and has now ended with a result."""
    call = run.calls.open.get(ended.call_id)
    if call is None or isinstance(call.postponed_by, SleepWait):  # It has its result already.
        return []
    # This attempt did nothing, but a later one may have had its effect.
    if result.outcome != "done" and call.attempts.count != ended.attempt:
        return []
    if result.state and basis_of(result.state, run.notes.state) != ended.state_basis:
        content = result.content + state_unchanged_notice(CHANGED_MEANWHILE)
        result = replace(result, state=None, content=content)
    if call.wait is None:
        return [ended, result]
    return [
        ended,
        WaitSettled(call_id=call.id, wait_id=call.wait.id, verdict=result.outcome),
        result,
    ]


def expire(call: Call) -> list[Entry]:
    """Return the entries for a call whose wait has run out of time."""
    assert call.wait is not None
    expired = WaitSettled(call_id=call.id, wait_id=call.wait.id, verdict="expired")
    if postponed := call.postponed_by:
        return [expired, postponed.after_expiry(call.id)]
    return [expired, call.finish("expired", call.wait.subject.expiry_message)]


def abandon(call: Call) -> list[Entry]:
    """Return the entries for a sleep or a deferred result whose run is ending."""
    assert call.wait is not None and call.postponed_by is not None
    abandoned = WaitSettled(call_id=call.id, wait_id=call.wait.id, verdict="abandoned")
    return [abandoned, call.postponed_by.after_stop(call.id)]


def withdraw(call: Call, why: str) -> WaitSettled:
    """Return the entry that closes a wait which nobody should answer any more."""
    assert call.wait is not None
    return WaitSettled(call_id=call.id, wait_id=call.wait.id, verdict="withdrawn", comment=why)


def refuse(received: DecisionReceived, code: str, message: str) -> DecisionRefused:
    """Return the entry that rejects a decision, with the ids that tell its sender which one."""
    command = command_in(received)
    ids = {"run_id": command.run_id, wait_settled_by(command.name).id_field: received.wait_id}
    if command.command_id:
        ids["command_id"] = command.command_id
    return DecisionRefused(command=received.command, ids=ids, code=code, message=message)


def _too_late(received: DecisionReceived, why: str) -> DecisionRefused:
    return refuse(received, "too_late", f"{wait_settled_by(received.command).id_field}: {why}")


def _tool_is_unchanged(call: Call, rules: Rules) -> bool:
    rule, validated = rules.tools.get(call.tool), call.clearance.validated
    return rule is not None and validated is not None and rule.fingerprint == validated.fingerprint
