"""Schedules and their records on a terminal."""

from collections.abc import Callable, Sequence

from runkeel.reports.schedules import timing_of, what_happened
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
        "when": timing_of,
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
    print_line(stdout, (f"agent {schedule.agent} · {timing_of(schedule)}", "dim"))
    if schedule.next_tick:
        print_line(stdout, "next tick  ", _next_tick(schedule))
    if schedule.last_run_id:
        status = status_label(schedule.last_run_status or "-")
        print_line(stdout, f"last run   {schedule.last_run_id}  ", status)
    stdout.print()
    for entry in history:
        reason = f": {entry.reason}" if entry.reason else ""
        print_line(stdout, (f"{utc(entry.at)}  ", "dim"), what_happened(entry), reason)


def _state(schedule: ScheduleSummary) -> Part:
    return schedule.state, _STATE_STYLES.get(schedule.state, "magenta")


def _next_tick(schedule: ScheduleSummary) -> Part:
    tick = schedule.next_tick
    return safe_line(utc(tick), (f" ({from_now(tick)})", "dim")) if tick else "-"
