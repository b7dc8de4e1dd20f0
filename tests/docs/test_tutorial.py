"""The tutorial and the guides that build a program, word for word, in an empty folder.

A block titled with a file's name is saved, an `sh` block is run, and a `text` block is what the
command before it prints, where `...` stands for anything. A block titled `fails` must exit with
status 1. The block titled `once` installs runkeel, for which this environment stands in.
"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.docs.pages import ROOT, TUTORIAL, blocks, shows
from tests.support.workers import PATIENCE, eventually


@contextmanager
def second_terminal(command, log, **options):
    """Keep a command running, as a reader would in another terminal, and end it with Ctrl-C."""
    with log.open("w") as file:
        process = subprocess.Popen(["sh", "-c", f"exec {command}"], stderr=file, **options)
    try:
        yield
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0, log.read_text()
    finally:
        process.kill()
        process.wait()


async def follow(page, tmp_path):
    """Do what the page says, and return the folder in which that was done."""
    folder, log = tmp_path / "project", tmp_path / "worker.log"
    folder.mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "RUNKEEL_HTTP_PORT": "0"}
    options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL}
    run = partial(subprocess.run, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    steps = blocks(page)
    with ExitStack() as worker:
        for block, following in zip(steps, [*steps[1:], None], strict=True):
            expected = following.text if following and following.language == "text" else ""
            if block.title == "second terminal":
                worker.close()
                worker.enter_context(second_terminal(block.text, log, **options))
                await eventually(lambda: "the worker is started" in log.read_text())
            elif block.language == "sh" and block.title in ("", "fails"):
                command = partial(run, ["sh", "-ec", block.text], **options)
                done = command()
                # A person types more slowly than the worker reaches its gate.
                for _ in range(20 * block.text.startswith("runkeel approvals")):
                    done = done if shows(done.stdout, expected) else command()
                status = 1 if block.title == "fails" else 0
                assert done.returncode == status, f"{block.text}\n{done.stdout}"
                assert shows(done.stdout, expected), f"{block.text}\n{done.stdout}"
            elif "." in block.title:
                (folder / block.title).write_text(block.text, encoding="utf-8")
    return folder


async def test_the_tutorial_works_as_written(tmp_path):
    folder = await follow(TUTORIAL, tmp_path)
    assert (folder / "waivers.txt").read_text() == "M-2 1250\n"


@pytest.mark.slow
@pytest.mark.timeout(900)  # A guide starts up to a dozen processes, one after another.
@pytest.mark.parametrize(
    "guide",
    [
        "call-a-slow-service",
        "chat-in-a-web-application",
        "debug-a-run",
        "move-from-pydantic-ai",
        "move-from-the-openai-agents-sdk",
        "roll-out-a-prompt",
        "run-a-nightly-batch",
        "tell-approvers-in-slack",
    ],
)
async def test_a_guide_works_as_written(guide, tmp_path):
    folder = await follow(ROOT / f"docs/how-to/{guide}.md", tmp_path)
    assert list(folder.glob("*.py")), "the guide has no file to save"
