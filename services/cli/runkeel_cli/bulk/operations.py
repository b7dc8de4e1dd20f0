"""What `retry`, `cancel` and `resolve` each apply to, and how each is seen to have worked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, digest, dumps
from runkeel.core.run import FORCED_ENDS
from runkeel.core.status import FINISHED, OPEN, Status
from runkeel.core.waits import UnknownOutcomeWait
from runkeel.errors import RunkeelError
from runkeel.store import listings
from runkeel.store.paging import collect
from runkeel.store.summaries import RunSummary, WaitSummary
from runkeel_cli.bulk.targets import Operation, Outcome, Target
from runkeel_cli.terminal import from_now


@dataclass
class _WithFilters(Operation):
    """An operation on the runs that `runkeel runs` lists for the same filters."""

    tenants: listings.Tenants
    filters: dict[str, Any]  # The keywords of `listings.runs`.
    fields: Json  # What all of its commands have in common.

    async def _matching(self, connection: AsyncConnection, **instead: Any) -> list[RunSummary]:
        """Return the runs that match, oldest first."""
        listing = partial(listings.runs, connection, self.tenants, **self.filters | instead)
        return list(reversed(await collect(listing)))

    async def _runs_of(
        self, connection: AsyncConnection, targets: Sequence[Target]
    ) -> list[tuple[Target, RunSummary]]:
        """Return each target beside its run as that is now, whether it still matches or not."""
        run_ids = {target.run_id for target in targets}
        listing = partial(listings.runs, connection, self.tenants, run_ids=run_ids, children=True)
        runs = {(run.tenant, run.run_id): run for run in await collect(listing)}
        return [(target, runs[target.tenant, target.run_id]) for target in targets]

    def _target_for(self, run: RunSummary, **fields: Any) -> Target:
        detail = run.code or run.waiting_on
        status = f"{run.status} ({detail})" if detail else str(run.status)
        return Target(
            tenant=run.tenant,
            run_id=run.run_id,
            fields=self.fields | fields,
            group=f"{run.agent}, {status}",
            cells={"agent": run.agent, "status": status, "requested": from_now(run.created_at)},
        )


class Retry(_WithFilters):
    """Continues failed runs, each under an id that follows from its own."""

    command = "retry"
    success = "Retried"

    def question(self, targets: str) -> str:
        return f"Retry {targets}?"

    async def find(
        self, connection: AsyncConnection, run_ids: Collection[str] | None = None
    ) -> list[Target]:
        if self.filters["status"] not in (None, Status.FAILED):
            raise RunkeelError("only a failed run is retried: leave --status out")
        failed = partial(self._matching, connection, status=Status.FAILED.value, run_ids=run_ids)
        runs = await failed()
        roots = set(await failed(children=False)) if self.filters["children"] else set(runs)
        in_doubt = set(await failed(needs_person=True))
        # Not by their requests: a turn with a `not_before` is taken after later ones.
        by_end = sorted(runs, key=lambda run: run.finished_at or "")
        latest_turns = {(run.tenant, run.session_id): run for run in by_end if run in roots}

        def reason_to_skip(run: RunSummary) -> str | None:
            if run.retried_as:
                return "already retried"
            if run.what_if_of:
                return "a what-if is not retried"
            if run not in roots:
                return "a child is not retried on its own"
            if run.erased:
                return "its content was erased"
            if run.code in FORCED_ENDS:
                return f"a run that ended as {run.code} cannot go on"
            if run in in_doubt:
                return "it has an unknown outcome to resolve first"
            if run.session_id and latest_turns[run.tenant, run.session_id] is not run:
                return "a later turn of its session failed too, and only one can go on"
            return None

        targets = []
        for run in runs:
            # With the same id each time, a command that is sent again is only a duplicate.
            new_run_id = f"retry-{digest([run.tenant, run.run_id])[:24]}"
            target = self._target_for(run, new_run_id=new_run_id)
            target.skip(reason_to_skip(run))
            targets.append(target)
        return targets

    async def look_for_effects(self, connection: AsyncConnection, sent: Sequence[Target]) -> None:
        for target, run in await self._runs_of(connection, sent):
            if run.retried_as == target.fields["new_run_id"]:
                target.outcome = Outcome.DONE


class Cancel(_WithFilters):
    """Ends open runs."""

    command = "cancel"
    success = "Cancelled"
    newest_first = True  # The end of a session's turn would start the next one.

    def question(self, targets: str) -> str:
        return f"Cancel {targets}? That cannot be undone."

    async def find(
        self, connection: AsyncConnection, run_ids: Collection[str] | None = None
    ) -> list[Target]:
        status = self.filters["status"]
        if status in FINISHED:
            raise RunkeelError(
                f"a run that has ended cannot be cancelled, and --status is {status}"
            )
        runs = []
        for each in [status] if status else OPEN:
            runs += await self._matching(connection, status=str(each), run_ids=run_ids)
        # A turn with a `not_before` may be waiting behind one that was requested after it.
        runs.sort(key=lambda run: (run.waiting_on == "session", run.created_at))
        return [self._target_for(run) for run in runs]

    async def look_for_effects(self, connection: AsyncConnection, sent: Sequence[Target]) -> None:
        for target, run in await self._runs_of(connection, sent):
            if run.status == Status.CANCELLED:
                target.outcome = Outcome.DONE
            elif run.status in FINISHED:
                target.skip("it ended first")


@dataclass
class Resolve(_WithFilters):
    """Gives one outcome to the calls of runs, and of their children, whose outcome is unknown."""

    command = "resolve"
    noun = "call"
    success = "Resolved"

    tool: str | None

    def question(self, targets: str) -> str:
        return {
            "done": f"Record that {targets} took effect?",
            "failed": f"Record that {targets} did not take effect?",
            "retry": f"Run {targets} again? Any that did take effect will be repeated.",
        }[self.fields["outcome"]]

    async def find(
        self, connection: AsyncConnection, run_ids: Collection[str] | None = None
    ) -> list[Target]:
        matching = await self._matching(connection, needs_person=True, run_ids=run_ids)
        runs = {(run.tenant, run.run_id): run for run in matching}
        unknown = partial(listings.waits, topic=UnknownOutcomeWait.topic, root_run_ids=run_ids)
        return [
            self._target_for_call(wait, runs[wait.tenant, wait.run_id])
            for wait in await collect(partial(unknown, connection, self.tenants))
            if (wait.tenant, wait.run_id) in runs and self.tool in (None, wait.tool)
        ]

    async def look_for_effects(self, connection: AsyncConnection, sent: Sequence[Target]) -> None:
        run_ids = {target.run_id for target in sent}
        of_these_runs = partial(listings.waits, settled=None, root_run_ids=run_ids)
        waits = await collect(partial(of_these_runs, connection, self.tenants))
        by_name = {(wait.tenant, wait.run_id, wait.id): wait for wait in waits}
        for target in sent:
            wait = by_name.get((target.tenant, target.run_id, target.call_id or ""))
            verdict = wait.verdict if wait else None
            if verdict == self.fields["outcome"]:
                target.outcome = Outcome.DONE
            elif wait and wait.is_open and self._has_voted_in(wait):
                target.outcome = Outcome.COUNTED
            elif verdict:
                target.outcome = Outcome.REFUSED
                target.reason = f"too_late: it was settled as {verdict} first"

    def _has_voted_in(self, wait: WaitSummary) -> bool:
        return self.fields["outcome"] == "retry" and wait.has_yes_of(self.fields["by"])

    def _target_for_call(self, wait: WaitSummary, run: RunSummary) -> Target:
        target = Target(
            tenant=wait.tenant,
            run_id=wait.run_id,
            call_id=wait.id,
            fields=self.fields,
            arguments_hash=wait.arguments_hash,
            group=f"{wait.agent}, {wait.tool}",
            cells={"call": wait.id, "tool": wait.tool, "arguments": dumps(wait.arguments)},
        )
        if not wait.terms.may_decide(self.fields["by"]):
            target.skip(f"{self.fields['by']} is not one of its approvers")
        elif self.fields["outcome"] == "retry" and run.status in FINISHED:
            target.skip("its run has ended, so it can only be done or failed")
        elif self.fields["outcome"] == "retry" and wait.terms.is_requester(self.fields["by"]):
            target.skip(f"{self.fields['by']} requested its run")
        elif self._has_voted_in(wait):
            target.skip(f"{self.fields['by']} has said yes, and others must too")
        return target
