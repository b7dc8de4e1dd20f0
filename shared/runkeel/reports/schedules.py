"""The words for a schedule's timing and its record, on a terminal and in the console."""

from datetime import timedelta

from runkeel.reports.text import utc
from runkeel.store.schedule_listings import RecordSummary, ScheduleSummary


def timing_of(schedule: ScheduleSummary) -> str:
    if schedule.every_seconds:
        return f"every {timedelta(seconds=schedule.every_seconds)}"
    return f"{schedule.cron} {schedule.timezone}" if schedule.cron else "never"


def what_happened(entry: RecordSummary) -> str:
    if entry.until is None:
        by = f" by {entry.by}" if entry.by else ""
        return f"{entry.kind}{by}" + (f", as run {entry.run_id}" if entry.run_id else "")
    later_ones = "" if entry.until == entry.at else f", like each tick until {utc(entry.until)}"
    if entry.kind == "overlap":
        return f"skipped while {entry.run_id} was open{later_ones}"
    return f"{entry.kind}{later_ones}"
