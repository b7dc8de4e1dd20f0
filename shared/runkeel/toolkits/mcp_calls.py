"""Calling an MCP tool: its arguments, its result, and what an error says about its effect."""

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from mcp import MCPError, types
from mcp.shared.exceptions import SessionNotFoundError
from referencing import Registry

from runkeel.core.jsontext import Json, as_text, dotted
from runkeel.definitions.arguments.base import BadArguments
from runkeel.definitions.context import Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool
from runkeel.errors import DefinitionError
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
        arguments=_SchemaArguments(schema, f"{server.name}: tool {remote.name!r}"),
        run=run,
        **(own | options),
    )
    return tool


class _SchemaArguments:
    """The `Arguments` of an MCP tool: checked against its JSON schema, and passed on as given."""

    def __init__(self, schema: Json, where: str) -> None:
        validator = validator_for(schema, default=Draft202012Validator)
        try:
            validator.check_schema(schema)
        except SchemaError as error:
            raise DefinitionError(f"{where} has a bad schema: {error.message[:300]}") from None
        # With an empty registry, a remote $ref is never fetched.
        self._validator = validator(schema, registry=Registry())
        self.aliases: dict[str, str] = {}

    def parse(self, given: Json, *, lenient: bool = False) -> Json:
        errors = list(self._validator.iter_errors(given))
        if error := best_match(errors):
            place = dotted(tuple(error.absolute_path))
            cause = error.message[-300:]  # It starts with the value, which may be huge.
            places = [tuple(each.absolute_path) for each in errors if _wants_container(each)]
            raise BadArguments(f"{place}: {cause}" if place else cause, places)
        try:
            as_text(given).encode()
        except UnicodeEncodeError:  # It would break the connection that every run shares.
            raise ToolError("bad arguments: they hold half of a surrogate pair") from None
        return given


def _wants_container(error: ValidationError) -> bool:
    """Return whether an error says that a list or an object would have done."""
    if error.validator == "type":
        wanted = error.validator_value
        return bool({"array", "object"} & set(wanted if isinstance(wanted, list) else [wanted]))
    return any(_wants_container(branch) for branch in error.context or () if not branch.path)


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
