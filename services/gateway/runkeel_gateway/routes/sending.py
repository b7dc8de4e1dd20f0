"""The routes that send a command."""

from fastapi import Request

from runkeel_gateway import commands
from runkeel_gateway.access import Admitted
from runkeel_gateway.bodies import read_json
from runkeel_gateway.errors import JsonResponse
from runkeel_gateway.routing import new_router

router = new_router()


@router.post("/runs", status_code=202)
async def start_run(request: Request, access: Admitted) -> JsonResponse:
    """Start a run. The same request again starts nothing."""
    command = await commands.start_run(access, await read_json(request, access.limits))
    return JsonResponse({"tenant": command.tenant, "run_id": command.run_id}, 202)
