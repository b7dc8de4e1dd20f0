"""The route that streams a run's events and live messages."""

import asyncio
from typing import Annotated

from fastapi import Header, Request, Response

from runkeel import Rejected
from runkeel.backoff import Backoff
from runkeel.client.run_stream import RunStream
from runkeel.core.wire.fields import Id
from runkeel_gateway.access import Access, Admitted
from runkeel_gateway.routing import TenantQuery, WaitSeconds, new_router
from runkeel_gateway.streams import Events, EventStream, server_sent
from runkeel_gateway.views import own_event

router = new_router()

# The id of `run.finished`. A browser comes back after any stream, and only a 204 stops it.
_END = "end"


@router.get(
    "/runs/{run_id:path}/events",
    response_class=Response,
    responses={
        200: {"description": "CloudEvents.", "content": {"text/event-stream": {}}},
        204: {"description": "The reader has had `run.finished`."},
    },
)
async def stream_events(
    run_id: Id,
    request: Request,
    access: Admitted,
    tenant: TenantQuery = None,
    wait: WaitSeconds = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    """Stream what a run has said and done so far, and then the rest, up to `run.finished`.

    `wait` is how long a run may take to appear, since its command may still be on the broker.
    """
    tenant, seconds = access.tenant(tenant), access.seconds_to_wait(wait)
    access.hold_stream()
    async with access.while_let_in(request):
        await _require_run_within(seconds, access, tenant, run_id)
    if last_event_id == _END:
        return Response(status_code=204)
    following = access.client.follow(run_id, tenant=tenant, after=last_event_id)
    # It is entered before the response begins, so that an outage is still a 503.
    stream = await access.until_sent.enter_async_context(following)
    return EventStream(access, _shown_events(access, stream))


async def _require_run_within(seconds: float, access: Access, tenant: str, run_id: str) -> None:
    clock = asyncio.get_running_loop().time
    give_up_at = clock() + seconds
    looks = Backoff(first=0.01, longest=0.5)
    while True:
        try:
            await access.require_run(tenant, run_id)
            return
        except Rejected:
            if clock() >= give_up_at:
                raise
        await looks.sleep()


async def _shown_events(access: Access, stream: RunStream) -> Events:
    is_end_user = access.user.is_end_user
    async for event in stream:
        shown = own_event(event) if is_end_user else event.model_dump(exclude_unset=True)
        if shown is not None:
            position = _END if event.name == "run.finished" else stream.position
            yield server_sent(shown, name=event.name, id=position)
