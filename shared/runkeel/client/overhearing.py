"""A run's text deltas as they arrive, for a reader that shows the record by other means."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from runkeel.client.base import ClientBase
from runkeel.messages.events import Event
from runkeel.messages.live import TextDelta


def overhearing_text(
    client: ClientBase, tenant: str, run_id: str, token: str, hear: Callable[[TextDelta], None]
) -> AbstractAsyncContextManager[None]:
    """Pass each delta to `hear` while the block lasts. Any may be missing, stale or repeated."""

    def offer(message: Event) -> None:
        if message.name == TextDelta.event_name:
            hear(TextDelta.model_validate(message.data))

    return client._live_listening.to(tenant, run_id, token, offer)
