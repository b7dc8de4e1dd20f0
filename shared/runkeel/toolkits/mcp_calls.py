"""Calling an MCP tool: its arguments, its result, and what an error says about its effect."""

from mcp import MCPError, types
from mcp.shared.exceptions import SessionNotFoundError

from runkeel.core.jsontext import Json, as_text
from runkeel.definitions.context import Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool
from runkeel.toolkits.mcp_arguments import SchemaArguments
from runkeel.toolkits.mcp_server import MCPServer

IDEMPOTENCY_KEY = "runkeel/idempotency-key"
_REFUSAL_CODES = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


def as_tool(server: MCPServer, remote: types.Tool, name: str, options: Options) -> Tool:
    """Return a server's tool as one of ours.

    Its annotations, such as `readOnlyHint`, are the server's own claims and are ignored.
    """

    async def run(ctx: ToolContext, args: Json) -> str:
        meta: types.RequestParamsMeta = {}
        if tool.effect == "idempotent":
            meta[IDEMPOTENCY_KEY] = ctx.idempotency_key  # type: ignore[literal-required]
        # Stop connecting well before the tool's time-out, while it is clear that nothing was sent.
        async with server.client(tool.seconds / 2) as client:
            try:
                result = await client.call_tool(remote.name, args, meta=meta or None)
            except MCPError as error:
                session_is_lost = isinstance(error, SessionNotFoundError)
                if error.error.code in _REFUSAL_CODES and not session_is_lost:
                    raise ToolError(server.describe(error)) from None
                if session_is_lost or tool.effect == "read":
                    raise Retryable(f"{server.name} failed: {server.describe(error)}") from None
                raise
        text = server.mask.star_out(_result_text(result))
        if result.is_error:
            raise ToolError(text)
        return text

    schema: Json = {"properties": {}, **remote.input_schema}
    own: Options = {"name": name, "description": server.mask.star_out(remote.description or "")}
    tool = Tool(
        schema=schema,
        arguments=SchemaArguments(schema, f"{server.name}: tool {remote.name!r}"),
        run=run,
        **(own | options),
    )
    return tool


def _result_text(result: types.CallToolResult) -> str:
    parts = [_block_text(block) for block in result.content]
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(as_text(result.structured_content))
    return "\n".join(parts) or "[No content]"


def _block_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[Link: {block.name}, {block.uri}]"
    if not isinstance(block, types.EmbeddedResource):
        return f"[Left out, as it is not text: {block.mime_type}]"
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[Left out, as it is not text: {block.resource.uri}]"
