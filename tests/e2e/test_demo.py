"""`runkeel demo`, as a newcomer runs it."""

import re
import subprocess
import sys
import urllib.request
from http.cookiejar import CookieJar

import pytest

from runkeel_examples import EXAMPLES
from tests.support.cli import Cli
from tests.support.workers import PATIENCE


def test_with_no_terminal_it_approves_nothing_and_touches_no_real_deployment(tmp_path, monkeypatch):
    real = {"RUNKEEL_DATABASE_URL": "sqlite:///real.db", "RUNKEEL_BROKER_URL": "nonsense"}
    monkeypatch.chdir(tmp_path)
    done = Cli().apart("demo", **real)
    assert (done.status, done.err) == (0, "")
    assert "The model is scripted" in done.out
    order = ("calls close_card", "needs approval", "Approval needed", "TW-A-02: inspected → closed")
    assert re.search(".*".join(order), done.out, re.DOTALL)
    assert "I changed nothing" in done.out
    assert re.fullmatch(r"completed · 3 steps · .* · \$0\.\d+", done.out.splitlines()[-1])
    assert list(tmp_path.iterdir()) == []


def test_on_a_terminal_it_shows_the_change_and_asks(tmp_path):
    with Cli().terminal("demo", f"--keep={tmp_path / 'kept.db'}") as terminal:
        terminal.expect('"card_id": "TW-A-02"')
        terminal.expect("Approve?", "y")
        terminal.expect("Card TW-A-02 is closed.")
        assert terminal.end() == 0
    kept = Cli(database_url=f"sqlite:///{tmp_path / 'kept.db'}")
    assert [run["status"] for run in kept("runs", "--json").json] == ["completed"]


@pytest.mark.slow
def test_invoices_shows_a_batch_that_is_overtaken_and_retried_and_then_a_report():
    done = Cli().apart("demo", "invoices", "--yes")
    assert done.status == 0, done.err
    order = (
        *("As ann:", "As bob:", "Paid INV-900", "18 completed", r"2 failed \(2 tool_failed\)"),
        *("refused 0 of 21 look-ups", "20 completed", "21 payments so far"),
    )
    assert re.search(".*".join(order), done.out, re.DOTALL), done.out


@pytest.mark.parametrize("example", [each for each in EXAMPLES[1:] if each != "invoices"])
def test_each_other_example_completes(example):
    done = Cli().apart("demo", example, "--yes", "--json")
    assert done.status == 0, done.err
    results = done.lines
    assert {result["status"] for result in results} == {"completed"}
    assert {effect["outcome"] for result in results for effect in result["effects"]} == {"done"}


def test_a_named_model_is_called_at_the_users_endpoint():
    words = [sys.executable, "-m", "runkeel_examples.model_server", "--port=0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            done = Cli().apart("demo", "--yes", "--model=my-local-model", OPENAI_BASE_URL=url)
        finally:
            server.terminate()
    assert (done.status, server.returncode) == (0, 0), done.err
    assert "scripted" not in done.out
    assert "step 3: my-local-model" in done.out
    assert "Card TW-A-02 is closed." in done.out and done.out.endswith("no price\n")


def test_a_request_sent_before_any_worker_is_served_by_one_with_a_script(tmp_path):
    cli = Cli(database_url=f"sqlite:///{tmp_path / 'runkeel.db'}", http_port=0)
    cli("submit", "workshop", "TW-A-01?", "--run-id=early", "--no-wait")
    example = "runkeel_examples.workshop"
    with cli.terminal("worker", example, f"--script={example}_script") as worker:
        worker.expect("is scripted")
        worker.expect("started")
        assert "label the cables" in cli("watch", "early").out
        worker.process.terminate()
        assert worker.end() == 0


def test_with_the_console_the_approval_waits_in_its_inbox():
    with Cli().terminal("demo", "--console") as terminal:
        terminal.expect("It waits in the console's inbox: ")
        terminal.expect("id%3D")
        links = re.findall(r"http://127\.0\.0\.1:\S+", terminal.screen)
        browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(CookieJar()))
        assert len(links) == 2
        for link in links:  # Each opens the approval that the terminal names, and not another's.
            with browser.open(link, timeout=PATIENCE) as page:
                [opened] = re.findall(r"<article.*</article>", page.read().decode(), re.DOTALL)
            assert "close_card" in opened and "TW-A-02" in opened and "TW-A-01" not in opened
