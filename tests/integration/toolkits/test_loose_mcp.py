"""MCP servers that follow the specification loosely, use all of it, or refuse a call."""

import json
import sys

import pytest
from aiohttp import web
from mcp import types
from structlog.testing import capture_logs

from runkeel import RunkeelError
from runkeel.toolkits import MCP, mcp_server
from tests.integration.toolkits import loose_mcp_server
from tests.integration.toolkits.helpers import serving
from tests.support.network import HOST, free_port

TOKEN = "tok-5f2c9d1e77"


class Site:
    """An MCP server over HTTP with one session at a time, whose replies a test can change."""

    def __init__(self):
        self.port = free_port()
        self.pages = [[{"name": "send"}]]
        self.result = {"content": [{"type": "text", "text": "sent"}]}
        self.refusals = {}  # For a method, the replies that its next requests get.
        self.sessions = 0
        self.error = None  # What a call gets in place of its result.
        self.calls = []

    def toolkit(self, tools=("send",)):
        secrets = {"Authorization": f"Bearer {TOKEN}"}
        return MCP(f"http://{HOST}:{self.port}/mcp", tools=tools, secrets=secrets)

    def refuse(self, method, status, times=1, text=f"no entry for {TOKEN}"):
        self.refusals[method] = [web.Response(status=status, text=text) for _ in range(times)]

    async def answer(self, request):
        message = await request.json()
        method, params = message["method"], message.get("params", {})
        if self.refusals.get(method):
            return self.refusals[method].pop()
        if "id" not in message:
            return web.Response(status=202)
        if method == "initialize":
            self.sessions += 1
            result = {"protocolVersion": "2025-06-18"}
        elif request.headers.get("mcp-session-id") != str(self.sessions):
            return web.Response(status=400, text="No valid session")
        elif method == "tools/list":
            # The last page names itself as the next.
            page = int(params.get("cursor", 0))
            result = {"tools": self.pages[page], "nextCursor": min(page + 1, len(self.pages) - 1)}
        elif method == "tools/call":
            self.calls.append((params["name"], params["arguments"]))
            result = self.result
        else:
            result = {}
        has_failed = method == "tools/call" and self.error
        outcome = {"error": self.error} if has_failed else {"result": result}
        reply = json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome})
        headers = {"mcp-session-id": str(self.sessions), "content-type": "text/event-stream"}
        return web.Response(body=f"data: {reply}\n\n".encode(), headers=headers)


@pytest.fixture
async def site():
    site, app = Site(), web.Application()
    app.router.add_post("/mcp", site.answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, HOST, site.port).start()
    yield site
    await runner.cleanup()


def on_stdio(*faults):
    return MCP([sys.executable, loose_mcp_server.__file__, *faults], tools=["relay"])


async def test_odd_tools_on_any_page_work_and_an_unusable_one_is_left_out(site):
    letters = {"properties": {"label": {"type": "string", "pattern": r"^\p{L}+$"}, "note": {}}}
    usable = [
        {"name": "bare"},
        {"name": "very_" * 20, "inputSchema": letters, "annotations": "none", "description": 5},
        {"name": "查询", "inputSchema": None, "outputSchema": {"type": "list"}},
    ]
    unusable = [
        {"name": "text", "inputSchema": {"type": "string"}},
        {"name": "task", "execution": {"taskSupport": "required"}},
    ]
    site.pages = [[None, {"title": "No name"}, *unusable], [], usable]
    toolkit = site.toolkit([tool["name"] for tool in unusable + usable])
    with capture_logs() as logs:
        async with serving(toolkit) as caller:
            assert await caller.call("bare") == "sent"
            _, long, foreign = caller.model.requests[0].tools
            assert await caller.call(long, label="Café", note=None) == "sent"
            assert "not of type 'string'" in await caller.call(long, label=5)
            assert await caller.call(foreign) == "sent"
    assert site.calls == [
        ("bare", {}),
        ("very_" * 20, {"label": "Café", "note": None}),
        ("查询", {}),
    ]
    left_out = [line["tool"] for line in logs if line["event"] == "an MCP tool is left out"]
    assert left_out == ["text", "task"]


