"""Schedules and their records on a terminal."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from runkeel.reports.text import utc
from runkeel.store.schedule_listings import RecordSummary, ScheduleSummary
from runkeel_cli.terminal import (
    Part,
    from_now,
    print_line,
    print_table,
    safe_line,
    status_label,
    stderr,
    stdout,
)

_STATE_STYLES = {"active": "green", "late": "red", "refused": "red", "skipping": "yellow"}


def print_schedules(schedules: Sequence[ScheduleSummary]) -> None:
    if not schedules:
        print_line(stderr, "No schedules.")
        return
    columns: dict[str, Callable[[ScheduleSummary], Part]] = {
        "schedule": lambda schedule: schedule.name,
        "agent": lambda schedule: schedule.agent,
        "when": _when,
        "state": _state,
        "next tick": _next_tick,
        "last run": lambda schedule: status_label(schedule.last_run_status or "-"),
    }
    if any(schedule.tenant != "default" for schedule in schedules):
        columns = {"tenant": lambda schedule: schedule.tenant, **columns}
    rows = [[cell_of(schedule) for cell_of in columns.values()] for schedule in schedules]
    print_table(stdout, list(columns), rows)


def print_schedule(schedule: ScheduleSummary, history: Sequence[RecordSummary]) -> None:
    print_line(stdout, (schedule.name, "bold"), "  ", _state(schedule))
    print_line(stdout, (f"agent {schedule.agent} · {_when(schedule)}", "dim"))
    if schedule.next_tick:
        print_line(stdout, "next tick  ", _next_tick(schedule))
    if schedule.last_run_id:
        status = status_label(schedule.last_run_status or "-")
        print_line(stdout, f"last run   {schedule.last_run_id}  ", status)
    stdout.print()
    for entry in history:
        reason = f": {entry.reason}" if entry.reason else ""
        print_line(stdout, (f"{utc(entry.at)}  ", "dim"), _what_happened(entry), reason)


def _when(schedule: ScheduleSummary) -> str:
    if schedule.every_seconds:
        return f"every {timedelta(seconds=schedule.every_seconds)}"
    return f"{schedule.cron} {schedule.timezone}" if schedule.cron else "never"


def _state(schedule: ScheduleSummary) -> Part:
    return schedule.state, _STATE_STYLES.get(schedule.state, "magenta")


def _next_tick(schedule: ScheduleSummary) -> Part:
    tick = schedule.next_tick
    return safe_line(utc(tick), (f" ({from_now(tick)})", "dim")) if tick else "-"


def _what_happened(entry: RecordSummary) -> str:
    if entry.until is None:
        by = f" by {entry.by}" if entry.by else ""
        return f"{entry.kind}{by}" + (f", as run {entry.run_id}" if entry.run_id else "")
    later_ones = "" if entry.until == entry.at else f", like each tick until {utc(entry.until)}"
    if entry.kind == "overlap":
        return f"skipped while {entry.run_id} was open{later_ones}"
    return f"{entry.kind}{later_ones}"
