"""The command line on NATS and PostgreSQL, with approver keys, and with the broker alone."""

import json
import stat
import subprocess

import pytest

from runkeel.testing import ScriptedModel
from tests.support.cli import Cli
from tests.support.desk import orders, script
from tests.support.forks import ForkedWorker
from tests.support.network import free_port
from tests.support.workers import RUNKEEL

PAY = ["pay", {"to": "acme", "cents": 100}]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    Cli()("keygen", "ops@example.com", "--folder", folder)
    return folder


@pytest.fixture(scope="module")
def broker(nats):
    return {"broker_url": nats.url, "namespace": "cli"}


@pytest.fixture(scope="module")
def cli(broker, postgres, keys):
    settings = broker | {"database_url": postgres.create_database()}
    cli = Cli(**settings)
    cli("migrate")
    with (
        ScriptedModel(script).serve() as url,
        ForkedWorker("tests.support.desk", model_url=url, approver_keys=keys, **settings),
    ):
        yield cli
    postgres.drop_database(settings["database_url"])


@pytest.fixture
def broker_only(cli, broker, keys):
    """A caller who may use the broker, and has no access to the database."""
    return Cli(**broker, signing_key=keys / "ops@example.com.key")


def test_a_private_key_is_for_its_owner_and_is_never_overwritten(keys):
    private = keys / "ops@example.com.key"
    before = private.read_bytes()
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    Cli()("keygen", "ops@example.com", "--folder", keys, status=2)
    assert private.read_bytes() == before


def test_only_a_decision_signed_with_a_known_key_counts(cli, keys, tmp_path):
    cli("submit", "desk", orders(PAY), "--run-id=signed", "--no-wait")
    [wait] = cli.waits("signed")
    cli("keygen", "ops@example.com", "--folder", tmp_path)
    foreign = tmp_path / "ops@example.com.key"
    for signing in (["--by=ops@example.com"], ["--signing-key", foreign]):
        assert "not_allowed" in cli("approve", "signed", wait["id"], *signing, status=3).err

    own = ["--signing-key", keys / "ops@example.com.key"]
    cli("approve", "signed", wait["id"], *own)
    assert cli("watch", "signed").out == "paid 100 to acme\n"
    assert "pay approved by ops@example.com, signed" in cli("show", "signed").out
    cli("erase", "--run-id=signed", "--yes", "--by=ops@example.com", status=3)
    cli("erase", "--run-id=signed", "--yes", *own)
    assert cli("runs", "--status=completed", "--json").json[0]["erased"]


def test_the_broker_alone_gives_progress_results_and_refusals(broker_only):
    done = broker_only("submit", "desk", orders(["echo", {"text": "hello"}]))
    assert done.out == "hello\n"
    assert "step 1 · echo: done" in done.err
    for _ in range(2):
        assert broker_only("submit", "desk", "x", "--run-id=twice").out == "You said: x\n"
    assert "run_id_conflict" in broker_only("submit", "desk", "y", "--run-id=twice", status=3).err
    assert "unknown_agent" in broker_only("submit", "nobody", "x", status=3).err
    assert "RUNKEEL_DATABASE_URL" in broker_only("runs", status=2).err


def test_ids_from_an_identity_provider_stay_text(cli):
    person, ids = r"CN=Doe\, Zoë [bold]", ["--tenant=auth0|1", "--run-id=o'brien#$1"]
    cli("submit", "desk", "x", *ids, f"--session-id={person}")
    assert person in cli("sessions", person, ids[0]).out
    [run] = cli("runs", f"--session-id={person}", "--json").json
    assert (run["tenant"], run["run_id"]) == ("auth0|1", "o'brien#$1")


def test_the_broker_alone_is_enough_to_watch_answer_and_sign(broker_only):
    env = ForkedWorker("", env=broker_only.env).env
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*RUNKEEL, "watch", "--json"], env=env, **pipes) as watching:

        def next_event(name):
            events = map(json.loads, watching.stdout)
            return next(event["data"] for event in events if event["type"] == f"runkeel.{name}")

        try:
            assert "Watching" in watching.stderr.readline()
            steps = orders(["ask", {"question": "Who?"}], PAY)
            broker_only("submit", "desk", steps, "--run-id=blind", "--no-wait")
            broker_only("answer", "blind", next_event("question.asked")["question_id"], "acme")
            asked = next_event("approval.requested")
            signed_for = f"--arguments-hash={asked['arguments_hash']}"
            broker_only("approve", "blind", asked["approval_id"], signed_for)
            assert next_event("run.finished")["output"] == "acme | paid 100 to acme"
        finally:
            watching.kill()


def test_a_server_that_is_not_there_is_one_line_with_no_password():
    address = f"user:hunter2@127.0.0.1:{free_port()}"
    for words in (
        ("runs", f"--database-url=postgresql://{address}/db"),
        ("submit", "desk", "x", f"--broker-url=nats://{address}"),
    ):
        done = Cli()(*words, status=2)
        assert done.err.splitlines()[-1].startswith("runkeel: ") and "127.0.0.1" in done.err
        assert "hunter2" not in done.err and "Traceback" not in done.err
