"""`run.finished` names the agent that answered."""

from runkeel.testing import Call
from tests.support.agents import agent, events_named


async def test_the_last_agent_is_the_one_asked_or_the_last_one_handed_over_to(start_on_sqlite):
    triage = agent(name="triage", handoffs=[agent(name="billing")])

    def script(asked):
        hands_over = asked.input == "My bill." and asked.tools
        return Call("hand_over_to_billing") if hands_over else "Done."

    harness = await start_on_sqlite(triage, script)
    await harness.run("Hello.")
    run = await harness.run("My bill.")
    finished = events_named(harness, "run.finished")
    assert [(each["agent"], each["last_agent"]) for each in finished] == [
        ("triage", "triage"),
        ("triage", "billing"),
    ]
    assert (await harness.client.result(run.run_id)).last_agent == run.last_agent == "billing"
