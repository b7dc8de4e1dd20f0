"""What a run does next. Fresh runs, resumed runs and replays all ask this one function.

It is asked only when nothing is in flight. So whatever the journal shows as begun and not ended
was cut off, by a crash or by a cancel.
"""

from runkeel.core.actions import (
    Action,
    CheckContent,
    Commit,
    Note,
    OpenState,
    RecordLateEffect,
    StartRun,
    stop_run,
    wait_for,
    waiting_entry,
)
from runkeel.core.entries import ContentChecked, ModelReplied, RunEnded, SessionJoined, StepReported
from runkeel.core.fatal import stop_for_fatal
from runkeel.core.next_call import close_open_calls, next_call
from runkeel.core.next_step import cut_off_model_call, next_step
from runkeel.core.outages import naming_the_outage
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND


def next_action(run: Run, rules: Rules) -> Action:
    """Return the one thing to do next. The first rule that applies decides."""
    request, ending = run.request, run.ending

    # Bring the record up to date.
    if run.model.reservation:
        return Note([cut_off_model_call(run.model.reservation)])
    if request.progress and run.steps_reported < run.usage.steps and not run.calls.open:
        return Note([StepReported()])

    # End the run, if it has a reason to end.
    if ending.stop:
        return close_open_calls(run) or Commit([RunEnded(status=ending.stop.status)])
    if stop := stop_for_fatal(run):
        return stop
    if ending.answer:
        return _judge_answer(run, ending.answer, rules)
    if request.deadline is not None and run.times.now >= request.deadline:
        return stop_run("deadline", naming_the_outage(run, "the run's deadline passed"))
    if rules.max_work is not None and run.times.worked >= rules.max_work:
        problem = f"the run used its {rules.limits.max_seconds:g} seconds"
        return stop_run("max_seconds", naming_the_outage(run, problem))

    # Get it started.
    if request.not_before is not None and run.times.now < request.not_before:
        return wait_for(run, "not_before", request.not_before)
    if run.joins_later:
        return Commit([SessionJoined(), waiting_entry(run, "session")])
    if run.awaits_turn:
        return wait_for(run, "session")
    if not run.started:
        return StartRun()
    if rules.state_schema and run.notes.state_schema != rules.state_schema:
        return OpenState()
    if late_effect := run.calls.unrecorded_late_effect():
        return RecordLateEffect(late_effect)
    if rules.checks_input and not run.input_checked:
        return CheckContent("input")

    # The loop: give each call of the last reply its result, then ask the model again.
    if run.calls.open:
        return next_call(run, rules)
    return next_step(run, rules)


def seconds_left(run: Run, rules: Rules) -> float:
    """Return the seconds until the deadline or the limit on working time, whichever is first."""
    left = float("inf")
    if run.request.deadline is not None:
        left = run.request.deadline - run.times.now
    if rules.max_work is not None:
        left = min(left, rules.max_work - run.times.worked)
    return left / SECOND


def send_back(run: Run, rules: Rules, code: str, problem: str) -> ContentChecked:
    """Return the entry that asks for a better answer, or ends the run if it has asked enough."""
    if run.ending.repairs < rules.max_repairs:
        return ContentChecked(stage="output", verdict="repair", code=code, message=problem)
    message = f"no acceptable answer after {run.ending.repairs} repairs: {problem}"
    return ContentChecked(stage="output", verdict="block", code=code, message=message)


def _judge_answer(run: Run, answer: ModelReplied, rules: Rules) -> Action:
    if answer.ending == "refusal":
        return stop_run("refused", f"the model refused: {answer.text[:500]}")
    if answer.ending == "length":
        exchange = run.model.last_exchange
        if exchange and (limit := exchange.reservation.lowered_by):
            return stop_run(limit, f"what was left under {limit} was too little for the answer")
        problem = "It was cut off at the output limit. Give a shorter one."
        return Note([send_back(run, rules, "invalid_output", problem)])
    plan = run.notes.plan
    if rules.plans and (plan is None or any(item.status == "open" for item in plan)):
        problem = "Write a plan and judge each of its items before you answer."
        return Note([send_back(run, rules, "invalid_output", problem)])
    if rules.checks_output and not run.ending.accepted:
        return CheckContent("output")
    return Commit([RunEnded(status="completed")])
