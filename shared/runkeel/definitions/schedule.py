"""A schedule, as its author declares it."""

import json
import re
from collections.abc import Mapping, Set
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSimError
from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import Json
from runkeel.core.limits import Duration, Limits, as_seconds
from runkeel.core.request import LimitOverrides
from runkeel.core.schedules import Missed, Overlap, ScheduleDefinition, Timing
from runkeel.core.times import SECOND, micros
from runkeel.core.typed_json import to_json
from runkeel.definitions.agent import Agent, version_meant_by
from runkeel.errors import DefinitionError
from runkeel.field_checks import MustBe, check_fields
from runkeel.messages.catalog import RunCommand
from runkeel.messages.reading import Rejected, read_command

MAX_REQUEST_BYTES = 256 * 1024

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")
_CRON_FIELDS = 5
# What every run of a schedule gets, under the same name as in a `run` command.
_RUN_FIELDS = (
    "input",
    "session_id",
    "context",
    "metadata",
    "reply_to",
    "limits",
    "dry_run",
    "progress",
    "priority",
    "batch",
    "data_subject",
    "requested_by",
)


@dataclass(frozen=True, eq=False)
class Schedule:
    """Starts one run at each of a series of times, which are its ticks.

    Args:
        name: Unique within the tenant. A tick's run has the id `runkeel:schedule/NAME/TIME`.
        agent: An agent, or the name of one that the same module serves. A version that has a
            `share` gets every run. Otherwise the shares apply.
        input: Text, or any JSON.
        cron: Five fields: minute, hour, day of the month, month and day of the week.
        every: In place of `cron`, an interval of a second or more, counted from 1970 in UTC.
        timezone: The zone in which `cron` is read, such as `Europe/Berlin`.
        tenant: Whose runs they are.
        missed: Which ticks run after downtime: the `latest`, `all`, or with `skip` none.
        overlap: Whether to `skip` a tick while the last run is open, or to `allow` it.
        deadline: How long each run has from its start, waits included.
        session_id: Gives all the runs one history and state.
        context: For tools. The model never sees it.
        metadata: Echoed in every event of the runs.
        reply_to: The runs' events also go to `runkeel.replies.<reply_to>`.
        limits: Each applies only where it is tighter than the agent's own.
        dry_run: Execute only `read` tools, and report what else would have been done.
        progress: Also publish `run.started` and `step.finished`.
        priority: From -100 to 100. Of a tenant's queued runs, the highest goes first.
        batch: An id under which the runs are followed, summed, cancelled and retried together.
        data_subject: The person whose data the runs hold, for `erase`.
        requested_by: The person who asks for the runs, and so cannot approve their calls.
    """

    name: str
    _: KW_ONLY
    agent: Agent | str
    input: Any = field(repr=False)
    cron: Annotated[str | None, MustBe("text, such as '0 9 * * MON-FRI'")] = None
    every: Duration | None = None
    timezone: str | ZoneInfo = "UTC"
    tenant: str = "default"
    missed: Annotated[Missed, MustBe("'latest', 'all' or 'skip'", shows_value=True)] = "latest"
    overlap: Annotated[Overlap, MustBe("'skip' or 'allow'", shows_value=True)] = "skip"
    deadline: Duration | None = None
    session_id: str | None = None
    context: Mapping[str, Any] | None = field(default=None, repr=False)
    metadata: Mapping[str, Any] | None = None
    reply_to: str | None = None
    limits: Mapping[str, Any] | Limits | None = None
    dry_run: bool | None = None
    progress: bool | None = None
    priority: int | None = None
    batch: str | None = None
    data_subject: str | None = None
    requested_by: str | None = None

    def __post_init__(self) -> None:
        definition_of(self)  # So that a mistake is reported at the line that made it.


