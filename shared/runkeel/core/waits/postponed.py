"""What a sleep and a deferred result have in common."""

from abc import abstractmethod
from dataclasses import dataclass

from runkeel.core.entries import CallEntry
from runkeel.core.waits.base import CallResult, Decision, Wait


@dataclass(frozen=True, kw_only=True)
class PostponedResult(Wait):
    """A wait that a tool has returned in place of its result.

    The tool has already run, so a deploy that changes or removes it leaves the wait as it is. No
    person is asked, so the wait has no row in `waits`, and is in nobody's inbox.
    """

    command = None

    has_effect: bool  # False for a `read`.

    def result_of(self, decision: Decision) -> CallResult | None:
        raise AssertionError(f"no decision names a {self.noun}")

    @abstractmethod
    def after_expiry(self, call_id: str) -> CallEntry:
        """Return what becomes of the call when the wait's time has come."""

    @abstractmethod
    def after_stop(self, call_id: str) -> CallEntry:
        """Return what becomes of the call if its run ends first."""
