"""A session goes on when one of its turns is erased, without the copies that runkeel made."""

import json
from dataclasses import replace

from pydantic import BaseModel

from runkeel import Memory
from runkeel.testing import Reply
from tests.integration.data import agents
from tests.integration.data.agents import do
from tests.support.workers import eventually

SECRET = "Wintermute-7731"


def last_prompt(site):
    return json.dumps(site.model.requests[-1].body)


async def test_the_other_turns_stay_and_the_state_goes_back_to_what_it_was(site):
    await site.run([do("remember", address="Old Street")], session_id="s")
    await site.run([do("remember", address=SECRET)], session_id="s", run_id="r")
    await site.run([do("remember", colour="teal")], session_id="s")
    await site.run("still here", session_id="s", run_id="kept")

    counts = await site.erase(run_id="r")

    assert (counts["runs"], counts["sessions"]) == (1, 0)
    assert not await site.holds(SECRET)
    assert (await site.client.result("kept")).output == "still here"
    await site.erase(run_id="r")
    assert (await site.run("and now", session_id="s")).output == "and now"
    assert "still here" in last_prompt(site)
    assert site.model.requests[-1].notes.endswith("- address: Old Street\n- colour: teal")


async def test_an_open_later_turn_is_waited_for_and_goes_on_without_the_content(site):
    await site.run([do("remember", address=SECRET)], session_id="s", run_id="r")
    steps = [do("hold"), do("remember", colour="teal"), do("refund", order="1")]
    await site.client.submit("clerk", steps, session_id="s", run_id="open")
    await eventually(lambda: site.effects)
    await site.client.erase(run_id="r")
    await eventually(lambda: site.sql("SELECT 1 FROM runkeel_erasing"))
    site.release()

    await site.event("data.erased")
    assert not await site.holds(SECRET)
    asked = await site.event("approval.requested")
    await site.client.approve("open", asked["approval_id"], by="finance")
    assert (await site.event("run.finished", run_id="open"))["status"] == "completed"
    assert SECRET not in last_prompt(site)
    assert not await site.holds(SECRET)


async def test_a_summary_that_a_later_turn_made_of_it_goes_too(site):
    overflow = Reply(status=400, body={"error": {"code": "context_length_exceeded"}})
    replies = iter(["ok", overflow, f"They said {SECRET}.", "ok", "ok"])
    site.model._script = lambda conversation: next(replies)
    await site.run(SECRET, session_id="s", run_id="r")
    await site.run("second", session_id="s")
    assert f"They said {SECRET}." in last_prompt(site)

    await site.erase(run_id="r")

    assert not await site.holds(SECRET)
    assert (await site.run("third", session_id="s")).status == "completed"
    assert "second" in last_prompt(site)


async def test_all_the_state_goes_if_its_schema_has_changed_since(idle_site):
    class Moved(BaseModel):
        """The state after a deploy that renamed `address`."""

        street: str = ""

    site = idle_site
    memory = Memory(writable=["street"], upgrade=lambda old: {"street": old["address"]})
    async with site.serving():
        await site.run([do("remember", address=SECRET)], session_id="s", run_id="r")
    async with site.serving(replace(agents.clerk, state=Moved, memory=memory)):
        await site.run("second", session_id="s")
        assert f"street: {SECRET}" in last_prompt(site)
        await site.erase(run_id="r")
        assert not await site.holds(SECRET)
        assert (await site.run([do("remember", street="x")], session_id="s")).status == "completed"


async def test_an_erased_session_starts_afresh(site):
    await site.run([do("remember", address=SECRET)], session_id="s")
    await site.erase(session_id="s")
    await site.run("hello", session_id="s")
    assert [message["content"] for message in site.model.requests[-1].messages] == ["hello"]


async def test_erasing_a_dry_run_takes_nothing_from_the_session(site):
    await site.run([do("remember", address=SECRET)], session_id="s", run_id="r", dry_run=True)
    await site.run([do("remember", address="Old Street")], session_id="s")
    await site.erase(run_id="r")
    await site.run("hello", session_id="s")
    assert site.model.requests[-1].notes.endswith("- address: Old Street")
    assert not await site.holds(SECRET)
