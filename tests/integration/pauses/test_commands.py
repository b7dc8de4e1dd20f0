"""`pause` and `resume` as commands: the record, repeats, wrong names and the command line."""

import time
from datetime import timedelta

import pytest
from prometheus_client import CollectorRegistry

from runkeel import InvalidQuery, Rejected, Tenant
from runkeel.testing import Call, Harness, ScriptedModel
from runkeel.worker.gauges import Gauges
from tests.support.agents import agent, echo, events_named
from tests.support.cli import Cli
from tests.support.databases import database_of
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE

MODULE = '''
from runkeel import Agent, tool

@tool
def pay() -> str:
    """Pay."""
    return "paid"

clerk = Agent(name="clerk", model="m", tools=[pay])
'''


@pytest.fixture
async def harness(database_url):
    tenants = {"default": Tenant(), "acme": Tenant()}
    clerk, model = agent(echo, version="v1"), ScriptedModel(lambda talk: "done")
    async with Harness(clerk, model, tenants=tenants, database_url=database_url) as harness:
        yield harness


async def test_a_pause_and_its_end_are_on_the_record(harness):
    client, why = harness.client, "a NUL \x00 and an emoji \N{FIRE}"
    pause_id = await client.pause(tool="echo", by="ann", reason=why, tenant="*", wait=PATIENCE)
    await client.pause(by="eve", tenant="acme", wait=PATIENCE)
    [pause] = await client.pauses()
    assert (pause.tenant, pause.tool, pause.by, pause.reason) == ("*", "echo", "ann", why)
    assert len(await client.pauses(tenant="*")) == 2

    for name in ("bob", "too late"):
        await client.resume(pause_id, by=name, reason="Mended", tenant="*", wait=PATIENCE)
    [ended] = await client.pauses(resumed=True)
    assert (ended.resumed_by, ended.resume_reason) == ("bob", "Mended")
    assert ended.paused_at <= ended.confirmed_at <= ended.resumed_at
    assert await client.pauses() == []
    assert events_named(harness, "pause.confirmed")[0]["by"] == "ann"
    assert {data["by"] for data in events_named(harness, "pause.ended")} == {"bob"}
    with pytest.raises(InvalidQuery, match="limit"):
        await client.pauses(limit=0)


async def test_an_old_command_that_comes_again_undoes_no_later_one(harness):
    client = harness.client
    pause = {"pause_id": "first", "by": "ann", "command_id": "c1"}
    resume = pause | {"command_id": "c2"}
    await client.send("pause", pause, wait=PATIENCE)
    await client.pause(pause_id="first", by="ann", wait=PATIENCE)
    await client.send("resume", resume, wait=PATIENCE)

    await client.send("pause", pause)
    assert (await harness.run("go")).status == "completed"
    with pytest.raises(Rejected, match="has been resumed"):
        await client.pause(pause_id="first", by="ann", wait=PATIENCE)

    await client.pause(pause_id="second", by="ann", wait=PATIENCE)
    await client.send("resume", resume, wait=PATIENCE)
    assert (await harness.run("go")).waiting_on == "pause"
    with pytest.raises(Rejected, match="already used for the tenant default"):
        await client.pause(pause_id="second", tool="echo", by="ann", wait=PATIENCE)


async def test_a_wrong_name_is_refused_and_pauses_nothing(harness):
    for target, code in [
        ({"agent": "agnet"}, "unknown_agent"),
        ({"agent": "agent", "agent_version": "v9"}, "unknown_agent"),
        ({"tool": "ehco"}, "unknown_tool"),
        ({"tenant": "acne"}, "unknown_tenant"),
        ({"tool": ""}, "invalid_command"),
        ({"tenant": ""}, "invalid_command"),
        ({"agent": "agent", "tool": "echo"}, "invalid_command"),
        ({"agent_version": "v1"}, "invalid_command"),
    ]:
        with pytest.raises(Rejected) as refusal:
            await harness.pause(**target)
        assert refusal.value.code == code and "there are" not in refusal.value.message
    assert await harness.client.pauses(tenant="*") == []


