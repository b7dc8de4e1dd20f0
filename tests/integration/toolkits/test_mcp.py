"""MCP tools, against a real server over stdio and over HTTP."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
from structlog.testing import capture_logs

from runkeel import RunkeelError, ToolContext, ToolError
from runkeel.toolkits import MCP
from tests.integration.toolkits.helpers import results, serving
from tests.integration.toolkits.loose_mcp_server import ELICIT, SAMPLE
from tests.support.network import HOST, free_port
from tests.support.server import Server
from tests.support.workers import eventually

PROGRAM = Path(__file__).with_name("mcp_server.py")
TOKEN = "tok-5f2c9d1e77"
READ = {"effect": "read"}


class OverHttp(Server):
    def __init__(self, *flags):
        super().__init__()
        self.flags = flags

    def _launch(self):
        return self._spawn(sys.executable, PROGRAM, self.directory, self.port, *self.flags)

    def toolkit(self, **options):
        url = f"http://{HOST}:{self.port}/mcp"
        return MCP(url, secrets={"Authorization": f"Bearer {TOKEN}"}, **options)

    async def crash(self, pid):
        self.kill()
        await asyncio.to_thread(self.start)


class OverStdio:
    def __init__(self, directory):
        self.directory = directory

    def toolkit(self, **options):
        return MCP([sys.executable, PROGRAM, self.directory], secrets={"TOKEN": TOKEN}, **options)

    async def crash(self, pid):
        os.kill(pid, signal.SIGKILL)
        await eventually(lambda: not psutil.pid_exists(pid))


@pytest.fixture
def stdio(tmp_path):
    return OverStdio(tmp_path)


@pytest.fixture(params=["stdio", "http", "legacy"])
def server(request, stdio):
    if request.param == "stdio":
        yield stdio
    else:
        with OverHttp(request.param) as running:
            yield running


def effects(server):
    file = server.directory / "effects"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


async def test_a_restart_between_calls_reconnects_and_one_during_a_write_is_unknown(server):
    tools = {"notes.add": {"retries": 0}, "hang": {}}
    async with serving(server.toolkit(tools=tools)) as caller:
        assert await caller.call("notes_add", text="one") == "noted one"
        await server.crash(effects(server)[-1]["pid"])
        assert await caller.call("notes_add", text="two") == "noted two"

        running = asyncio.create_task(caller.start("hang", text="three"))
        await eventually(lambda: len(effects(server)) == 3)
        await server.crash(effects(server)[-1]["pid"])
        run = await running
        assert [unknown.tool for unknown in run.unknowns] == ["hang"]
        assert "it is there" in results(await caller.resolve(run, "done", result="it is there"))[0]
    assert [effect["text"] for effect in effects(server)] == ["one", "two", "three"]


@pytest.mark.parametrize("server", ["stdio", "http"], indirect=True)
async def test_results_and_errors_reach_the_model_as_text_with_no_secret(server):
    tools = {"pictures": READ, "figures": READ, "leak": READ, "refuse": {}, "break": {}}
    tools["needs"] = {}
    async with serving(server.toolkit(tools=tools)) as caller:
        assert (await caller.call("pictures")).splitlines() == [
            "[Left out, as it is not text: image/png]",
            "[Link: plan, https://example.com/plan]",
            "[Left out, as it is not text: file:///a.bin]",
            "embedded text",
        ]
        assert await caller.call("figures") == '{"total": 3}'
        assert await caller.call("refuse") == "Error: out of stock"
        assert await caller.call("refuse", text="no such shelf") == "Error: no such shelf"
        assert await caller.call("leak") == f"Error: bad token {'*' * len(TOKEN)}"
        assert "text: 5 is not of type 'string'" in await caller.call("refuse", text=5)
        assert "surrogate" in await caller.call("refuse", text="\ud800")
        assert (await caller.start("break")).unknowns
        # The newest protocol asks for input with a result, and is then called again.
        assert await caller.call("needs", text=json.dumps(ELICIT)) == '{"action":"decline"}'
        assert "needs sampling" in await caller.call("needs", text=json.dumps(SAMPLE))


async def test_only_allowed_tools_are_offered_and_each_is_a_write_whatever_the_server_claims(stdio):
    async with serving(stdio.toolkit(tools=["wipe"], prefix="disk_")) as caller:
        assert "no tool named" in await caller.call("disk_notes_add")
        assert caller.model.requests[0].tools == ["disk_wipe"]
        run = await caller.run([["disk_wipe", {}]], dry_run=True)
        assert [effect.outcome for effect in run.effects] == ["simulated"]
    assert effects(stdio) == []


async def test_a_tool_takes_an_approval_a_key_a_time_out_and_an_output_limit(stdio):
    add = {"effect": "idempotent", "approval": True, "key": lambda ctx, args: args["text"]}
    tools = {"notes.add": add | {"max_result_chars": 7}, "hang": {"timeout": 1, "retries": 60}}
    async with serving(stdio.toolkit(tools=tools)) as caller:
        run = await caller.start("notes_add", text="once")
        assert effects(stdio) == []
        [result] = results(await caller.approve(run))
        assert result.startswith("noted o\n[Cut")
        assert result in await caller.call("notes_add", text="once")
        [effect] = effects(stdio)
        assert effect["key"]
        assert (await caller.start("hang")).unknowns


async def test_a_write_to_a_server_that_is_down_fails_for_certain():
    with OverHttp() as server:
        async with serving(server.toolkit(tools=["wipe"])) as caller:
            server.kill()
            assert "cannot be reached" in await caller.call("wipe")


async def test_a_child_gets_only_its_own_variables_is_logged_masked_and_ends(stdio, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for the worker alone")
    ctx = ToolContext(run_id="r")
    with capture_logs() as logs:
        async with stdio.toolkit(tools=["whoami", "leak"], env={"A": "b"}).open() as [whoami, leak]:
            first = json.loads(await whoami(ctx, {}))
            await stdio.crash(first["pid"])
            children = await asyncio.gather(*(whoami(ctx, {}) for _ in range(10)))
            [pid] = {json.loads(child)["pid"] for child in children}
            with pytest.raises(ToolError):
                await leak(ctx, {})
        await eventually(lambda: f"checking {'*' * len(TOKEN)}" in str(logs))
    assert not psutil.pid_exists(pid)
    assert {"A", "TOKEN"} <= set(first["env"]) and "OPENAI_API_KEY" not in first["env"]


async def test_a_server_that_cannot_serve_the_list_stops_the_start_with_the_cause(stdio, tmp_path):
    for toolkit, cause in [
        (stdio.toolkit(tools=["wipes"]), "has no tool 'wipes'. It has: whoami, .*, wipe$"),
        (MCP([tmp_path / "absent"], tools=["a"]), "absent cannot be reached: No such file"),
        (MCP([sys.executable, "-c", ""], tools=["a"]), "cannot be reached: Connection closed"),
        (MCP(f"http://{HOST}:{free_port()}/{TOKEN}", tools=["a"]), "ConnectError"),
    ]:
        with pytest.raises(RunkeelError, match=cause) as caught:
            async with toolkit.open():
                pass
        assert TOKEN not in str(caught.value)


async def test_a_frozen_child_is_replaced_and_the_write_is_sent_once(stdio):
    async with serving(stdio.toolkit(tools={"wipe": {"timeout": 4, "retries": 60}})) as caller:
        await caller.call("wipe", text="one")
        frozen = effects(stdio)[0]["pid"]
        os.kill(frozen, signal.SIGSTOP)
        assert await caller.call("wipe", text="two") == "noted two"
    assert [effect["text"] for effect in effects(stdio)] == ["one", "two"]
    assert not psutil.pid_exists(frozen)


async def test_only_a_cookie_from_the_handshake_is_sent_with_later_calls():
    with OverHttp("cookies") as server:
        async with serving(server.toolkit(tools={"whoami": READ})) as caller:
            cookies = [json.loads(await caller.call("whoami"))["cookie"] for _ in range(2)]
    assert cookies == ["node=1", "node=1"]


async def test_the_allowed_tools_are_those_at_the_time_of_opening(stdio):
    allowed = {"notes.add": {}}
    toolkit = stdio.toolkit(tools=allowed)
    allowed["notes.add"]["approval"] = True
    async with toolkit.open() as tools:
        allowed["notes.add"].clear()
        allowed["wipe"] = {}
        assert [(each.name, bool(each.approval)) for each in tools] == [("notes_add", True)]
