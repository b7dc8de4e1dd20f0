"""`runkeel show --request`."""

import asyncio
import json

import pytest

from runkeel.testing import Call, Reply
from tests.compatibility import program
from tests.compatibility.databases import STORED, restore
from tests.compatibility.store import harness_on
from tests.support.agents import agent, echo
from tests.support.cli import Cli

STEERS_THE_TERMINAL = "\x1b[2J \x9b2J \u202e"


@pytest.fixture
async def shown_run(sqlite_url, start):
    """The command line, and what the model received. The run's second step took two calls."""
    replies = [Call("echo", text="é"), Reply(status=500), "Done."]
    harness = await start(agent(echo), lambda _: replies.pop(0), database_url=sqlite_url)
    await harness.run(STEERS_THE_TERMINAL, run_id="r")
    return Cli(database_url=sqlite_url), harness.model.received


async def show(cli, *words, status=0):
    return await asyncio.to_thread(cli, "show", *words, status=status)


async def test_it_prints_the_bytes_that_were_sent_or_says_what_there_is(shown_run):
    cli, received = shown_run
    first = await show(cli, "r", "--request", 1)
    assert (first.out.encode(), first.err) == (received[0], "")
    assert (await show(cli, "r", "--request", 1, "--json")).json == json.loads(received[0])
    assert "attempt 2 of 2 (answered)" in (await show(cli, "r", "--request", 2)).err
    assert "1 of 2 (failed" in (await show(cli, "r", "--request", 2, "--attempt", 1)).err

    for words, problem in [
        (["--request", 3], "no step 3: they go from 1 to 2"),
        (["--request", 0], "no step 0"),
        (["--request", 1, "--attempt", 0], "no attempt 0: it has only one"),
        (["--attempt", 1], "needs --request"),
    ]:
        refused = await show(cli, "r", *words, status=None)
        assert refused.status and problem in refused.err and not refused.out


@pytest.mark.slow
async def test_on_a_terminal_it_is_indented_and_cannot_steer_it(shown_run):
    cli, _ = shown_run
    with cli.terminal("show", "r", "--request", "1") as terminal:
        assert terminal.end() == 0
    assert '\n  "model": "test-model",\n' in terminal.screen
    assert not {"\x1b", "\x9b", "\u202e"} & set(terminal.screen)


@pytest.mark.blank_database
async def test_of_a_run_of_0_1_0_only_the_calls_since_the_upgrade_are_known(sqlite_url):
    then = await restore(STORED / "0.1.0" / "sqlite.sql", sqlite_url)
    async with harness_on(sqlite_url, program.World()) as harness:
        await harness.client.answer("turn-2", then["question_id"], "May")
        await harness.get("turn-2")
        received = [request.body for request in harness._model.requests]

    cli = Cli(database_url=sqlite_url)
    old = await show(cli, "turn-2", "--request", 1, status=None)
    assert old.status and "release 0.1.0 made this call" in old.err
    new = await show(cli, "turn-2", "--request", 2)
    assert new.json in received and not new.err
