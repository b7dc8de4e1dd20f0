"""One HTTP call, and what its ending says about its effect."""

import asyncio
import ssl
from functools import cache
from urllib.parse import unquote

import httpx2

from runkeel.definitions.context import Retryable, ToolError
from runkeel.definitions.tool import Tool
from runkeel.toolkits.http_route import Request
from runkeel.toolkits.secrets import Mask

_MAX_REDIRECTS = 3
_ERROR_CHARS = 2000
_CUT = "\n[Cut: the rest of the reply is left out.]"
_TEXT_TYPES = ("text/", "json", "xml", "yaml", "urlencoded", "javascript")


class ServerError(Exception):
    """The request arrived, and the reply does not say that it had no effect."""


async def exchange(
    tool: Tool, base_url: str, request: Request, headers: dict[str, str], mask: Mask
) -> str:
    # A client for each call: no cookie passes between tenants, and no write is sent down an idle
    # connection that the server has closed, which would make its outcome unknown.
    client = httpx2.AsyncClient(
        verify=await asyncio.to_thread(_trust),
        timeout=httpx2.Timeout(None, connect=tool.seconds / 3),
    )
    if request.body is not None:
        client.headers["Content-Type"] = "application/json"
    client.headers.update(headers)
    outgoing = client.build_request(request.method, base_url + request.target, content=request.body)
    try:
        async with client:
            response = await client.send(outgoing, stream=True)
            for _ in range(_MAX_REDIRECTS):
                onward = response.next_request
                if tool.effect != "read" or onward is None or not _within(base_url, onward.url):
                    break
                await response.aclose()
                response = await client.send(onward, stream=True)
            return await _outcome(tool, response, mask)
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise Retryable(f"the service cannot be reached ({type(error).__name__})") from None


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _within(base_url: str, url: httpx2.URL) -> bool:
    inside = f"{url.copy_with(query=None, fragment=None)}/".startswith(
        f"{str(httpx2.URL(base_url)).rstrip('/')}/"
    )
    return inside and ".." not in unquote(url.path)


async def _outcome(tool: Tool, response: httpx2.Response, mask: Mask) -> str:
    status, changes = response.status_code, tool.effect != "read"
    if response.is_success:
        try:
            text = await _text(response, tool.max_result_chars, mask)
        except httpx2.RequestError:
            if not changes:
                raise
            return f"[HTTP {status}: done, but the rest of the reply was lost]"
        return text or f"[HTTP {status}, no content]"
    if changes and status == 303:
        return mask(f"[HTTP 303: done. See {response.headers.get('location', 'elsewhere')}]")
    # Many servers answer a finished POST with 302. Under a key, 409 means "still at work on it".
    if changes and (status >= 500 or status == 302 or (status, tool.effect) == (409, "idempotent")):
        raise ServerError(status)
    if status < 400:
        raise ToolError(f"HTTP {status}: the redirect was not followed")
    told = f"HTTP {status}: {await _text(response, _ERROR_CHARS, mask)}"
    raise Retryable(told) if status >= 500 or status in (408, 429) else ToolError(told)


async def _text(response: httpx2.Response, limit: int, mask: Mask) -> str:
    kind = response.headers.get("content-type", "text/plain").partition(";")[0].lower()
    if not any(mark in kind for mark in _TEXT_TYPES):
        return mask(f"[HTTP {response.status_code}: the reply is {kind}, not text]")
    text = ""
    async for piece in response.aiter_text():
        text += piece
        if len(text) > limit + mask.longest:  # A secret that straddles the limit is read whole.
            break
    text = mask(text)
    return text if len(text) <= limit else text[: max(limit - len(_CUT), 0)] + _CUT
