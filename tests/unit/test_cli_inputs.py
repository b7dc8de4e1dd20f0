"""Files of requests as people save them, and what `--help` costs."""

import json
import subprocess
import sys

import pytest

from runkeel import RunkeelError
from runkeel_cli import inputs
from runkeel_cli.app import app
from tests.support.cli import Cli

REQUESTS = [{"run_id": f"r{n}", "agent": "a", "input": "Café\u2028😀"} for n in (1, 2)]
FIRST, SECOND = (json.dumps(request, ensure_ascii=False) for request in REQUESTS)


def read(tmp_path, content, **defaults):
    (file := tmp_path / "requests").write_bytes(content)
    return inputs.read_requests(str(file), defaults)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "text",
    [
        f"{FIRST}\n{SECOND}\n",
        f"\r\n{FIRST}\r\n\r\n  {SECOND}",
        f"{FIRST}\n\ufeff{SECOND}\n{FIRST}",
        json.dumps(REQUESTS, indent=2),
        "\n".join(json.dumps(request, indent=2) for request in REQUESTS),
    ],
    ids=["lines", "blank lines", "joined files", "array", "pretty"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == REQUESTS


@pytest.mark.parametrize(
    ("rest", "problem"),
    [
        (b'{"run_id": "r2",}', "line 3: not valid JSON"),
        (b'{"agent": "a", "input": "x"}', "line 3: run_id"),
        (b'{"run_id": "r1", "agent": "a", "input": "x"}', "line 3: run_id 'r1' is also"),
        (b'{"run_id": "r2", "run_id": "r3"}', "line 3: the key 'run_id' appears twice"),
        (b"[1]", "line 3, item 1: a request is a JSON object"),
        (b'"Caf\xe9"', "line 3: not UTF-8"),
        (b"[" * 100_000, "line 3: nested more than 64"),
        (b'{"input": "' + b"x" * 2**22 + b'"}', "line 3: the command is .* the limit is"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named_with_its_line(tmp_path, rest, problem):
    with pytest.raises(RunkeelError, match=problem):
        read(tmp_path, f"{FIRST}\n\n".encode() + rest)


def test_a_file_with_no_end_is_refused_at_the_limit():
    with pytest.raises(RunkeelError, match="over 64 MiB"):
        inputs.read_requests("/dev/zero", {})


def test_flags_fill_in_and_no_line_undoes_a_dry_run(tmp_path):
    given = REQUESTS[0] | {"dry_run": False, "limits": {"max_steps": None, "max_tokens": 9}}
    flags = {"agent": "other", "dry_run": True, "limits": {"max_steps": 2}}
    assert read(tmp_path, json.dumps(given).encode(), **flags) == [
        REQUESTS[0] | {"dry_run": True, "limits": {"max_steps": 2, "max_tokens": 9}}
    ]


@pytest.mark.parametrize(
    ("typed", "kind", "value"),
    [("4", "integer", 4), ("4", "string", "4"), ("true", "boolean", True), ("4", None, "4")],
)
def test_an_answer_is_json_only_where_text_will_not_do(typed, kind, value):
    assert inputs.typed_answer(typed, kind and {"type": kind}) == value


def test_a_time_with_no_offset_is_in_utc():
    for text in ("2030-01-31", "2030-01-31 00:00", "2030-01-31T01:00+01:00"):
        assert inputs.time_ahead("--deadline", text) == "2030-01-31T00:00:00.000000Z"


def test_help_does_not_import_the_engine():
    words = [sys.executable, "-X", "importtime", "-m", "runkeel_cli", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and "approvals" in done.stdout
    heavy = {"runkeel.engine", "runkeel.store", "sqlalchemy", "openai", "faststream", "alembic"}
    assert not imported & heavy


def test_every_command_is_in_a_group_and_has_help():
    for command in app.registered_commands:
        assert isinstance(command.rich_help_panel, str), command
        shown = Cli()(command.name or command.callback.__name__, "--help").out
        assert "Usage:" in shown and "<bool>" not in shown
    assert "--version" in Cli()().out and "<bool>" not in Cli()("--help").out
