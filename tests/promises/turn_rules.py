"""The judge's rules about the turns of a session. Nothing here imports runkeel."""

from datetime import timedelta

from tests.promises.history import History
from tests.promises.records import (
    Began,
    Billed,
    Deployed,
    Interrupted,
    Json,
    Rested,
    Saw,
    Sent,
    job_of,
)

# The log's clock is only near the database's, so a time this close may or may not have come.
_MARGIN = timedelta(minutes=5)


def no_message_is_forgotten(history):
    """A turn sees each earlier input once. A cap may make it leave out the unanswered ones."""
    for saw, before in history.moments(Saw):
        if len(set(saw.jobs)) < len(saw.jobs):
            yield f"{saw.job} saw an input twice: {saw.jobs}"
        own = history.request(saw.job)
        requests = [history.request(run) for run in before.runs if run == job_of(run)]
        for earlier in requests[: requests.index(own)] if "session_id" in own else ():
            is_missing = earlier["run_id"] not in saw.jobs and not saw.has_gaps
            if is_missing and _is_owed(earlier, own, before, history):
                yield f"{saw.job} did not see {earlier['run_id']}"


def no_unchecked_input_reaches_the_model(history):
    """Nor does that of a dry run reach another turn."""
    for saw in history.all(Saw):
        for request in map(history.request, saw.jobs):
            is_others_dry_run = request.get("dry_run") and request["run_id"] != saw.job
            if is_forbidden(request) or is_others_dry_run:
                yield f"{saw.job} saw {request['run_id']}"


def an_interrupt_ends_the_open_turns(history):
    """What was waiting for a yes then is never done."""
    for interrupted, before in history.moments(Interrupted):
        jobs, since = jobs_stopped_by(interrupted, before), History(history.log[len(before.log) :])
        approved = {each["approval_id"] for each in before.sent("decide")}
        for asked in before.open_approvals:
            call = before.call_in(asked)
            is_withdrawn = job_of(asked["run_id"]) in jobs and asked["approval_id"] not in approved
            if is_withdrawn and any(began.call == call for began in since.all(Began)):
                yield f"{call} ran after {interrupted.by} had interrupted it"
        for rested, meanwhile in list(since.moments(Rested))[:1]:
            then = History([*before.log, *meanwhile.log])
            for run in set(before.open_runs) & set(then.open_runs):
                if rested.in_time and job_of(run) in jobs:
                    yield f"{run} is still open after {interrupted.by} interrupted it"


def only_a_busy_session_rejects(history):
    for sent, before in history.moments(Sent):
        request = sent.fields
        if request.get("on_busy") != "reject" or "not_before" in request:
            continue
        if request["run_id"] in before.runs:  # It is a repeat.
            continue
        turns = [run for run in before.open_runs if before.session_of(run) == request["session_id"]]
        error = history.rejection(request)
        if error is None and any(not is_late(run, before) for run in turns):
            yield f"{request['run_id']} was let in beside {turns}"
        has_no_place = runs_before_their_time(before, margin=-_MARGIN)
        if error and error["code"] == "session_busy" and set(turns) <= has_no_place:
            yield f"{request['run_id']} was rejected by a session with no open turn"


def a_late_turn_waits_for_its_time(history):
    for rested, before in history.moments(Rested):
        for run in runs_before_their_time(History([*before.log, rested]), margin=-_MARGIN):
            if any(billed.job == run for billed in before.all(Billed)):
                yield f"{run} asked the model before its time"


def is_forbidden(request: Json) -> bool:
    """Return whether a request's input is one that its agent's guardrail blocks."""
    return request.get("context", {}).get("forbidden", False)


def is_late(run: str, history: History) -> bool:
    """Return whether a run was requested for a later time. A retry never is."""
    return run == job_of(run) and "not_before" in history.request(run)


def runs_before_their_time(history: History, margin: timedelta = _MARGIN) -> set[str]:
    """Return the open runs whose time may not have come or, with a negative margin, has not."""
    now = max((rested.now for rested in history.all(Rested)), default=None)
    late = (run for run in history.open_runs if is_late(run, history))
    return {run for run in late if not now or now < history.request(run)["not_before"] + margin}


def jobs_stopped_by(interrupted: Interrupted, before: History) -> set[str]:
    """Return the jobs that an interrupt has certainly stopped. A dry run stops only dry runs."""
    by = before.request(interrupted.by)
    return {
        job_of(run)
        for run in before.open_runs
        if run != interrupted.by
        and before.session_of(run) == by["session_id"]
        and not is_late(run, before)
        and (before.request(job_of(run)).get("dry_run") or not by.get("dry_run"))
    }


def may_have_been_interrupted(job: str, result: Json, history: History) -> bool:
    """An erasure takes away the name of the run that interrupted it."""
    own = history.request(job)
    return any(
        (request.get("on_busy"), request.get("session_id")) == ("interrupt", own.get("session_id"))
        and result.get("interrupted_by", request["run_id"]) == request["run_id"] != job
        and (own.get("dry_run") or not request.get("dry_run"))
        for request in history.accepted("run")
    )


def _is_owed(earlier: Json, own: Json, before: History, history: History) -> bool:
    """Return whether a turn has to see the input of one that was requested before it."""
    job = earlier["run_id"]
    if earlier.get("session_id") != own["session_id"] or job in history.erased_jobs:
        return False
    if earlier.get("dry_run") or is_forbidden(earlier) or "not_before" in earlier:
        return False
    if any(earlier["agent"] not in each.design.agents for each in before.all(Deployed)):
        return False  # No worker may have had its guardrails.
    # A retry takes the input along, and goes behind a dry run or a turn that has failed.
    return not any(job_of(run) == job != run for run in before.runs)
