"""`erase` removes a planted string from everything that is stored, and breaks no promise."""

import asyncio
import json
from functools import partial

import pytest

from runkeel import Client, Rejected
from runkeel.messages.signatures import generate_key_pair
from runkeel.store import tables, tombstones
from tests.integration.data.agents import do
from tests.support.workers import PATIENCE, eventually

SECRET = "Wintermute-7731"
OTHER = "Neighbour-4410"


def test_every_table_is_known_to_be_erased_or_to_hold_no_content():
    """A new table has to be added to `erase`, or to the second list."""
    erased = "runs journal damaged_pages signals waits keys sessions files outbox dead_letters"
    erased += " messages completions search_entries"
    erased += " uploads upload_uses sent_decisions reused_keys"
    without_content = "charges budgets agents facts erasures erasing stray_attempts"
    without_content += " credits price_corrections pauses tool_names"
    without_content += " tool_places tool_lines bookmarks logins"
    without_content += " schedules schedule_records schedule_sets served_versions"
    without_content += " deferred_calls outages"
    without_content += " request_forms"
    known = {f"runkeel_{name}" for name in f"{erased} {without_content}".split()}
    assert set(tables.metadata.tables) == known


@pytest.mark.parametrize("field", ["run_id", "session_id", "data_subject"])
async def test_nothing_is_left_of_the_content_and_others_keep_theirs(site, field):
    client = site.client
    names = {"run_id": "r", "session_id": "s", "data_subject": "who@x.example"}
    steps = [
        do("remember", address=SECRET),
        do("write_file", path=f"{SECRET}.txt", content=SECRET),
        do("charge", order=SECRET, note=SECRET),
        do("helper", task=json.dumps([do("refund", order="1", note=SECRET)])),
        do("ask", question=SECRET),
    ]
    extras = {"context": {"a": SECRET}, "metadata": {"b": SECRET}, "progress": True}
    await client.submit("clerk", steps, **names, **extras)
    asked = await site.event("approval.requested")
    await client.approve("r", asked["approval_id"], by="finance", comment=SECRET)
    asked = await site.event("question.asked")
    await client.answer("r", asked["question_id"], SECRET)
    assert (await site.event("run.finished", run_id="r"))["output"] == SECRET
    for misspelt in ("dryrun", "x" * 20_000):
        refused = {"agent": "clerk", "input": SECRET, misspelt: 1, "metadata": {"b": SECRET}}
        await client._connections.broker.send("run", json.dumps(refused | names).encode())
    await client._connections.broker.send(
        "run", json.dumps(names | {"input": SECRET})[:-1].encode()
    )
    await eventually(lambda: len(site.events("command.rejected")) == 3)
    await site.run(OTHER, **names, tenant="another")
    await site.run(f"{OTHER}!", session_id="s2", data_subject="other")
    assert await site.holds(SECRET)

    counts = await site.erase(**{field: names[field]})

    assert not await site.holds(SECRET)
    assert counts.pop("events") > 0 or not site.db.is_local_file
    expected = {"runs": 2, "sessions": 1, "waits": 2, "files": 1, "results": 1, "dead_letters": 3}
    assert counts == expected
    assert (await client.result("r", tenant="another")).output == OTHER
    assert await site.holds(f"{OTHER}!")
    erased_names = "SELECT session_id, data_subject FROM runkeel_runs WHERE erased"
    assert await site.sql(erased_names) == [(None, None)] * 2


async def test_a_replay_starts_nothing_a_key_is_not_repeated_and_totals_stay(site):
    steps = [do("charge", order="42", note=SECRET)]
    first = await site.run(steps, run_id="r")
    charges = await site.sql("SELECT * FROM runkeel_charges")
    await site.erase(run_id="r")

    again = await site.run(steps, run_id="r")
    assert (again.erased, again.output, again.status) == (True, None, "completed")
    assert again.usage.cost_usd == first.usage.cost_usd != "0"
    assert len(site.model.requests) == 2
    assert await site.sql("SELECT * FROM runkeel_charges") == charges
    with pytest.raises(Rejected, match="already used"):
        await site.run("something else", run_id="r")
    later = await site.run(steps)
    assert later.output == "This was already done. Its result is no longer kept."
    assert site.effects == ["charge 42"]


