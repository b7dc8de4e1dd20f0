"""The filters of the list of runs, as its address gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from starlette.exceptions import HTTPException

from runkeel.core.search import SEARCHED_CHARACTERS, keyword_of_metadata, keywords_of_words
from runkeel.core.times import micros
from runkeel.core.wire.fields import fits_id_field


class Switch(NamedTuple):
    """A filter that is in force when its parameter has the value `on`."""

    label: str
    on: str


# Each parameter, and what the page calls it while it is in force. `q` has the search box.
LABELS = {
    "tenant": "Tenant",
    "agent": "Agent",
    "version": "Version",
    "status": "Status",
    "code": "Error code",
    "session": "Session",
    "batch": "Batch",
    "metadata": "Metadata",
    "from": "From",
    "to": "To",
    "ended_from": "Ended from",
    "ended_to": "Ended before",
}
SWITCHES = {
    "needs_person": Switch("Needs a person", on="1"),
    "failed_tool_calls": Switch("A tool call failed", on="1"),
    "children": Switch("With children", on="1"),
    "retried": Switch("Not retried", on="0"),
    "dry_runs": Switch("No dry runs", on="0"),
}
PARAMETERS = ("q", *LABELS, *SWITCHES)
# The parameters that hold a name, with the field of a run whose rules that name follows.
_NAMES = {
    "agent": "agent",
    "version": "agent_version",
    "code": "code",
    "session": "session_id",
    "batch": "batch",
}
_TIMES = ("from", "to", "ended_from", "ended_to")


@dataclass(frozen=True)
class RunFilters:
    """What a person has asked the list for."""

    given: Mapping[str, str]  # The text of each parameter that is in force.
    times: Mapping[str, datetime]  # In UTC.
    keywords: set[int]  # Of the words and the metadata.
    can_match: bool  # False if no run could have such a name, or such words.

    def micros(self, name: str) -> int | None:
        return micros(self.times[name]) if name in self.times else None

    def for_input(self, name: str) -> str:
        """Return a filter as its field holds it. A time has seconds only if it needs them."""
        if name not in self.times:
            return self.given.get(name, "")
        at = self.times[name].replace(tzinfo=None)
        if at.microsecond:
            return at.isoformat(timespec="milliseconds")
        return at.isoformat(timespec="seconds" if at.second else "minutes")

    def in_words(self) -> dict[str, str]:
        """Return a few words for each filter that is in force, by its parameter."""
        words = {}
        for name, label in LABELS.items():
            if name in self.times:
                words[name] = f"{label}: {self.for_input(name)[:19].replace('T', ' ')} UTC"
            elif name in self.given:
                words[name] = f"{label}: {self.given[name]}"
        return words | {name: each.label for name, each in SWITCHES.items() if name in self.given}

    def without(self, name: str) -> dict[str, str]:
        return {other: value for other, value in self.given.items() if other != name}


def read_filters(query: Mapping[str, str | None]) -> RunFilters:
    """Return the filters in an address's parameters, or raise a 400 that names the mistake."""
    given = {name: text for name, text in query.items() if text}
    for name, switch in SWITCHES.items():
        if given.get(name) != switch.on:
            given.pop(name, None)
    search = given.get("q", "")
    if len(search) > SEARCHED_CHARACTERS:
        raise HTTPException(400, f"A search has at most {SEARCHED_CHARACTERS:,} characters.")
    keywords = keywords_of_words(search)
    has_words = bool(keywords) or not search
    if metadata := given.get("metadata"):
        if "=" not in metadata:
            raise HTTPException(400, "Metadata is written as name=value, such as channel=email.")
        keywords.add(keyword_of_metadata(metadata))
    names_fit = (fits_id_field(_NAMES[name], given[name]) for name in _NAMES if name in given)
    return RunFilters(
        given=given,
        times={
            name: _parse_time(given[name], is_end=name.endswith("to"))
            for name in _TIMES
            if name in given
        },
        keywords=keywords,
        can_match=has_words and all(names_fit),
    )


def _parse_time(text: str, *, is_end: bool) -> datetime:
    """Return a time in UTC. A date alone stands for all of that day."""
    try:
        if len(text) <= len("2030-01-31"):
            day = min(date.fromisoformat(text), date.max - timedelta(days=1))
            return datetime.combine(day + timedelta(days=1) if is_end else day, time(), UTC)
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        advice = "A date is written as 2030-01-31, and a time in UTC as 2030-01-31T09:15."
        raise HTTPException(400, advice) from None
