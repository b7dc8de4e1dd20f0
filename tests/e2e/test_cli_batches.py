"""A batch from the command line: submitted, followed, summed, retried and cancelled."""

import json
import uuid
from types import SimpleNamespace

import pytest

from runkeel.client.listening import Listening
from runkeel.testing import ScriptedModel
from runkeel_cli import batch_watching, batches
from tests.support.cli import Cli
from tests.support.forks import ForkedWorker
from tests.support.nightly import script


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('batches') / 'runkeel.db'}"
    with (
        ScriptedModel(script).serve() as model_url,
        ForkedWorker("tests.support.nightly", database_url=url, model_url=model_url) as worker,
    ):
        yield worker


@pytest.fixture
def cli(worker, monkeypatch):
    """The command line, for a tenant that no other test uses."""
    monkeypatch.setattr(batch_watching, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(batch_watching, "SETTLE_SECONDS", 0)
    return Cli(database_url=worker.env["RUNKEEL_DATABASE_URL"], by="ops", tenant=uuid.uuid4().hex)


def submit(cli, *inputs, batch="night", flags=(), status=0):
    lines = [json.dumps({"run_id": f"{batch}-{n}", "input": each}) for n, each in enumerate(inputs)]
    words = ("submit", "nightly", "--file=-", f"--batch={batch}", *flags)
    return cli(*words, stdin="\n".join(lines).encode(), status=status)


def test_a_batch_is_summed_and_its_failures_are_found_and_retried(cli, tmp_path):
    mended = tmp_path / "mended"
    context = ["--context", json.dumps({"mended": str(mended)})]
    submit(cli, "bug", "fatal", batch="other", flags=context, status=1)
    sent = submit(cli, "works", "bug", "fatal", "fatal", flags=context, status=1)
    assert "2 of 4 runs completed.\n1 run completed although a tool call failed." in sent.err
    assert "runkeel retry --batch=night" in sent.err

    watched = cli("watch", "--batch=night", status=1)
    assert watched.out == "Batch night: 4 runs · 2 completed · 2 failed (2 tool_failed) · $0.0072\n"
    listed = cli("runs", "--batch=night", "--status=completed", "--failed-tool-calls")
    assert listed.out.splitlines()[1].split()[1:5] == ["night-1", "nightly", "completed", "(1"]
    assert len(listed.out.splitlines()) == 2
    shown = cli("show", "night-1").out
    assert "batch night" in shown and "1 tool call · 1 failed tool call" in shown

    mended.touch()
    assert cli("retry", "--batch=night", "--yes").out == "Retried: 2 runs.\n"
    totals = cli("watch", "--batch=night", "--json").json
    assert (totals["runs"], totals["completed"], totals["cost_usd"]) == (4, 4, "0.0096")
    [newest] = cli("runs", "--batch=night", "--limit=1", "--json").json
    assert "These calls are made again: look_up" in cli("show", newest["run_id"]).out
    assert "Nothing to retry" in cli("retry", "--batch=night", "--yes").out

    report = cli("usage", "--batch=night", "--json").json
    assert (report["total"]["cost_usd"], report["batch"]) == ("0.0096", totals)
    assert report["failed_tool_calls"] == {"calls": 1, "runs": 1}
    assert "3 failed tool calls, in 3 runs" in cli("usage").out


@pytest.mark.slow
def test_a_batch_is_followed_from_another_terminal_until_it_is_cancelled(cli):
    submit(cli, "gated", batch="other", flags=["--no-wait"])
    submit(cli, "works", "gated", "gated", flags=["--no-wait"])

    with cli.terminal("watch", "--batch=night") as terminal:
        terminal.expect("████████░░░░░░░░░░░░░░░░ 1 of 3 · 2 waiting for a person")
        assert "--needs-person" in cli("watch", "--batch=night", "--timeout=0", status=4).err
        assert cli("cancel", "--batch=night", "--yes").out == "Cancelled: 2 runs.\n"
        terminal.expect("Batch night: 3 runs · 1 completed · 2 cancelled")
        assert terminal.end() == 1
    assert [run["status"] for run in cli("runs", "--batch=other", "--json").json] == ["waiting"]


@pytest.mark.slow
def test_submit_shows_a_bar_on_a_terminal(cli, tmp_path):
    requests = tmp_path / "requests.json"
    requests.write_text(json.dumps([{"run_id": how, "input": how} for how in ("works", "gated")]))
    with cli.terminal("submit", "nightly", f"--file={requests}", "--batch=night") as terminal:
        terminal.expect("1 of 2 · sending")
        terminal.expect("████████████░░░░░░░░░░░░ 1 of 2")
        cli.waits("gated")
        cli("approve", "gated", "--yes")
        terminal.expect("2 of 2 runs completed.")
        assert terminal.end() == 0


@pytest.mark.slow
def test_results_whose_events_were_missed_are_read_from_the_database(cli, monkeypatch):
    monkeypatch.setattr(Listening, "_hand_out", lambda self, body: None)
    monkeypatch.setattr(batches, "FIRST_LOOK_SECONDS", 0.05)
    results = submit(cli, "works", "bug", flags=["--json"]).lines
    assert {each["run_id"]: each["usage"]["failed_tool_calls"] for each in results} == {
        "night-0": 0,
        "night-1": 1,
    }


def test_a_batchs_usage_is_not_cut_off_at_thirty_days(cli, monkeypatch):
    submit(cli, "works")
    monkeypatch.setattr("runkeel_cli.inputs.time", SimpleNamespace(time=lambda: 4e9))

    def cost(*flags):
        return cli("usage", "--json", *flags).json["total"]["cost_usd"]

    assert (cost(), cost("--batch=night"), cost("--batch=night", "--since=30d")) == (
        "0",
        "0.0024",
        "0",
    )


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("cancel --batch= --yes", "batch: '' is not an id"),
        ("watch some-run --batch=night", "a RUN_ID or --batch, not both"),
        ("watch --batch=typo", "is in the batch 'typo'"),
    ],
)
def test_a_mistake_is_named(cli, monkeypatch, words, problem):
    monkeypatch.setattr(batch_watching, "ARRIVAL_SECONDS", 0)
    assert problem in cli(*words.split(), status=2).err