async def test_a_pause_is_resumed_only_under_the_tenant_that_it_was_made_with(harness):
    of_all, of_acme = await harness.pause(tenant="*"), await harness.pause(tenant="acme")
    for pause_id, tenant in [(of_all, "default"), (of_acme, "default"), (of_acme, "*")]:
        with pytest.raises(Rejected, match="there is no pause"):
            await harness.resume(pause_id, tenant=tenant)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)  # Its clock can be moved.
async def test_the_gauges_show_a_forgotten_pause(harness):
    await harness.pause(agent="agent")
    await harness.run("go")
    await harness.advance(timedelta(hours=5))
    registry, gauges = CollectorRegistry(), Gauges(database_of(harness))
    registry.register(gauges)
    await gauges._read()
    value = registry.get_sample_value
    assert value("runkeel_pauses") == 1 and value("runkeel_oldest_pause_seconds") > 5 * 3600
    assert value("runkeel_waiting_runs", {"agent": "agent", "reason": "pause"}) == 1


def wait_until_a_run_is_held(cli):
    """Return the pauses in force, once a run waits for the oldest."""
    deadline = time.monotonic() + PATIENCE
    while not (in_force := cli("pauses", "--json").json)[-1]["waiting_runs"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return in_force


def test_a_tool_is_paused_listed_and_resumed_from_the_command_line(tmp_path, sqlite_url):
    (module := tmp_path / "clerk.py").write_text(MODULE)
    cli = Cli(database_url=sqlite_url, by="ann")
    with (
        ScriptedModel([Call("pay"), "done"]).serve() as model_url,
        ForkedWorker(module, database_url=sqlite_url, model_url=model_url),
    ):
        paused = cli("pause", "tool", "pay", "--reason", "It pays twice")
        assert paused.out == "Paused the tool pay for all tenants.\n"
        assert "has no runs" in cli("pause", "tenant", "acne", "--no-wait").err
        assert "unknown_tool" in cli("pause", "tool", "pya", status=3).err
        assert "name the tool" in cli("pause", "tool", status=2).err

        cli("submit", "clerk", "go", "--run-id=r", "--no-wait")
        wait_until_a_run_is_held(cli)
        shown = cli("show", "r").out
        assert "waiting (pause)" in shown and "It pays twice" in shown
        assert "1 run waiting" in cli("pauses").out

        assert "no pause of" in cli("resume", "tool", "pay", "--tenant=acme", status=2).err
        assert "Still in force: 1 pause" in cli("resume", "tool", "pay", "--by=bob").err
        assert "done" in cli("watch", "r").out
        [left] = cli("pauses", "--json").json
        cli("resume", "--tenant=acne", "id", left["pause_id"])
    assert "resumed by bob" in cli("pauses", "--resumed").out


def test_a_direct_pause_needs_no_worker_and_holds_the_requests_sent_before_it(tmp_path, sqlite_url):
    (module := tmp_path / "clerk.py").write_text(MODULE)
    cli, model = Cli(database_url=sqlite_url, by="ann"), ScriptedModel(["done"])
    with (
        model.serve() as model_url,
        ForkedWorker(module, database_url=sqlite_url, model_url=model_url) as worker,
    ):
        worker.kill()
        cli("submit", "clerk", "go", "--run-id=r", "--no-wait")
        assert "unknown_agent" in cli("pause", "agent", "clerk@v9", "--direct", status=3).err
        assert "invalid_command" in cli("pause", "tenant", "a b", "--direct", status=3).err
        paused = cli("pause", "agent", "clerk", "--direct", "--reason=It is rude")
        assert paused.out == "Paused the agent clerk for all tenants.\n"

        worker.start()
        [pause] = wait_until_a_run_is_held(cli)
        assert (pause["by"], pause["reason"], model.requests) == ("ann", "It is rude", [])
        tried = cli("what-if", "r", "--no-wait")
        assert "Paused: the agent clerk for all tenants. A what-if waits" in tried.err

        cli("resume", "agent", "clerk")
        assert "done" in cli("watch", "r").out
