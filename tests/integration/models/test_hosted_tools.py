"""Tools that the provider runs are counted, capped and never repeated."""

import asyncio

import pytest

from runkeel import Agent, HostedTool, Limits, Model
from runkeel.core import entries
from runkeel.store import journal, runs
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    error_reply,
    local_model,
    message_item,
    replying_in_turn,
    responses_body,
    run_once,
)
from tests.support.databases import database_of
from tests.support.workers import eventually

SEARCH = HostedTool("web_search", tokens=1000)
SHOP = HostedTool(
    "mcp", may_act=True, settings={"server_label": "shop", "authorization": "shop-secret-1"}
)


def researcher(*tools, name="gpt-5.4-mini", **limits):
    model = Model(name, hosted_tools=tools, max_hosted_calls=2)
    return Agent(name="researcher", model=model, limits=Limits(**limits))


async def test_hosted_calls_are_journalled_counted_and_priced():
    found = Reply(text="Found.", hosted=["web_search"] * 5, input_tokens=1000, output_tokens=100)
    async with Harness(researcher(SEARCH), replying_in_turn(found)) as harness:
        run = await harness.run("go")
        async with database_of(harness).read() as connection:
            row = await runs.find(connection, "default", run.run_id)
            stored = await journal.read(connection, row.id)
    (reply,) = (entry for entry in stored if isinstance(entry, entries.ModelReplied))
    assert reply.hosted == {"web_search": 2}
    assert [item["type"] for item in reply.extra["items"]][:2] == ["web_search_call"] * 2
    assert run.usage.cost_usd == "0.0212"  # $0.75 and $4.50 a million tokens, and a cent a search.


async def test_the_providers_own_count_is_billed_even_for_a_reply_that_is_retried():
    searches = [{"type": "web_search_call"}] * 2
    counted = {"tool_usage": {"web_search": {"num_requests": 1}}}
    server = replying_in_turn(
        Reply(body=responses_body(*searches, **counted)),
        Reply(body=responses_body(message_item("No."))),
    )
    model = local_model("responses", hosted_tools=[HostedTool("web_search", price_usd="0.5")])
    run = await run_once(Agent(name="a", model=model), server)
    assert (run.usage.retries, run.usage.cost_usd) == (1, "0.50024")


async def test_a_cap_holds_when_every_search_is_used_and_everything_is_read_again():
    def script(asked):
        prompt = len(str(asked.body)) // 2
        tokens = {"input_tokens": 3 * prompt + 3000, "output_tokens": asked.output_cap}
        return Reply(text="More.", hosted=["web_search"] * 2, finish_reason="length", **tokens)

    server = ScriptedModel(script)
    run = await run_once(researcher(SEARCH, max_cost_usd="0.1"), server)
    assert run.error.code == "max_cost" and len(server.requests) == 2
    assert 0.08 < float(run.usage.cost_usd) <= 0.1


async def test_under_a_cap_a_hosted_tool_needs_a_bound_and_a_price():
    unpriced = HostedTool("code_interpreter", tokens=1000)
    for tool, missing in ((HostedTool("web_search"), "tokens="), (unpriced, "no known price")):
        run = await run_once(researcher(tool, max_cost_usd=1), server := replying_in_turn("No."))
        assert (run.error.code, server.requests) == ("unbounded", [])
        assert missing in run.error.message
    used = replying_in_turn(Reply(text="4", hosted=["code_interpreter"]))
    assert (await run_once(researcher(unpriced), used)).usage.cost_usd is None


async def test_a_tool_that_can_act_is_left_out_of_a_dry_run():
    async with Harness(researcher(SEARCH, SHOP), server := replying_in_turn("Yes.")) as harness:
        await harness.run("go", dry_run=True)
        await harness.run("go")
    dry, real = (request.body["tools"] for request in server.requests)
    assert dry == [{"type": "web_search"}]
    assert real[1] == {"type": "mcp", "require_approval": "never", **SHOP.settings}


@pytest.mark.parametrize(("status", "calls"), [(500, 1), (504, 1), (200, 1), (429, 2)])
async def test_a_call_in_which_a_tool_may_have_acted_is_not_made_again(status, calls):
    server = replying_in_turn(error_reply(status, "Could not use shop-secret-1"), "Yes.")
    run = await run_once(researcher(SHOP), server)
    assert len(server.requests) == calls
    if calls == 1:
        assert (run.error.code, run.error.retryable) == ("model_error", False)
        assert "may have acted" in run.error.message and "shop-secret" not in run.error.message


async def test_nor_is_one_that_a_crash_cut_off():
    server = ScriptedModel(lambda _: asyncio.Future())
    async with Harness(researcher(SHOP), server) as harness:
        run_id = await harness.client.submit("researcher", "go")
        await eventually(lambda: server.requests)
        await harness.restart()
        run = await harness.get(run_id)
    assert "may have acted" in run.error.message and len(server.requests) == 1
