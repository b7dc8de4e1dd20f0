"""`runkeel console`, and the users file that it is given."""

import asyncio
import re
from asyncio.subprocess import PIPE

import pytest

from runkeel import RunkeelError
from runkeel.users import UsersFile
from runkeel_console import serve
from tests.e2e.console.helpers import Browser
from tests.support.cli import Cli
from tests.support.workers import RUNKEEL

HASH = "1" * 64
ENTRY = f"- name: trésorerie\n  role: approver\n  tenants: [no, 007]\n  token_sha256: {HASH}\n"


async def test_with_nothing_configured_it_prints_a_login_link_on_loopback(tmp_path):
    words = (*RUNKEEL, "console", "--port", "0", "--user", "finance")
    process = await asyncio.create_subprocess_exec(*words, cwd=tmp_path, stdout=PIPE, stderr=PIPE)
    try:
        line = (await process.stdout.readline()).decode()
        link = re.fullmatch(r"Log in: (http://127.0.0.1:(\d+)/login\?token=(\w{48}))\n", line)
        async with Browser(link[1], follow_redirects=True) as browser:
            assert (await browser.get("/")).url.path == "/login"
            assert "<bdi>finance</bdi>" in (await browser.get(link[1])).text
            assert "No runs yet" in (await browser.get("/runs")).text
        with pytest.raises(RunkeelError, match="choose another --port"):
            await serve(port=int(link[2])).__aenter__()
    finally:
        process.terminate()
        logged = b"".join(await process.communicate()).decode()
    assert process.returncode == 0
    assert link[3] not in logged


async def test_a_new_token_logs_in_the_user_whose_entry_has_its_hash(tmp_path):
    printed = Cli()("console", "--new-token").out
    users = tmp_path / "users.yaml"
    users.write_text(f"- name: legal\n  role: viewer\n  tenants: all\n{printed.splitlines()[-1]}")
    async with (
        serve(database_url=f"sqlite:///{tmp_path}/runkeel.db", users=users) as link,
        Browser(link, follow_redirects=True) as browser,
    ):
        token = printed.splitlines()[0].split()[-1]
        assert "<bdi>legal</bdi>" in (await browser.post("/login", data={"token": token})).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", " \r\n\r\n"])
def test_a_users_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "users.yaml"
    path.write_bytes(f"# The team\n{ENTRY}".replace("\n", newline).encode(encoding))
    [user] = UsersFile(path, need_tokens=True).current_users().values()
    assert (user.name, user.tenants, user.token_sha256) == ("trésorerie", ("no", "007"), HASH)


MISTAKES = {
    "must be a YAML list": b"",
    "save it as UTF-8": ENTRY.encode("cp1252"),
    "line 5: name is given twice": (ENTRY + ENTRY.replace("-", " ")).encode(),
    "user 2: 'trésorerie' is listed twice": (ENTRY * 2).encode(),
    "another user has the same token": (ENTRY + ENTRY.replace("trésorerie", "legal")).encode(),
    "tenants: required; tenant: unknown field": ENTRY.replace("tenants", "tenant").encode(),
    "tenants: must be a list": ENTRY.replace("[no, 007]", "").encode(),
    "role: Input should be 'viewer', 'approver',": ENTRY.replace("approver", "admin").encode(),
    "token_sha256: must be the 64 hex digits": ENTRY.replace(HASH, "the-secret").encode(),
    "token_sha256: required": ENTRY.partition("  token")[0].encode(),
    "nested too deeply": b"[" * 600,
    "over 1 MiB": b"#" * 2**21,
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_in_a_users_file_is_named(tmp_path, cause):
    path = tmp_path / "users.yaml"
    path.write_bytes(MISTAKES[cause])
    with pytest.raises(RunkeelError, match=cause) as raised:
        UsersFile(path, need_tokens=True)
    assert "the-secret" not in str(raised.value)
