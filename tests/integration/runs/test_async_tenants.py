"""A `tenants` function that is async, in every place where a worker looks a tenant up."""

import asyncio
import sys
from datetime import timedelta

import pytest

from runkeel import Rejected, Schedule, Tenant, tool
from runkeel.engine import tenants as lookups
from runkeel.store import journal, runs
from runkeel.testing import Call
from tests.support.agents import agent, events_named
from tests.support.databases import database_of
from tests.support.workers import eventually


class Directory:
    """A service that knows the tenants, and answers while it is open."""

    def __init__(self, **known):
        self.known = known
        self.asked = []
        self.is_open = asyncio.Event()
        self.is_open.set()

    async def __call__(self, name):
        self.asked.append(name)
        await asyncio.sleep(0)
        await self.is_open.wait()
        return self.known[name]


@pytest.fixture(autouse=True)
def no_time_out_under_load(monkeypatch):
    monkeypatch.setattr(lookups, "_TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(lookups, "_BRIEF_WAIT_SECONDS", 600)


@pytest.fixture
def intake_does_not_wait(monkeypatch, no_time_out_under_load):
    monkeypatch.setattr(lookups, "_BRIEF_WAIT_SECONDS", 0)


def keys_sent(harness):
    return [request.headers["authorization"] for request in harness.model.requests]


async def test_its_answers_admit_reject_cap_and_give_the_key(start_on_postgres):
    directory = Directory(acme=Tenant(api_key="acmes-key"), poor=Tenant(budget_usd=0))
    harness = await start_on_postgres(agent(), ["Yes."], tenants=lambda name: directory(name))
    assert (await harness.run("Well?", tenant="acme")).output == "Yes."
    assert (await harness.run("Well?", tenant="poor", session_id="s")).error.code == "tenant_budget"
    with pytest.raises(Rejected, match="'zed' is not known"):
        await harness.run("Well?", tenant="zed")
    assert keys_sent(harness) == ["Bearer acmes-key"]

    directory.known["zed"] = Tenant()  # One that has just signed up is not turned away.
    assert (await harness.run("Well?", tenant="zed")).output == "Yes."


async def test_a_slow_lookup_is_shared_and_holds_up_no_other_tenant(
    start_on_sqlite, intake_does_not_wait
):
    slow, quick = Directory(acme=Tenant(api_key="acmes-key")), Directory(zed=Tenant(api_key="zeds"))
    slow.is_open.clear()
    harness = await start_on_sqlite(
        agent(), ["Yes."], tenants=lambda name: (slow if name == "acme" else quick)(name)
    )
    for tenant in ("acme", "acme", "acme", "zed"):
        await harness.client.submit("agent", "Well?", tenant=tenant)
    await eventually(lambda: events_named(harness, "run.finished"))
    assert (keys_sent(harness), slow.asked) == (["Bearer zeds"], ["acme"])

    slow.is_open.set()
    await eventually(lambda: len(events_named(harness, "run.finished")) == 4)
    assert keys_sent(harness)[1:] == ["Bearer acmes-key"] * 3


async def test_a_run_that_was_stored_before_the_answer_came_ends_if_there_is_no_such_tenant(
    start_on_sqlite, intake_does_not_wait
):
    harness = await start_on_sqlite(agent(), ["No."], tenants=Directory())
    run = await harness.run("Well?", tenant="zed")
    assert (run.error.code, harness.model.requests) == ("unknown_tenant", [])


async def hangs():
    await asyncio.Future()


async def raises():
    raise ConnectionError


async def exits():
    sys.exit(1)


@pytest.mark.parametrize(
    "fail", [hangs, *(pytest.param(each, marks=pytest.mark.slow) for each in (raises, exits))]
)
async def test_a_failure_is_a_wait_unless_there_is_an_earlier_answer(
    start_on_sqlite, monkeypatch, fail
):
    monkeypatch.setattr(lookups, "_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(lookups, "_REMEMBER_SECONDS", 0)
    is_down = True

    async def tenants(name):
        return await fail() if is_down else Tenant(api_key="acmes-key")

    harness = await start_on_sqlite(agent(), ["Yes."], tenants=tenants)
    run_id = await harness.client.submit("agent", "Well?")

    async def run_was_put_off():
        async with database_of(harness).read() as connection:
            row = await runs.find(connection, "default", run_id)
            return row and "tenant_lookup" in repr(await journal.read(connection, row.id))

    await eventually(run_was_put_off)
    is_down = False
    assert (await harness.get(run_id)).output == "Yes."
    is_down = True
    assert (await harness.run("Well?")).output == "Yes."
    assert keys_sent(harness) == ["Bearer acmes-key"] * 2


@pytest.mark.slow
async def test_the_limit_on_concurrency_holds_from_the_first_run(
    start_on_sqlite, intake_does_not_wait
):
    running, most, may_end = set(), 0, asyncio.Event()

    @tool(effect="read")
    async def work() -> str:
        nonlocal most
        running.add(token := object())
        most = max(most, len(running))
        await may_end.wait()
        running.remove(token)
        return "done"

    directory = Directory(default=Tenant(max_concurrency=2))
    directory.is_open.clear()
    harness = await start_on_sqlite(agent(work), [Call("work"), "Yes."], tenants=directory)
    run_ids = [await harness.client.submit("agent", "Well?") for _ in range(5)]
    directory.is_open.set()
    await eventually(lambda: len(running) >= 2)
    may_end.set()
    assert {(await harness.get(run_id)).output for run_id in run_ids} == {"Yes."}
    assert most == 2


async def test_a_tick_for_a_tenant_that_is_not_known_starts_no_run(start_on_sqlite):
    hourly = [
        Schedule("hourly", agent="agent", input="Well?", every=timedelta(hours=1), tenant=tenant)
        for tenant in ("acme", "zed")
    ]
    directory = Directory(acme=Tenant())
    harness = await start_on_sqlite(agent(), ["Yes."], tenants=directory, schedules=hourly)
    await harness.advance(timedelta(hours=1))
    assert {each["tenant"] for each in events_named(harness, "run.finished")} == {"acme"}
    (skipped,) = events_named(harness, "schedule.skipped")
    assert (skipped["tenant"], skipped["error"]["code"]) == ("zed", "unknown_tenant")
