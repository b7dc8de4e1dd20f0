"""The judge's rules about versions and what-ifs. Nothing here imports runkeel."""

from collections.abc import Callable

from tests.promises.history import History
from tests.promises.records import Acted, Deployed, Heard, Saw, Sent, Tried, job_of

_BESIDE_A_WHAT_IF = ("command.rejected", "budget.warning")


def a_run_keeps_its_version(history):
    """Its result names that version too."""
    for saw, before in history.moments(Saw):
        kept = _version_to_keep(before, lambda job, own=saw.job: job == own)
        if kept and saw.version != kept:
            yield f"{saw.job} went from {kept}, which is still served, to {saw.version}"
    for job, run in {job_of(run): run for run in history.runs}.items():
        kept, result = _version_to_keep(history, job.__eq__), history.results.get(run)
        if kept and result and result.get("agent_version") != kept:
            yield f"{run} ran as {kept}, and its result says {result.get('agent_version')}"


def a_session_keeps_its_version(history):
    """An erasure may end the session, and a retry takes it back to an earlier turn."""
    for saw, before in history.moments(Saw):
        request = history.request(saw.job)
        has_begun = any(earlier.job == saw.job for earlier in before.all(Saw))
        if has_begun or "session_id" not in request or history.sent("erase", "retry"):
            continue

        def is_an_earlier_turn(job, request=request):
            other = history.request(job)
            is_alike = all(other.get(field) == request[field] for field in ("session_id", "agent"))
            return is_alike and not other.get("dry_run")

        kept = _version_to_keep(before, is_an_earlier_turn)
        if kept and saw.version != kept:
            yield f"its session had {kept}, which is still served, and {saw.job} got {saw.version}"


def a_what_if_ends_and_changes_nothing(history):
    """It is refused only if its run is erased. It asks nobody anything."""
    for tried in history.all(Tried):
        during, name = History(tried.log), f"the what-if of {tried.run_id}"
        for acted in during.all(Acted):
            yield f"{acted.call} took effect in {name}"
        for heard in during.all(Heard):
            is_its_own_end = heard.event == "run.finished" and heard.data.get("what_if_of")
            if not is_its_own_end and heard.event not in _BESIDE_A_WHAT_IF:
                yield f"{name} published {heard.event}"
        has_ended = any("parent_run_id" not in data for data in during.heard("run.finished"))
        if not has_ended and job_of(tried.run_id) not in history.erased_jobs:
            yield f"{name} has no result"


def _version_to_keep(history: History, counts: Callable[[str], bool]) -> str | None:
    """Return the version of some jobs' last model call, if every deploy since has had it.

    A job that has met a default with no name may have no version, and then uses each later default
    without keeping it.
    """
    version, default = None, None
    requested: set[str] = set()
    may_have_none: set[str] = set()
    for record in history.log:
        if isinstance(record, Sent) and record.command == "run":
            requested.add(record.fields["run_id"])
        elif isinstance(record, Saw) and counts(record.job):
            follows_the_default = record.job in may_have_none and record.version == default
            version = None if follows_the_default else record.version
        elif isinstance(record, Deployed):
            shares = dict(record.design.versions)
            default = next(name for name, share in shares.items() if share is None)
            version = version if version in shares else None
        if default is None:
            may_have_none |= requested
    return version
