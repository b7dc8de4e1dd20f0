"""Each expectation, against one trial."""

import pytest

from runkeel.evaluation.cases import Case
from runkeel.evaluation.judging import judge
from runkeel.evaluation.trials import MadeCall, Trial

ORDER = '{"id": "A-1", "cents": 1200, "tax": 12, "lines": [{"name": "kettle"}, {"name": "lid"}]}'
TRIAL = Trial(
    status="completed",
    answer="Refunded 1200 cents for the  Kettle and the lid of A\u20111, not of B-2.",
    steps=3,
    cost_usd="0.002",
    calls=[
        MadeCall(tool="get", arguments={"id": "A-1"}, outcome="done", result=ORDER),
        MadeCall(tool="get", arguments={"id": "B-2"}, outcome="failed", result="Error: no B-2"),
        MadeCall(tool="pay", arguments={"cents": 1, "all": True}, asked_approval=True),
    ],
)


def failures(expect, **changes):
    return judge(Case(name="c", input="Refund", expect=expect), TRIAL.model_copy(update=changes))


@pytest.mark.parametrize(
    ("field", "met", "unmet"),
    [
        ("status", "completed", "failed"),
        ("calls", ["get", "pay"], ["pay", "get"]),
        ("calls", ["get", "get"], ["pay", "pay"]),
        ("calls", {"tool": "get", "outcome": "failed"}, {"tool": "pay", "outcome": "done"}),
        (
            "calls",
            {"tool": "pay", "arguments": {"cents": 1.0}},
            {"tool": "pay", "arguments": {"cents": True}},
        ),
        ("not_called", {"tool": "get", "arguments": {"id": "C-3"}}, "get"),
        ("no_other_calls", False, True),
        ("approvals", ["pay"], []),
        ("approvals", ["pay"], ["get"]),
        ("questions", 0, 1),
        ("max_steps", 3, 2),
        ("max_cost_usd", "0.002", 0.0019),
        ("answer.contains", ["the kettle", "a-1", 1200], "toaster"),
        ("answer.not_contains", "toaster", "KETTLE"),
        ("answer.matches", r"\d+ CENTS", r"\d+ dollars"),
        ("answer.not_matches", "sorry", "refund(ed)?"),
        ("answer.quotes", ["get.id", "get.cents", "get.lines.name"], "get.tax"),
        ("answer.quotes", "get.lines", "get.colour"),
        ("answer.grounded", r"A-\d", r"[A-Z]-\d"),
    ],
)
def test_an_expectation_fails_by_its_name_only_when_unmet(field, met, unmet):
    def expecting(value):
        return {"answer": {field[7:]: value}} if "." in field else {field: value}

    assert failures(expecting(met)) == []
    assert [failure.partition(":")[0] for failure in failures(expecting(unmet))] == [field]


def test_curly_and_straight_apostrophes_are_the_same():
    expect = {"answer": {"matches": ["can\u2019t", "won't"], "contains": "can\u2019t"}}
    assert failures(expect, answer="I can't and won\u2019t.") == []


def test_a_typed_answer_is_judged_by_its_fields_and_values():
    expect = {"answer": {"fields": {"total": {"cents": 1200}}, "quotes": "get.cents"}}
    assert failures(expect, answer={"total": {"cents": 1200, "unit": "usd"}}) == []
    assert len(failures(expect, answer={"total": {"cents": 12000}})) == 2


def test_a_failed_run_is_judged_by_its_code_and_has_no_answer_to_match():
    failed = {"status": "failed", "answer": None, "error": {"code": "max_steps", "message": ""}}
    assert failures({"status": "failed", "error": "max_steps"}, **failed) == []
    expect = {"status": "failed", "error": "gave_up", "answer": {"contains": "sorry"}}
    assert failures(expect, **failed) == [
        "error: expected gave_up, but it is max_steps",
        "answer: there is none",
    ]


def test_a_ceiling_on_cost_is_not_met_by_a_model_with_no_price():
    assert "no known price" in failures({"max_cost_usd": 1}, cost_usd=None)[0]
