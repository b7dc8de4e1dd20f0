"""The route itself, and how its events are framed."""

from ag_ui.core import BaseEvent, RunAgentInput, RunErrorEvent
from fastapi import Request, Response
from sse_starlette import ServerSentEvent

from runkeel.core.wire.fields import Id
from runkeel_gateway import openapi
from runkeel_gateway.access import Admitted
from runkeel_gateway.ag_ui.exchange import Exchange
from runkeel_gateway.ag_ui.request import read_input
from runkeel_gateway.bodies import read_json
from runkeel_gateway.errors import Problem
from runkeel_gateway.routing import TenantQuery, new_router
from runkeel_gateway.streams import EventStream, server_sent

router = new_router()


@router.post(
    "/agents/{name:path}/ag-ui",
    response_class=Response,
    responses={200: {"description": "AG-UI events.", "content": {"text/event-stream": {}}}},
    openapi_extra=openapi.json_body(RunAgentInput),
)
async def ag_ui(
    name: Id, request: Request, access: Admitted, tenant: TenantQuery = None
) -> EventStream:
    """Talk to an agent in AG-UI 1.0. A thread is a session. Only the newest message is taken."""
    access.require_agent(name)
    access.hold_stream()
    given = read_input(await read_json(request, access))
    exchange = Exchange(access, access.tenant(tenant), name, given)
    async with access.while_let_in(request):
        await exchange.begin()
    return EventStream(access, (_framed(event) async for event in exchange.events()), _run_error)


def _framed(event: BaseEvent) -> ServerSentEvent:
    return server_sent(event.model_dump(mode="json", by_alias=True))


def _run_error(problem: Problem) -> ServerSentEvent:
    return _framed(RunErrorEvent(message=problem.message, code=problem.code))