async def test_a_write_with_a_large_malformed_result_is_done_and_its_data_is_read(site):
    photograph = {"type": "image", "data": "A" * 2_000_000}
    site.result = {"content": [photograph], "structuredContent": ["harbour"], "isError": None}
    async with serving(site.toolkit()) as caller:
        assert await caller.call("send") == '[Left out, as it is not text: image]\n["harbour"]'


async def test_a_write_that_is_refused_fails_or_is_retried_and_is_never_unknown(site):
    async with serving(site.toolkit()) as caller:
        for status in (401, 403, 413):
            site.refuse("tools/call", status)
            told = await caller.call("send")
            assert told.endswith(f"refused the call: HTTP {status} no entry for {'*' * len(TOKEN)}")
        site.refuse("tools/call", 429, times=3)
        assert "refused the call: HTTP 429" in await caller.call("send")
        assert site.calls == []

        site.refuse("ping", 429)
        site.refuse("tools/call", 429)
        assert await caller.call("send") == "sent"
        assert (len(site.calls), site.sessions) == (1, 1)

        site.refuse("tools/call", 502)
        assert (await caller.start("send")).unknowns


async def test_an_older_servers_own_error_code_is_not_read_as_the_newest_protocols(site):
    site.error = {"code": types.MISSING_REQUIRED_CLIENT_CAPABILITY, "message": "No receipt"}
    async with serving(site.toolkit()) as caller:
        assert (await caller.start("send")).unknowns


async def test_a_refusal_of_a_calls_second_round_leaves_its_outcome_unknown():
    async with serving(on_stdio("has_rounds")) as caller:
        assert (await caller.start("relay")).unknowns


async def test_a_refused_start_names_the_status(site):
    site.refuse("initialize", 401, text="Token expired")
    with pytest.raises(RunkeelError, match="HTTP 401 Token expired"):
        async with site.toolkit().open():
            pass


@pytest.mark.parametrize("status", [400, 404])
async def test_a_session_that_expires_is_opened_again_and_the_write_is_sent_once(site, status):
    async with serving(site.toolkit()) as caller:
        site.refuse("tools/call", status)
        site.sessions += 1
        assert await caller.call("send") == "sent"
    assert (len(site.calls), site.sessions) == (1, 3)


async def test_a_tool_that_is_gone_after_a_restart_is_not_called_until_it_is_back(site):
    async with serving(site.toolkit()) as caller:
        site.sessions, site.pages = 5, [[]]
        assert (await caller.call("send")).endswith("it is no longer listed")
        site.pages = [[{"name": "send", "inputSchema": {"properties": {"new": {}}}}]]
        assert await caller.call("send") == "sent"
    assert len(site.calls) == 1


async def test_a_field_that_the_server_has_renamed_is_not_sent():
    async with serving(on_stdio()) as caller:
        assert await caller.call("relay", message="rename") == "renamed"
        told = await caller.call("relay", message="rename")
    assert "has changed this tool" in told and "'message' was unexpected" in told


async def test_a_server_is_offered_nothing_and_gets_an_answer_if_it_asks_regardless():
    async with serving(on_stdio()) as caller:
        assert await caller.call("relay") == '{"offered": {}}'
        for request, answer in [
            (loose_mcp_server.ELICIT, '{"action": "decline"}'),
            ({"method": "roots/list"}, '{"roots": []}'),
            (loose_mcp_server.SAMPLE, "the tool needs sampling, which is not supported"),
        ]:
            assert await caller.call("relay", message=request) == answer


async def test_a_server_that_exits_at_discovery_and_ignores_pings_works(monkeypatch):
    monkeypatch.setattr(mcp_server, "_FIRST_PING_SECONDS", 0.05)
    async with serving(on_stdio("exits", "ignores_pings")) as caller:
        assert await caller.call("relay") == '{"offered": {}}'
