"""Whether schedules start their runs, and what a module's worker would do to them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from runkeel.core.schedules import ScheduleKey
from runkeel.store import schedules
from runkeel.store.database import Database
from runkeel.store.schedule_listings import ScheduleCount
from runkeel.store.snapshots import snapshot
from runkeel_cli.doctor import Finding
from runkeel_cli.terminal import count

if TYPE_CHECKING:
    from runkeel.definitions.deployment import Deployment

_NAMED = 5
_TROUBLES = {
    "late": "Ticks are over a minute late",
    "skipping": "The last tick started no run",
    "refused": "The last tick's run was refused",
}
_ADVICE = {
    "late": "start a worker that declares them, or pause them",
    "skipping": "`runkeel schedules NAME` says why",
    "refused": "`runkeel schedules NAME` says why",
}


def in_trouble(counts: Iterable[ScheduleCount]) -> Iterator[str]:
    """Yield a sentence for each agent whose schedules start no runs, with what to do about it."""
    for each in counts:
        if each.state in _TROUBLES:
            which = f"{count(each.number, 'schedule')} of {each.agent!r}"
            yield f"{_TROUBLES[each.state]} for {which}: {_ADVICE[each.state]}."


async def compare(deployment: "Deployment", db: Database | None) -> list[Finding]:
    """Count a module's schedules, and warn of those that deploying it would remove or not get."""
    declared = (
        {each.key for each in deployment.schedules.definitions} if deployment.schedules else set()
    )
    findings = (
        [Finding("ok", f"It declares {count(len(declared), 'schedule')}.")] if declared else []
    )
    if db is None:
        return findings
    async with snapshot(db) as connection:
        agent_of = await schedules.agents_by_key(connection)
    own = {key for key, agent in agent_of.items() if agent in deployment.agents}
    if removed := own - declared:
        problem = f"Its agents have schedules that a deploy of it removes: {_names(removed)}."
        findings.append(Finding("warning", problem))
    if taken := (declared & agent_of.keys()) - own:
        problem = f"These schedules' names are in use for agents that it lacks: {_names(taken)}."
        findings.append(Finding("warning", problem))
    return findings


def _names(keys: set[ScheduleKey]) -> str:
    names = sorted(
        key.name if key.tenant == "default" else f"{key.name} of {key.tenant}" for key in keys
    )
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
