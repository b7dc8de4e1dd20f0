"""runkeel as a user gets it: installed with no extras, far from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.workers import ROOT

PACKAGES = {
    *("runkeel", "runkeel_cli", "runkeel_console", "runkeel_examples", "runkeel_gateway"),
    *("runkeel_migrations", "runkeel_worker"),
}
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
FETCH_THE_CHAT_PAGE = """
import asyncio, httpx2
from runkeel_examples.support_app import build_app

async def fetch():
    transport = httpx2.ASGITransport(build_app(with_worker=False))
    async with httpx2.AsyncClient(transport=transport, base_url="http://shop") as browser:
        for path in ("/", "/chat.js", "/chat/v1/runs"):
            print((await browser.get(path)).status_code)

asyncio.run(fetch())
"""


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_wheel_and_a_git_url_each_give_a_working_demo_and_no_stray_package(tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*words, status=0):
        done = subprocess.run(
            words, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def install_and_try(*what):
        run(*PIP, "--python", venv / "bin/python", "install", "--no-compile", *what)
        [record] = venv.glob("lib/*/site-packages/runkeel-*.dist-info/RECORD")
        installed = {line.partition("/")[0] for line in record.read_text().splitlines()}
        assert installed - {"..", record.parent.name} == PACKAGES
        shown = run(venv / "bin/runkeel", "demo", "--yes")
        assert "Card TW-A-02 is closed." in shown
        assert shown.splitlines()[-1].startswith("completed · 3 steps")

    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.db*"))
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    [wheel] = tmp_path.glob("runkeel-*.whl")
    assert {f"{name}/py.typed" for name in PACKAGES} <= set(zipfile.ZipFile(wheel).namelist())
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install_and_try(wheel)

    for words, extra in (
        (("submit", "a", "x", "--broker-url=redis://127.0.0.1:1"), "redis"),
        (("demo", "gifts"), "mcp"),
        (("console",), "console"),
        (("gateway", "--users=users.yaml"), "gateway"),
    ):
        [complaint] = run(venv / "bin/runkeel", *words, status=2).splitlines()
        assert f"pip install '.[{extra}]'" in complaint

    run(*PIP, "--python", venv / "bin/python", "install", "--no-compile", f"{wheel}[gateway]")
    assert run(venv / "bin/python", "-c", FETCH_THE_CHAT_PAGE).split() == ["200", "200", "401"]

    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in (("init", "-q"), ("add", "."), ("commit", "-q", "--no-gpg-sign", "-m", "Source")):
        run(*git, *words)
    install_and_try("--force-reinstall", "--no-deps", f"git+{source.as_uri()}")
