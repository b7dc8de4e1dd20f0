"""`retry`, `cancel` and `resolve` with filters, against a worker that requires signatures."""

import json
import time
import uuid

import pytest

from runkeel.brokers.embedded import Embedded
from runkeel.errors import RunkeelError
from runkeel.testing import ScriptedModel
from runkeel_cli.bulk import sending
from tests.support.cli import Cli
from tests.support.desk import orders, script
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE

ECHO = ["echo", {"text": "hello"}]
PAY = ["pay", {"to": "acme", "cents": 100}]
MAIL = ["send_mail", {"to": "acme"}]
PLAN = ["write_plan", {"items": ["Write."]}]
FAILING = {"input": orders(ECHO), "limits": {"max_steps": 1}}
WAITING = {"input": orders(PAY)}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    Cli()("keygen", "ops", "--folder", folder)
    return folder


@pytest.fixture(scope="module")
def worker(tmp_path_factory, keys):
    url = f"sqlite:///{tmp_path_factory.mktemp('bulk') / 'runkeel.db'}"
    with (
        ScriptedModel(script).serve() as model_url,
        ForkedWorker(
            "tests.support.desk", database_url=url, model_url=model_url, approver_keys=keys
        ) as worker,
    ):
        yield worker


@pytest.fixture
def cli(worker):
    """The command line, for a tenant that no other test uses."""
    return Cli(database_url=worker.env["RUNKEEL_DATABASE_URL"], by="ops", tenant=uuid.uuid4().hex)


def start(cli, **requests):
    """Submit runs under the keywords as their ids, and wait until none can go further."""
    lines = [json.dumps({"run_id": name, **request}) for name, request in requests.items()]
    cli("submit", "desk", "--file=-", "--no-wait", stdin="\n".join(lines).encode())
    deadline = time.monotonic() + PATIENCE
    while True:
        now = statuses(cli)
        if all(now.get(name, "queued") not in ("queued", "running") for name in requests):
            return
        assert time.monotonic() < deadline, now
        time.sleep(0.05)


def statuses(cli, *filters):
    return {run["run_id"]: run["status"] for run in cli("runs", "--json", "-n0", *filters).json}


def outcomes(done):
    return {line["run_id"]: line["outcome"] for line in done.lines}


def test_retry_continues_what_matches_once_however_often_it_is_run(cli, monkeypatch):
    monkeypatch.setattr(sending, "CHUNK", 2)
    other_code = {"input": orders([ECHO, ECHO]), "limits": {"max_tool_calls": 1}}
    start(cli, a=FAILING, b=FAILING, c=FAILING, d=FAILING, other=other_code, fine={"input": "Hi."})
    retry = ("retry", "--code=max_steps", "--ended-since=1h", "--max-steps=5", "--json")
    assert statuses(cli, "--code=max_steps").keys() == set("abcd")
    assert not statuses(cli, "--ended-until=1h")

    assert outcomes(cli(*retry, "--preview", "--yes")) == dict.fromkeys("abcd", "planned")
    assert outcomes(cli(*retry, "--yes", "--limit=1")) == {"a": "done"}
    rest = cli(*retry, "--yes")
    assert outcomes(rest) == {"a": "skipped", "b": "done", "c": "done", "d": "done"}
    assert outcomes(cli(*retry, "--yes")) == dict.fromkeys("abcd", "skipped")

    assert cli("watch", rest.lines[-1]["new_run_id"], "--quiet").out == "hello\n"
    assert len(statuses(cli)) == 6 + 4


def test_of_a_sessions_failed_turns_only_the_last_is_retried(cli):
    start(cli, first=FAILING | {"session_id": "talk"})
    late = {"input": "Hi.", "session_id": "talk", "deadline": "2020-01-01T00:00:00Z"}
    start(cli, last=late)

    done = cli("retry", "--session-id=talk", "--yes", "--json")
    assert outcomes(done) == {"first": "skipped", "last": "done"}


def test_nothing_is_sent_without_a_yes(cli):
    start(cli, a=WAITING)

    unasked = cli("cancel", "--agent=desk", status=2)
    assert "1 run to cancel" in unasked.err and "give --yes" in unasked.err
    with cli.terminal("cancel", "--agent=desk", typed_early="y\n") as terminal:
        terminal.expect("Cancel 1 run?", "")
        assert terminal.end() == 1
    assert statuses(cli) == {"a": "waiting"}


