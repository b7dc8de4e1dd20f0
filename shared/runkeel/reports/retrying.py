"""Whether a retry of a failed run can work, and if not, what has to happen first.

`store.retries` has the reasons for which the command is refused. The others here are those for
which it would be accepted, and the new run would at once fail as the old one did.
"""

from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.request import LimitOverrides
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.store import agents, budgets, retries
from runkeel.store.clock import read_now
from runkeel.store.reportable import Reportable
from runkeel.store.rows import RunRow

# The limit that a run has reached, by its code. What was spent still counts in a retry.
_LIMITS = {
    "max_steps": "max_steps",
    "max_tool_calls": "max_tool_calls",
    "max_seconds": "max_seconds",
    "max_tokens": "max_tokens",
    "max_cost": "max_cost_usd",
}
# What has to have changed for a retry to get further, where the database cannot tell if it has.
_NEEDED_CHANGES = {
    "unbounded": "the call has been given a known worst case, or the cap has been removed",
    "invalid_key": "the workers have been given a key that the provider takes",
    "quota": "the provider's quota has been renewed",
    "bad_request": "the model's name or settings have been put right",
    "context_overflow": "the agent has been given a model that takes a longer prompt",
    "invalid_state": "the agent's state has been made to fit what is stored",
    "unknown_tenant": "the tenant has been added to the module's tenants",
}


@dataclass(frozen=True, kw_only=True)
class LimitToRaise(Reportable):
    """A limit of the request that a retry has to be given anew. The figures are decimal text."""

    name: str
    reached: str
    suggested: str
    highest: str | None  # The agent's own, which no request can pass.


@dataclass(frozen=True, kw_only=True)
class RetryAdvice(Reportable):
    """How a failed run can go on. With no field set, a plain retry can work."""

    obstacle: str | None = None
    raise_limit: LimitToRaise | None = None
    only_once: str | None = None  # It can be tried, and works only once this has been done.


async def advise(connection: AsyncConnection, row: RunRow, run: Run) -> RetryAdvice:
    """Return the advice for a run that has failed."""
    assert row.finished_at is not None
    if refusal := await retries.refusal(connection, row):
        return RetryAdvice(obstacle=refusal.reason)
    if run.agent in await agents.long_unserved(connection):
        return RetryAdvice(obstacle=f"no worker serves {run.agent} any more")
    if row.code == "tenant_budget":
        now = await read_now(connection)
        if await budgets.has_not_grown(connection, row.tenant, since=row.finished_at, now=now):
            problem = "the tenant's budget is no larger than when the run failed"
            return RetryAdvice(obstacle=f"{problem}: raise it, or wait for its next period")
    if row.code in _LIMITS:
        return await _advise_on_limit(connection, row, run, _LIMITS[row.code])
    return RetryAdvice(only_once=_NEEDED_CHANGES.get(row.code or ""))


async def _advise_on_limit(
    connection: AsyncConnection, row: RunRow, run: Run, name: str
) -> RetryAdvice:
    assert row.finished_at is not None
    declared = await agents.limits_of(connection, run.agent, run.current_version)
    requested = _figure(run.request.limits, name)
    inherited = _figure(run.inherited_limits, name)
    own = _figure(declared.limits if declared else None, name)
    highest = min((each for each in (own, inherited) if each is not None), default=None)

    if requested is not None and (highest is None or requested < highest):
        suggested = min(2 * requested, highest or 2 * requested)
        limit = LimitToRaise(
            name=name,
            reached=f"{requested:f}",
            suggested=f"{suggested:f}",
            highest=None if highest is None else f"{highest:f}",
        )
        return RetryAdvice(raise_limit=limit)
    if declared is None or highest is None:
        return RetryAdvice()
    if highest == inherited:
        return RetryAdvice(obstacle=f"it keeps the {name} of the agent that handed it over")
    used = {"max_steps": run.usage.steps, "max_seconds": run.times.worked / SECOND}
    if declared.changed_at > row.finished_at and highest > used.get(name, 0):
        return RetryAdvice()
    problem = f"{name} is {highest:f} for every run of {run.agent}"
    return RetryAdvice(obstacle=f"{problem}: raise it in the agent's Limits, and deploy that")


def _figure(limits: LimitOverrides | None, name: str) -> Decimal | None:
    value = getattr(limits, name, None)
    return None if value is None else Decimal(str(value)).normalize()
