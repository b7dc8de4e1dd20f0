"""The judge's rules for the promise that no side effect is repeated."""

from collections import Counter, defaultdict

from tests.promises.records import Acted, Began, Ended, Interrupted, Sent, job_of
from tests.promises.turn_rules import jobs_stopped_by


def a_call_acts_once(history):
    for call, times in Counter(acted.call for acted in history.all(Acted)).items():
        if times > 1:
            yield f"{call} took effect {times} times"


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


def an_idempotency_key_names_one_call(history):
    pairs = {(began.call, began.idempotency_key) for began in history.all(Began)}
    for call, keys in Counter(call for call, _ in pairs).items():
        if keys > 1:
            yield f"the attempts of {call} had {keys} idempotency keys"
    for key, calls in Counter(key for _, key in pairs).items():
        if calls > 1:
            yield f"{sorted(call for call, its in pairs if its == key)} had one idempotency key"


def no_attempt_starts_beside_another(history):
    for began, before in history.moments(Began):
        ended = sum(ended.call == began.call for ended in before.all(Ended))
        if len(before.attempts(began.call)) > ended:
            yield f"{began.call} began again while its last attempt was running"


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


def a_dry_run_changes_nothing(history):
    for effect in history.effects:
        if history.request(effect.call.job).get("dry_run"):
            yield f"{effect.call} took effect in a dry run"


def a_stopped_run_begins_nothing(history):
    """A run may have been about to begin a call, unless it was seen to be in another one."""
    for cause, jobs, before in _stops(history):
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
                yield f"{child or job} went on to another call after its {cause}"


def _stops(history):
    """Yield the name of each command that stopped runs, with their jobs and what came before."""
    for sent, before in history.moments(Sent):
        if sent.command in ("cancel", "erase") and not history.rejection(sent.fields):
            yield sent.command, before.jobs_named_by(sent.fields), before
    for interrupted, before in history.moments(Interrupted):
        yield "interrupt", jobs_stopped_by(interrupted, before), before
