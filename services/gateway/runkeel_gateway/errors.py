"""The one shape of an error, and how each exception becomes one."""

import http.client
import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from runkeel.errors import InvalidQuery, RunkeelError
from runkeel.logs import error_fields, log
from runkeel.messages.reading import Rejected
from runkeel.store.schema import Unreachable
from runkeel.users import BadUsersFile

# The codes of `command.rejected`, and then the gateway's own. Any `unknown_...` is a 404.
_STATUS_OF_CODE = {
    "invalid_command": HTTPStatus.UNPROCESSABLE_ENTITY,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "not_allowed": HTTPStatus.FORBIDDEN,
    "internal_error": HTTPStatus.INTERNAL_SERVER_ERROR,
    "invalid_request": HTTPStatus.UNPROCESSABLE_ENTITY,
    "unauthorized": HTTPStatus.UNAUTHORIZED,
    "too_slow": HTTPStatus.REQUEST_TIMEOUT,
    "unsupported_media_type": HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    "too_many_streams": HTTPStatus.TOO_MANY_REQUESTS,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
}
_HEADERS_OF_CODE = {
    "unauthorized": {"www-authenticate": "Bearer"},
    "too_many_streams": {"retry-after": "1"},
    "unavailable": {"retry-after": "1"},
}


class Problem(BaseModel):
    """Why a request was refused. `code` is for programs, and `message` is for people."""

    code: str
    message: str


class ErrorBody(BaseModel):
    """The body of every response that is an error."""

    error: Problem


class JsonResponse(JSONResponse):
    """JSON in ASCII, which can hold any text that a run can, and which nothing may cache."""

    def __init__(
        self, content: Any, status_code: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        protections = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
        super().__init__(content, status_code, {**protections, **(headers or {})})

    def render(self, content: Any) -> bytes:
        # pydantic's own writer refuses a lone surrogate.
        plain = content.model_dump() if isinstance(content, BaseModel) else content
        return json.dumps(plain, separators=(",", ":"), default=to_jsonable_python).encode()


def unknown(noun: str, field: str) -> Rejected:
    """Return the refusal that is the same for what does not exist and for what is another's."""
    return Rejected(f"unknown_{noun}", f"{field}: there is no such {noun}, or it is not yours")


def problem_of(error: Exception) -> Problem:
    """Return what a user may be told of an exception. The rest, such as an address, is logged."""
    match error:
        case Rejected():
            return Problem(code=error.code, message=error.message)
        case InvalidQuery():
            return Problem(code="invalid_request", message=str(error))
        case RequestValidationError():
            causes = [f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()]
            message = "; ".join(causes).replace("Value error, ", "")
            return Problem(code="invalid_request", message=message)
        case HTTPException():
            phrase = http.client.responses.get(error.status_code, "refused")
            return Problem(code=phrase.lower().replace(" ", "_"), message=str(error.detail))
        case RunkeelError():
            log.error("a request could not be served", error=str(error))
            return Problem(code="unavailable", message=f"{_what_is_away(error)}: try again soon")
    log.error("a request met a fault", **error_fields(error))
    return Problem(code="internal_error", message="the gateway met a fault; its log says where")


def error_response(error: Exception) -> JsonResponse:
    problem = problem_of(error)
    body = ErrorBody(error=problem)
    if isinstance(error, HTTPException):
        return JsonResponse(body, error.status_code, error.headers)
    otherwise = HTTPStatus.NOT_FOUND if problem.code.startswith("unknown_") else HTTPStatus.CONFLICT
    status = _STATUS_OF_CODE.get(problem.code, otherwise)
    return JsonResponse(body, status, _HEADERS_OF_CODE.get(problem.code))


def _what_is_away(error: RunkeelError) -> str:
    if isinstance(error, BadUsersFile):
        return "the users file cannot be used"
    if isinstance(error, Unreachable):
        return error.trouble.value
    return "the broker or the database cannot be used"
