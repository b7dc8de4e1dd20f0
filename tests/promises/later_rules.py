"""The judge's rules about results that come later. Nothing here imports runkeel."""

from collections import Counter
from datetime import timedelta

from tests.promises.designs import SLEEP
from tests.promises.history import History
from tests.promises.records import (
    Billed,
    Deployed,
    FellAsleep,
    Json,
    Rested,
    Sent,
    TimePassed,
    job_of,
)


def open_deferrals(history: History) -> list[Json]:
    """Return the `call.deferred` of each call that still waits. A call can be deferred again."""
    deferred = history.heard("call.deferred")
    balance = Counter(data["idempotency_key"] for data in deferred)
    balance -= Counter(data["idempotency_key"] for data in history.heard("call.settled"))
    return [data for data in deferred if balance[data["idempotency_key"]]]


def sleeps_in_progress(history: History) -> list[tuple[FellAsleep, History]]:
    """Return each sleep whose time has not come, with all that has happened since it began."""
    found = []
    for sleep, before in history.moments(FellAsleep):
        since = History(history.log[len(before.log) :])
        if sum((each.duration for each in since.all(TimePassed)), timedelta()) < SLEEP:
            found.append((sleep, since))
    return found


def postponed_runs(history: History) -> set[str]:
    """Return the open runs that may be waiting for a completion or a time."""
    jobs = {job_of(data["run_id"]) for data in open_deferrals(history)}
    jobs |= {sleep.call.job for sleep, _ in sleeps_in_progress(history)}
    return {run for run in history.open_runs if job_of(run) in jobs}


def no_completion_is_lost(history):
    """It may have come at any time, even before the tool returned or its worker died."""
    for rested, before in history.moments(Rested):
        completed = {command["idempotency_key"] for command in before.sent("complete")}
        for data in open_deferrals(before):
            is_served = before.request(job_of(data["run_id"]))["agent"] in before.design.agents
            if rested.in_time and is_served and data["idempotency_key"] in completed:
                yield f"{data['tool']} of {data['run_id']} still waits after its completion"


def no_sleep_is_cut_short(history):
    """A crash may lose a `Sleep` before it is stored, and a retry follows a run that has ended."""
    for billed, before in history.moments(Billed):
        for sleep, since in sleeps_in_progress(before):
            is_its_run = sleep.child is None and billed.task == sleep.call.job
            was_retried = any(sent.command == "retry" for sent in since.all(Sent))
            if is_its_run and not was_retried and not since.all(Deployed):
                yield f"{billed.task} asked the model while {sleep.call} was asleep"
