"""Making the HTTP request of one tool call, and telling from the response what happened.

`ToolError` and `Retryable` both promise that the call had no effect. Any other exception leaves
that unknown.
"""

import asyncio
import ssl
from functools import cache
from urllib.parse import unquote

import httpx2

from runkeel.definitions.context import Retryable, ToolError
from runkeel.definitions.tool import Tool
from runkeel.masking import SecretMask
from runkeel.models.stated_waits import stated_wait
from runkeel.toolkits.http_route import Request

_MAX_REDIRECTS = 3
_ERROR_CHARS = 2000
_CUT = "\n[Cut: the rest of the reply is left out.]"
_TEXT_TYPES = ("text/", "json", "xml", "yaml", "urlencoded", "javascript")


class ServerError(Exception):
    """Raised when the request arrived, and the reply does not say that it had no effect."""


async def exchange(
    tool: Tool, base_url: str, request: Request, headers: dict[str, str], mask: SecretMask
) -> str:
    """Send the request, and return the text for the model."""
    # A client for each call: no cookie passes between tenants, and no write is sent down an idle
    # connection that the server has closed, which would make its outcome unknown.
    client = httpx2.AsyncClient(
        verify=await asyncio.to_thread(_ssl_context),
        timeout=httpx2.Timeout(None, connect=tool.seconds / 3),
    )
    if request.body is not None:
        client.headers["Content-Type"] = "application/json"
    client.headers.update(headers)
    outgoing = client.build_request(request.method, base_url + request.target, content=request.body)
    try:
        async with client:
            response = await client.send(outgoing, stream=True)
            # Only a read follows redirects, and only within the service.
            for _ in range(_MAX_REDIRECTS):
                redirected = response.next_request
                if (
                    tool.effect != "read"
                    or redirected is None
                    or not _is_under(base_url, redirected.url)
                ):
                    break
                await response.aclose()
                response = await client.send(redirected, stream=True)
            return await _result_of(tool, response, mask)
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise Retryable(f"the service cannot be reached ({type(error).__name__})") from None


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _is_under(base_url: str, url: httpx2.URL) -> bool:
    base = str(httpx2.URL(base_url)).rstrip("/")
    target = url.copy_with(query=None, fragment=None)
    return f"{target}/".startswith(f"{base}/") and ".." not in unquote(url.path)


async def _result_of(tool: Tool, response: httpx2.Response, mask: SecretMask) -> str:
    status = response.status_code
    has_effect = tool.effect != "read"
    if response.is_success:
        try:
            text = await _read_text(response, tool.max_result_chars, mask)
        except httpx2.RequestError:
            if not has_effect:
                raise
            return f"[HTTP {status}: done, but the rest of the reply was lost]"
        return text or f"[HTTP {status}, no content]"
    if has_effect and status == 303:
        location = response.headers.get("location", "elsewhere")
        return mask.star_out(f"[HTTP 303: done. See {location}]")
    if has_effect and _may_have_acted(tool, status):
        raise ServerError(status)
    if status < 400:
        raise ToolError(f"HTTP {status}: the redirect was not followed")
    message = f"HTTP {status}: {await _read_text(response, _ERROR_CHARS, mask)}"
    if status >= 500 or status in (408, 429):
        raise Retryable(message, after=stated_wait(response.headers, {}, "", status))
    raise ToolError(message)


def _may_have_acted(tool: Tool, status: int) -> bool:
    # Many servers answer a finished POST with 302. Under a key, 409 means "still at work on it".
    return status >= 500 or status == 302 or (status == 409 and tool.effect == "idempotent")


async def _read_text(response: httpx2.Response, limit: int, mask: SecretMask) -> str:
    """Return at most `limit` characters of the body, with secrets starred out."""
    media_type = response.headers.get("content-type", "text/plain").partition(";")[0].lower()
    if not any(mark in media_type for mark in _TEXT_TYPES):
        return mask.star_out(f"[HTTP {response.status_code}: the reply is {media_type}, not text]")
    text = ""
    async for piece in response.aiter_text():
        text += piece
        if len(text) > limit + mask.longest:  # A secret that straddles the limit is read whole.
            break
    text = mask.star_out(text)
    if len(text) <= limit:
        return text
    return text[: max(limit - len(_CUT), 0)] + _CUT
