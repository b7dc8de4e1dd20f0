"""A bill or a tier that a reply states, and a price that one proves too low."""

from dataclasses import replace
from decimal import Decimal

import pytest

from runkeel import Limits, Model, Price
from runkeel.testing import Reply
from tests.integration.models.helpers import chat_body, error_reply, tool_call
from tests.support.agents import agent, echo
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually

CAPPED = Limits(max_cost_usd="0.1", max_steps=200)


def answer(*, cost=None, **fields):
    """A reply of 100 tokens in and 10 out, which is $0.0002 at the test model's price."""
    body = chat_body(content="Yes.") | fields
    body["usage"]["cost"] = cost
    return Reply(body=body)


class DearGateway:
    """Keeps a run going, and bills six times the test model's price for all that the cap allows."""

    def __init__(self):
        self.bills = []

    def __call__(self, asked):
        tokens = {"prompt_tokens": 100, "completion_tokens": min(asked.output_cap, 500)}
        self.bills.append(Decimal(6 * (100 + 10 * tokens["completion_tokens"])) / 10**6)
        call = tool_call(f'{{"text": "{asked.step}"}}', "echo", id=f"c{asked.step}")
        usage = tokens | {"cost": float(self.bills[-1])}
        return Reply(body=chat_body("tool_calls", tool_calls=[call]) | {"usage": usage})


async def test_a_stated_bill_is_charged_whatever_the_price_says(start_on_sqlite):
    replies = {
        "lower": answer(cost=0.0001),
        "in a header": replace(answer(), headers={"x-litellm-response-cost": "0.00015"}),
        "with no tokens": Reply(body=chat_body(content="Yes.") | {"usage": {"cost": 0.00017}}),
        "nothing": answer(cost=0),
    }
    agents = [agent(), agent(name="unpriced", model="homemade")]
    harness = await start_on_sqlite(agents, lambda asked: replies[asked.input])
    costs = [(await harness.run(name, agent="agent")).usage.cost_usd for name in replies]
    assert costs == ["0.0001", "0.00015", "0.00017", "0.0002"]
    assert (await harness.run("lower", agent="unpriced")).usage.cost_usd == "0.0001"


async def test_a_bill_with_no_tokens_or_one_that_is_only_rounded_up_proves_nothing(start_on_sqlite):
    replies = {
        "no tokens": Reply(body=chat_body(content="Yes.") | {"usage": {"cost": 0.5}}),
        "rounded": answer(cost=0.000001),
    }
    cheap = Model("m", price=Price(input="0.001", output="0.01"))
    harness = await start_on_sqlite(agent(model=cheap), lambda asked: replies[asked.input])
    for name in replies:
        await harness.run(name)
    stopped = await harness.run("rounded", limits={"max_cost_usd": "0.00000001"})
    assert stopped.error.code == "max_cost" and "times" not in stopped.error.message


async def test_a_cap_holds_once_a_bill_has_proved_the_price_too_low(start_on_sqlite):
    gateway, capped = DearGateway(), agent(echo, limits=CAPPED)
    harness = await start_on_sqlite(capped, gateway)
    run = await harness.run("go")
    assert Decimal("0.09") < sum(gateway.bills) == Decimal(run.usage.cost_usd) <= Decimal("0.1")
    assert run.error.code == "max_cost" and "billed at 6 times its price" in run.error.message
    assert await replayed_difference(harness, run, capped) is None


async def test_a_correction_outlives_its_worker_and_ends_with_its_price(start):
    gateway, small_cap = DearGateway(), {"max_cost_usd": "0.01"}
    first = await start(agent(echo, limits=CAPPED), gateway)
    await first.run("go", limits={"max_steps": 1})
    await first.restart()
    gateway.bills.clear()
    run = await first.run("go", limits=small_cap)
    assert 0 < sum(gateway.bills) <= Decimal("0.01") and "6 times" in run.error.message

    put_right = Model("test-model", price=Price(input=6, output=60))
    second = await start(agent(echo, name="later", model=put_right, limits=CAPPED), gateway)
    run = await second.run("go", limits=small_cap)
    assert run.error.code == "max_cost" and "times" not in run.error.message


@pytest.mark.slow
async def test_a_worker_that_is_running_takes_over_what_another_has_proved(start):
    finder = await start(agent(echo, name="finder", limits=CAPPED), DearGateway())
    other = await start(agent(echo, name="other", limits=CAPPED), DearGateway())

    async def other_knows():
        run = await other.run("go", limits={"max_cost_usd": "0.0001"})
        assert run.usage.steps == 0
        return "6 times" in run.error.message

    assert not await other_knows()
    await finder.run("go", limits={"max_steps": 1})
    await eventually(other_knows)


async def test_a_model_that_is_priced_as_free_and_is_billed_can_no_longer_be_capped(
    start_on_sqlite,
):
    free = Model("m", price=Price(input=0, output=0))
    harness = await start_on_sqlite(agent(model=free), [answer(cost=0.01)])
    assert (await harness.run("go")).usage.cost_usd == "0.01"
    run = await harness.run("go", limits={"max_cost_usd": "1"})
    assert (run.error.code, run.usage.steps) == ("unbounded", 0)


@pytest.mark.parametrize("settings", [{}, {"service_tier": "auto"}])
async def test_under_a_cap_the_priced_tier_is_asked_for_and_a_stated_tier_is_charged(
    start_on_sqlite, settings
):
    def account_set_to_priority(asked):
        is_standard = asked.body.get("service_tier") == "default"
        return answer(service_tier="default" if is_standard else "priority")

    model = Model("gpt-5.4", api="chat", settings=settings)
    harness = await start_on_sqlite(agent(model=model), account_set_to_priority)
    assert (await harness.run("go")).usage.cost_usd == "0.0008"
    assert (await harness.run("go", limits={"max_cost_usd": "1"})).usage.cost_usd == "0.0004"
    # The account's tier is no proof against the price of a call that asks for its own.
    stopped = await harness.run("go", limits={"max_cost_usd": "0.0001"})
    assert "times" not in stopped.error.message


async def test_a_server_that_takes_no_tier_is_not_asked_again_and_its_tier_corrects_the_price(
    start_on_sqlite,
):
    def script(asked):
        if "service_tier" in asked.body:
            return error_reply(400, "Unrecognized request argument supplied: service_tier")
        return answer(service_tier="priority")

    harness = await start_on_sqlite(
        agent(model=Model("gpt-5.4", api="chat"), limits=CAPPED), script
    )
    assert (await harness.run("go")).usage.cost_usd == "0.0008"
    stopped = await harness.run("go", limits={"max_cost_usd": "0.0001"})
    assert "billed at 2 times its price" in stopped.error.message
