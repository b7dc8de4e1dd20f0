"""A run's story says which call had each effect, in the run or in a child."""

from runkeel import Agent, Approval, tool
from runkeel.reports.story import read_story
from runkeel.testing import Call, Harness, ScriptedModel
from tests.support.databases import database_of


@tool(effect="idempotent")
def label(parcel: str) -> str:
    """Print a label."""
    return "printed"


@tool(effect="idempotent", approval=Approval())
def pay(cents: int) -> str:
    """Pay the courier."""
    return "paid"


async def test_an_effect_has_its_edited_arguments_or_the_child_that_had_it():
    clerk = Agent(name="clerk", model="gpt-5.4-mini", tools=[label])
    office = Agent(name="office", model="gpt-5.4-mini", tools=[clerk, pay])
    scripts = {
        "Send it.": [Call("clerk", task="Label it."), Call("pay", cents=900), "Sent."],
        "Label it.": [Call("label", parcel="A"), "Labelled."],
    }
    model = ScriptedModel(lambda conversation: scripts[conversation.input][conversation.step])
    async with Harness(office, model) as harness:
        run = await harness.run("Send it.", run_id="r")
        await harness.approve(run, arguments={"cents": 500})
        async with database_of(harness).read() as connection:
            story = await read_story(connection, "default", "r")

    [child] = story.descendants
    effects = story.calls_with_effects
    assert [(each.tool, each.call, each.arguments, each.child_run_id) for each in effects] == [
        ("label", "1.1", None, child.run_id),
        ("pay", "2.1", {"cents": 500}, None),
    ]
