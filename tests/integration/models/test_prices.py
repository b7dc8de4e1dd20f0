"""What a model call costs, and that every record agrees on it."""

import random
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price
from sqlalchemy import select

from runkeel import Client, Model, Price
from runkeel.core.money import NANO
from runkeel.models.prices import ModelFacts
from runkeel.store import tables
from runkeel.store.database import Database
from runkeel.testing import Call, Reply, ScriptedModel
from tests.integration.models.helpers import local_model, run_once
from tests.support.forks import ForkedWorker
from tests.support.workers import eventually

CACHED = {"input_tokens": 1000, "cached_tokens": 800, "output_tokens": 100}


async def test_a_step_is_priced_once_across_a_restart_and_every_record_agrees(
    postgres_url, nats, namespace
):
    server = ScriptedModel(
        [Reply(calls=[Call("send", what="it")], **CACHED), Reply(text="Sent.", **CACHED)]
    )
    step = (200 * Decimal("0.75") + 800 * Decimal("0.075") + 100 * Decimal("4.5")) / 10**6
    settings = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    with server.serve() as url:
        worker = ForkedWorker("tests.integration.models.priced_agent", model_url=url, **settings)
        with worker.migrate():
            async with Client(**settings) as client:
                async with client.events() as events:
                    run_id = await client.submit("desk", "go")
                    asked = await anext(events)
                before = await eventually(lambda: worker.metric("runkeel_cost_usd_total"))
                worker.kill()
                worker.start()
                await client.approve(run_id, asked.data["approval_id"], by="a person")
                usage = (await client.result(run_id)).usage
            after = await eventually(lambda: worker.metric("runkeel_cost_usd_total"))
    db = Database(postgres_url)
    async with db.read() as connection:
        stored = await connection.scalar(select(tables.runs.c.cost))
    await db.close()
    assert (len(server.requests), usage.cached_tokens, usage.estimated) == (2, 1600, False)
    assert Decimal(usage.cost_usd) == Decimal(stored) / NANO == 2 * step
    assert before == after == pytest.approx(float(step))


async def test_a_stated_price_has_its_own_rate_for_cached_tokens(api, toolbox):
    model = local_model(api, price=Price(input=10, output=20, cached_input="0.5"))
    run = await run_once(toolbox.agent(model), ScriptedModel([Reply(text="Yes.", **CACHED)]))
    assert run.usage.cost_usd == "0.0044"


@pytest.mark.parametrize("name", ["gpt-4o-mini", "gpt-5.4", "gpt-5.6", "claude-sonnet-4-5", "o3"])
def test_costs_agree_with_the_price_list_in_every_tier_and_stay_within_the_worst_case(name):
    rng, price = random.Random(name), ModelFacts(Model(f"gateway/{name}")).price
    edges = [rates.above + step for rates in price.tiers[1:] for step in (-1, 0, 1)]
    for given in (*edges, *(rng.randrange(1, 400_000) for _ in range(50))):
        made, cached = rng.randrange(10_000), rng.randrange(given)
        written = rng.randrange(given - cached)
        usage = Usage(
            input_tokens=given,
            output_tokens=made,
            cache_read_tokens=cached,
            cache_write_tokens=written,
        )
        cost = price.cost(given, made, cached, written)
        assert 0 <= cost - calc_price(usage, name).total_price * NANO < 1, usage
        assert cost <= price.worst(given + rng.randrange(100_000), made)


def test_a_price_is_never_guessed():
    assert ModelFacts(Model("my-fine-tune")).price is None
    assert ModelFacts(Model("gpt-5.4", settings={"service_tier": "scale"})).price is None
