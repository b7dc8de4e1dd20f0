"""A run's files, as the model and the caller see them."""

import json
import re

from sqlalchemy import update

from runkeel.store import files, tables
from runkeel.toolkits import Workspace
from tests.integration.toolkits.helpers import results, serving


def write(path, content, **more):
    return ["write_file", {"path": path, "content": content, **more}]


async def test_files_outlive_a_worker_belong_to_their_run_and_reach_the_caller(database_url):
    workspace = Workspace(approval=True)
    async with serving(workspace, database_url=database_url) as caller:
        calls = [write("notes/é.md", "né\0"), write("notes/é.md", "\r\n", append=True)]
        run = await caller.run([*calls, ["read_file", {"path": "notes/é.md"}], ["list_files", {}]])
        run = await caller.approve(run)
        await caller.restart()
        *_, text, listed = results(await caller.approve(run))
        assert (text, json.loads(listed)) == ("né\0\r\n", {"notes/é.md": 6})
        assert await caller.client.files(run.run_id) == {"notes/é.md": 6}
        assert await caller.client.file(run.run_id, "notes/é.md") == "né\0\r\n".encode()
        assert "no file" in await caller.call("read_file", path="notes/é.md")


async def test_a_write_over_a_limit_is_refused_and_changes_nothing():
    async with serving(Workspace(max_file_bytes=10, max_total_bytes=15, max_files=2)) as caller:
        run = await caller.run(
            [
                write("a", "x" * 10),
                write("a", "x", append=True),
                write("b", "é" * 3),
                write("b", "é" * 2),
                write("c", ""),
                write("a", "y" * 10),
            ]
        )
        limits = [re.findall(r"Error: .* limit of (\d+)", result) for result in results(run)]
        assert limits == [[], ["10"], ["15"], [], ["2"], []]
        assert await caller.client.files(run.run_id) == {"a": 10, "b": 4}


async def test_only_paths_that_are_safe_to_save_are_taken():
    async with serving(Workspace()) as caller:
        for path in ("", "/a", "../a", "a/../b", "a//b", "a\\b", "C:a", ".git", "a\n", "é" * 101):
            assert "use a relative path" in await caller.call("write_file", path=path, content="")
        run = await caller.run(
            [write("a/b", ""), write("a", ""), write("A/B", ""), write("a/b/c", "")]
        )
        assert all("could not both be saved" in result for result in results(run)[1:])


async def test_a_long_file_is_read_in_pages():
    text = "".join(map(str, range(60)))
    async with serving(Workspace(max_result_chars=150)) as caller:
        reads = [["read_file", {"path": "a", "offset": offset}] for offset in (0, 70)]
        _, first, second = results(await caller.run([write("a", text), *reads]))
    assert first == f"{text[:70]}\n[There are 110 characters. Read on with offset=70.]"
    assert second == text[70:]


async def test_a_dry_run_writes_nothing():
    async with serving(Workspace()) as caller:
        run = await caller.run([write("a", "b")], dry_run=True)
        assert "Dry run" in results(run)[0]
        assert await caller.client.files(run.run_id) == {}


async def test_a_worker_that_lost_its_lease_in_mid_write_leaves_no_trace(postgres_url, monkeypatch):
    real, attempts = files.write, []

    async def write_and_be_overtaken(connection, run, path, content):
        await real(connection, run, path, content)
        attempts.append(content)
        if len(attempts) == 1:
            overtaken = update(tables.runs).values(epoch=tables.runs.c.epoch + 1, wake_at=0)
            async with caller._db.transaction() as other:
                await other.execute(overtaken)

    monkeypatch.setattr(files, "write", write_and_be_overtaken)
    async with serving(Workspace(), database_url=postgres_url) as caller:
        run = await caller.run([write("log", "once", append=True)])
        assert await caller.client.file(run.run_id, "log") == b"once"
    assert attempts == [b"once", b"once"]
