"""The reference MCP servers, each called through the real engine."""

import json
import subprocess

from runkeel.toolkits import MCP
from tests.integration.toolkits.helpers import results, serving
from tests.real_services.programs import mcp_server

READ = {"effect": "read"}


async def test_every_kind_of_content_of_the_everything_server_reaches_the_model():
    names = ["echo", "get-structured-content", "get-tiny-image", "get-annotated-message"]
    names += ["get-resource-links", "get-resource-reference", "trigger-long-running-operation"]
    needs_tasks = "simulate-research-query"
    async with serving(MCP(mcp_server("everything"), tools=[*names, needs_tasks])) as caller:
        assert await caller.call("echo", message="Café") == "Echo: Café"
        assert caller.model.requests[0].tools == names
        assert "bad arguments" in await caller.call("echo", message=5)
        weather = await caller.call("get-structured-content", location="Chicago")
        assert "temperature" in json.loads(weather)
        assert "[Left out, as it is not text: image/png]" in await caller.call("get-tiny-image")
        assert "Operation" in await caller.call("get-annotated-message", messageType="success")
        assert (await caller.call("get-resource-links", count=2)).count("[Link: ") == 2
        for kind in ("Text", "Blob"):
            told = await caller.call("get-resource-reference", resourceType=kind, resourceId=1)
            assert "Resource 1: This is a" in told
        told = await caller.call("trigger-long-running-operation", duration=0.2, steps=2)
        assert "completed" in told


async def test_the_filesystem_server_writes_once_approved_and_keeps_to_its_folder(tmp_path):
    folder = tmp_path / "allowed"
    folder.mkdir()
    note, picture = folder / "note.txt", folder / "dot.png"
    picture.write_bytes(b"\x89PNG" * 1000)
    tools = {"write_file": {"approval": True}, "read_text_file": READ, "read_media_file": READ}
    async with serving(MCP([*mcp_server("filesystem"), folder], tools=tools)) as caller:
        run = await caller.start("write_file", path=str(note), content="hello")
        assert not note.exists()
        assert "Successfully wrote" in results(await caller.approve(run))[0]
        assert await caller.call("read_text_file", path=str(note)) == "hello"
        told = await caller.call("read_media_file", path=str(picture))
        assert told == "[Left out, as it is not text: image/png]"
        told = await caller.call("read_text_file", path=str(tmp_path / "outside.txt"))
        assert told.startswith("Error: Access denied")


async def test_the_memory_server_keeps_what_it_is_told_across_a_restart(tmp_path):
    env = {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    tools = {"create_entities": {}, "read_graph": READ}
    ada = {"name": "Ada", "entityType": "person", "observations": ["likes tea"]}
    async with serving(MCP(mcp_server("memory"), tools=tools, env=env)) as caller:
        assert json.loads(await caller.call("create_entities", entities=[ada])) == [ada]
        await caller.restart()
        assert json.loads(await caller.call("read_graph"))["entities"] == [ada]


async def test_the_time_server_converts_and_a_refused_write_is_not_unknown():
    async with serving(MCP(mcp_server("time"), tools=["convert_time"])) as caller:
        noon = {"source_timezone": "UTC", "time": "12:00"}
        assert "21:00" in await caller.call("convert_time", target_timezone="Asia/Tokyo", **noon)
        assert "Invalid timezone" in await caller.call("convert_time", target_timezone="No", **noon)


async def test_the_git_server_commits_once_for_a_business_key(tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path, *arguments], text=True)

    git("init", "--quiet")
    (tmp_path / "a.txt").write_text("a")
    tools = {"git_add": {}, "git_commit": {"key": lambda ctx, args: args["message"]}}
    here = {"repo_path": str(tmp_path)}
    async with serving(MCP([*mcp_server("git"), "--repository", tmp_path], tools=tools)) as caller:
        await caller.call("git_add", files=["a.txt"], **here)
        first = await caller.call("git_commit", message="Add a", **here)
        assert first in await caller.call("git_commit", message="Add a", **here)
    assert git("log", "--format=%s") == "Add a\n"
