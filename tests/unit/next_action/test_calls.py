"""What a run does next about its tool calls, and how it closes them when it stops."""

import pytest

from runkeel.core.entries import (
    ChildCancelRequested,
    GuardsPassed,
    LateEffectFound,
    RunResumed,
    RunStopping,
    ToolReconciled,
)
from tests.unit.next_action.journals import (
    AFTER_A_DEPLOY,
    CANCEL,
    action_after,
    approval_asked,
    attempt_failed,
    begun,
    child,
    finished,
    outcome_asked,
    reply,
    row,
    second,
    settled,
    started,
    time_is,
    validated,
)

CALLS = [
    row("a plain read runs at once", [*started(), *reply("look")], "read 1.1"),
    row("reads run side by side", [*started(), *reply("look", "look")], "read 1.1 and 1.2"),
    row(
        "a tool that does not exist gets an error",
        [*started(), *reply("nothing")],
        "note 1.1 is invalid",
    ),
    row("a write is validated first", [*started(), *reply("pay")], "validate 1.1"),
    row("a validated write runs", [*started(), *reply("pay"), validated()], "run 1.1"),
    row(
        "every call of a reply is validated before any runs",
        [*started(), *reply("pay", "pay"), validated()],
        "validate 1.2",
    ),
    row(
        "a read before a write goes first",
        [*started(), *reply("look", "pay"), validated("1.2")],
        "read 1.1",
    ),
    row(
        "a read after a write goes second",
        [*started(), *reply("pay", "look"), validated()],
        "run 1.1",
    ),
    row(
        "guards run again after an earlier call has had its effect",
        [*started(), *reply("pay", "guarded_pay"), validated(), validated("1.2"), finished()],
        "ask the guards of 1.2",
    ),
    row(
        "guards that were asked last are not asked again",
        [*started(), *reply("guarded_pay"), validated()],
        "run 1.1",
    ),
    row(
        "they are after a crash",
        [*started(), *reply("guarded_pay"), validated(), RunResumed(reason="takeover")],
        "ask the guards of 1.1",
    ),
    row(
        "and after another call's guards",
        [*started(), *reply("guarded_pay", "pay"), validated(), validated("1.2")],
        "ask the guards of 1.1",
    ),
    row(
        "but not before a second attempt",
        [*begun("guarded_pay"), attempt_failed("retryable")],
        "run 1.1",
    ),
    row(
        "an effect that was found late is recorded before anything else",
        [*started(), *reply("pay"), LateEffectFound(wait_id="w")],
        "record the late effect",
    ),
    row(
        "a call is validated again if a deploy changed its tool",
        [*started(), *reply("pay"), validated()],
        "validate 1.1",
        AFTER_A_DEPLOY,
    ),
    row(
        "the model is asked once every call has its result",
        [*begun("pay"), finished()],
        "call the model",
    ),
    row(
        "children run beside each other",
        [*started(), *reply("helper", "helper"), child()],
        "run 1.2",
    ),
    row(
        "a write waits for the children before it",
        [*started(), *reply("helper", "pay"), validated("1.2"), child()],
        "commit wait for children",
    ),
]

GATED = [*started(), *reply("pay"), *approval_asked()]
APPROVALS = [
    row(
        "a gated call waits until its approval expires", GATED, "commit wait for approval until 100"
    ),
    row(
        "a yes does not override the guards", [*GATED, settled("approve")], "ask the guards of 1.1"
    ),
    row(
        "an approved call runs once they pass",
        [*GATED, settled("approve"), GuardsPassed(call_id="1.1")],
        "run 1.1",
    ),
    row(
        "an approval that nobody gave expires",
        [*GATED, time_is(100)],
        "commit wait expired, 1.1 is expired",
    ),
    row(
        "a deploy that changes the tool withdraws the approval",
        GATED,
        "note wait withdrawn",
        AFTER_A_DEPLOY,
    ),
    row("a withdrawn approval is asked for again", [*GATED, settled("withdrawn")], "validate 1.1"),
    row(
        "a yes does not hold for a changed tool",
        [*GATED, settled("approve")],
        "validate 1.1",
        AFTER_A_DEPLOY,
    ),
    row(
        "a later write waits behind a gated one",
        [*started(), *reply("pay", "pay"), *approval_asked(), validated("1.2")],
        "commit wait for approval until 100",
    ),
    row(
        "a later read does not", [*started(), *reply("pay", "look"), *approval_asked()], "read 1.2"
    ),
]

