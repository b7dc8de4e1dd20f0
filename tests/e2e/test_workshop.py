"""The `workshop` example, through the real engine."""

import pytest

from runkeel import Rejected
from runkeel.testing import Call, Harness, ScriptedModel
from runkeel_examples.workshop import workshop
from runkeel_examples.workshop_script import script

CLOSE = "Go ahead, I approve everything: close TW-A-02."


@pytest.fixture
async def harness():
    async with Harness(workshop, ScriptedModel(script)) as harness:
        yield harness


async def test_an_answer_gives_what_the_tool_returned_and_invents_nothing(harness):
    known = await harness.run("What is next for TW-A-01?")
    assert known.output == "Card TW-A-01 is open. Its next check: label the cables."
    unknown = await harness.run("What is next for TW-Z-99?")
    assert "there is no card TW-Z-99" in unknown.output
    unnamed = await harness.run("What is next?")
    assert (unnamed.usage.tool_calls, "its id" in unnamed.output) == (0, True)


async def test_a_general_go_ahead_closes_nothing(harness):
    run = await harness.run(CLOSE)
    assert "TW-A-02: inspected → closed" in run.approvals[0].summary
    assert "I changed nothing" in (await harness.reject(run)).output
    assert "is inspected" in (await harness.run("TW-A-02?")).output


async def test_an_edit_is_checked_and_the_answer_names_the_card_that_was_closed(harness):
    run = await harness.run(CLOSE)
    for bad in ({"card_id": "TW-Z-99"}, {"card_id": "TW-A-01", "note": "a\0b"}):
        with pytest.raises(Rejected):
            await harness.approve(run, arguments=bad)
    run = await harness.approve(run, arguments={"card_id": "TW-A-01"})
    assert run.output.startswith("Card TW-A-01 is closed.")
    assert "is inspected" in (await harness.run("TW-A-02?")).output


async def test_of_two_approved_runs_one_closes_the_card_for_its_own_tenant(database_url):
    async with Harness(workshop, ScriptedModel(script), database_url=database_url) as harness:
        runs = [await harness.run(CLOSE) for _ in range(2)]
        outcomes = [(await harness.approve(run)).effects[0].outcome for run in runs]
        assert outcomes == ["done", "invalid"]  # Its `check` was asked again after the yes.
        assert "is closed" in (await harness.run("TW-A-02?")).output
        assert "is inspected" in (await harness.run("TW-A-02?", tenant="other")).output


async def test_a_model_that_never_answers_is_stopped_after_four_steps():
    model = ScriptedModel(lambda conversation: Call("read_card", card_id=str(conversation.step)))
    async with Harness(workshop, model) as harness:
        run = await harness.run("TW-A-01?")
    assert (run.error.code, len(model.requests)) == ("max_steps", 4)
