"""What a run does next. Fresh runs, resumed runs and replays all ask this one function.

It is asked only when nothing is in flight, so whatever the journal shows as begun and not ended
was cut off.
"""

from runkeel.core import actions as a
from runkeel.core import entries as e
from runkeel.core.next_call import close_calls, next_call
from runkeel.core.next_step import next_step, unanswered
from runkeel.core.rules import Rules
from runkeel.core.run import Run


def next_action(run: Run, rules: Rules) -> a.Action:
    if run.reservation:
        return a.Note([unanswered(run.reservation, "cut_off")])
    if run.request.get("progress") and run.reported < run.usage.steps and not run.open_calls:
        return a.Note([e.Reported()])
    if run.stop:
        end = e.Finished(status="cancelled" if run.stop.code == "cancelled" else "failed")
        return close_calls(run) or a.Commit([end])
    if run.answer:
        return _conclude(run, run.answer, rules)
    if late := _out_of_time(run, rules):
        return late
    if run.awaits_turn:
        return a.wait(run, "session")
    if run.at < run.request.get("not_before", 0):
        return a.wait(run, "not_before", run.request["not_before"])
    if not run.started:
        return a.Start()
    if rules.state_shape and run.shape != rules.state_shape:
        return a.OpenState()
    if rules.checks_input and not run.input_checked:
        return a.Check("input")
    if run.open_calls:
        return next_call(run, rules)
    return next_step(run, rules)


def _out_of_time(run: Run, rules: Rules) -> a.Note | None:
    if "deadline" in run.request and run.at >= run.request["deadline"]:
        return a.stop("deadline", "the run's deadline passed")
    if rules.max_work is not None and run.worked >= rules.max_work:
        return a.stop("max_seconds", f"the run used its {rules.limits.max_seconds:g} seconds")
    return None


def time_left(run: Run, rules: Rules) -> float:
    """Seconds until the deadline or the limit on working time."""
    left = run.request.get("deadline", float("inf")) - run.at
    if rules.max_work is not None:
        left = min(left, rules.max_work - run.worked)
    return float(left / e.SECOND)


def _conclude(run: Run, answer: e.Replied, rules: Rules) -> a.Action:
    if answer.ending == "refusal":
        return a.stop("refused", f"the model refused: {answer.text[:500]}")
    if answer.ending == "length":
        if run.last and (limit := run.last[0].lowered_by):
            return a.stop(limit, f"what was left under {limit} was too little for the answer")
        problem = "It was cut off at the output limit. Give a shorter one."
        return a.Note([send_back(run, rules, "invalid_output", problem)])
    if rules.plans and (run.plan is None or any(i["status"] == "open" for i in run.plan)):
        problem = "Write a plan and judge each of its items before you answer."
        return a.Note([send_back(run, rules, "invalid_output", problem)])
    if rules.checks_output and not run.accepted:
        return a.Check("output")
    return a.Commit([e.Finished(status="completed")])


def send_back(run: Run, rules: Rules, code: str, problem: str) -> e.Checked:
    """Ask for a better answer, or end the run if it has been asked often enough."""
    if run.repairs < rules.max_repairs:
        return e.Checked(stage="output", verdict="repair", code=code, message=problem)
    message = f"no acceptable answer after {run.repairs} repairs: {problem}"
    return e.Checked(stage="output", verdict="block", code=code, message=message)
