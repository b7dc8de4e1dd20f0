"""What a `complete` command means for the call that it names.

The other service speaks for the call's idempotency key, whichever attempt started the job. So a
completion settles any open call that has begun: one that is deferred, one whose outcome is unknown,
and one that is between two attempts.
"""

from runkeel.core.calls import Call
from runkeel.core.entries import CompletionReceived, Entry, WaitOpened
from runkeel.core.run import Run
from runkeel.core.waits import CompleteCommand, DeferredWait, UnknownOutcomeWait

# The waits that a completion can end.
TOPICS = (DeferredWait.topic, UnknownOutcomeWait.topic)


def command_in(received: CompletionReceived) -> CompleteCommand:
    return CompleteCommand.model_validate(received.fields)


def defer(call: Call, expires_at: int) -> WaitOpened:
    """Return the entry that makes a call wait for its completion."""
    wait = DeferredWait(
        tool=call.tool, idempotency_key=call.idempotency_key(), has_effect=call.has_effect
    )
    return call.open_wait(wait, expires_at)


def can_settle(call: Call) -> bool:
    """Return whether an open call takes a completion. One that sleeps has its result already."""
    return call.wait is None or call.wait.subject.topic in TOPICS


def settle(run: Run, call: Call, command: CompleteCommand) -> list[Entry]:
    """Return the entries that give an open call the result in a completion."""
    result = call.finish(*command.call_result)
    if call.wait:
        return [command.settlement(call.id, call.wait.id), result]
    # The completion shows that the call was deferred, although its tool did not get to say so.
    opened = defer(call, expires_at=run.times.now)
    return [opened, command.settlement(call.id, opened.wait_id), result]


def may_have_started_a_job(call: Call) -> bool:
    """Return whether a call that is in no wait has had an attempt that may have got through.

    A transactional tool's attempt was rolled back, so it has to run again whatever comes.
    """
    attempts = call.attempts
    if call.wait or call.effect == "transactional":
        return False
    broke_off = attempts.last_failure is not None and attempts.last_failure.reason != "retryable"
    return attempts.in_flight or attempts.in_doubt or broke_off
