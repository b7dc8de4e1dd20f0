"""What reports say of budgets, retries and deferred calls follows what the workers do."""

from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy import func, select

from runkeel import Limits, Tenant
from runkeel.reports.retrying import RetryAdvice
from runkeel.reports.story import read_story
from runkeel.store import batches, deferred_calls, listings, tables, usage
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo
from tests.support.databases import database_of
from tests.support.jobs import Service, export_once
from tests.support.workers import eventually


def echoing(conversation):
    if conversation.step == 4:
        return "Done."
    return Reply(calls=[Call("echo", text=str(conversation.step))], input_tokens=100)


async def read(harness, query, *arguments, **options):
    async with database_of(harness).read() as connection:
        return await query(connection, *arguments, **options)


async def budgets_shown(harness):
    """Return the budgets as the kind of each period and its cap."""
    shown = await read(harness, usage.budgets, None, database_of(harness).clock())
    return [("day" if len(each.period) > 7 else "month", each.budget_usd) for each in shown]


async def advice_for(harness, run_id):
    return (await read(harness, read_story, "default", run_id)).retry


async def test_a_changed_budget_is_shown_without_a_further_call(start):
    tenants = {"default": Tenant(budget_usd=200)}
    harness = await start(agent(), ["Done."], tenants=tenants)
    await harness.run("go")
    for tenant, expected in (
        (Tenant(budget_usd=1), [("month", "1")]),
        (Tenant(budget_usd=2, period="day"), [("day", "2")]),
        (Tenant(), []),
        (Tenant(budget_usd=300), [("month", "300")]),
    ):
        tenants["default"] = tenant
        await harness._engine.worker.budgets.look_at_next()
        assert await budgets_shown(harness) == expected
    [budget] = await read(harness, usage.budgets, None, database_of(harness).clock())
    assert budget.spent_usd != "0"


async def test_a_worker_with_other_agents_leaves_a_budget_alone(start_on_sqlite):
    tenants = {"default": Tenant(budget_usd=200)}
    harness = await start_on_sqlite(agent(), ["Done."], tenants=tenants)
    await harness.run("go")
    await harness.restart(agent(name="another"))
    tenants["default"] = Tenant()
    await harness._engine.worker.budgets.look_at_next()
    assert await budgets_shown(harness) == [("month", "200")]


async def test_a_budget_that_refuses_its_first_call_is_shown_and_holds_back_a_retry(
    start_on_sqlite,
):
    tenants = {"default": Tenant(budget_usd="0.000001")}
    harness = await start_on_sqlite(agent(), ["Done."], tenants=tenants)
    run = await harness.run("go")
    assert await eventually(lambda: budgets_shown(harness)) == [("month", "0.000001")]
    assert "budget is no larger" in (await advice_for(harness, run.run_id)).obstacle
    for tenants["default"] in (Tenant(), Tenant(budget_usd=1)):
        await harness._engine.worker.budgets.look_at_next()
        assert await advice_for(harness, run.run_id) == RetryAdvice()


@pytest.mark.parametrize(
    ("name", "tight"), [("max_steps", 3), ("max_tool_calls", 3), ("max_cost_usd", "0.000001")]
)
async def test_the_advice_names_the_requests_limit_that_has_to_rise(start_on_sqlite, name, tight):
    harness = await start_on_sqlite(agent(echo), echoing)
    run = await harness.run("go", limits={name: tight})
    limit = (await advice_for(harness, run.run_id)).raise_limit
    assert (limit.name, limit.reached) == (name, str(tight))
    assert float(limit.suggested) == 2 * float(tight)


async def test_an_agents_own_limit_holds_back_a_retry_until_a_deploy_raises_it(start):
    harness = await start(agent(echo, limits=Limits(max_steps=2)), echoing)
    first = await harness.run("go", session_id="chat", batch="may")
    assert "max_steps is 2 for every run" in (await advice_for(harness, first.run_id)).obstacle
    await harness.restart(agent(echo, limits=Limits(max_steps=5)))
    assert await advice_for(harness, first.run_id) == RetryAdvice()
    await harness.client.retry(first.run_id, new_run_id="second")
    assert (await harness.get("second")).status == "completed"

    [total] = await read(harness, usage.spent, None, by=[])
    [session] = (await read(harness, listings.sessions, None)).items
    batch = await read(harness, batches.totals, None, "may")
    new, old = (await read(harness, listings.runs, None)).items
    assert (new.retry_of, old.retried_as) == (old.run_id, new.run_id)
    assert session.cost_usd == batch.cost_usd == new.cost_usd == total.cost_usd
    assert Decimal(new.own_cost_usd) + Decimal(old.own_cost_usd) == Decimal(total.cost_usd)


async def test_batches_are_listed_by_their_latest_run_within_tenants(start):
    harness = await start(agent(), ["Done."])
    for tenant, batch in ("ax", "by", "ay", "cx", "ax"):
        await harness.run("go", tenant=tenant, batch=batch)
    for tenants, expected in ((None, "ax cx ay by"), (["b", "a"], "ax ay by"), ([], "")):
        page = await read(harness, batches.latest_first, tenants)
        assert " ".join(each.tenant + each.batch for each in page.items) == expected


async def test_a_deferred_call_leaves_the_list_however_it_ends(start_on_sqlite):
    harness = await start_on_sqlite(Service().agent(), export_once)
    completed, cancelled, erased, expired = [await harness.run("go") for _ in range(4)]
    await harness.complete(completed, "may.csv")
    await harness.cancel(cancelled)
    await harness.client.erase(run_id=erased.run_id, by="dpo")
    await harness.get(expired)
    listed = await read(harness, deferred_calls.oldest_first, None)
    assert [call.run_id for call in listed.items] == [expired.run_id]
    await harness.advance(timedelta(days=1))
    async with database_of(harness).read() as connection:
        assert await connection.scalar(select(func.count()).select_from(tables.deferred_calls)) == 0
