"""The judge can fail: it passes a sound log, and each of its rules catches one that is spoilt."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from tests.promises.designs import Design, Hooks, TenantDesign, ToolDesign
from tests.promises.judge import RULES, judge
from tests.promises.records import (
    Acted,
    Asked,
    Began,
    Billed,
    CallName,
    Deployed,
    Ended,
    FellAsleep,
    Heard,
    Interrupted,
    Paused,
    Refused,
    Rescheduled,
    Rested,
    Resumed,
    Saw,
    Sent,
    Tried,
    WasDown,
    Wrote,
)

NOON = datetime(2030, 1, 15, 12, tzinfo=UTC)
FIRST, SECOND = CallName("job1", "pay", "a"), CallName("job1", "pay", "b")
AMOUNT = Decimal(700)
GATED = Hooks(gate="over the limit", approvers="a list", key=True)


def deployed(hooks=GATED, budget_usd="0.01", **limits):
    return Deployed(Design((ToolDesign("pay", hooks=hooks),), **limits), TenantDesign(budget_usd))


def sent(command, command_id=None, run_id="job1", **fields):
    return Sent(command, {"command_id": command_id or command, "run_id": run_id, **fields})


def heard(event, event_id=None, run_id="job1", **data):
    return Heard(event, event_id or event, {"run_id": run_id, **data})


def finished(event_id=None, done=2, code=None):
    effects = [{"tool": "pay", "outcome": "done"}] * done
    status, error = ("failed", {"code": code}) if code else ("completed", None)
    return heard("run.finished", event_id, status=status, error=error, effects=effects)


def began(call, amount=AMOUNT, key=None):
    return Began(call, None, key or repr(call), amount, None)


def paid(call, **how):
    return [began(call, **how), Acted(call), Ended(call, "returned")]


def decide(by):
    return sent("decide", approval_id="b", verdict="approve", by=by)


def streamed(*deltas, cost_usd="0.004"):
    """Return the parts that make the run a streamed one. A delta is an attempt, offset and text."""
    fields = (dict(zip(("attempt", "offset", "text"), each, strict=True)) for each in deltas)
    shown = [heard("text.delta", f"d{at}", step=2, **each) for at, each in enumerate(fields)]
    result = finished()
    result.data.update(output="Paid.", usage={"cost_usd": cost_usd, "estimated": False})
    return {
        "request": [sent("run", agent="desk", stream=True)],
        "result": [Wrote("job1", "Late."), Wrote("job1", "Paid."), *shown, result],
    }


def sound_log():
    """Return, by parts, a history of two payments, of which the second needs and gets a yes."""
    arguments = {"invoice": "b", "amount": "700"}
    return {
        "deploy": [deployed()],
        "request": [sent("run", agent="desk")],
        "bill": [Billed("job1", "job1", step, Decimal("0.002")) for step in range(2)],
        "reply": [Asked(FIRST, AMOUNT, None), Asked(SECOND, AMOUNT, None)],
        "first": paid(FIRST),
        "ask": [heard("approval.requested", approval_id="b", tool="pay", arguments=arguments)],
        "wait": [Rested(NOON)],
        "yes": [decide("ann")],
        "second": paid(SECOND),
        "verdict": [
            heard("approval.decided", approval_id="b", verdict="approve", command_id="decide")
        ],
        "result": [finished()],
        "end": [Rested(NOON)],
    }


REFUSED_RETRY = [
    sent("retry", new_run_id="job1-2"),
    heard("command.rejected", command_id="retry", error={"message": "no"}),
]
SAME_KEY = [
    sent("run", "again", "job2", agent="desk"),
    *paid(FIRST._replace(job="job2"), amount=Decimal("700.00")),
]
SETTLED_FALSELY = [
    heard("outcome.unknown", call_id="c", tool="pay", arguments={"invoice": "a"}),
    heard("outcome.resolved", call_id="c", verdict="failed"),
]
FATAL_AND_RETRY = [began(SECOND), Ended(SECOND, "fatal"), sent("retry", new_run_id="job1-2")]
OVERDUE = sent("run", agent="desk", deadline=NOON - timedelta(hours=1))
ONE_AT_A_TIME = Deployed(Design((ToolDesign("pay", limit="one at a time"),)), TenantDesign())
COMPLETED_IN_VAIN = [
    sent("complete", idempotency_key="k"),
    heard("call.deferred", tool="pay", idempotency_key="k"),
    Rested(NOON),
]
ASKED_IN_ITS_SLEEP = [FellAsleep(SECOND, None), Billed("job1", "job1", 2, Decimal(0)), finished()]
FOR_TWO = deployed(replace(GATED, quorum="two"))
EDITED_AFTER_A_YES = [
    sent("decide", "first", approval_id="b", verdict="approve", by="bob"),
    sent("decide", approval_id="b", verdict="approve", by="ann", arguments={"amount": "900"}),
]
RUN_AGAIN_BY_ONE = [
    began(SECOND),
    heard("outcome.unknown", call_id="c", tool="pay", arguments={"invoice": "b"}),
    sent("resolve", call_id="c", outcome="retry", by="ann"),
    began(SECOND),
    heard("outcome.resolved", call_id="c", verdict="retry", by="ann"),
]
TICKING = [
    Rescheduled(NOON - timedelta(minutes=30), is_ticking=True),
    Rescheduled(NOON + timedelta(minutes=30), is_ticking=False),
]
TICKED = heard("run.finished", "tick", "runkeel:schedule/hourly/2030-01-15T12:00:00Z")
SKIPPED = heard("schedule.skipped", first_tick=NOON.isoformat(), last_tick=NOON.isoformat())
TURN = [sent("run", agent="desk", session_id="chat")]
AS_V1 = Saw("job1", ("job1",), version="v1")
FORBIDDEN = [sent("run", agent="desk", context={"forbidden": True}), Saw("job1", ("job1",))]
TOMORROW = [sent("run", agent="desk", not_before=NOON + timedelta(days=1))]
BUSY = heard("command.rejected", command_id="two", error={"code": "session_busy"})


def second_turn(*then, **fields):
    return [sent("run", "two", "job2", agent="desk", session_id="chat", **fields), *then]


NEVER_MIND = second_turn(Interrupted("job2"), on_busy="interrupt")
NO_TOOLS = {"first": [], "second": []}
# Each names a rule, and the parts of the sound log that are replaced so as to break it.
TRIED = heard("run.finished", run_id="job1-if", what_if_of="job1")
SABOTAGE = [
    ("every_run_ends_once", {"result": []}),
    ("every_run_ends_once", {"result": [finished(), finished("another")]}),
    ("the_worker_comes_to_rest", {"wait": [Rested(NOON, in_time=False)]}),
    ("no_run_waits_in_silence", {"ask": []}),
    ("no_completion_is_lost", {"wait": COMPLETED_IN_VAIN}),
    ("no_sleep_is_cut_short", {"result": ASKED_IN_ITS_SLEEP}),
    ("no_message_is_forgotten", {"request": TURN, "next": second_turn(Saw("job2", ("job2",)))}),
    ("no_message_is_forgotten", {"next": [Saw("job1", ("job1", "job1"))]}),
    ("no_unchecked_input_reaches_the_model", {"request": FORBIDDEN}),
    ("an_interrupt_ends_the_open_turns", {"request": TURN, "wait": NEVER_MIND}),
    ("an_interrupt_ends_the_open_turns", {"request": [*TURN, *NEVER_MIND], "second": []}),
    ("a_stopped_run_begins_nothing", {"request": [*TURN, *NEVER_MIND]}),
    ("only_a_busy_session_rejects", {"request": TURN, "wait": second_turn(on_busy="reject")}),
    ("only_a_busy_session_rejects", {"next": second_turn(BUSY, on_busy="reject")}),
    ("a_late_turn_waits_for_its_time", {"request": TOMORROW}),
    ("a_run_fails_only_for_a_cause", {"result": [finished(code="interrupted")]}),
    ("a_deadline_ends_its_run", {"request": [OVERDUE]}),
    ("a_run_fails_only_for_a_cause", {"result": [finished(code="invalid_state")]}),
    ("a_run_fails_only_for_a_cause", {"result": [finished(code="max_steps")]}),
    (
        "a_run_fails_only_for_a_cause",
        {"result": [WasDown("job1", is_lost=False), finished(code="model_error")]},
    ),
    (
        "a_failed_run_can_be_retried",
        {"result": [Refused("job1"), finished(code="bad_request"), *REFUSED_RETRY]},
    ),
    ("a_run_fails_only_for_a_cause", {"result": [finished(code="tool_failed")]}),
    ("a_fatal_keeps_its_run_from_completing", {"first": [began(FIRST), Ended(FIRST, "fatal")]}),
    ("a_run_stays_in_its_batch", {"request": [sent("run", agent="desk", batch="night")]}),
    ("a_call_acts_once", {"second": [*FATAL_AND_RETRY, *paid(FIRST)]}),
    ("a_gated_call_has_a_yes", {"second": [*FATAL_AND_RETRY, *paid(SECOND, key="new")]}),
    ("a_tick_runs_once_or_is_said_to_be_skipped", {"schedule": TICKING}),
    ("a_tick_runs_once_or_is_said_to_be_skipped", {"schedule": [*TICKING, TICKED, SKIPPED]}),
    ("a_tick_runs_once_or_is_said_to_be_skipped", {"schedule": [TICKED]}),
    ("a_call_acts_once", {"first": paid(FIRST) * 2}),
    ("a_business_key_acts_once", {"first": paid(FIRST) + SAME_KEY}),
    ("an_idempotency_key_names_one_call", {"second": paid(SECOND, key=repr(FIRST))}),
    ("an_idempotency_key_names_one_call", {"first": [began(FIRST, key="old"), *paid(FIRST)]}),
    ("no_attempt_starts_beside_another", {"first": [began(FIRST), *paid(FIRST)]}),
    ("effects_are_reported_truly", {"result": [finished(done=1)]}),
    ("effects_are_reported_truly", {"result": [finished(done=3)]}),
    ("effects_are_reported_truly", {"first": paid(FIRST) + SETTLED_FALSELY}),
    ("a_dry_run_changes_nothing", {"request": [sent("run", agent="desk", dry_run=True)]}),
    ("a_stopped_run_begins_nothing", {"first": [began(FIRST), sent("erase"), *paid(FIRST)[1:]]}),
    ("no_cap_is_passed", {"deploy": [deployed(max_cost_usd="0.003")]}),
    ("no_cap_is_passed", {"deploy": [deployed(max_steps=1)]}),
    ("no_budget_is_passed", {"deploy": [deployed(budget_usd="0.003")]}),
    ("no_call_passes_its_check", {"deploy": [deployed(replace(GATED, check=True))]}),
    ("no_call_runs_while_unavailable", {"deploy": [deployed(replace(GATED, once=True))]}),
    ("no_tool_passes_its_concurrency", {"deploy": [ONE_AT_A_TIME], "first": [began(FIRST)]}),
    ("no_call_starts_under_a_pause", {"wait": [Paused("p", tool="pay")]}),
    ("no_call_starts_under_a_pause", {"wait": [Paused("p"), Paused("q"), Resumed("p")]}),
    ("no_call_starts_under_a_pause", {"deploy": [deployed(), Paused("p", "desk")], **NO_TOOLS}),
    ("no_run_waits_in_silence", {"ask": [Paused("p"), Resumed("p")]}),
    ("a_gated_call_has_a_yes", {"yes": []}),
    ("a_gated_call_has_a_yes", {"deploy": [deployed(replace(GATED, gate="always"))]}),
    ("only_an_approver_says_yes", {"yes": [decide("eve")]}),
    ("a_gated_call_has_its_quorum", {"deploy": [FOR_TWO], "yes": [decide("ann")] * 2}),
    ("a_gated_call_has_its_quorum", {"deploy": [FOR_TWO], "yes": EDITED_AFTER_A_YES}),
    ("a_gated_call_has_its_quorum", {"request": [sent("run", agent="desk", requested_by="ann")]}),
    ("running_again_has_its_quorum", {"deploy": [FOR_TWO], "second": RUN_AGAIN_BY_ONE}),
    ("streamed_text_never_doubles", streamed((1, 0, "Pa"), (1, 0, "Paid."))),
    ("streamed_text_never_doubles", streamed((1, 0, "La"), (1, 2, "id."))),
    ("a_reader_is_left_with_the_answer", streamed((1, 0, "Late."))),
    ("a_streamed_run_is_charged_its_bill", streamed((1, 0, "Paid."), cost_usd="0.002")),
    ("a_run_keeps_its_version", {"request": [*TURN, AS_V1, replace(AS_V1, version="v2")]}),
    ("a_run_keeps_its_version", {"request": [*TURN, AS_V1]}),
    ("a_session_keeps_its_version", {"request": [*TURN, AS_V1, *second_turn(Saw("job2", ()))]}),
    ("a_what_if_ends_and_changes_nothing", {"what if": [Tried("job1", ())]}),
    ("a_what_if_ends_and_changes_nothing", {"what if": [Tried("job1", (TRIED, Acted(FIRST)))]}),
    ("an_approval_has_one_verdict", {"verdict": []}),
    ("a_tool_gets_what_was_asked_and_shown", {"second": paid(SECOND, amount=Decimal(701))}),
    ("a_tool_gets_what_was_asked_and_shown", {"reply": []}),
]


def rules_broken(parts):
    return {each.rule for each in judge([record for part in parts.values() for record in part])}


def test_a_sound_history_breaks_no_rule():
    assert rules_broken(sound_log()) == set()
    assert rules_broken(sound_log() | streamed((1, 0, "La"), (2, 0, "Paid."))) == set()
    of_others = [Paused("p", tool="ship"), Paused("q", agent="annex"), Paused("r"), Resumed("r")]
    assert rules_broken(sound_log() | {"wait": of_others}) == set()


def test_a_run_with_no_version_may_use_a_later_default():
    [first] = sound_log()["deploy"]
    named = replace(first, design=replace(first.design, versions=(("v1", None),)))
    rule = "a_run_keeps_its_version"
    assert rule not in rules_broken(sound_log() | {"request": [*TURN, named, AS_V1]})
    assert rule in rules_broken(sound_log() | {"request": [named, *TURN, AS_V1]})


@pytest.mark.parametrize(("rule", "changes"), SABOTAGE, ids=[rule for rule, _ in SABOTAGE])
def test_a_spoilt_history_breaks_its_rule(rule, changes):
    assert rule in rules_broken(sound_log() | changes)


def test_every_rule_is_shown_failing():
    assert {rule for rule, _ in SABOTAGE} == set(RULES)


def test_the_judge_shares_no_code_with_runkeel(pytestconfig):
    program = "import sys, tests.promises.judge; sys.exit('runkeel' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=pytestconfig.rootpath)
