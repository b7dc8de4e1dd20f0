"""Ceilings on cost and tokens, and tenants."""

import asyncio
from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy import select

from runkeel import Limits, Model, Price, Rejected, RunkeelError, Tenant, tool
from runkeel.store import tables
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, events_named
from tests.support.databases import database_of
from tests.support.workers import eventually


def greedy(conversation):
    """Bills a token for every byte, and all the output that the cap allows."""
    size = len(str(conversation.body["messages"]))
    cap = conversation.output_cap
    call = Call("echo", text=str(conversation.step))
    return Reply(calls=[call], input_tokens=size // 2, output_tokens=cap)


@pytest.mark.parametrize(
    ("limits", "code"),
    [({"max_cost_usd": "0.1"}, "max_cost"), ({"max_tokens": 9000}, "max_tokens")],
)
async def test_a_ceiling_holds_against_a_model_that_takes_all_it_may(start_on_sqlite, limits, code):
    harness = await start_on_sqlite(agent(echo, limits=Limits(max_steps=100)), greedy)
    run = await harness.run("go", limits=limits)
    used = {
        "max_cost": Decimal(run.usage.cost_usd) / Decimal("0.1"),
        "max_tokens": (run.usage.input_tokens + run.usage.output_tokens) / 9000,
    }
    assert run.error.code == code and 0.9 < used[code] <= 1


async def test_calls_that_are_cut_off_count_against_the_ceiling(start):
    model = Model("m", price=Price(input=0, output=10), max_output_tokens=1000)
    harness = await start(
        agent(model=model, limits=Limits(max_cost_usd="0.02")), [Reply(delay=600)]
    )
    run_id = await harness.client.submit("agent", "go")
    for calls in (1, 2):
        await eventually(lambda calls=calls: len(harness.model.requests) == calls)
        await harness.restart()
    run = await harness.get(run_id)
    assert (run.error.code, run.usage.cost_usd, run.usage.estimated) == ("max_cost", "0.02", True)
    assert len(harness.model.requests) == 2


async def test_a_cap_on_an_unpriced_model_is_refused(start_on_sqlite):
    with pytest.raises(RunkeelError, match="no known price"):
        await start_on_sqlite(agent(model="homemade", limits=Limits(max_cost_usd=1)), [])
    harness = await start_on_sqlite(agent(model="homemade"), ["done"])
    with pytest.raises(Rejected, match="no known price"):
        await harness.run("go", limits={"max_cost_usd": "1"})
    assert (await harness.run("go")).usage.cost_usd is None


async def test_a_tenant_can_spend_nine_tenths_of_its_budget_and_no_more(start):
    # A call costs a fortieth of the budget, and reserves most of it.
    script = [Reply(text="done", input_tokens=50, output_tokens=120)]
    tenants = {"capped": Tenant(budget_usd="0.05"), "default": Tenant()}
    harness = await start(agent(), script, tenants=tenants, concurrency=4)
    for _ in range(50):
        await harness.client.submit("agent", "go", tenant="capped")
    assert (await harness.run("go")).status == "completed"

    ended = [data for data in events_named(harness, "run.finished") if data["tenant"] == "capped"]
    spent = sum(Decimal(data["usage"]["cost_usd"]) for data in ended)
    assert Decimal("0.045") <= spent <= Decimal("0.05")
    assert {data["error"]["code"] for data in ended if data["error"]} == {"tenant_budget"}
    assert len(events_named(harness, "budget.warning")) == 1
    async with database_of(harness).read() as connection:
        [row] = await connection.execute(select(tables.budgets))
    assert (row.tenant, row.spent, row.reserved) == ("capped", spent * 10**9, 0)


async def test_a_budget_turns_over_with_the_day(start_on_sqlite):
    tenants = {"default": Tenant(budget_usd="0.001", period="day")}
    script = [Reply(text="done", input_tokens=50, output_tokens=80)]
    harness = await start_on_sqlite(agent(), script, tenants=tenants)
    await harness.advance(86400 - database_of(harness).clock() // 10**6 % 86400)
    await harness.run("go")
    await harness.advance(timedelta(hours=23))
    assert (await harness.run("go")).error.code == "tenant_budget"
    await harness.advance(timedelta(hours=1))
    assert (await harness.run("go")).status == "completed"


async def test_a_tenants_key_is_used_and_stored_nowhere(start_on_sqlite, tmp_path):
    def tenants(name):
        return Tenant(api_key="sk-of-acme-alone") if name == "acme" else None

    harness = await start_on_sqlite(agent(), ["done"], tenants=tenants)
    await harness.run("go", tenant="acme")
    with pytest.raises(Rejected, match="not known"):
        await harness.run("go")

    assert harness.model.requests[0].headers["authorization"] == "Bearer sk-of-acme-alone"
    async with database_of(harness).read() as connection:
        stored = [list(await connection.execute(select(t))) for t in tables.metadata.sorted_tables]
    assert "sk-of-acme" not in repr([[tuple(row) for row in rows] for rows in stored])


async def test_a_tenants_concurrency_holds_across_workers(start):
    running, most, two_at_once = set(), [], asyncio.Event()

    @tool(effect="read")
    async def work() -> None:
        running.add(token := object())
        most.append(len(running))
        if len(running) == 2:
            two_at_once.set()
        await two_at_once.wait()
        await asyncio.sleep(0.05)
        running.remove(token)

    tenants = {"default": Tenant(max_concurrency=2)}
    workers = [await start(agent(work), [Call("work"), "done"], tenants=tenants) for _ in range(2)]
    for harness in workers * 6:
        run_id = await harness.client.submit("agent", "go")
    await harness.get(run_id)
    assert (len(most), max(most)) == (12, 2)


async def test_one_tenants_backlog_does_not_hold_up_another(start):
    go = asyncio.Event()

    async def script(conversation):
        await go.wait()
        return "done"

    harness = await start(agent(), script, concurrency=2)
    await asyncio.gather(*(harness.client.submit("agent", "many", tenant="big") for _ in range(40)))
    run_id = await harness.client.submit("agent", "one")
    go.set()
    await harness.get(run_id)
    assert [request.input for request in harness.model.requests].index("one") <= 4


async def test_a_tenants_function_that_is_down_loses_no_request(start_on_sqlite):
    failures = [ConnectionError()] * 10

    def tenants(name):
        if failures:
            raise failures.pop()
        return Tenant(api_key="the-tenants-own")

    harness = await start_on_sqlite(agent(), ["done"], tenants=tenants)
    assert (await harness.run("go")).status == "completed"
    assert harness.model.requests[0].headers["authorization"] == "Bearer the-tenants-own"
