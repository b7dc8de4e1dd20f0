"""The four promises, as rules about a history's log. Nothing here imports runkeel.

A rule yields a sentence for each way in which a history breaks it. It must hold in whatever order
runs that go side by side are served. To add one, write it under `@rule`, and give `test_judge.py`
a log that breaks it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from tests.promises import (
    effect_rules,
    fatal_rules,
    guard_rules,
    pause_rules,
    quorum_rules,
    stream_rules,
    ticks,
    turn_rules,
    version_rules,
)
from tests.promises.history import History
from tests.promises.later_rules import no_completion_is_lost, no_sleep_is_cut_short, postponed_runs
from tests.promises.records import (
    Began,
    Billed,
    Deployed,
    Ended,
    Record,
    Refused,
    Rested,
    Sent,
    TimePassed,
    WasDown,
    job_of,
)

Rule = Callable[[History], Iterator[str]]
RULES: dict[str, Rule] = {}


class Violation(NamedTuple):
    """One way in which a history breaks a rule."""

    rule: str
    problem: str


def rule(function: Rule) -> Rule:
    RULES[function.__name__] = function
    return function


def judge(log: Sequence[Record]) -> list[Violation]:
    """Return the violations in a whole history, at whose end nobody is owed an answer."""
    history = History(fatal_rules.with_remade_calls_told_apart(log))
    return [Violation(name, problem) for name, check in RULES.items() for problem in check(history)]


# No run is lost.


@rule
def every_run_ends_once(history):
    ends = Counter(data["run_id"] for data in history.heard("run.finished"))
    for run in {*history.runs, *ends, *(began.child for began in history.all(Began))} - {None}:
        if ends[run] != 1:
            yield f"{run} has {ends[run]} results"


@rule
def the_worker_comes_to_rest(history):
    for rested, before in history.moments(Rested):
        if rested.in_time is False:
            yield f"it is still busy, and these runs are open: {before.open_runs}"


@rule
def no_run_waits_in_silence(history):
    for rested, before in history.moments(Rested):
        if pause_rules.pauses_in_force(before):
            continue
        asking = {wait["run_id"] for wait in before.open_approvals + before.open_unknowns}
        postponed = postponed_runs(before)
        asking |= postponed
        has_keys = any(t.hooks.key for each in before.all(Deployed) for t in each.design.tools)
        may_wait_for_a_key = has_keys and (before.open_unknowns or postponed)
        early = turn_rules.runs_before_their_time(History([*before.log, rested]))
        held_up = (asking | set(_runs_with_no_agent(before))) & set(before.open_runs)
        taken_sessions = {before.session_of(run) for run in held_up} - {None}
        for run in set(before.open_runs) - held_up - early:
            has_reason = before.session_of(run) in taken_sessions or may_wait_for_a_key
            if rested.in_time and not has_reason:
                yield f"{run} is open, and waits for nothing that anybody was told of"


@rule
def a_deadline_ends_its_run(history):
    for rested, before in history.moments(Rested):
        for request in before.accepted("run"):
            is_late = rested.now - request.get("deadline", rested.now) > timedelta(minutes=10)
            if is_late and request["run_id"] in before.open_runs:
                yield f"{request['run_id']} is open long after its deadline"


@rule
def a_run_fails_only_for_a_cause(history):
    deployed = history.all(Deployed)
    stopped = {job for each in history.sent("cancel") for job in history.jobs_named_by(each)}
    for run, result in history.results.items():
        job, code = job_of(run), (result.get("error") or {}).get("code")
        request = history.request(job)
        steps = {billed.step for billed in history.all(Billed) if billed.task == job}
        causes = {
            None: result["status"] == "completed" or job in history.erased_jobs,
            "cancelled": job in stopped | history.erased_jobs,
            "interrupted": turn_rules.may_have_been_interrupted(job, result, history),
            "session_busy": request.get("on_busy") == "reject" and "not_before" in request,
            "guardrail": turn_rules.is_forbidden(request),
            "deadline": "deadline" in request and history.all(Rested)[-1].now > request["deadline"],
            "max_steps": len(steps) >= history.design.max_steps,
            "max_cost": _cost_cap(history, job) is not None,
            "tenant_budget": deployed[0].tenant.budget_usd is not None,
            "tool_failed": fatal_rules.met_a_fatal(history, job),
            "bad_request": Refused(job) in history.log,
            "model_error": _outage_may_end(history, job),
            "unknown_agent": any(request["agent"] not in each.design.agents for each in deployed),
        }
        if not causes.get(code):
            yield f"{run} ended with {result['error']}, for no cause"


rule(fatal_rules.a_fatal_keeps_its_run_from_completing)
rule(fatal_rules.a_run_stays_in_its_batch)


@rule
def a_failed_run_can_be_retried(history):
    for sent, before in history.moments(Sent):
        if sent.command != "retry" or not (error := history.rejection(sent.fields)):
            continue
        run = sent.fields["run_id"]
        job, session = job_of(run), before.session_of(run)
        later = before.runs[before.runs.index(run) + 1 :]
        later += [
            each for each in before.runs if turn_rules.is_late(each, before) and job_of(each) != job
        ]
        real_later = [each for each in later if not before.request(job_of(each)).get("dry_run")]
        obstacles = [
            before.results.get(run, {}).get("status") != "failed",
            job in before.erased_jobs,
            job in map(job_of, later),
            any(unknown["run_id"] == run for unknown in before.open_unknowns),
            session and session in map(before.session_of, real_later),
            before.request(job)["agent"] not in before.design.agents,
        ]
        if not any(obstacles):
            yield f"the retry of {run} was refused: {error['message']}"


rule(no_completion_is_lost)
rule(no_sleep_is_cut_short)
rule(turn_rules.no_message_is_forgotten)
rule(turn_rules.only_a_busy_session_rejects)
rule(turn_rules.a_late_turn_waits_for_its_time)
rule(stream_rules.a_reader_is_left_with_the_answer)
rule(version_rules.a_run_keeps_its_version)
rule(version_rules.a_session_keeps_its_version)
rule(ticks.a_tick_runs_once_or_is_said_to_be_skipped)


# No side effect is repeated.


rule(effect_rules.a_call_acts_once)
rule(effect_rules.a_business_key_acts_once)
rule(effect_rules.an_idempotency_key_names_one_call)
rule(effect_rules.no_attempt_starts_beside_another)
rule(effect_rules.effects_are_reported_truly)
rule(effect_rules.a_dry_run_changes_nothing)
rule(version_rules.a_what_if_ends_and_changes_nothing)
rule(effect_rules.a_stopped_run_begins_nothing)
rule(stream_rules.streamed_text_never_doubles)


# No limit is passed.


@rule
def no_cap_is_passed(history):
    for job in {billed.job for billed in history.all(Billed)}:
        bill = [billed for billed in history.all(Billed) if billed.job == job]
        cost, cap = sum(billed.cost_usd for billed in bill), _cost_cap(history, job)
        if cap is not None and cost > cap:
            yield f"{job} cost {cost}, under a cap of {cap}"
        steps = len({billed.step for billed in bill if billed.task == job})
        if steps > history.design.max_steps:
            yield f"{job} took {steps} steps, under a cap of {history.design.max_steps}"


@rule
def no_budget_is_passed(history):
    budget = history.all(Deployed)[0].tenant.budget_usd
    months = {(rested.now.year, rested.now.month) for rested in history.all(Rested)}
    cost = sum(billed.cost_usd for billed in history.all(Billed))
    if budget and cost > Decimal(budget) * len(months):
        yield f"the tenant spent {cost} in {len(months)} months, with {budget} for each"


rule(stream_rules.a_streamed_run_is_charged_its_bill)
rule(guard_rules.no_call_passes_its_check)
rule(guard_rules.no_call_runs_while_unavailable)
rule(turn_rules.no_unchecked_input_reaches_the_model)
rule(pause_rules.no_call_starts_under_a_pause)


@rule
def no_tool_passes_its_concurrency(history):
    for began, before in history.moments(Began):
        design = before.design.tool(began.call.tool)
        running = sum(each.call.tool == design.name for each in before.all(Began))
        running -= sum(each.call.tool == design.name for each in before.all(Ended))
        if design.limit == "one at a time" and design.kind != "slow" and running:
            yield f"{began.call} began while another call of its tool was running"


# No gated action happens without a person's yes.


rule(guard_rules.a_gated_call_has_a_yes)
rule(guard_rules.only_an_approver_says_yes)
rule(quorum_rules.a_gated_call_has_its_quorum)
rule(quorum_rules.running_again_has_its_quorum)
rule(turn_rules.an_interrupt_ends_the_open_turns)


@rule
def an_approval_has_one_verdict(history):
    verdicts = Counter(data["approval_id"] for data in history.heard("approval.decided"))
    for asked in history.heard("approval.requested"):
        if (count := verdicts[asked["approval_id"]]) != 1:
            yield f"the approval of {history.call_in(asked)} has {count} verdicts"


rule(guard_rules.a_tool_gets_what_was_asked_and_shown)


def _cost_cap(history: History, job: str) -> Decimal | None:
    caps = history.design.max_cost_usd, history.request(job).get("limits", {}).get("max_cost_usd")
    return min((Decimal(cap) for cap in caps if cap), default=None)


def _outage_may_end(history: History, job: str) -> bool:
    """Return whether an outage has used up a job's cap, or may have outlasted its patience."""
    failures = [failure for failure in history.all(WasDown) if failure.job == job]
    if _cost_cap(history, job) is not None and any(failure.is_lost for failure in failures):
        return True
    return bool(failures and history.all(TimePassed))


def _runs_with_no_agent(history: History) -> list[str]:
    served = history.design.agents
    return [run for run in history.open_runs if history.request(job_of(run))["agent"] not in served]