CUT_OFF = attempt_failed("cut_off")
TRACED = [*begun("traceable_pay"), CUT_OFF, ToolReconciled(call_id="1.1")]
ATTEMPTS = [
    row("an effect that began and never ended was cut off", begun("pay"), "note 1.1 was cut_off"),
    row(
        "a write that was cut off is not run again",
        [*begun("pay"), CUT_OFF],
        "note 1.1 waits as unknown",
    ),
    row(
        "nor is one that timed out",
        [*begun("pay"), attempt_failed("timeout")],
        "note 1.1 waits as unknown",
    ),
    row(
        "an unknown outcome waits for ever",
        [*begun("pay"), CUT_OFF, outcome_asked()],
        "commit wait for unknown",
    ),
    row(
        "a person can let it run again",
        [*begun("pay"), CUT_OFF, outcome_asked(), settled("retry")],
        "run 1.1",
    ),
    row(
        "a write that says nothing happened runs again",
        [*begun("pay"), attempt_failed("retryable")],
        "run 1.1",
    ),
    row(
        "it waits for its back-off first",
        [*begun("pay"), attempt_failed("retryable", retry_at=second(30))],
        "commit wait for backoff until 30",
    ),
    row(
        "it fails when its retries are used up",
        [*begun("pay"), *[attempt_failed("retryable") for _ in range(3)]],
        "note 1.1 is failed",
    ),
    row("an idempotent call that was cut off runs again", [*begun("upsert"), CUT_OFF], "run 1.1"),
    row(
        "but not if a deploy has changed its tool",
        [*begun("upsert"), CUT_OFF],
        "note 1.1 waits as unknown",
        AFTER_A_DEPLOY,
    ),
    row(
        "an idempotent call that stays in doubt is unknown, not failed",
        [*begun("upsert"), *[attempt_failed("timeout") for _ in range(3)]],
        "note 1.1 waits as unknown",
    ),
    row("a transaction that was cut off was rolled back", [*begun("book"), CUT_OFF], "run 1.1"),
    row(
        "reconcile is asked before a person is", [*begun("traceable_pay"), CUT_OFF], "reconcile 1.1"
    ),
    row("a person is asked if it cannot tell", TRACED, "note 1.1 waits as unknown"),
    row(
        "the run wakes to ask it again",
        [*TRACED, outcome_asked()],
        "commit wait for unknown until 14",
    ),
    row("it is asked again at that time", [*TRACED, outcome_asked(), time_is(14)], "reconcile 1.1"),
    row(
        "the call runs again if reconcile says that it never took effect",
        [*begun("traceable_pay"), CUT_OFF, ToolReconciled(call_id="1.1", retry=True)],
        "run 1.1",
    ),
]

DELEGATED = [*started(), *reply("helper"), child()]
STOPPING = [
    row("a cancelled run ends", [*started(), CANCEL], "commit end as cancelled"),
    row(
        "a cancel beats an answer that is not yet committed",
        [*started(), *reply(), CANCEL],
        "commit end as cancelled",
    ),
    row(
        "the first reason to stop counts",
        [*started(), RunStopping(code="deadline", message=""), CANCEL],
        "commit end as failed",
    ),
    row(
        "a call that never began is skipped",
        [*started(), *reply("pay"), CANCEL],
        "note 1.1 is skipped",
    ),
    row("so is one that was approved", [*GATED, settled("approve"), CANCEL], "note 1.1 is skipped"),
    row("an open approval is withdrawn", [*GATED, CANCEL], "note wait withdrawn"),
    row(
        "a call between attempts is interrupted",
        [*begun("pay"), attempt_failed("retryable"), CANCEL],
        "note 1.1 is interrupted",
    ),
    row(
        "a call in doubt is put to a person",
        [*begun("upsert"), CUT_OFF, CANCEL],
        "note 1.1 waits as unknown",
    ),
    row(
        "the run does not wait for that person",
        [*begun("pay"), CUT_OFF, outcome_asked(), CANCEL],
        "note 1.1 is unknown",
    ),
    row("a child is told to stop", [*DELEGATED, CANCEL], "note ChildCancelRequested"),
    row(
        "and is waited for",
        [*DELEGATED, CANCEL, ChildCancelRequested(call_id="1.1")],
        "commit wait for children",
    ),
]


@pytest.mark.parametrize(
    ("journal", "expected", "other_rules"), [*CALLS, *APPROVALS, *ATTEMPTS, *STOPPING]
)
def test_the_next_action(journal, expected, other_rules):
    assert action_after(journal, other_rules) == expected
