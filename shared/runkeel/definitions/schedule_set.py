"""All the schedules of one version of a module."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import ModuleType

from runkeel.core.jsontext import digest
from runkeel.core.schedules import ScheduleDefinition, ScheduleKey
from runkeel.definitions.schedule import Schedule, definition_of
from runkeel.definitions.tenant import TenantSource
from runkeel.errors import DefinitionError

_SEARCHED = (list, tuple, set, frozenset, dict)


class ScheduleSet:
    """Some schedules, which may be none, with a hash that tells one deploy from another.

    `version` stands for the code that declares them. Without it, a deploy that takes a schedule
    out again would look like an old worker from before the schedule was added.
    """

    def __init__(self, declared: Iterable[Schedule], version: str) -> None:
        self.declared = list(declared)
        for item in self.declared:
            if not isinstance(item, Schedule):
                raise DefinitionError(f"schedules must each be a Schedule, not {type(item)}")
        by_key: dict[ScheduleKey, ScheduleDefinition] = {}
        # One schedule may be found twice: under its own name, and in a list.
        for definition in map(definition_of, dict.fromkeys(self.declared)):
            if by_key.setdefault(definition.key, definition) is not definition:
                raise DefinitionError(
                    f"two schedules of the tenant {definition.tenant!r} are named "
                    f"{definition.name!r}"
                )
        self.definitions = list(by_key.values())
        self.digest = digest([version, sorted(each.fingerprint() for each in by_key.values())])[:32]

    def of_agents(self, agents: Collection[str]) -> list[Schedule]:
        return [each for each in self.declared if definition_of(each).agent in agents]

    def require_served(self, agents: Collection[str], tenants: TenantSource) -> None:
        """Raise `DefinitionError` if a schedule names an agent or a tenant that is not there."""
        for definition in self.definitions:
            where = f"schedule {definition.name!r}"
            if definition.agent not in agents:
                raise DefinitionError(f"{where}: the agent {definition.agent!r} is not served")
            # A function may know the tenant by the time of the tick.
            if isinstance(tenants, Collection) and definition.tenant not in tenants:
                raise DefinitionError(
                    f"{where}: the tenant {definition.tenant!r} is not among `tenants`"
                )


def schedules_in(module: ModuleType) -> ScheduleSet:
    """Return the schedules at a module's top level, and in the lists and dicts that are there."""
    found = _schedules_among(vars(module).values(), seen=set())
    return ScheduleSet(found, version=_source_hash(module))


def _schedules_among(values: Iterable[object], seen: set[int]) -> Iterator[Schedule]:
    """Yield the schedules at any depth. `seen` has the ids of collections that were searched."""
    for value in values:
        if isinstance(value, Schedule):
            yield value
        elif isinstance(value, _SEARCHED) and id(value) not in seen:
            seen.add(id(value))
            yield from _schedules_among(value.values() if isinstance(value, dict) else value, seen)


def _source_hash(module: ModuleType) -> str:
    try:
        return hashlib.sha256(Path(module.__file__ or "").read_bytes()).hexdigest()
    except (AttributeError, OSError):  # It has no file of its own, as in an archive.
        return ""
