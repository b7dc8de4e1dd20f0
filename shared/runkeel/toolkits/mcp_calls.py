"""Calling an MCP tool: its arguments, its result, and what an error says about its effect."""

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from mcp import MCPError, types
from mcp.shared.exceptions import SessionNotFoundError
from referencing import Registry

from runkeel.core.jsontext import Json, as_text
from runkeel.definitions.context import Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool
from runkeel.errors import DefinitionError
from runkeel.toolkits.mcp_link import Link

IDEMPOTENCY_KEY = "runkeel/idempotency-key"
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


def as_tool(link: Link, remote: types.Tool, name: str, options: Options) -> Tool:
    """The server's annotations, such as `readOnlyHint`, are its own claims and are ignored."""

    async def run(ctx: ToolContext, args: Json) -> str:
        meta: types.RequestParamsMeta = {}
        if tool.effect == "idempotent":
            meta[IDEMPOTENCY_KEY] = ctx.idempotency_key  # type: ignore[literal-required]
        # Giving up inside the tool's time-out is what tells that nothing was sent.
        async with link.client(tool.seconds / 2) as client:
            try:
                result = await client.call_tool(remote.name, args, meta=meta or None)
            except MCPError as error:
                lost = isinstance(error, SessionNotFoundError)
                if error.error.code in _REFUSALS and not lost:
                    raise ToolError(link.describe(error)) from None
                if lost or tool.effect == "read":
                    raise Retryable(f"{link.name} failed: {link.describe(error)}") from None
                raise
        text = link.mask(_text(result))
        if result.is_error:
            raise ToolError(text)
        return text

    schema: Json = {"properties": {}, **remote.input_schema}
    tool = Tool(
        name=name,
        description=link.mask(remote.description or ""),
        schema=schema,
        arguments=_Arguments(schema, f"{link.name}: tool {remote.name!r}"),
        run=run,
        **options,
    )
    return tool


class _Arguments:
    def __init__(self, schema: Json, where: str) -> None:
        validator = validator_for(schema, default=Draft202012Validator)
        try:
            validator.check_schema(schema)
        except SchemaError as error:
            raise DefinitionError(f"{where} has a bad schema: {error.message[:300]}") from None
        # With an empty registry, a remote $ref is never fetched.
        self._validator = validator(schema, registry=Registry())

    def parse(self, given: Json) -> Json:
        if error := best_match(self._validator.iter_errors(given)):
            place = ".".join(map(str, error.absolute_path))[:200]
            raise ToolError(f"bad arguments: {place}{': ' * bool(place)}{error.message[-300:]}")
        try:
            as_text(given).encode()
        except UnicodeEncodeError:  # It would break the connection that every run shares.
            raise ToolError("bad arguments: they hold half of a surrogate pair") from None
        return given

    complete = parse


def _text(result: types.CallToolResult) -> str:
    parts = [_block(block) for block in result.content]
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(as_text(result.structured_content))
    return "\n".join(parts) or "[No content]"


def _block(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[Link: {block.name}, {block.uri}]"
    if not isinstance(block, types.EmbeddedResource):
        return f"[Left out, as it is not text: {block.mime_type}]"
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[Left out, as it is not text: {block.resource.uri}]"
