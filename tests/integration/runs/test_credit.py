"""Giving a tenant back spend that was only estimated."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from runkeel import Model, Price, Rejected, Tenant
from runkeel.store import usage
from runkeel.testing import Reply
from tests.integration.models.helpers import chat_body
from tests.support.agents import agent, events_named
from tests.support.databases import database_of
from tests.support.workers import PATIENCE

# Every call reserves $0.001.
MODEL = Model("main", price=Price(input=0, output=10), max_output_tokens=100, retries=0)
AGENTS = [agent(model=MODEL), agent(name="other", model=replace(MODEL, name="spare"))]
TENANTS = {name: Tenant(budget_usd="0.003") for name in ("default", "neighbour")}
REPLIES = {
    "lost": Reply(body=b"<html>Gateway time-out</html>"),
    "paid": Reply(text="Yes.", output_tokens=100),
    "billed": Reply(body=chat_body(content="Yes.") | {"usage": {"cost": 0.001}}),
}


def script(asked):
    return REPLIES[asked.input]


def an_hour_ago():
    return datetime.now(UTC) - timedelta(hours=1)


async def credit(harness, **fields):
    return await harness.client.credit(
        **{"since": an_hour_ago(), "by": "ops", "wait": PATIENCE, **fields}
    )


async def balances(harness):
    async with database_of(harness).read() as connection:
        budgets = await usage.budgets(connection, None, database_of(harness).clock())
    return {each.tenant: (each.spent_usd, each.credited_usd) for each in budgets}


async def test_only_what_was_estimated_comes_back_and_only_once(start):
    harness = await start(AGENTS, script, tenants=TENANTS)
    for name in REPLIES:
        await harness.run(name, agent="agent")
    await harness.run("lost", agent="agent", tenant="neighbour")
    assert (await harness.run("paid", agent="agent")).error.code == "tenant_budget"

    amounts = await asyncio.gather(*(credit(harness, reason="Outage") for _ in range(4)))
    assert sorted(amounts) == ["0", "0", "0", "0.001"]
    assert await balances(harness) == {"default": ("0.002", "0.001"), "neighbour": ("0.001", "0")}
    async with database_of(harness).read() as connection:
        [total] = await usage.spent(connection, ["default"], by=[])
    assert (total.cost_usd, total.credited_usd) == ("0.003", "0.001")

    assert (await harness.run("paid", agent="agent")).status == "completed"
    [event] = [data for data in events_named(harness, "budget.credited") if data["calls"]]
    assert (event["by"], event["reason"], event["amount_usd"]) == ("ops", "Outage", "0.001")
    warnings = {event.id for event in harness.events if event.name == "budget.warning"}
    assert len(warnings) == 2


async def test_a_credit_keeps_to_its_time_its_model_and_its_amount(start_on_sqlite):
    harness = await start_on_sqlite(AGENTS, script, tenants=TENANTS)
    before = datetime.now(UTC) - timedelta(seconds=1)
    for name in ("agent", "other", "agent"):
        await harness.run("lost", agent=name)
    assert await credit(harness, until=before) == "0"
    with pytest.raises(Rejected, match=r"come to \$0.003, so none"):
        await credit(harness, max_usd="0.002")
    with pytest.raises(Rejected, match="must not be in the future"):
        await credit(harness, until=before + timedelta(hours=1))
    with pytest.raises(Rejected, match="since must be before until"):
        await credit(harness, since=before, until=before)
    assert await balances(harness) == {"default": ("0.003", "0")}
    assert await credit(harness, model="spare", max_usd="0.001") == "0.001"
    assert await credit(harness) == "0.002"


async def test_a_repeat_is_answered_as_before_and_an_erased_run_can_be_credited(start_on_sqlite):
    harness = await start_on_sqlite(AGENTS, script, tenants=TENANTS)
    run = await harness.run("lost", agent="agent")
    await harness.client.erase(run_id=run.run_id, wait=PATIENCE)
    command = {"since": an_hour_ago(), "until": datetime.now(UTC), "by": "ops", "command_id": "c"}
    first, again = [await harness.client.send("credit", command, wait=PATIENCE) for _ in range(2)]
    assert first == again and first["amount_usd"] == "0.001"
    assert await balances(harness) == {"default": ("0", "0.001")}


async def test_a_credit_goes_to_the_period_that_paid(start_on_sqlite):
    tenants = {"default": Tenant(budget_usd="0.003", period="day")}
    harness = await start_on_sqlite(AGENTS, script, tenants=tenants)
    await harness.run("lost", agent="agent")
    await harness.advance(timedelta(days=1))
    await harness.run("paid", agent="agent")
    assert await credit(harness) == "0.001"
    assert await balances(harness) == {"default": ("0.001", "0")}
