"""Noticing that an MCP server's HTTP layer refused a request, so that nothing happened.

The SDK reports such a reply as an internal error, which may have come after the work was done.
In the newest protocol a call can take several rounds, and only a refusal of the first counts.
"""

import json
from typing import Any

import httpx2
from mcp import MCPError, types
from mcp.client import MCPMessage, SendNext

from runkeel.core.jsontext import Json
from runkeel.models.stated_waits import stated_wait

# 404 is the SDK's to read, as a lost session or an unknown method. 409 may mean "still at work".
_REFUSALS = {400, 401, 402, 403, 405, 406, 407, 408, 410, 413, 415, 421, 422, 429, 431}
_SESSION_HEADER = "mcp-session-id"


class Refused(httpx2.RequestError):
    """A request was turned away unread. The SDK passes this on as the cause of its own error.

    Its text leaves out the reply's body, which may hold a secret, because the SDK may log it.
    """

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"HTTP {response.status_code}", request=response.request)
        self.status = response.status_code
        self.body = response.text
        self.retry_after = stated_wait(response.headers, {}, "", self.status)
        # Many servers answer 400, and not 404, for a session that they no longer have.
        may_be_lost_session = self.status == 400 and _SESSION_HEADER in response.request.headers
        self.may_pass = may_be_lost_session or self.status in (408, 429)


def refusal_behind(error: BaseException) -> Refused | None:
    """Return the refusal that an error of the SDK reports, if it reports one."""
    return error.__cause__ if isinstance(error.__cause__, Refused) else None


async def raise_if_refused(response: httpx2.Response) -> None:
    """Raise `Refused` for a refusal. This is a response hook of the HTTP client."""
    if response.status_code not in _REFUSALS or not _starts_work(response.request):
        return
    await response.aread()
    if response.status_code == 400 and _is_answer(response):
        return
    raise Refused(response)


async def doubt_later_refusals(message: MCPMessage, call_next: SendNext) -> Json:
    """Report any error of a call's later round as an internal one. This is the SDK's middleware."""
    try:
        return await call_next(message)
    except MCPError as error:
        if _is_later_round(message.params):
            raise MCPError(types.INTERNAL_ERROR, error.message) from None
        raise


def _is_later_round(params: Any) -> bool:
    match params:
        case {"requestState": _} | {"inputResponses": _}:
            return True
    return False


def _starts_work(request: httpx2.Request) -> bool:
    """Return whether a request is the first of its exchange. A later one comes after some work."""
    match _as_json(request.content):
        case {"method": "server/discover"}:
            return False  # Older servers refuse it in many ways, and the SDK then goes on.
        case {"params": params} if _is_later_round(params):
            return False
        case {"method": _, "id": _}:
            return True
    return False


def _is_answer(response: httpx2.Response) -> bool:
    """Return whether the body is the server's own error for this request, with a code to read."""
    match _as_json(response.content):
        case {"jsonrpc": _, "error": _, "id": request_id}:
            return bool(request_id == _as_json(response.request.content)["id"])
    return False


def _as_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        return None
