"""Calling an MCP tool, and telling from an error whether the call may have had its effect."""

from mcp import Client, MCPError, types
from mcp.shared.exceptions import SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from runkeel.core.jsontext import Json
from runkeel.definitions.context import Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool
from runkeel.toolkits.mcp_arguments import SchemaArguments
from runkeel.toolkits.mcp_client import ListedTool
from runkeel.toolkits.mcp_refusals import refusal_behind
from runkeel.toolkits.mcp_schemas import UnusableTool, usable_schema
from runkeel.toolkits.mcp_server import MCPServer

IDEMPOTENCY_KEY = "runkeel/idempotency-key"
# With these, a server says that it did not take the call up.
_REFUSAL_CODES = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.URL_ELICITATION_REQUIRED)
# Before the newest protocol these had no meaning, and a server could use them for any error.
_MODERN_REFUSAL_CODES = (
    *_REFUSAL_CODES,
    types.HEADER_MISMATCH,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.UNSUPPORTED_PROTOCOL_VERSION,
)


def as_tool(server: MCPServer, remote: ListedTool, name: str, options: Options) -> Tool:
    """Return a server's tool as one of ours, or raise `UnusableTool`.

    Its annotations, such as `readOnlyHint`, are the server's own claims and are ignored.
    """

    async def run(ctx: ToolContext, args: Json) -> str:
        meta: types.RequestParamsMeta = {}
        if tool.effect == "idempotent":
            meta[IDEMPOTENCY_KEY] = ctx.idempotency_key  # type: ignore[literal-required]
        # Stop connecting well before the tool's time-out, while it is clear that nothing was sent.
        async with server.client(tool.seconds / 2) as client:
            _refuse_if_outdated(server, remote, args)
            try:
                result = await client.call_tool(remote.name, args, meta=meta or None)
            except MCPError as error:
                if meaning := _without_effect(server, client, tool, error):
                    raise meaning from None
                raise
        [block] = result.content  # The client has made one text of the whole result.
        assert isinstance(block, types.TextContent)
        text = server.mask.star_out(block.text)
        if result.is_error:
            raise ToolError(text)
        return text

    schema = _schema_of(remote)
    own: Options = {"name": name, "description": server.mask.star_out(remote.description)}
    tool = Tool(
        schema=schema,
        arguments=SchemaArguments(schema, f"{server.name}: tool {remote.name!r}"),
        run=run,
        **(own | options),
    )
    return tool


def _schema_of(remote: ListedTool) -> Json:
    if remote.problem:
        raise UnusableTool(remote.problem)
    return usable_schema(remote.schema)


def _refuse_if_outdated(server: MCPServer, known: ListedTool, args: Json) -> None:
    """Raise `ToolError` if the server has dropped the tool, or now takes other arguments.

    A server may ignore a field that it has renamed, and so do what nobody approved.
    """
    current = server.tools.get(known.name)
    if current and (current.schema, current.problem) == (known.schema, known.problem):
        return
    try:
        if current is None:
            raise UnusableTool("it is no longer listed")
        SchemaArguments(_schema_of(current), server.name).parse(args)
    except (UnusableTool, ToolError) as error:
        server.list_again()  # The change may be undone with no notice.
        cause = server.mask.star_out(str(error))
        raise ToolError(f"{server.name} has changed this tool: {cause}") from None


def _without_effect(
    server: MCPServer, client: Client, tool: Tool, error: MCPError
) -> Exception | None:
    """Return the exception that says that nothing happened, or None if something may have."""
    cause = server.describe(error)
    if refusal := refusal_behind(error):
        told = f"{server.name} refused the call: {cause}"
        return Retryable(told, after=refusal.retry_after) if refusal.may_pass else ToolError(told)
    session_is_lost = isinstance(error, SessionNotFoundError)
    is_modern = client.session.protocol_version in MODERN_PROTOCOL_VERSIONS
    refusal_codes = _MODERN_REFUSAL_CODES if is_modern else _REFUSAL_CODES
    if error.code in refusal_codes and not session_is_lost:
        return ToolError(cause)
    if session_is_lost or tool.effect == "read":
        return Retryable(f"{server.name} failed: {cause}")
    return None
