"""The page that says why a request failed."""

import re
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runkeel import RunkeelError
from runkeel.logs import log
from runkeel.store.schema import Denied, Unreachable
from runkeel.users import BadUsersFile
from runkeel_console.context import MAX_FORM_BYTES
from runkeel_console.rendering import render

# The fields of a form that hold a person's own words.
_TYPED_FIELD = re.compile(r"comment|reason|field\d+(\.other)?")
# For the errors that Starlette raises with no more than their name.
_DETAILS = {
    HTTPStatus.NOT_FOUND: "The console has no page at this address.",
    HTTPStatus.METHOD_NOT_ALLOWED: "This address is for a form, or for a page, but not for both.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: (
        f"The form is over {MAX_FORM_BYTES // 2**20} MiB, so nothing was sent."
    ),
}


async def show_error(request: Request, error: Exception) -> Response:
    """Name the cause. If a form failed, also give back what was typed in it."""
    status, detail = _explain(error)
    form: dict[str, str] = getattr(request.state, "form", {})
    return render(
        "error.html",
        status,
        ctx=getattr(request.state, "ctx", None),
        title=HTTPStatus(status).phrase.capitalize(),
        detail=detail,
        typed=[text for name, text in form.items() if _TYPED_FIELD.fullmatch(name) and text],
    )


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            status = HTTPStatus(error.status_code)
            is_bare = error.detail in (status.phrase, "Content Too Large")
            return status, _DETAILS.get(status, "") if is_bare else error.detail
        case Unreachable():
            log.error(error.trouble.value, error=str(error))
            return 503, f"Try again in a moment: {error.trouble.value}."
        case Denied():
            log.error("the console lacks a right in the database", error=str(error))
            return 503, "The console lacks a right in the database. Its log says which."
        case BadUsersFile():
            log.error("nobody can use the console", error=str(error))
            return 503, "The users file cannot be read. The console's log says why."
        case RunkeelError():
            return 400, str(error)
    return 500, "The console met a fault. Its log has the details."