async def test_open_runs_are_stopped_first_and_each_still_ends_once(site):
    personal = {"data_subject": "who", "metadata": {"a": SECRET}}
    needs_approval = json.dumps([do("refund", order="1", note=SECRET)])
    await site.client.submit(
        "clerk", [do("helper", task=needs_approval)], run_id="parent", **personal
    )
    await site.client.submit("clerk", [do("hold")], run_id="busy", session_id="s", **personal)
    await site.client.submit("clerk", SECRET, run_id="next", session_id="s", **personal)
    await site.client.submit(
        "clerk", SECRET, run_id="late", not_before="2999-01-01T00:00Z", **personal
    )
    await site.event("approval.requested")
    await eventually(lambda: site.effects)

    await site.client.send("erase", {"data_subject": "who", "command_id": "forget"})
    await site.event("run.finished", run_id="parent")
    site.release()

    assert (await site.event("data.erased", command_id="forget"))["counts"]["runs"] == 5
    assert not await site.holds(SECRET)
    for run_id in ("parent", "busy", "next", "late"):
        await site.event("run.finished", run_id=run_id)
        endings = site.events("run.finished", run_id=run_id)
        assert [ending["status"] for ending in endings] == ["cancelled"]
    assert site.effects == ["hold busy"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_an_acknowledged_erase_survives_a_kill_and_the_unknown_effect_is_not_repeated(
    idle_site,
):
    site = idle_site
    worker = await asyncio.to_thread(site.worker(lease_seconds=2).start)
    await site.client.submit("clerk", [do("hold")], run_id="r", context={"a": SECRET})
    await eventually(lambda: site.effects)
    await site.client.send("erase", {"run_id": "r", "command_id": "forget"})
    await eventually(lambda: site.sql("SELECT 1 FROM runkeel_erasures"))
    worker.kill()
    assert not site.events("data.erased")

    async with site.serving():
        await site.event("data.erased", command_id="forget", run_id="r")
        await site.event("outcome.unknown", run_id="r")
    assert not await site.holds(SECRET)
    assert site.effects == ["hold r"]


async def test_an_unknown_outcome_can_still_be_resolved_and_holds_its_key_until_then(site):
    await site.client.submit("clerk", [do("ship", order="7", note=SECRET)], run_id="r")
    unknown = await site.event("outcome.unknown")
    await site.erase(run_id="r")
    assert not await site.holds(SECRET)

    await site.client.resolve("r", unknown["call_id"], "done", by="finance", result="sent", wait=30)
    assert (await site.run([do("ship", order="7", note=SECRET)])).output == "sent"
    assert site.effects == ["ship 7"]


@pytest.mark.parametrize("run_to_erase", ["first", "third"])
async def test_a_retry_is_erased_with_the_runs_whose_journal_it_shares(site, run_to_erase):
    steps = [do("write_file", path="a", content=SECRET), do("list_files"), do("list_files")]
    await site.run(steps, run_id="first", limits={"max_steps": 1})
    for old, new, limit in (("first", "second", 2), ("second", "third", 9)):
        await site.client.retry(old, new, limits={"max_steps": limit})
        await site.event("run.finished", run_id=new)

    assert (await site.erase(run_id=run_to_erase))["runs"] == 3
    assert not await site.holds(SECRET)


async def test_events_that_the_broker_has_not_taken_lose_their_content_and_still_arrive(site):
    broker = site.engine._broker
    publish = broker.publish

    async def refuse(event):
        raise ConnectionError

    broker.publish = refuse
    await site.client.submit("clerk", SECRET, run_id="r", metadata={"a": SECRET})
    await eventually(lambda: site.sql("SELECT 1 FROM runkeel_outbox"))
    await site.client.erase(run_id="r")
    await eventually(lambda: site.sql("SELECT 1 FROM runkeel_erasures WHERE finished_at > 0"))
    assert not await site.holds(SECRET)
    broker.publish = publish

    finished = await site.event("run.finished", run_id="r")
    assert (finished["status"], finished["erased"]) == ("completed", True)
    assert (await site.event("data.erased"))["counts"]["events"] == 1


async def test_a_repeat_is_answered_again_and_spares_what_came_later(site):
    command = {"data_subject": "who", "command_id": "forget"}
    await site.run(SECRET, data_subject="who")
    first = await site.client.send("erase", command, wait=PATIENCE)
    await site.run(OTHER, data_subject="who")

    assert await site.client.send("erase", command, wait=PATIENCE) == first
    await eventually(lambda: len(site.events("data.erased")) == 2)
    assert len({event.id for event in site.heard if event.name == "data.erased"}) == 1
    assert await site.holds(OTHER)
    assert (await site.erase(data_subject="who"))["runs"] == 1
    assert not await site.holds(OTHER)


async def test_a_wrong_run_is_refused_and_an_unknown_person_has_nothing_to_erase(site):
    await site.run([do("helper", task=SECRET)], run_id="root")
    child = await site.event("run.finished", parent_run_id="root")
    with pytest.raises(Rejected, match="erased with its root run, 'root'"):
        await site.erase(run_id=child["run_id"])
    for _ in range(2):
        with pytest.raises(Rejected, match="there is no run 'root'"):
            await site.erase(run_id="root", tenant="another")
    assert not any((await site.erase(data_subject="nobody")).values())
    assert await site.holds(SECRET)


async def test_with_approver_keys_only_a_signed_erase_is_done(idle_site, tmp_path):
    site = idle_site
    private, public = generate_key_pair()
    (tmp_path / "finance.pub").write_bytes(public)
    (tmp_path / "finance.key").write_bytes(private)
    async with (
        site.serving(approver_keys=tmp_path),
        Client(**site.settings, signing_key=tmp_path / "finance.key") as signer,
    ):
        await site.client.submit("clerk", [do("ship", order="7", note=SECRET)], run_id="r")
        unknown = await site.event("outcome.unknown")
        with pytest.raises(Rejected, match="must be signed"):
            await site.erase(run_id="r", by="finance")
        with pytest.raises(Rejected, match="not made with a key of the named approver"):
            await signer.erase(run_id="r", by="sales", wait=PATIENCE)
        assert await site.holds(SECRET)
        await signer.erase(run_id="r", by="finance", wait=PATIENCE)
        resolve = partial(
            signer.resolve, "r", unknown["call_id"], "done", by="finance", wait=PATIENCE
        )
        await resolve(arguments_hash=unknown["arguments_hash"])
        await resolve()
    assert len(site.events("command.rejected")) == 2
    assert not await site.holds(SECRET)


async def test_two_workers_share_an_erasure_of_many_batches(site, monkeypatch):
    monkeypatch.setattr(tombstones, "BATCH", 3)
    async with site.serving():
        sessions = ["s0", "s1", "s2", "s3"] * 3
        await asyncio.gather(
            *(site.run(SECRET, data_subject="who", session_id=session) for session in sessions)
        )
        counts = await site.erase(data_subject="who")
    assert (counts["runs"], counts["sessions"]) == (12, 4)
    assert not await site.holds(SECRET)
