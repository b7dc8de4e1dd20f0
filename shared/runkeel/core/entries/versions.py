"""Entries about the version of its agent that a run has."""

from runkeel.core.entries.base import Entry, stored_as


@stored_as("versioned", added_in=2)
class VersionChosen(Entry):
    """A run whose request named no version is about to start, and gets one."""

    agent_version: str
    is_the_sessions: bool = False  # Otherwise it follows from the worker's shares.


@stored_as("moved", added_in=2)
class VersionMoved(Entry):
    """No worker serves the run's version any more, so it goes on under another."""

    previous: str | None = None
    agent_version: str | None = None
