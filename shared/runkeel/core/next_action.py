"""What a run does next. Fresh runs, resumed runs and replays all ask this one function.

It is asked only when nothing is in flight, so whatever the journal shows as begun and not ended
was cut off.
"""

from runkeel.core.actions import (
    Action,
    CheckContent,
    Commit,
    Note,
    OpenState,
    StartRun,
    stop_run,
    wait_for,
)
from runkeel.core.entries import ContentChecked, ModelReplied, RunEnded, StepReported
from runkeel.core.next_call import close_calls, next_call
from runkeel.core.next_step import next_step, unanswered
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND


def next_action(run: Run, rules: Rules) -> Action:
    if run.reservation:
        return Note([unanswered(run.reservation, "cut_off")])
    if run.request.get("progress") and run.reported < run.usage.steps and not run.open_calls:
        return Note([StepReported()])
    if run.stop:
        end = RunEnded(status="cancelled" if run.stop.code == "cancelled" else "failed")
        return close_calls(run) or Commit([end])
    if run.answer:
        return _conclude(run, run.answer, rules)
    if late := _out_of_time(run, rules):
        return late
    if run.awaits_turn:
        return wait_for(run, "session")
    if run.at < run.request.get("not_before", 0):
        return wait_for(run, "not_before", run.request["not_before"])
    if not run.started:
        return StartRun()
    if rules.state_shape and run.shape != rules.state_shape:
        return OpenState()
    if rules.checks_input and not run.input_checked:
        return CheckContent("input")
    if run.open_calls:
        return next_call(run, rules)
    return next_step(run, rules)


def _out_of_time(run: Run, rules: Rules) -> Note | None:
    if "deadline" in run.request and run.at >= run.request["deadline"]:
        return stop_run("deadline", "the run's deadline passed")
    if rules.max_work is not None and run.worked >= rules.max_work:
        return stop_run("max_seconds", f"the run used its {rules.limits.max_seconds:g} seconds")
    return None


def time_left(run: Run, rules: Rules) -> float:
    """Seconds until the deadline or the limit on working time."""
    left = run.request.get("deadline", float("inf")) - run.at
    if rules.max_work is not None:
        left = min(left, rules.max_work - run.worked)
    return float(left / SECOND)


def _conclude(run: Run, answer: ModelReplied, rules: Rules) -> Action:
    if answer.ending == "refusal":
        return stop_run("refused", f"the model refused: {answer.text[:500]}")
    if answer.ending == "length":
        if run.last and (limit := run.last[0].lowered_by):
            return stop_run(limit, f"what was left under {limit} was too little for the answer")
        problem = "It was cut off at the output limit. Give a shorter one."
        return Note([send_back(run, rules, "invalid_output", problem)])
    if rules.plans and (run.plan is None or any(i["status"] == "open" for i in run.plan)):
        problem = "Write a plan and judge each of its items before you answer."
        return Note([send_back(run, rules, "invalid_output", problem)])
    if rules.checks_output and not run.accepted:
        return CheckContent("output")
    return Commit([RunEnded(status="completed")])


def send_back(run: Run, rules: Rules, code: str, problem: str) -> ContentChecked:
    """Ask for a better answer, or end the run if it has been asked often enough."""
    if run.repairs < rules.max_repairs:
        return ContentChecked(stage="output", verdict="repair", code=code, message=problem)
    message = f"no acceptable answer after {run.repairs} repairs: {problem}"
    return ContentChecked(stage="output", verdict="block", code=code, message=message)
