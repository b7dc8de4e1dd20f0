"""The schema. Times are microseconds since 1970, and money is nano-dollars."""

from runkeel.store.tables.columns import metadata
from runkeel.store.tables.for_calls import (
    completions,
    deferred_calls,
    keys,
    reused_keys,
    stray_attempts,
    tool_lines,
    tool_places,
    waits,
)
from runkeel.store.tables.for_consoles import logins, sent_decisions
from runkeel.store.tables.for_deployments import (
    agents,
    facts,
    outages,
    request_forms,
    schedule_records,
    schedule_sets,
    schedules,
    served_versions,
)
from runkeel.store.tables.for_erasures import erasing, erasures
from runkeel.store.tables.for_messages import bookmarks, dead_letters, messages, outbox
from runkeel.store.tables.for_money import budgets, charges, credits, price_corrections
from runkeel.store.tables.for_pauses import pauses, tool_names
from runkeel.store.tables.for_runs import (
    damaged_pages,
    files,
    journal,
    runs,
    search_entries,
    sessions,
    signals,
)
from runkeel.store.tables.for_uploads import upload_uses, uploads

__all__ = [
    "agents",
    "bookmarks",
    "budgets",
    "charges",
    "completions",
    "credits",
    "damaged_pages",
    "dead_letters",
    "deferred_calls",
    "erasing",
    "erasures",
    "facts",
    "files",
    "journal",
    "keys",
    "logins",
    "messages",
    "metadata",
    "outages",
    "outbox",
    "pauses",
    "price_corrections",
    "request_forms",
    "reused_keys",
    "runs",
    "schedule_records",
    "schedule_sets",
    "schedules",
    "search_entries",
    "sent_decisions",
    "served_versions",
    "sessions",
    "signals",
    "stray_attempts",
    "tool_lines",
    "tool_names",
    "tool_places",
    "upload_uses",
    "uploads",
    "waits",
]