def test_only_runs_that_were_shown_and_still_match_are_cancelled(cli, worker):
    start(cli, stays=WAITING, changes=WAITING, ended={"input": "Hi."})
    neighbour = Cli(database_url=worker.env["RUNKEEL_DATABASE_URL"], tenant="neighbour")
    start(neighbour, stays=WAITING)

    with cli.terminal("cancel", "--status=waiting") as terminal:
        terminal.expect("Cancel 2 runs?")
        cli("cancel", "changes")
        start(cli, unseen=WAITING)
        terminal.expect("[y/N]", "y")
        assert terminal.end() == 0

    assert "changes  skipped: it no longer matches\nCancelled: 1 run." in terminal.screen
    assert statuses(cli, "--status=waiting") == {"unseen": "waiting"}
    assert statuses(neighbour) == {"stays": "waiting"}


def test_resolve_signs_each_call_and_reports_each_refusal(cli, keys):
    delegated = orders(PLAN, ["desk", {"task": orders(MAIL)}])
    start(cli, a={"input": orders(MAIL)}, b={"input": delegated, "agent": "planner"}, c=WAITING)
    cli.waits("b")
    resolve = ("resolve", "--tool=send_mail", "--outcome=done", "--result=Went out.")
    assert '{"to":"acme"}' in cli(*resolve, "--preview").out
    assert "Nothing to resolve" in cli("resolve", "--tool=pay", "--outcome=done").out

    unsigned = cli(*resolve, "--yes", "--json", status=3)
    assert outcomes(unsigned) == {"a": "refused", "b": "refused"}
    assert "not_allowed" in unsigned.lines[0]["reason"]

    assert cli(*resolve, "--yes", "--signing-key", keys / "ops.key").out == "Resolved: 2 calls.\n"
    assert cli("watch", "a", "--quiet").out == "Went out.\n"
    assert statuses(cli, "--needs-person") == {"c": "waiting"}


def test_a_failure_part_of_the_way_says_how_far_it_got_and_a_repeat_does_the_rest(cli, monkeypatch):
    start(cli, a=FAILING, b=FAILING, c=FAILING)
    retry = ("retry", "--code=max_steps", "--max-steps=5", "--yes", "--json")
    real_send, sent = Embedded.send, []

    async def fail_after_one(self, *message):
        sent.append(message)
        if len(sent) > 1:
            raise RunkeelError("the broker is unreachable")
        await real_send(self, *message)

    with monkeypatch.context() as patch:
        patch.setattr(Embedded, "send", fail_after_one)
        assert outcomes(cli(*retry, status=2)) == {"a": "sent", "b": "sent", "c": "planned"}
    cli(*retry)

    assert len(statuses(cli)) == 3 + 3
    assert cli("dead-letters", "--json").json == []


def test_with_no_worker_the_commands_stay_sent(tmp_path):
    url = f"sqlite:///{tmp_path}/runkeel.db"
    cli = Cli(database_url=url)
    with ForkedWorker("tests.support.desk", database_url=url):
        start(cli, later={"input": "Hi.", "not_before": "2100-01-01T00:00:00Z"})

    assert cli("cancel", "--all", "--yes", "--no-wait").out == "Sent: 1 run.\n"
    assert cli("cancel", "--all", "--yes", "--timeout=0", status=4).out == "Sent: 1 run.\n"


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("cancel --yes", "give a RUN_ID, or filters"),
        ("cancel --tenant=acme --limit=5 --children --yes", "give a RUN_ID, or filters"),
        ("cancel --agent= --yes", "is not an id"),
        ("cancel some-run --agent=desk", "does not go with filters"),
        ("cancel some-run --preview", "does not go with filters"),
        ("cancel --status=failed", "cannot be cancelled"),
        ("retry --status=waiting", "only a failed run is retried"),
        ("retry --all --new-run-id=new", "is for one run"),
        ("retry --ended-since=lately", "--ended-since takes a span"),
        ("resolve --tool=pay", "or filters and --outcome"),
        ("resolve some-run some-call", "or filters and --outcome"),
        ("resolve --outcome=done", "give a RUN_ID, or filters"),
    ],
)
def test_a_mistake_is_named(cli, words, problem):
    assert problem in cli(*words.split(), status=2).err
