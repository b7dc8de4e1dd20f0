"""The next action when a model is down or limits its rate."""

import pytest

from runkeel.core.entries import (
    ModelCallDelayed,
    ModelFellBack,
    ModelsStartedOver,
    Outage,
    RunResumed,
    RunWaiting,
)
from runkeel.core.limits import Limits
from tests.unit.next_action.journals import (
    WITH_FALLBACK,
    action_after,
    failure,
    row,
    second,
    started,
)

OUTAGE = Outage("main at llm:443", since=second(10))
PATIENT = {"patience": second(100)}


def rate_limited(until, at=10):
    return ModelCallDelayed(
        reason="rate_limit", until=second(until), line="rate_limit:main", at=second(at)
    )


def held(at):
    """The breaker was found open."""
    return ModelCallDelayed(
        reason="outage", until=second(at), line="outage:main", outage=OUTAGE, at=second(at)
    )


def woken():
    return [RunWaiting(reason="outage:main"), RunResumed(reason="claim")]


def excused(at, retry_at=0):
    return failure(
        "server_error", outage=OUTAGE, excused=True, at=second(at), retry_at=second(retry_at)
    )


RATE_LIMITS = [
    row(
        "a rate limit that other runs met is waited out in its line",
        [*started(), rate_limited(until=40)],
        "commit wait for rate_limit:main until 50",
        WITH_FALLBACK,
    ),
    row(
        "a run that is woken from the line looks again",
        [*started(), rate_limited(until=40), *woken()],
        "call the model",
    ),
    row(
        "a rate limit of over a minute falls back",
        [*started(), rate_limited(until=600)],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row(
        "the fallback does not wait for the first model's rate limit",
        [*started(), rate_limited(until=600), ModelFellBack()],
        "call the model",
        WITH_FALLBACK,
    ),
    row(
        "even a short back-off from a rate limit gives up the slot",
        [*started(), *failure("rate_limit", at=second(10), retry_at=second(11))],
        "commit wait for backoff until 11",
    ),
    row(
        "a patient run stays in a line that is moving",
        [*started(), rate_limited(until=40), *woken(), rate_limited(until=200, at=200)],
        "commit wait for rate_limit:main until 390",
        PATIENT,
    ),
    row(
        "a run that has spent its patience in the line still has its retries",
        [
            *started(),
            rate_limited(until=40),
            *woken(),
            *failure("rate_limit", excused=True, at=second(200)),
        ],
        "call the model",
        PATIENT,
    ),
]

OPEN_BREAKER = [
    row("a run waits in the line", [*started(), held(20)], "commit wait for outage:main until 30"),
    row(
        "its timer grows with its wait",
        [*started(), held(20), *woken(), held(80)],
        "commit wait for outage:main until 140",
    ),
    row(
        "a run that has failed goes behind those that have not tried",
        [*started(), *failure("server_error", outage=OUTAGE), held(20)],
        "commit wait for outage:main until 52",
    ),
    row(
        "a run with a fallback goes there",
        [*started(), held(20)],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row(
        "but not for an outage that has only just begun",
        [*started(), held(11)],
        "commit wait for outage:main until 12",
        WITH_FALLBACK,
    ),
    row(
        "the wait ends no later than the run's patience",
        [*started(), held(20), *woken(), held(115)],
        "commit wait for outage:main until 120",
        PATIENT,
    ),
    row(
        "a run that is still held up then fails",
        [*started(), held(20), *woken(), held(120)],
        "note stop as model_error",
        PATIENT,
    ),
    row(
        "a patient run that has waited for its fallback tries its first model again",
        [*started(), held(20), ModelFellBack(), held(22), *woken()],
        "note ModelsStartedOver",
        PATIENT | WITH_FALLBACK,
    ),
    row(
        "starting over does not renew its patience",
        [*started(), held(20), ModelFellBack(), ModelsStartedOver(), ModelFellBack(), held(120)],
        "note stop as model_error",
        PATIENT | WITH_FALLBACK,
    ),
]

OWN_FAILURES = [
    row(
        "patience covers more failures than the retries would",
        [*started(), *excused(20), *excused(30), *excused(40, retry_at=41)],
        "commit wait for backoff until 41",
        PATIENT,
    ),
    row(
        "a deploy that takes the patience away has them counted",
        [*started(), *excused(20), *excused(30), *excused(40)],
        "note stop as model_error",
    ),
    row(
        "failures while others succeed are counted despite patience",
        [*started(), *excused(20), *failure("server_error"), *failure("server_error")],
        "note stop as model_error",
        PATIENT,
    ),
    row(
        "a failure after the patience has ended is the last",
        [*started(), *excused(20), *excused(120)],
        "note stop as model_error",
        PATIENT,
    ),
    row(
        "a call that hung in an outage is not working time",
        [*started(), *excused(90)],
        "call the model",
        PATIENT | {"limits": Limits(max_seconds=30)},
    ),
    row(
        "a retired model falls back at once",
        [*started(), *failure("model_gone")],
        "note ModelFellBack",
        WITH_FALLBACK,
    ),
    row(
        "a retired model with no fallback ends the run",
        [*started(), *failure("model_gone")],
        "note stop as bad_request",
        PATIENT,
    ),
]


@pytest.mark.parametrize(
    ("journal", "expected", "other_rules"), [*RATE_LIMITS, *OPEN_BREAKER, *OWN_FAILURES]
)
def test_the_next_action(journal, expected, other_rules):
    assert action_after(journal, other_rules) == expected
