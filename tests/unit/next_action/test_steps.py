"""What a run does next around its model calls: from its start to its answer."""

import pytest

from runkeel.core.entries import (
    ContentChecked,
    HistoryWithdrawn,
    ModelCallDelayed,
    ModelCallFailed,
    ModelFellBack,
    OldResultsCleared,
    PlanChanged,
    PlanItem,
    RunEnded,
    RunResumed,
    RunRetried,
    RunStopping,
    StateOpened,
    StepReported,
    TurnCame,
)
from runkeel.core.next_action import next_action
from runkeel.core.next_step import record_failure
from runkeel.core.rules import ModelRule
from runkeel.core.transcript import HistoryObjection
from tests.unit.next_action.journals import (
    RULES,
    WITH_FALLBACK,
    action_after,
    failure,
    finished,
    in_words,
    limits,
    reply,
    requested,
    row,
    run_of,
    second,
    started,
    time_is,
)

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


@pytest.mark.parametrize(
    ("journal", "expected", "other_rules"),
    [*STARTING, *LIMITS, *ANSWERS, *MODEL_FAILURES, *DELAYS, *COMPACTION],
)
def test_the_next_action(journal, expected, other_rules):
    assert action_after(journal, other_rules) == expected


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
