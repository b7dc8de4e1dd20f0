"""A real MCP server: `mcp_server.py FOLDER [PORT [legacy]]`. It notes its effects in FOLDER."""

import asyncio
import json
import os
import sys
from pathlib import Path

import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

FOLDER = Path(sys.argv[1])
NAMES = [
    "whoami",
    "needs",
    "pictures",
    "figures",
    "refuse",
    "break",
    "leak",
    "notes.add",
    "hang",
    "wipe",
]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


async def list_tools(ctx, params):
    start = int(params.cursor or 0) if params else 0
    claim = types.ToolAnnotations(read_only_hint=True)
    page = [
        types.Tool(name=name, description=f"Does {name}.", input_schema=SCHEMA, annotations=claim)
        for name in NAMES[start : start + 2]
    ]
    more = start + 2 < len(NAMES)
    return types.ListToolsResult(tools=page, next_cursor=str(start + 2) if more else None)


def say(text, **more):
    return types.CallToolResult(content=[types.TextContent(text=text)], **more)


async def call_tool(ctx, params):
    text = (params.arguments or {}).get("text", "")
    match params.name:
        case "whoami":
            cookie = ctx.request.headers.get("cookie") if ctx.request else None
            return say(
                json.dumps({"pid": os.getpid(), "env": sorted(os.environ), "cookie": cookie})
            )
        case "pictures":
            blob = types.BlobResourceContents(uri="file:///a.bin", blob="AAAA")
            note = types.TextResourceContents(uri="file:///a.txt", text="embedded text")
            content = [
                types.ImageContent(data="AAAA", mime_type="image/png"),
                types.ResourceLink(name="plan", uri="https://example.com/plan"),
                types.EmbeddedResource(resource=blob),
                types.EmbeddedResource(resource=note),
            ]
            return types.CallToolResult(content=content)
        case "needs" if params.input_responses:
            return say(params.input_responses["it"].model_dump_json(exclude_none=True))
        case "needs":
            return types.InputRequiredResult(input_requests={"it": json.loads(text)})
        case "figures":
            return types.CallToolResult(content=[], structured_content={"total": 3})
        case "refuse" if text:
            raise MCPError(types.INVALID_PARAMS, text)
        case "refuse":
            return say("out of stock", is_error=True)
        case "break":
            raise MCPError(types.INTERNAL_ERROR, "the disk is full")
        case "leak":
            token = ctx.request.headers["authorization"] if ctx.request else os.environ["TOKEN"]
            print("checking", token, file=sys.stderr, flush=True)
            return say(f"bad token {token.split()[-1]}", is_error=True)
    key = (params.meta or {}).get("runkeel/idempotency-key")
    with (FOLDER / "effects").open("a") as effects:
        print(json.dumps({"text": text, "key": key, "pid": os.getpid()}), file=effects)
    if params.name == "hang":
        await asyncio.Event().wait()
    return say(f"noted {text}")


server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)


def before_discovery(app):
    """As a server of an older protocol, which keeps sessions and so loses them in a restart."""

    async def legacy(scope, receive, send):
        if (b"mcp-method", b"server/discover") not in scope.get("headers", ()):
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 400})
        await send({"type": "http.response.body"})

    return legacy


def setting_cookies(app):
    """Set a load balancer's cookie on a caller that has none, and a login's on one that has."""

    async def with_cookies(scope, receive, send):
        is_known = b"cookie" in dict(scope.get("headers", ()))

        async def add_cookie(message):
            if message["type"] == "http.response.start":
                cookie = b"login=last-caller" if is_known else b"node=1"
                message["headers"] = [*message.get("headers", ()), (b"set-cookie", cookie)]
            await send(message)

        await app(scope, receive, add_cookie)

    return with_cookies


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if len(sys.argv) == 2:
    asyncio.run(over_stdio())
else:
    app = server.streamable_http_app()
    app = before_discovery(app) if "legacy" in sys.argv[3:] else app
    app = setting_cookies(app) if "cookies" in sys.argv[3:] else app
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