def definition_of(schedule: Schedule) -> ScheduleDefinition:
    """Return a schedule in the form in which it is stored, or raise `DefinitionError`."""
    where = f"schedule {schedule.name!r}"
    if not isinstance(schedule.name, str) or not _NAME.fullmatch(schedule.name):
        raise DefinitionError(
            f"{where}: a name is 1 to 100 letters, digits, '_', '.' or '-', "
            "and does not begin with '.' or '-'"
        )
    check_fields(schedule, Schedule, f"{where}: ")
    if not isinstance(schedule.agent, Agent | str):
        raise DefinitionError(f"{where}: agent must be an Agent, or the name of one")
    if not isinstance(schedule.tenant, str):
        raise DefinitionError(f"{where}: tenant must be the name of a tenant")
    agent = schedule.agent.name if isinstance(schedule.agent, Agent) else schedule.agent
    deadline = schedule.deadline
    return ScheduleDefinition(
        tenant=schedule.tenant,
        name=schedule.name,
        agent=agent,
        timing=_timing(schedule, where),
        missed=schedule.missed,
        overlap=schedule.overlap,
        deadline=None if deadline is None else _as_micros(f"{where}: deadline", deadline),
        run_fields=_run_fields(schedule, agent, where),
    )


def _timing(schedule: Schedule, where: str) -> Timing:
    zone = _zone_name(schedule.timezone, where)
    if schedule.cron is not None and schedule.every is None:
        return _cron_timing(schedule.cron, zone, where)
    if schedule.cron is not None or schedule.every is None:
        raise DefinitionError(f"{where}: give exactly one of cron= and every=")
    if zone != "UTC":
        raise DefinitionError(
            f"{where}: every= is a fixed length of time and takes no timezone; "
            "for a time of day, use cron="
        )
    every = _as_micros(f"{where}: every", schedule.every)
    if every < SECOND:
        raise DefinitionError(f"{where}: every must be a second or more, not {schedule.every!r}")
    return Timing(every=every)


def _as_micros(label: str, duration: Duration) -> int:
    return timedelta(seconds=as_seconds(label, duration)) // timedelta(microseconds=1)


def _zone_name(timezone: str | ZoneInfo, where: str) -> str:
    name = timezone.key if isinstance(timezone, ZoneInfo) else timezone
    problem = f"{where}: timezone must be a zone's name, such as 'Europe/Berlin', not {timezone!r}"
    # "localtime" is a zone on some machines, and need not be the same one on all workers.
    if not isinstance(name, str) or name == "localtime":
        raise DefinitionError(problem)
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise DefinitionError(problem) from None


def _cron_timing(cron: str, zone: str, where: str) -> Timing:
    """Return the timing of a cron expression, if that is valid and names a time that comes."""
    fields = cron.split()
    # cronsim also takes seconds, but then runs a time of day twice when the clocks go back.
    if len(fields) != _CRON_FIELDS:
        raise DefinitionError(
            f"{where}: cron must have five fields, as in '0 9 * * MON-FRI', not {cron!r}; "
            "for less than a minute, use every="
        )
    timing = Timing(cron=" ".join(fields), timezone=zone)
    try:
        first = next(timing.ticks_after(micros(datetime.now(UTC))), None)
    except CronSimError as error:
        raise DefinitionError(f"{where}: cron {cron!r} has a {str(error).lower()}") from None
    if first is None:
        raise DefinitionError(f"{where}: cron {cron!r} names a time that never comes in {zone}")
    return timing


def _run_fields(schedule: Schedule, agent: str, where: str) -> Json:
    """Return the fields that each run gets, checked as those of a `run` command are."""
    given = {name: getattr(schedule, name) for name in _RUN_FIELDS}
    given["agent_version"] = version_meant_by(schedule.agent)
    if isinstance(schedule.limits, Limits):
        given["limits"] = to_json(LimitOverrides.of(schedule.limits))
    fields: Json = {}
    for name, value in given.items():
        if value is not None:
            try:
                fields[name] = json.loads(json.dumps(value, default=_as_json))
            except (TypeError, ValueError, RecursionError) as error:
                raise DefinitionError(f"{where}: {name} is not JSON: {error}") from None
    ids = {"tenant": schedule.tenant, "agent": agent, "run_id": schedule.name}
    command = json.dumps(fields | ids).encode()
    if len(command) > MAX_REQUEST_BYTES:
        raise DefinitionError(
            f"{where}: its request is {len(command)} bytes; the limit is {MAX_REQUEST_BYTES}"
        )
    try:
        read_command(RunCommand.name, command)
    except Rejected as error:
        raise DefinitionError(f"{where}: {error.message}") from None
    return fields


def _as_json(value: Any) -> Any:
    if isinstance(value, Set):  # Each worker would take its own order for a new definition.
        raise TypeError("a set has no order, so give a list")
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)
