"""The client's methods for listening to events."""

from contextlib import AbstractAsyncContextManager
from typing import overload

from runkeel.client.base import ClientBase
from runkeel.client.durable import DurableEvents, bookmark_for
from runkeel.client.listening import Events, Topic


class EventMethods(ClientBase):
    """The part of `Client` that listens, from now on or under a durable name."""

    @overload
    def events(
        self, run_id: str | None = None, *, tenant: str | None = None, durable: None = None
    ) -> AbstractAsyncContextManager[Events]: ...

    @overload
    def events(
        self, run_id: str | None = None, *, tenant: str | None = None, durable: str
    ) -> AbstractAsyncContextManager[DurableEvents]: ...

    def events(
        self, run_id: str | None = None, *, tenant: str | None = None, durable: str | None = None
    ) -> AbstractAsyncContextManager[Events | DurableEvents]:
        """The events from now on, of one run or of the tenant. The tenant `*` means all.

        Args:
            durable: A name under which the broker keeps these events while nobody listens. With
                it they are `DurableEvents`, which go on from the first that was not handled.
        """
        topic = self._topic(tenant, run_id)
        if durable is None:
            return self._events(*topic)
        self._require_open()
        return self._durable_listeners.to(bookmark_for(durable, topic), topic)

    async def remove_durable(
        self, name: str, *, run_id: str | None = None, tenant: str | None = None
    ) -> None:
        """Stop keeping events for a durable name. Give the `run_id` and `tenant` that it had."""
        self._require_open()
        bookmark = bookmark_for(name, self._topic(tenant, run_id))
        await self._connections.broker.remove_bookmark(bookmark)

    def _topic(self, tenant: str | None, run_id: str | None) -> Topic:
        return Topic(None if tenant == "*" else self._tenant_or_own(tenant), run_id)
