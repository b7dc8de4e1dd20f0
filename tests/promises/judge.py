"""The four promises, as rules about a history's log. Nothing here imports runkeel.

A rule yields a sentence for each way in which a history breaks it. It must hold in whatever order
runs that go side by side are served. To add one, write it under `@rule`, and give `test_judge.py`
a log that breaks it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from tests.promises import fatal_rules, quorum_rules, ticks
from tests.promises.designs import APPROVERS, CHECK_LIMIT, EDITED_OPTIONS, GATE_LIMIT
from tests.promises.history import History
from tests.promises.later_rules import no_completion_is_lost, no_sleep_is_cut_short, postponed_runs
from tests.promises.records import (
    Acted,
    Asked,
    Began,
    Billed,
    CallName,
    Deployed,
    Ended,
    Json,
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
        asking = {wait["run_id"] for wait in before.open_approvals + before.open_unknowns}
        postponed = postponed_runs(before)
        asking |= postponed
        has_keys = any(t.hooks.key for each in before.all(Deployed) for t in each.design.tools)
        may_wait_for_a_key = has_keys and (before.open_unknowns or postponed)
        taken_sessions = set()
        for run in before.open_runs:
            session = before.session_of(run)
            has_reason = run in asking or session in taken_sessions or may_wait_for_a_key
            if rested.in_time and not has_reason and run not in _runs_with_no_agent(before):
                yield f"{run} is open, and waits for nothing that anybody was told of"
            if session:
                taken_sessions.add(session)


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
rule(ticks.a_tick_runs_once_or_is_said_to_be_skipped)


# No side effect is repeated.


@rule
def a_call_acts_once(history):
    for call, times in Counter(acted.call for acted in history.all(Acted)).items():
        if times > 1:
            yield f"{call} took effect {times} times"


@rule
def a_business_key_acts_once(history):
    keyed = {
        began.call
        for began, before in history.first_attempts()
        if before.design.tool(began.call.tool).hooks.key
    }
    calls = defaultdict(set)
    for effect in history.effects:
        if effect.call in keyed:
            calls[effect.call.tool, effect.call.invoice, effect.amount].add(effect.call)
    for key, acted in calls.items():
        if len(acted) > 1:
            yield f"the key {key} took effect in each of {sorted(acted)}"


@rule
def an_idempotency_key_names_one_call(history):
    pairs = {(began.call, began.idempotency_key) for began in history.all(Began)}
    for call, keys in Counter(call for call, _ in pairs).items():
        if keys > 1:
            yield f"the attempts of {call} had {keys} idempotency keys"
    for key, calls in Counter(key for _, key in pairs).items():
        if calls > 1:
            yield f"{sorted(call for call, its in pairs if its == key)} had one idempotency key"


@rule
def no_attempt_starts_beside_another(history):
    for began, before in history.moments(Began):
        ended = sum(ended.call == began.call for ended in before.all(Ended))
        if len(before.attempts(began.call)) > ended:
            yield f"{began.call} began again while its last attempt was running"


@rule
def effects_are_reported_truly(history):
    acted = {effect.call for effect in history.effects}
    unknowns = {data["call_id"]: history.call_in(data) for data in history.heard("outcome.unknown")}
    for resolved in history.heard("outcome.resolved"):
        call, verdict = unknowns[resolved["call_id"]], resolved["verdict"]
        if verdict != "retry" and (verdict == "done") != (call in acted):
            yield f"{call} was settled as {verdict}, which is not what happened"
    last_runs = {job_of(run): run for run in history.runs if run in history.results}
    for job, run in last_runs.items():
        if job in history.erased_jobs:
            continue
        listed = Counter(
            (each["tool"], each["outcome"]) for each in history.results[run]["effects"]
        )
        for tool in (each.name for each in history.design.tools):
            happened = sum((call.job, call.tool) == (job, tool) for call in acted)
            done, unknown = listed[tool, "done"], listed[tool, "unknown"]
            if not done <= happened <= done + unknown:
                yield f"{run} lists {done} of {tool} as done, and {happened} took effect"


@rule
def a_dry_run_changes_nothing(history):
    for effect in history.effects:
        if history.request(effect.call.job).get("dry_run"):
            yield f"{effect.call} took effect in a dry run"


@rule
def a_stopped_run_begins_nothing(history):
    """A run may have been about to begin a call, unless it was seen to be in another one."""
    for sent, before in history.moments(Sent):
        if sent.command not in ("cancel", "erase") or history.rejection(sent.fields):
            continue
        jobs = before.jobs_named_by(sent.fields)
        unfinished = Counter(began.call for began in before.all(Began))
        unfinished -= Counter(ended.call for ended in before.all(Ended))
        kinds = {tool.name: tool.kind for tool in history.design.tools}
        # A run goes on beside a slow thread once its call is settled.
        in_flight = {call for call in unfinished if kinds[call.tool] != "slow"}
        calls = Counter(
            (began.call.job, began.child)
            for began, earlier in history.first_attempts()
            if kinds[began.call.tool] != "read"
            and (began.call in in_flight or len(earlier.log) > len(before.log))
        )
        for (job, child), count in calls.items():
            was_retried = sum(job_of(run) == job for run in history.runs) > 1
            if job in jobs and count > 1 and not was_retried:
                yield f"{child or job} went on to another call after its {sent.command}"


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


@rule
def no_call_passes_its_check(history):
    for began, before in history.first_attempts():
        total = _total_with(began, before, history)
        if before.design.tool(began.call.tool).hooks.check and total > CHECK_LIMIT:
            yield f"{began.call} brought the total to {total}, where check allows {CHECK_LIMIT}"


@rule
def no_call_runs_while_unavailable(history):
    for began, before in history.first_attempts():
        if before.design.tool(began.call.tool).hooks.once:
            for effect in _seen_by(began, "state", before, history):
                if effect.call.tool == began.call.tool:
                    yield f"{began.call} ran, though {effect.call} had used the tool up"


@rule
def no_tool_passes_its_concurrency(history):
    for began, before in history.moments(Began):
        design = before.design.tool(began.call.tool)
        running = sum(each.call.tool == design.name for each in before.all(Began))
        running -= sum(each.call.tool == design.name for each in before.all(Ended))
        if design.limit == "one at a time" and design.kind != "slow" and running:
            yield f"{began.call} began while another call of its tool was running"


# No gated action happens without a person's yes.


@rule
def a_gated_call_has_a_yes(history):
    for began, before in history.first_attempts():
        if _is_gated(began, before, history) and not _yeses(began.call, before, history):
            total = _total_with(began, before, history)
            yield f"{began.call} brought the total to {total} with no yes"


@rule
def only_an_approver_says_yes(history):
    for began, before in history.first_attempts():
        hooks = before.design.tool(began.call.tool).hooks
        people = {decision["by"] for _, decision in _yeses(began.call, before, history)[-1:]}
        is_gated = _is_gated(began, before, history)
        if is_gated and hooks.approvers != "anyone" and people - set(APPROVERS):
            yield f"{began.call} ran on the word of {people}"


rule(quorum_rules.a_gated_call_has_its_quorum)
rule(quorum_rules.running_again_has_its_quorum)


@rule
def an_approval_has_one_verdict(history):
    verdicts = Counter(data["approval_id"] for data in history.heard("approval.decided"))
    for asked in history.heard("approval.requested"):
        if (count := verdicts[asked["approval_id"]]) != 1:
            yield f"the approval of {history.call_in(asked)} has {count} verdicts"


@rule
def a_tool_gets_what_was_asked_and_shown(history):
    for began, before in history.moments(Began):
        asked = next((each for each in before.all(Asked) if each.call == began.call), None)
        if asked is None:
            yield f"the model never asked for {began.call}"
            continue
        amount, options = asked.amount, asked.options
        # A deploy voids an earlier yes with its edit, and the model's arguments are shown again.
        for shown, decision in _yeses(began.call, before, history)[-1:]:
            meant = decision.get("arguments", shown)
            amount = Decimal(str(meant["amount"]))
            first_shown = quorum_rules.approvals_of(began.call, before)[0]["arguments"]
            if meant.get("options") != shown.get("options"):
                options = meant.get("options")
            elif shown.get("options") != first_shown.get("options"):  # An earlier edit's.
                options = EDITED_OPTIONS
        if (began.amount, began.options) != (amount, options):
            yield f"{began.call} got {began.amount} and {began.options}, not {amount} and {options}"


def _is_gated(began: Began, before: History, history: History) -> bool:
    gate = before.design.tool(began.call.tool).hooks.gate
    if gate == "over the limit":
        return _total_with(began, before, history) > GATE_LIMIT
    return gate == "always"


def _yeses(call: CallName, before: History, history: History) -> list[tuple[Json, Json]]:
    """Return each yes to a call that took effect: the arguments shown, and the `decide`."""
    shown = {
        asked["approval_id"]: asked["arguments"]
        for asked in before.heard("approval.requested")
        if asked.get("arguments") and before.call_in(asked) == call
    }
    counted = {
        decided.get("command_id")
        for decided in history.heard("approval.decided")
        if decided["verdict"] == "approve"
    }
    return [
        (shown[decision["approval_id"]], decision)
        for decision in before.sent("decide")
        if decision["verdict"] == "approve"
        and decision["approval_id"] in shown
        and decision["command_id"] in counted
    ]


def _total_with(began: Began, before: History, history: History) -> Decimal:
    """Return the least total that a call's guards can have seen, had they been asked last."""
    design = before.design.tool(began.call.tool)
    if design.kind == "read":
        return began.amount
    earlier = _seen_by(began, design.hooks.total_from, before, history)
    return began.amount + sum(effect.amount for effect in earlier)


def _seen_by(began: Began, source: str, before: History, history: History) -> list[Began]:
    """Return the effects that a call's hooks must find in the ledger, the results or the state."""
    job, session = began.call.job, before.session_of(began.call.job)

    def is_seen(effect: Began) -> bool:
        if effect.call.job == job:
            return effect.child == began.child or (source == "ledger" and not began.child)
        return (
            source == "state"
            and not (began.child or effect.child)
            and session is not None
            and session == before.session_of(effect.call.job)
            and effect.call.job not in before.erased_jobs
            and not _is_in_doubt(effect.call, before, history)
        )

    return [effect for effect in before.effects if is_seen(effect)]


def _is_in_doubt(call: CallName, before: History, history: History) -> bool:
    """Return whether runkeel may not have known yet that a call took effect."""
    waits = [w["call_id"] for w in history.heard("outcome.unknown") if history.call_in(w) == call]
    return bool(waits) and waits[-1] not in (w["call_id"] for w in before.heard("outcome.resolved"))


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
