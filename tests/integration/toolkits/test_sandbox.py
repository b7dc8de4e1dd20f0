"""The sandbox runs a model's Python within its limits."""

import asyncio

import psutil
import pytest

from runkeel import ToolContext, ToolError
from runkeel.toolkits import Sandbox
from tests.integration.toolkits.helpers import results, serving
from tests.support.workers import eventually


async def run(code, **limits):
    async with Sandbox(**limits).open() as [run_python]:
        return await run_python(ToolContext(run_id="r"), {"code": code})


async def test_a_program_runs_in_a_dry_run_too_and_leaves_nothing_for_the_next():
    programs = ["import math\nx = math.factorial(10)\nprint(x)", "print(x)", "1 +", "1 + 1"]
    async with serving(Sandbox()) as caller:
        done = await caller.run([["run_python", {"code": code}] for code in programs], dry_run=True)
    printed, forgotten, broken, silent = results(done)
    assert printed == "3628800\n"
    assert "NameError" in forgotten and "SyntaxError" in broken and "Use print()" in silent


@pytest.mark.parametrize(
    ("code", "limits", "cause"),
    [
        ("while True: pass", {"max_seconds": 0.2}, "time"),
        ("x = 'a' * 20_000_000", {"max_memory_bytes": 5_000_000}, "(?i)memory"),
        (
            "x = []\nwhile True: x.append(str(len(x)))",
            {"max_memory_bytes": 5_000_000},
            "(?i)memory",
        ),
        ("while True: print(1)", {"max_result_chars": 100, "max_seconds": 600}, "over 100 char"),
        ("def f(): f()\nf()", {}, "RecursionError"),
        ("print('so far')\nraise ValueError('a' * 100_000)", {}, "a\nIt printed:\nso far"),
    ],
)
async def test_a_program_is_stopped_at_its_limit_and_told_which(code, limits, cause):
    with pytest.raises(ToolError, match=cause) as caught:
        await run(code, **limits)
    assert len(str(caught.value)) < 3000


async def test_a_program_has_no_files_network_or_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTE", "private")
    (file := tmp_path / "note").write_text("private")
    for code in (
        f"print(open({str(file)!r}).read())",
        f"from pathlib import Path\nPath({str(file)!r}).write_text('changed')",
        "import os\nprint(os.environ['NOTE'])",
        "import socket",
        "import subprocess",
    ):
        with pytest.raises(ToolError, match=r"Permission|not supported|ModuleNotFound|KeyError"):
            await run(code)
    assert file.read_text() == "private"


async def test_neither_a_sleep_nor_a_vast_last_value_holds_the_worker():
    code = "import time\ntime.sleep(3600)\nx = []\nfor _ in range(60): x = [x, x]\nprint('ok')\nx"
    assert await run(code) == "ok\n"


async def test_a_call_that_is_given_up_leaves_no_process():
    before = set(psutil.Process().children())
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.5):
            await run("while True: pass", max_seconds=600)
    await eventually(lambda: set(psutil.Process().children()) <= before)
