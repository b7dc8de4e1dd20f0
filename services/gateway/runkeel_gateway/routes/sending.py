"""The routes that send a command."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Path, Request
from pydantic import BaseModel

from runkeel import Rejected, RunFinished
from runkeel.core.jsontext import Json
from runkeel.messages.catalog import COMMAND_MODELS, RunCommand
from runkeel_gateway import commands, openapi
from runkeel_gateway.access import Access, Admitted
from runkeel_gateway.bodies import read_json
from runkeel_gateway.errors import JsonResponse
from runkeel_gateway.routing import WaitSeconds, new_router
from runkeel_gateway.views import OwnResult

router = new_router()

_OTHER_COMMANDS = {name: model for name, model in COMMAND_MODELS.items() if model is not RunCommand}


class Sent(BaseModel, use_attribute_docstrings=True):
    """The broker has the command."""

    tenant: str
    run_id: str | None
    """The run that it is about. After a `retry`, the new one."""
    confirmed: bool
    """Whether it has taken effect. If not, it still may, and sending it again is harmless."""
    data: Json = {}
    """Of the event that answered it, if one did. An end user gets none."""


@router.post(
    "/runs",
    status_code=202,
    response_model=Sent,
    responses={200: {"model": RunFinished | OwnResult, "description": "The run has ended."}},
    openapi_extra=openapi.request_body(openapi.schema_of(RunCommand, optional=("run_id",))),
)
async def start_run(request: Request, access: Admitted, wait: WaitSeconds = None) -> JsonResponse:
    """Start a run, and with `wait` await its end. The same request again starts nothing."""
    checked = await _check(request, access, RunCommand.name, wait)
    clock = asyncio.get_running_loop().time
    give_up_at = clock() + (wait or 0)
    async with access.while_let_in(request):
        answer = await commands.send(access, checked, wait)
        # Until a worker has confirmed the command, a run with this id may be someone else's.
        if wait and answer is not None:
            with suppress(TimeoutError):
                result = await access.client.result(
                    checked.fields["run_id"],
                    tenant=checked.command.tenant,
                    timeout=give_up_at - clock(),
                )
                return JsonResponse(_result_for(access, result))
    return JsonResponse(_sent(checked, confirmed=answer is not None), 202)


@router.post(
    "/commands/{name}",
    status_code=202,
    response_model=Sent,
    responses={200: {"model": Sent, "description": "It took effect within `wait`."}},
    openapi_extra=openapi.request_body(
        {
            "anyOf": [
                openapi.schema_of(model, optional=("by", "new_run_id"))
                for model in _OTHER_COMMANDS.values()
            ]
        }
    ),
)
async def send_command(
    name: Annotated[str, Path(json_schema_extra={"enum": [*_OTHER_COMMANDS]})],
    request: Request,
    access: Admitted,
    wait: WaitSeconds = None,
) -> JsonResponse:
    """Send any command other than `run`. Its `by` is the user's name."""
    if name not in _OTHER_COMMANDS:
        raise Rejected("unknown_command", f"the command is one of: {', '.join(_OTHER_COMMANDS)}")
    checked = await _check(request, access, name, wait)
    async with access.while_let_in(request):
        answer = await commands.send(access, checked, wait)
    sent = _sent(checked, confirmed=answer is not None)
    if answer and not access.user.is_end_user:
        sent.data = answer
    return JsonResponse(sent, 200 if wait and sent.confirmed else 202)


async def _check(
    request: Request, access: Access, name: str, wait: float | None
) -> commands.CheckedCommand:
    """Return the command in a request's body. One that is to be awaited counts as a stream."""
    if wait:
        access.hold_stream()
    return await commands.check(access, name, await read_json(request, access))


def _sent(checked: commands.CheckedCommand, *, confirmed: bool) -> Sent:
    command = checked.command
    return Sent(tenant=command.tenant, run_id=command.answered_under, confirmed=confirmed)


def _result_for(access: Access, result: RunFinished) -> OwnResult | Json:
    if access.user.is_end_user:
        return OwnResult.model_validate(result)
    return result.model_dump(exclude_unset=True)
