"""The navigation: four sections in the top bar, and under it a tab for each page of one section.

A template names its page with `{% set section = "Runs" %}`. The page of one run, or of one
schedule, names the list that leads to it.
"""

from typing import NamedTuple


class Tab(NamedTuple):
    """A page that the navigation leads to."""

    name: str
    path: str


# A section's link leads to its first page. A phone has room for four sections of four tabs.
SECTIONS: dict[str, list[Tab]] = {
    "Inbox": [
        Tab("Inbox", "/"),
    ],
    "Runs": [
        Tab("Runs", "/runs"),
        Tab("Conversations", "/sessions"),
        Tab("Batches", "/batches"),
    ],
    "Overview": [
        Tab("Overview", "/overview"),
        Tab("Spend", "/spend"),
        Tab("Versions", "/versions"),
    ],
    "Operations": [
        Tab("Pauses", "/pauses"),
        Tab("Schedules", "/schedules"),
        Tab("Deferred", "/deferred"),
        Tab("Endpoints", "/endpoints"),
    ],
}
# From one of these pages, a tab leads on with the same tenant chosen.
PATHS = {tab.path for tabs in SECTIONS.values() for tab in tabs}


def section_of(page: str | None) -> str | None:
    """Return the name of the section that has a page, or None for a page outside them all."""
    for section, tabs in SECTIONS.items():
        if any(tab.name == page for tab in tabs):
            return section
    return None
