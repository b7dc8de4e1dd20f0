"""The specification of `next_action`: for each journal, the one thing that a run does next.

Each row of a table is a sentence, a journal, the action in words, and any rules that differ from
`RULES`. The entries of a journal are a second apart unless they say when they were written.
"""

from copy import deepcopy
from dataclasses import replace

import pytest

from runkeel.core import actions
from runkeel.core.entries import (
    ChildCancelRequested,
    ChildStarted,
    ContentChecked,
    GuardsPassed,
    HistoryWithdrawn,
    LateEffectFound,
    ModelCallDelayed,
    ModelCallFailed,
    ModelCallReserved,
    ModelFellBack,
    ModelReplied,
    OldResultsCleared,
    PlanChanged,
    PlanItem,
    RunEnded,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStarted,
    RunStopping,
    RunWaiting,
    StateOpened,
    StepReported,
    TimePassed,
    ToolAttemptFailed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    ToolValidated,
    TurnCame,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.limits import Limits
from runkeel.core.next_action import next_action
from runkeel.core.next_step import record_failure
from runkeel.core.request import RunRequest, ToolCallSpec
from runkeel.core.rules import ModelRule, Rules, ToolRule
from runkeel.core.run import fold
from runkeel.core.times import SECOND
from runkeel.core.transcript import HistoryObjection
from runkeel.core.waits import ApprovalWait, UnknownOutcomeWait

TOOLS = {
    "look": ToolRule("read", "v1", needs_validation=False),
    "pay": ToolRule("write", "v1"),
    "guarded_pay": ToolRule("write", "v1", has_guards=True),
    "traceable_pay": ToolRule("write", "v1", reconciles=True),
    "upsert": ToolRule("idempotent", "v1"),
    "book": ToolRule("transactional", "v1"),
    "helper": ToolRule("local", "v1", needs_validation=False, delegates=True),
}
RULES = Rules(tools=TOOLS, models=(ModelRule("main", retries=1),))
WITH_FALLBACK = {"models": (ModelRule("main", retries=1), ModelRule("spare"))}
AFTER_A_DEPLOY = {"tools": {name: replace(rule, fingerprint="v2") for name, rule in TOOLS.items()}}
REQUEST = RunRequest(tenant="shop", run_id="r", agent="clerk", input="Hello")
CANCEL = RunStopping(code="cancelled", message="")


def second(number):
    return int(number * SECOND)


def limits(**values):
    return {"limits": Limits(**values)}


def requested(*, awaits_turn=False, **fields):
    return RunRequested(request=replace(REQUEST, **fields), awaits_turn=awaits_turn)


def started(**fields):
    return [requested(**fields), RunStarted(definition="d")]


def reply(*tools, lowered_by=None, **fields):
    """A model call and its reply, which calls these tools or else answers."""
    calls = [
        ToolCallSpec(f"id{number}", tool, "{}", TOOLS[tool].effect if tool in TOOLS else None)
        for number, tool in enumerate(tools)
    ]
    reserved = ModelCallReserved(
        model="main", input_tokens=9, output_tokens=9, lowered_by=lowered_by
    )
    return [reserved, ModelReplied(model="main", text="Hi", calls=calls or None, **fields)]


def failure(reason, **fields):
    return [reply()[0], ModelCallFailed(model="main", reason=reason, **fields)]


def validated(call="1.1", **fields):
    return ToolValidated(call_id=call, arguments={}, fingerprint="v1", **fields)


def finished(call="1.1", content="ok"):
    return ToolFinished(call_id=call, outcome="done", content=content)


def attempt_failed(reason, **fields):
    return ToolAttemptFailed(call_id="1.1", reason=reason, **fields)


def begun(tool):
    """A run whose only call has committed that its first attempt begins."""
    began = ToolStarted(call_id="1.1", effect=TOOLS[tool].effect)
    return [*started(), *reply(tool), validated(), began]


def approval_asked(call="1.1"):
    wait = ApprovalWait(tool="pay", arguments={}, summary="Pay", approvers=[])
    return [validated(call, gated=True), wait.opened(call, "w", expires_at=second(100))]


def outcome_asked():
    return UnknownOutcomeWait(tool="pay", arguments={}, reason="", approvers=[]).opened("1.1", "w")


def settled(verdict):
    return WaitSettled(call_id="1.1", wait_id="w", verdict=verdict)


def child(call="1.1"):
    return ChildStarted(call_id=call, request=replace(REQUEST, run_id=call))


def time_is(number):
    return TimePassed(at=second(number))


def run_of(journal):
    entries, now = deepcopy(journal), 0
    for entry in entries:
        now = entry.at = entry.at or now + SECOND
    return fold(entries)


def in_words(action):
    match action:
        case actions.Note():
            return "note " + ", ".join(map(entry_in_words, action.entries))
        case actions.Commit():
            return "commit " + ", ".join(map(entry_in_words, action.entries))
        case actions.Sleep():
            return f"sleep until {action.until / SECOND:g}"
        case actions.CallModel(summarise_before=None):
            return "call the model"
        case actions.CallModel():
            return f"summarise before {action.summarise_before}"
        case actions.CheckContent():
            return f"check the {action.stage}"
        case actions.RunReads():
            return "read " + " and ".join(call.id for call in action.calls)
        case actions.ValidateCall():
            return f"validate {action.call.id}"
        case actions.AskGuards():
            return f"ask the guards of {action.call.id}"
        case actions.RecordLateEffect():
            return "record the late effect"
        case actions.RunTool():
            return f"run {action.call.id}"
        case actions.Reconcile():
            return f"reconcile {action.call.id}"
        case actions.StartRun():
            return "start"
        case actions.OpenState():
            return "open the state"


def entry_in_words(entry):
    match entry:
        case RunStopping():
            return f"stop as {entry.code}"
        case RunEnded():
            return f"end as {entry.status}"
        case RunWaiting():
            until = "" if entry.until is None else f" until {entry.until / SECOND:g}"
            return f"wait for {entry.reason}{until}"
        case ModelCallFailed():
            return f"model call {entry.reason}, charged {entry.output_tokens} output tokens"
        case ContentChecked():
            return f"{entry.verdict} the answer"
        case ToolFinished():
            return f"{entry.call_id} is {entry.outcome}"
        case ToolAttemptFailed():
            return f"{entry.call_id} was {entry.reason}"
        case WaitOpened():
            return f"{entry.call_id} waits as {entry.topic}"
        case WaitSettled():
            return f"wait {entry.verdict}"
    return type(entry).__name__


def row(sentence, journal, expected, rules=None):
    return pytest.param(journal, expected, rules or {}, id=sentence)


STARTING = [
    row("a new run starts", [requested()], "start"),
    row("a started run asks the model", started(), "call the model"),
    row("a turn waits for its session", [requested(awaits_turn=True)], "commit wait for session"),
    row("a turn starts when it is told to", [requested(awaits_turn=True), TurnCame()], "start"),
    row(
        "a delayed run waits for its time",
        [requested(not_before=second(60))],
        "commit wait for not_before until 60",
    ),
    row(
        "a delayed run starts at its time", [requested(not_before=second(60)), time_is(60)], "start"
    ),
    row(
        "no wait outlasts the deadline",
        [requested(not_before=second(60), deadline=second(30))],
        "commit wait for not_before until 30",
    ),
    row(
        "the state is read before anything uses it",
        started(),
        "open the state",
        {"state_schema": "a"},
    ),
    row(
        "the state is read again when a deploy changes its schema",
        [*started(), StateOpened(state={}, state_schema="a")],
        "open the state",
        {"state_schema": "b"},
    ),
    row(
        "the input is checked before anything is spent",
        started(),
        "check the input",
        {"checks_input": True},
    ),
    row(
        "a blocked input fails the run",
        [*started(), ContentChecked(stage="input", verdict="block")],
        "commit end as failed",
        {"checks_input": True},
    ),
]

LIMITS = [
    row(
        "the deadline stops a run",
        [*started(deadline=second(9)), time_is(9)],
        "note stop as deadline",
    ),
    row(
        "working time stops a run",
        [*started(), time_is(12)],
        "note stop as max_seconds",
        limits(max_seconds=10),
    ),
    row(
        "time with no owner is not working time",
        [*started(), RunResumed(reason="claim", at=second(500))],
        "call the model",
        limits(max_seconds=10),
    ),
    row(
        "no call is made after the last step",
        [*started(), *reply("look"), finished()],
        "note stop as max_steps",
        limits(max_steps=1),
    ),
    row(
        "a reply with too many calls runs none of them",
        [*started(), *reply("look", "look")],
        "note stop as max_tool_calls",
        limits(max_tool_calls=1),
    ),
    row(
        "a call that keeps giving the same result is a loop",
        [*started(), *reply("look"), finished(), *reply("look")],
        "note stop as loop_detected",
        limits(max_repeats=1),
    ),
    row(
        "a call whose result changes is no loop",
        [
            *started(),
            *reply("look"),
            finished(),
            *reply("look"),
            finished("2.1", "new"),
            *reply("look"),
        ],
        "read 3.1",
        limits(max_repeats=2),
    ),
]

ANSWERS = [
    row("an answer completes the run", [*started(), *reply()], "commit end as completed"),
    row(
        "an answer that was paid for counts even after the deadline",
        [*started(deadline=second(3)), *reply()],
        "commit end as completed",
    ),
    row(
        "an answer is checked first",
        [*started(), *reply()],
        "check the output",
        {"checks_output": True},
    ),
    row(
        "an answer that was sent back is asked for again",
        [*started(), *reply(), ContentChecked(stage="output", verdict="repair")],
        "call the model",
    ),
    row("a refusal fails the run", [*started(), *reply(ending="refusal")], "note stop as refused"),
    row(
        "an answer that was cut off is sent back",
        [*started(), *reply(ending="length")],
        "note repair the answer",
    ),
    row(
        "a bad answer is blocked once the repairs are used up",
        [*started(), *reply(ending="length")],
        "note block the answer",
        {"max_repairs": 0},
    ),
    row(
        "an answer that a limit cut off fails under that limit's name",
        [*started(), *reply(ending="length", lowered_by="max_cost")],
        "note stop as max_cost",
    ),
    row(
        "an answer is sent back while the plan has an open item",
        [*started(), PlanChanged(items=[PlanItem(title="Look", status="open")]), *reply()],
        "note repair the answer",
        {"plans": True},
    ),
    row(
        "a step is reported if the caller asked",
        [*started(progress=True), *reply()],
        "note StepReported",
    ),
    row(
        "a step is reported once",
        [*started(progress=True), *reply(), StepReported()],
        "commit end as completed",
    ),
]

MODEL_FAILURES = [
    row(
        "a model call that was cut off is charged its reservation",
        [*started(), reply()[0]],
        "note model call cut_off, charged 9 output tokens",
    ),
    row(
        "being cut off uses none of the retries",
        [*started(), *failure("cut_off"), *failure("cut_off")],
        "call the model",
    ),
    row(
        "a short back-off is slept through",
        [*started(), *failure("timeout", retry_at=second(5))],
        "sleep until 5",
    ),
    row(
        "a long back-off gives up the slot",
        [*started(), *failure("timeout", retry_at=second(30))],
        "commit wait for backoff until 30",
    ),
    row(
        "the model is tried again after the back-off",
        [*started(), *failure("timeout", retry_at=second(30)), time_is(30)],
        "call the model",
    ),
    row(
        "the run fails when the retries are used up",
        [*started(), *failure("timeout"), *failure("timeout")],
        "note stop as model_error",
    ),
    row(
        "the fallback takes over when the retries are used up",
        [*started(), *failure("timeout"), *failure("timeout")],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row(
        "the fallback has retries of its own",
        [
            *started(),
            *failure("timeout"),
            *failure("timeout"),
            ModelFellBack(),
            *failure("timeout"),
        ],
        "call the model",
        WITH_FALLBACK,
    ),
    row(
        "the fallback takes over rather than wait for over a minute",
        [*started(), *failure("rate_limit", retry_at=second(600))],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row("an exhausted quota is not retried", [*started(), *failure("quota")], "note stop as quota"),
    row(
        "an exhausted quota falls back",
        [*started(), *failure("quota")],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row(
        "a request that is wrong does not fall back",
        [*started(), *failure("bad_request")],
        "note stop as bad_request",
        WITH_FALLBACK,
    ),
    row(
        "a call in which a hosted tool may have acted is not repeated",
        [*started(), *failure("cut_off", input_tokens=9)],
        "note stop as model_error",
        {"models": (ModelRule("main", may_act=True),)},
    ),
    row(
        "a call that never began is repeated even with such a tool",
        [*started(), *failure("connection")],
        "call the model",
        {"models": (ModelRule("main", may_act=True),)},
    ),
    row(
        "a retried run has its model's retries again",
        [
            *started(),
            *failure("timeout"),
            *failure("timeout"),
            RunStopping(code="model_error", message=""),
            RunEnded(status="failed"),
            RunRetried(run_id="again"),
        ],
        "call the model",
    ),
]

DELAYS = [
    row(
        "a rate limit that other runs met is waited out",
        [*started(), ModelCallDelayed(reason="rate_limit", until=second(40))],
        "commit wait for backoff until 40",
        WITH_FALLBACK,
    ),
    row(
        "a rate limit of over a minute falls back",
        [*started(), ModelCallDelayed(reason="rate_limit", until=second(600))],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row(
        "the fallback does not wait for the first model's rate limit",
        [*started(), ModelCallDelayed(reason="rate_limit", until=second(600)), ModelFellBack()],
        "call the model",
        WITH_FALLBACK,
    ),
    row(
        "a budget that others have reserved is waited for",
        [*started(), ModelCallDelayed(reason="budget", until=second(4))],
        "commit wait for budget until 4",
    ),
    row(
        "the call is tried again after a delay",
        [*started(), ModelCallDelayed(reason="budget", until=second(4)), time_is(4)],
        "call the model",
    ),
    row(
        "a failing look-up of the tenant is waited out",
        [*started(), ModelCallDelayed(reason="tenant_lookup", until=second(9))],
        "commit wait for backoff until 9",
    ),
    row(
        "after an hour of that the run fails",
        [*started(), ModelCallDelayed(reason="tenant_lookup", until=second(3700), at=second(3690))],
        "note stop as unknown_tenant",
    ),
]

LONG_RESULT = [
    *started(),
    *reply("look"),
    finished(content="x" * 999),
    *reply("look"),
    finished("2.1"),
]
COMPACTION = [
    row(
        "a long prompt first loses its old results",
        LONG_RESULT,
        "note OldResultsCleared",
        {"compact_at": 5},
    ),
    row(
        "a prompt that is still long is summarised",
        [*LONG_RESULT, OldResultsCleared(before=3)],
        "summarise before 3",
        {"compact_at": 5},
    ),
    row(
        "an overflow compacts too",
        [*LONG_RESULT, *failure("context_overflow")],
        "note OldResultsCleared",
    ),
    row(
        "an overflow with nothing to compact fails the run",
        [*started(), *failure("context_overflow")],
        "note stop as context_overflow",
    ),
]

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
    ("journal", "expected", "other_rules"),
    [
        *STARTING,
        *LIMITS,
        *ANSWERS,
        *MODEL_FAILURES,
        *DELAYS,
        *COMPACTION,
        *CALLS,
        *APPROVALS,
        *ATTEMPTS,
        *STOPPING,
    ],
)
def test_the_next_action(journal, expected, other_rules):
    assert in_words(next_action(run_of(journal), replace(RULES, **other_rules))) == expected


def test_history_that_a_provider_refuses_is_withdrawn_in_the_journal_and_only_once():
    journal = [
        *started(),
        *reply("look", extra={"by": "main", "items": []}),
        finished(),
        reply()[0],
    ]
    objection = HistoryObjection(extras_by="main")

    def refuse(journal):
        refusal = ModelCallFailed(model="main", reason="bad_request")
        return [*journal, *record_failure(run_of(journal), refusal, objection)]

    journal = refuse(journal)
    assert journal[-1] == HistoryWithdrawn(objection=objection)
    assert [message.extra for message in run_of(journal).transcript.messages] == [None] * 3
    assert in_words(next_action(run_of(journal), RULES)) == "call the model"

    journal = refuse([*journal, reply()[0]])
    assert in_words(next_action(run_of(journal), RULES)) == "note stop as bad_request"
