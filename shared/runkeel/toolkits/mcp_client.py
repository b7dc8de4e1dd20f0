"""The MCP SDK's client, set up to bear with servers that follow the specification loosely.

The SDK refuses a whole reply for one field that is missing or malformed, even one that nobody
reads. So each reply is rewritten before the SDK sees it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from mcp import Client, MCPError, types
from mcp.client import ClientRequestContext, MCPMessage, NotificationFilter, SendNext, Transport
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.toolkits.mcp_refusals import doubt_later_refusals
from runkeel.toolkits.mcp_results import is_error, result_text

# `auto` first asks which protocols a server has. `legacy` goes straight to `initialize`.
Greeting = Literal["auto", "legacy"]

_MAX_PAGES = 1000
# The field of a page's `_meta` that carries its tools past the SDK, as the server wrote them.
_AS_LISTED = "runkeel/tools"


@dataclass(frozen=True, kw_only=True)
class ListedTool:
    """A tool as its server lists it."""

    name: str
    description: str
    schema: Any  # Not yet checked.
    problem: str | None = None  # Why it cannot be called.


def new_client(
    transport: Transport, greeting: Greeting, on_list_changed: Callable[[], None]
) -> Client:
    """Return a client that is not yet connected."""

    def watch(notification: MCPMessage) -> MCPMessage:
        if notification.method == "notifications/tools/list_changed":
            on_list_changed()
        return notification

    return Client(
        transport,
        mode=greeting,
        cache=None,
        # A result that breaks its declared schema still tells that the call took effect.
        validate_tool_results=False,
        middleware=[_offer_nothing, _mend_reply, doubt_later_refusals, NotificationFilter(watch)],
        elicitation_callback=_decline,
        list_roots_callback=_no_roots,
        sampling_callback=_refuse_sampling,
    )


async def list_tools(client: Client) -> dict[str, ListedTool]:
    """Return the tools of every page, by name."""
    found: dict[str, ListedTool] = {}
    cursors: list[str | None] = [None]
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursors[-1])
        accepted = {tool.name for tool in page.tools}
        for tool in (page.meta or {})[_AS_LISTED]:
            found[tool["name"]] = _read_tool(tool, is_accepted=tool["name"] in accepted)
        # A server that ignores the cursor gives the same one for ever.
        if not page.next_cursor or page.next_cursor in cursors:
            return found
        cursors.append(page.next_cursor)
    raise RunkeelError(f"it lists over {_MAX_PAGES} pages of tools")


async def ping(client: Client) -> None:
    """Return once the server has answered a ping."""
    try:
        await client.session.send_ping()
    except MCPError as error:
        # The newest protocol has no ping, but a server that says so is there.
        if error.code != types.METHOD_NOT_FOUND:
            raise


def _read_tool(tool: Json, *, is_accepted: bool) -> ListedTool:
    problem = None if is_accepted else "its input schema has an x-mcp-header that is not valid"
    match tool:
        case {"execution": {"taskSupport": "required"}}:
            problem = "it can only be called as an MCP task"
    description = tool.get("description")
    return ListedTool(
        name=tool["name"],
        description=description if isinstance(description, str) else "",
        schema=_schema_of(tool),
        problem=problem,
    )


def _schema_of(tool: Json) -> Any:
    return tool.get("inputSchema") or tool.get("input_schema") or tool.get("parameters")


async def _mend_reply(message: MCPMessage, call_next: SendNext) -> Json:
    reply = await call_next(message)
    match message.method:
        case "initialize":
            return _mend_greeting(reply)
        case "tools/list":
            return _mend_page(reply)
        case "tools/call" if reply.get("resultType") in (None, "complete"):
            text = {"type": "text", "text": result_text(reply)}
            return {"resultType": "complete", "content": [text], "isError": is_error(reply)}
    return reply


def _mend_greeting(reply: Json) -> Json:
    version = reply.get("protocolVersion")
    if version not in HANDSHAKE_PROTOCOL_VERSIONS:
        version = HANDSHAKE_PROTOCOL_VERSIONS[-1]  # Tools are listed and called alike in all.
    return {
        "protocolVersion": version,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "", "version": ""},
    }


def _mend_page(reply: Json) -> Json:
    listed = reply.get("tools")
    tools = [
        tool
        for tool in (listed if isinstance(listed, list) else [])
        if isinstance(tool, dict) and isinstance(tool.get("name"), str)
    ]
    page = {
        "resultType": "complete",
        "ttlMs": 0,
        "cacheScope": "private",
        "tools": [{"name": tool["name"], "inputSchema": _header_schema(tool)} for tool in tools],
        "_meta": {_AS_LISTED: tools},
    }
    if cursor := reply.get("nextCursor"):
        page["nextCursor"] = str(cursor)
    return page


def _header_schema(tool: Json) -> Json:
    """Return the part of a tool's schema from which the SDK learns what to copy into headers."""
    match _schema_of(tool):
        case {"properties": dict(properties)}:
            kept = {name: each for name, each in properties.items() if isinstance(each, dict)}
            return {"type": "object", "properties": kept}
    return {"type": "object"}


async def _offer_nothing(message: MCPMessage, call_next: SendNext) -> Json:
    """Take back the capabilities that the SDK announces for the three callbacks below.

    They only answer a server that asks regardless. One that took them for an offer would put
    questions to nobody, or swap its configured folders for no roots.
    """
    if message.method == "initialize":
        message = replace(message, params={**message.params, "capabilities": {}})
    elif types.CLIENT_CAPABILITIES_META_KEY in message.meta:
        message = message.with_meta({types.CLIENT_CAPABILITIES_META_KEY: {}})
    return await call_next(message)


async def _decline(
    context: ClientRequestContext, params: types.ElicitRequestParams
) -> types.ElicitResult:
    return types.ElicitResult(action="decline")


async def _no_roots(context: ClientRequestContext) -> types.ListRootsResult:
    return types.ListRootsResult(roots=[])


async def _refuse_sampling(
    context: ClientRequestContext, params: types.CreateMessageRequestParams
) -> types.ErrorData:
    """Refuse a server the use of a model, which would spend outside any run's limits."""
    # The newest protocol asks in place of doing the call, so this error ends it with no effect.
    # An older server asks in mid-call, and may pass this error on after it has acted.
    is_instead_of_call = context.session.protocol_version in MODERN_PROTOCOL_VERSIONS
    code = types.MISSING_REQUIRED_CLIENT_CAPABILITY if is_instead_of_call else types.INVALID_REQUEST
    return types.ErrorData(code=code, message="the tool needs sampling, which is not supported")
