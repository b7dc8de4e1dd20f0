"""The breaker that stops a worker's calls to a model whose provider is down."""

from collections.abc import Callable
from typing import NamedTuple

from runkeel.backoff import Backoff
from runkeel.core.entries import Outage
from runkeel.core.jsontext import digest
from runkeel.core.times import SECOND, timestamp
from runkeel.logs import log

# The breaker opens when this many different runs have failed with no reply in between. One run
# that keeps failing may have a request which the provider cannot handle. A lost call, which may
# have been billed, costs money to repeat, so fewer of those are enough.
_FAILED_RUNS_TO_OPEN = 5
_LOST_RUNS_TO_OPEN = 2

_PAUSES = Backoff(first=0.5, longest=10)
PAUSES_AFTER_LOST_CALLS = Backoff(first=1, longest=600)
# With no run left to probe it, nobody would learn that the endpoint is back.
_FORGET_AFTER = 1800 * SECOND


class EndpointName(NamedTuple):
    """What people know an endpoint by. It holds no path or query, which could hold a secret."""

    model: str
    address: str

    def __str__(self) -> str:
        return f"{self.model} at {self.address}"


def endpoint_id(url: str, model: str) -> str:
    """Return a name for an endpoint that is the same on every worker, and is safe to store."""
    url_without_credentials = url.rpartition("@")[2]
    return digest([url_without_credentials, model])[:12]


class Breaker:
    """Whether one model at one URL is down, as far as this worker knows.

    While the breaker is *closed* every call is made. Once it is *open*, one call at a time is let
    through as a *probe*, with a growing pause after each that fails. Any reply closes it again.
    """

    def __init__(self, line: str, name: EndpointName, clock: Callable[[], int]) -> None:
        self.name = name
        self.line = line
        self._clock = clock
        self._replied_at = 0
        self._latest_answered_call = 0  # When it began.

        # About the failures since the last reply.
        self._failing_since: int | None = None
        self._failures = 0
        self._failed_runs: set[int] = set()
        self._lost_runs: set[int] = set()
        self._is_open = False
        self._failed_probes = 0
        self._is_probing = False
        self.next_call_at = 0  # While it is open, no probe is sent before this time.

    @property
    def outage(self) -> Outage | None:
        """The outage for which the breaker is open, or None if it is closed."""
        self._forget_if_stale()
        return self._as_outage() if self._is_open else None

    @property
    def costly_outage(self) -> Outage | None:
        """The outage that may have used up a budget, as one lost call can before it opens."""
        return self.outage or (self._as_outage() if self._lost_runs else None)

    @property
    def down_since(self) -> int | None:
        """Since when the endpoint has been down, or None if it is not.

        A lone run cannot open the breaker, but its failures are reported once there are enough.
        """
        self._forget_if_stale()
        is_down = self._is_open or self._failures >= _FAILED_RUNS_TO_OPEN
        return self._failing_since if is_down else None

    @property
    def seconds_down(self) -> float:
        """How long the endpoint has been down, or 0."""
        since = self.down_since
        return 0 if since is None else (self._clock() - since) / SECOND

    @property
    def room(self) -> int | None:
        """How many more calls may be made now, or None for any number."""
        if self.outage is None:
            return None
        return 0 if self._is_probing or self._clock() < self.next_call_at else 1

    def has_answered_a_call_begun_after(self, time: int) -> bool:
        return self._latest_answered_call > time

    def learn_of(self, outage: Outage, seen_at: int) -> None:
        """Open for an outage that a run has met elsewhere, unless a reply has come since.

        Otherwise each new worker would pay for as many lost calls as it has slots.
        """
        if self._is_open or self._replied_at > seen_at or outage.endpoint != str(self.name):
            return
        self._failing_since = max(outage.since, self._replied_at)
        self.next_call_at = self._clock()
        self._open()

    def enter(self) -> bool:
        """Count a call that is about to be made, and return whether it is the probe."""
        self._is_probing |= self._is_open
        return self._is_open

    def end_probe(self) -> None:
        self._is_probing = False

    def record_reply(self, began_at: int) -> None:
        if self._is_open:
            log.info("a model is back", endpoint=str(self.name), down_seconds=self.seconds_down)
        self._replied_at = self._clock()
        self._latest_answered_call = max(self._latest_answered_call, began_at)
        if self._failing_since is not None:
            self._close()

    def record_failure(
        self, run: int, began_at: int, *, is_probe: bool, is_lost: bool, retry_after: float | None
    ) -> Outage:
        """Count a call that failed as calls do in an outage, and return what is known of that."""
        self._forget_if_stale()
        if self.has_answered_a_call_begun_after(began_at):
            # The model worked while this call was out, so only later calls can show it to be down.
            return self.outage or Outage(endpoint=str(self.name), since=self._replied_at)
        if self._failing_since is None:
            self._failing_since = max(began_at, self._replied_at)
        self._failures += 1
        if is_probe or not self._is_open:
            pauses = PAUSES_AFTER_LOST_CALLS if is_lost else _PAUSES
            pause = max(pauses.pause_after(self._failed_probes), retry_after or 0)
            self.next_call_at = self._clock() + int(pause * SECOND)
        if self._is_open:
            self._failed_probes += is_probe
            return self._as_outage()

        self._failed_runs.add(run)
        if is_lost:
            self._lost_runs.add(run)
        enough_have_failed = len(self._failed_runs) >= _FAILED_RUNS_TO_OPEN
        if enough_have_failed or len(self._lost_runs) >= _LOST_RUNS_TO_OPEN:
            self._open()
        return self._as_outage()

    def _as_outage(self) -> Outage:
        assert self._failing_since is not None
        return Outage(endpoint=str(self.name), since=self._failing_since)

    def _open(self) -> None:
        self._is_open = True
        since = timestamp(self._as_outage().since)
        log.warning("a model is down", endpoint=str(self.name), since=since)

    def _close(self) -> None:
        self._is_open = False
        self._failing_since = None
        self._failures = self._failed_probes = self.next_call_at = 0
        self._failed_runs.clear()
        self._lost_runs.clear()

    def _forget_if_stale(self) -> None:
        is_idle = self._failing_since is not None and not self._is_probing
        if is_idle and self._clock() - self.next_call_at > _FORGET_AFTER:
            self._close()
