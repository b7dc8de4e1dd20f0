"""Retention purges what ended long enough ago, and nothing else."""

import asyncio

from runkeel.engine.worker import retention
from runkeel.store import tombstones
from tests.integration.data.agents import do
from tests.support.workers import eventually

OLD, NEW = "Wintermute-7731", "Neighbour-4410"
DAY = 24 * 3600


async def make_old(site):
    """Make everything so far have happened two days ago."""
    ago = 2 * DAY * 10**6
    await site.sql(f"UPDATE runkeel_runs SET finished_at = finished_at - {ago}")
    await site.sql(f"UPDATE runkeel_dead_letters SET at = at - {ago}")
    await eventually(lambda: site.is_empty("runkeel_outbox"))
    await site.sql("DELETE FROM runkeel_messages WHERE topic = ''")


async def purge_all(site):
    """Purge what is over a day old, and return the size of each batch."""
    batches = []
    while purged := await retention.purge(site.db, DAY):
        batches.append(purged)
    await eventually(site.db.empty_log)
    return batches


async def test_old_content_goes_in_batches_and_open_and_recent_runs_stay(site, monkeypatch):
    monkeypatch.setattr(tombstones, "BATCH", 2)
    steps = [do("charge", order="42", note=OLD), do("helper", task=OLD)]
    await site.run(steps, run_id="r", data_subject=OLD)
    await site.run([do("remember", address=OLD)], session_id="idle")
    await site.run([do("write_file", path="a", content=OLD)])
    await site.client._connections.broker.send("run", OLD.encode())
    await site.event("command.rejected")
    await site.client.submit("clerk", [do("refund", order="1")], run_id="open")
    asked = await site.event("approval.requested")
    await make_old(site)
    await site.run(NEW, run_id="recent")

    assert await purge_all(site) == [3, 1]

    assert not await site.holds(OLD)
    assert await site.is_empty("runkeel_sessions")
    assert (await site.client.result("recent")).output == NEW
    assert (await site.run(steps, run_id="r", data_subject=OLD)).erased
    await site.run([do("charge", order="42", note=OLD)])
    await site.client.approve("open", asked["approval_id"], by="finance")
    await site.event("run.finished", run_id="open", status="completed")
    assert site.effects == ["charge 42", "refund 1"]


async def test_a_live_session_keeps_its_state_until_its_subject_is_erased(site):
    await site.run([do("remember", address=OLD)], session_id="s", data_subject="who")
    await make_old(site)
    await site.run(NEW, session_id="s")
    await purge_all(site)

    await site.run("third", session_id="s")
    prompt = site.model.requests[-1]
    assert [message["content"] for message in prompt.messages[:3]] == [NEW, NEW, "third"]
    assert OLD in prompt.notes
    await site.erase(data_subject="who")
    assert not await site.holds(OLD)


async def test_it_is_off_until_configured_and_then_runs_beside_live_work(idle_site):
    site = idle_site
    async with site.serving():
        await site.run(OLD, run_id="old")
        await make_old(site)
    async with site.serving():
        await site.run(NEW)
        assert (await site.client.result("old")).output == OLD

    at_once = {"retention_days": 0.2 / DAY}
    async with site.serving(**at_once), site.serving(**at_once):

        async def take_four_turns(session):
            for turn in range(4):
                steps = [do("charge", order=f"{session}{turn}", note=NEW)]
                await site.client.submit(
                    "clerk", steps, session_id=session, run_id=f"{session}{turn}"
                )
                await site.event("run.finished", run_id=f"{session}{turn}", status="completed")

        await asyncio.gather(*map(take_four_turns, "abc"))
        await eventually(lambda: site.is_empty("runkeel_journal"))
    assert len(site.effects) == len(set(site.effects)) == 12


async def test_two_workers_that_purge_one_session_leave_nothing_of_it(site):
    await site.run("hello", session_id=OLD)
    await make_old(site)
    await asyncio.gather(*(retention.purge(site.db, DAY) for _ in range(4)))
    assert await site.is_empty("runkeel_sessions")
