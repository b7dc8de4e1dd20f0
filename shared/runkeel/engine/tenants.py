"""How a worker looks a tenant up, in a mapping or with a function that may be async.

The scheduler, and a command inside its transaction, cannot wait for a function. So they `find` what
is known at once. Whoever has to decide by the answer first waits for a fresh one, holding nothing:
intake and the ticker for a moment, and a run that is about to call its model until there is one.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Iterable, Mapping
from typing import Any, NamedTuple

from runkeel.definitions.tenant import Tenant, TenantSource
from runkeel.engine.threads import Threads, users_code
from runkeel.logs import error_fields, log

_REMEMBER_SECONDS = 10
_TIMEOUT_SECONDS = 5
# Every command waits behind intake, a `cancel` too.
_BRIEF_WAIT_SECONDS = 1

# Every tenant, in a module that declares none.
_UNLIMITED = Tenant()
# Stands in for a tenant while the lookup is down. Its runs are stored, and call no model.
UNAVAILABLE = Tenant(max_concurrency=1)


class _Remembered(NamedTuple):
    """The function's last answer for a tenant, and when it was last asked."""

    tenant: Tenant
    asked_at: float


class _Lookup(NamedTuple):
    """A call of an async function that is under way."""

    task: asyncio.Task[Tenant | None]
    began_at: float


class Tenants:
    """A module's `tenants` as one lookup, whether it is a mapping, a function or absent.

    An answer is the tenant, None if there is none, or `UNAVAILABLE` if that cannot be told.
    """

    def __init__(self, source: TenantSource, threads: Threads) -> None:
        self._source = source
        self._threads = threads
        self._remembered: dict[str, _Remembered] = {}
        # The names that were lately not found. Only `find` trusts this, since a tenant may be new.
        self._unknown: set[str] = set()
        self._under_way: dict[str, _Lookup] = {}

    def find(self, name: str) -> Tenant | None:
        """Return the answer that can be had at once. An async function is asked meanwhile."""
        if name in self._unknown:
            return None
        answer = self._answer_or_lookup(name)
        if not isinstance(answer, _Lookup):
            return answer
        # An answer serves while it is being renewed. One from long ago may have too high a limit.
        return self._remembered_within(name, _REMEMBER_SECONDS + _TIMEOUT_SECONDS) or UNAVAILABLE

    async def look_up(self, name: str) -> Tenant | None:
        """Return a fresh answer."""
        answer = self._answer_or_lookup(name)
        return await asyncio.shield(answer.task) if isinstance(answer, _Lookup) else answer

    async def refresh(self, names: Iterable[str]) -> None:
        """Give `find` fresh answers, as far as they come soon. No lookup is waited for twice."""
        answers = [self._answer_or_lookup(name) for name in set(names)]
        if lookups := [answer for answer in answers if isinstance(answer, _Lookup)]:
            until = max(lookup.began_at for lookup in lookups) + _BRIEF_WAIT_SECONDS
            if (seconds := until - time.monotonic()) > 0:
                await asyncio.wait([lookup.task for lookup in lookups], timeout=seconds)

    async def close(self) -> None:
        tasks = [lookup.task for lookup in self._under_way.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _answer_or_lookup(self, name: str) -> Tenant | _Lookup | None:
        if self._source is None:
            return _UNLIMITED
        if isinstance(self._source, Mapping):
            return self._source.get(name)
        if known := self._remembered_within(name, _REMEMBER_SECONDS) or self._under_way.get(name):
            return known
        self._unknown.discard(name)
        try:
            with users_code():
                answer = self._source(name)
        except Exception as error:
            return self._record_failure(name, error)
        if not inspect.isawaitable(answer):
            return self._record(name, answer)
        task = asyncio.create_task(self._wait_for(name, answer))
        task.add_done_callback(lambda _: self._under_way.pop(name))
        self._under_way[name] = _Lookup(task, began_at=time.monotonic())
        return self._under_way[name]

    def _remembered_within(self, name: str, seconds: float) -> Tenant | None:
        remembered = self._remembered.get(name)
        is_recent = remembered and time.monotonic() - remembered.asked_at < seconds
        return remembered.tenant if remembered and is_recent else None

    async def _wait_for(self, name: str, pending: Awaitable[Any]) -> Tenant | None:
        async def answer() -> Any:
            return await pending

        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return self._record(name, await self._threads.call(answer))
        except Exception as error:
            return self._record_failure(name, error)

    def _record(self, name: str, answer: object) -> Tenant | None:
        if isinstance(answer, Tenant):
            self._remembered[name] = _Remembered(answer, asked_at=time.monotonic())
            return answer
        self._remembered.pop(name, None)
        self._unknown.add(name)
        asyncio.get_running_loop().call_later(_REMEMBER_SECONDS, self._unknown.discard, name)
        return None

    def _record_failure(self, name: str, error: Exception) -> Tenant | None:
        if isinstance(error, KeyError):
            return self._record(name, None)
        log.error("the tenants function failed", tenant=name, **error_fields(error))
        remembered = self._remembered.get(name)
        # A lookup that is down must not end the runs of a tenant that it knew a moment ago.
        return self._record(name, remembered.tenant) if remembered else UNAVAILABLE
