"""Which entries begin a retry, so that a run's usage and the metrics count the same ones."""

from typing import Literal, NamedTuple

from runkeel.core.entries.base import Entry
from runkeel.core.entries.model import ModelCallReserved
from runkeel.core.entries.run import ContentChecked
from runkeel.core.entries.tools import ToolStarted


class Retry(NamedTuple):
    """What is tried again, and why."""

    subject: Literal["model", "tool", "output"]
    reason: str


def retry_of(entry: Entry) -> Retry | None:
    """Return the retry that this entry begins, if it begins one."""
    if isinstance(entry, ModelCallReserved) and entry.retry:
        return Retry("model", entry.retry)
    if isinstance(entry, ToolStarted) and entry.retry:
        return Retry("tool", entry.retry)
    if isinstance(entry, ContentChecked) and entry.verdict == "repair":
        return Retry("output", entry.code)
    return None
