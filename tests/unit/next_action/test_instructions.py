"""When a run asks its agent's function for instructions."""

import pytest

from runkeel.core.entries import (
    HandedOver,
    InstructionsFailed,
    InstructionsWritten,
    RunEnded,
    RunResumed,
    RunRetried,
    RunStopping,
)
from runkeel.core.request import LimitOverrides
from tests.unit.next_action.journals import (
    action_after,
    finished,
    reply,
    row,
    second,
    started,
    time_is,
)

ASKS = "write the instructions"
INSTRUCTED = [*started(), InstructionsWritten(text="")]


def failed(at, retry_at):
    return InstructionsFailed(message="it failed", at=second(at), retry_at=second(retry_at))


ROWS = [
    row("they come before the first model call", started(), ASKS),
    row(
        "they come after the input's guardrails",
        started(),
        "check the input",
        {"checks_input": True},
    ),
    row(
        "even empty ones serve every step",
        [*INSTRUCTED, *reply("look"), finished()],
        "call the model",
    ),
    row("a takeover keeps them", [*INSTRUCTED, RunResumed(reason="takeover")], "call the model"),
    row(
        "a hand-over asks again",
        [*INSTRUCTED, HandedOver(agent="other", limits=LimitOverrides())],
        ASKS,
    ),
    row(
        "a retry asks again",
        [
            *INSTRUCTED,
            RunStopping(code="quota", message=""),
            RunEnded(status="failed"),
            RunRetried(run_id="again"),
        ],
        ASKS,
    ),
    row("those that an erasure took are asked for", [*started(), InstructionsWritten()], ASKS),
    row("a failure is waited out", [*started(), failed(1, 9)], "commit wait for backoff until 9"),
    row("then the function is asked again", [*started(), failed(1, 9), time_is(9)], ASKS),
    row(
        "the run fails when it has had the model's tries",
        [*started(), failed(1, 2), failed(2, 9)],
        "note stop as instructions_failed",
    ),
    row(
        "a patient run goes on waiting",
        [*started(), failed(1, 2), failed(60, 90)],
        "commit wait for backoff until 90",
        {"patience": second(60)},
    ),
    row(
        "until its patience has run out",
        [*started(), failed(1, 2), failed(61, 90)],
        "note stop as instructions_failed",
        {"patience": second(60)},
    ),
]


@pytest.mark.parametrize(("journal", "expected", "other_rules"), ROWS)
def test_the_next_action(journal, expected, other_rules):
    assert action_after(journal, {"writes_instructions": True} | other_rules) == expected
