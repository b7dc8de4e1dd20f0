"""`runkeel submit` and `demo` on a terminal, while a reply is being written."""

import re
import threading

import pytest

from runkeel.testing import Reply, ScriptedModel
from tests.support.cli import Cli
from tests.support.forks import ForkedWorker

FALSE_START = "A false start \x1b]0;title\x07 [bold]"
ANSWER = "The true answer, in full."
may_break, may_finish = threading.Event(), threading.Event()


def script(conversation):
    if conversation.input == "plain":
        return ANSWER
    if not may_break.is_set():
        at = len(FALSE_START)
        return Reply(text=f"{FALSE_START}...", pause_after=at, resume=may_break, cut_after=at + 1)
    return Reply(text=ANSWER, pause_after=8, resume=may_finish)


@pytest.fixture(scope="module")
def settings(nats, tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('streaming') / 'runkeel.db'}"
    settings = {"broker_url": nats.url, "namespace": "cli-streaming", "database_url": database}
    with (
        ScriptedModel(script).serve() as url,
        ForkedWorker("tests.support.desk", model_url=url, **settings),
    ):
        yield settings


def left_on(terminal):
    """Return what a terminal shows in the end, once lines have been erased as it was told."""
    rows, row = [""], 0
    for part in re.split(r"(\n|\x1b\[2K|\x1b\[1A)", re.sub(r"\r|\x1b\[\?25.", "", terminal.screen)):
        if part == "\n":
            row += 1
            rows.append("")
        elif part == "\x1b[1A":
            row -= 1
        else:
            rows[row] = "" if part == "\x1b[2K" else rows[row] + part
    return "\n".join(rows)


@pytest.mark.parametrize("without", [None, "database_url"])
def test_text_is_shown_as_it_comes_and_a_replaced_attempt_leaves_no_trace(settings, without):
    may_break.clear()
    may_finish.clear()
    cli = Cli(**{name: value for name, value in settings.items() if name != without})
    with cli.terminal("submit", "desk", "go") as terminal:
        terminal.expect("[bold]")
        may_break.set()
        terminal.expect(ANSWER[:8])
        may_finish.set()
        assert terminal.end() == 0
    assert "\x1b]" not in terminal.screen
    left = left_on(terminal)
    assert "false start" not in left and "\x1b" not in left
    assert left.count(ANSWER[:8]) == left.count(ANSWER) == 1


def test_a_script_reads_the_same_with_and_without_streaming(settings):
    cli = Cli(**settings)
    plain, streamed = (cli("submit", "desk", "plain", *flags) for flags in ((), ["--stream"]))
    assert plain.out == streamed.out == f"{ANSWER}\n"
    assert "\x1b" not in streamed.err


def test_the_demo_shows_its_answer_while_it_is_written():
    may_break.set()
    may_finish.clear()
    cli = Cli()
    with ScriptedModel(script).serve() as url:
        cli.env["OPENAI_BASE_URL"] = url
        with cli.terminal("demo", "--yes", "--model", "gpt-5.4-mini") as terminal:
            terminal.expect(ANSWER[:8])
            may_finish.set()
            assert terminal.end() == 0
    assert left_on(terminal).count(ANSWER[:8]) == left_on(terminal).count(ANSWER) == 1
