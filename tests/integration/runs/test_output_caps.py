"""The output cap under a budget, and keeping a call inside the context window."""

import asyncio
import json
from dataclasses import replace
from decimal import Decimal

import pytest

from runkeel import Limits, Model, Tenant, tool
from runkeel.core.transcript import CUT_TO_FIT
from runkeel.store import listings, usage
from runkeel.testing import Call, Reply
from tests.integration.models.helpers import error_reply
from tests.support.agents import MODEL, agent, events_named, paying, tool_results
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually

RICH = Limits(max_cost_usd=100)
THINKER = replace(MODEL, reasoning="high")


def caps_sent(harness):
    return [request.output_cap for request in harness.model.requests]


async def test_a_reasoning_model_has_room_to_think(start_on_sqlite):
    models = {"declared": THINKER, "known": "o3", "plain": "gpt-4o"}
    agents = [agent(name=name, model=model, limits=RICH) for name, model in models.items()]
    harness = await start_on_sqlite(agents, [Reply(text="42", output_tokens=15_000)])
    runs = [await harness.run("go", agent=name) for name in models]
    assert [run.output for run in runs] == ["42"] * 3
    assert caps_sent(harness) == [25_000, 25_000, 4096, 16_384]


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_reply_that_is_cut_short_is_asked_for_again_with_more_room(start_on_sqlite, api):
    paid = []
    model = replace(MODEL, api=api, retries=0)
    clerk = agent(paying(paid), model=model, limits=RICH, max_repairs=0)
    long_call = Reply(calls=[Call("pay", cents=5)], input_tokens=100, output_tokens=20_000)
    harness = await start_on_sqlite(clerk, [long_call, Reply(text="Paid.", output_tokens=1)])
    run = await harness.run("go")
    assert (run.output, paid, run.usage.steps, run.usage.retries) == ("Paid.", [5], 2, 2)
    assert caps_sent(harness) == [4096, 16_384, 65_536, 65_536]
    assert run.usage.output_tokens == 4096 + 16_384 + 20_000 + 1
    assert harness.model.requests[2].messages == harness.model.requests[0].messages
    assert await replayed_difference(harness, run, clerk) is None


async def test_a_cap_that_the_server_refuses_comes_down(start_on_sqlite):
    refusals = {
        "limit": "max_tokens is too large. This model supports at most 8192 completion tokens.",
        "window": "This model's maximum context length is 8192 tokens.",
    }

    def script(asked):
        return error_reply(400, refusals[asked.input]) if asked.output_cap > 8000 else "Yes."

    harness = await start_on_sqlite(agent(model=replace(THINKER, retries=0), limits=RICH), script)
    assert [(await harness.run(name)).output for name in refusals] == ["Yes.", "Yes."]
    assert caps_sent(harness) == [25_000, 12_500, 6250] * 2


async def test_a_model_that_never_ends_is_given_up_on(start_on_sqlite):
    def script(asked):
        if asked.output_cap > 20_000:
            return error_reply(400, "max_tokens is too large")
        return Reply(text="And so on.", output_tokens=10**6)

    harness = await start_on_sqlite(agent(limits=RICH, max_repairs=0), script)
    assert (await harness.run("go")).error.code == "invalid_output"
    assert caps_sent(harness) == [4096, 16_384, 65_536, 32_768, 16_384]


@pytest.mark.parametrize(
    ("limits", "tenant"),
    [({"max_cost_usd": "0.04"}, None), ({"max_tokens": 4000}, None), ({}, "0.04")],
)
async def test_a_lost_call_leaves_enough_for_an_answer_that_needs_much_of_the_rest(
    start_on_sqlite, limits, tenant
):
    replies = iter([Reply(delay=600)])
    long_answer = Reply(text="Long.", output_tokens=1500)
    harness = await start_on_sqlite(
        agent(limits=Limits(**limits)),
        lambda asked: next(replies, long_answer),
        tenants={"default": Tenant(budget_usd=tenant)},
    )
    run_id = await harness.client.submit("agent", "go")
    await eventually(lambda: harness.model.requests)
    await harness.restart()
    run = await harness.get(run_id)
    assert (run.output, run.usage.estimated) == ("Long.", True)
    lost, cut, answered = caps_sent(harness)
    assert lost < 1000 and cut < 1000 and answered >= 1500
    assert Decimal(run.usage.cost_usd) <= Decimal("0.04")


async def test_calls_in_flight_hold_at_most_half_of_what_a_tenant_has_left(start):
    answers = asyncio.Event()

    async def script(asked):
        await answers.wait()
        return "Yes."

    async def are_all_calling_or_waiting():
        async with database_of(harness).read() as connection:
            waiting = await listings.runs(connection, None, status="waiting")
        return len(harness.model.requests) + len(waiting.items) >= 8

    # Each call reserves a little over $0.04, so all eight would fit.
    harness = await start(agent(), script, tenants={"default": Tenant(budget_usd="0.34")})
    run_ids = [await harness.client.submit("agent", "go") for _ in range(8)]
    await eventually(are_all_calling_or_waiting)
    async with database_of(harness).read() as connection:
        [budget] = await usage.budgets(connection, None, database_of(harness).clock())
    assert Decimal("0.16") < Decimal(budget.reserved_usd) <= Decimal("0.17")
    answers.set()
    await eventually(lambda: len(events_named(harness, "run.finished")) == 8)
    assert [(await harness.get(run_id)).output for run_id in run_ids] == ["Yes."] * 8


WINDOW = 4096


@tool(effect="read")
async def read(letter: str, times: int) -> str:
    """Return a text."""
    return letter * times


def small_server(*calls, bytes_per_token=4):
    """Like vLLM, it refuses a call whose prompt and cap are together more than its window."""

    def script(asked):
        prompt = len(json.dumps(asked.body, ensure_ascii=False).encode()) // bytes_per_token
        if prompt + (asked.output_cap or 0) > WINDOW:
            return error_reply(400, f"This model's maximum context length is {WINDOW} tokens.")
        if asked.tools and calls and not asked.step:
            return Reply(calls=calls, input_tokens=prompt)
        return Reply(text="Done.", input_tokens=prompt)

    return script


@pytest.mark.parametrize("stated_cap", [None, 8000])
async def test_the_cap_fits_the_declared_window(start_on_sqlite, stated_cap):
    model = replace(THINKER, context_window=WINDOW, max_output_tokens=stated_cap)
    harness = await start_on_sqlite(agent(model=model, limits=RICH), small_server())
    for words in (1, 2000):
        assert (await harness.run("word " * words)).output == "Done."
    short, long = caps_sent(harness)
    assert short > 3900 and long > 500


@pytest.mark.parametrize("letter", ["x", "語"])
async def test_fresh_results_are_cut_to_fit_before_the_server_has_to_refuse_them(
    start_on_sqlite, letter
):
    sizes = (30_000, 600, 9000)
    calls = [Call("read", letter=letter, times=times) for times in sizes]
    model = replace(MODEL, context_window=WINDOW)
    reader = agent(read, model=model, instructions="Read. " * 500, limits=RICH)
    harness = await start_on_sqlite(reader, small_server(*calls))
    run = await harness.run("go", session_id="s")
    first, short, last = tool_results(harness)
    assert (run.output, len(harness.model.requests), short) == ("Done.", 2, letter * 600)
    assert first == last and first.endswith(letter * 600 + CUT_TO_FIT)
    assert await replayed_difference(harness, run, reader) is None

    await harness.restart()
    next_turn = await harness.run("again", session_id="s")
    assert (next_turn.output, next_turn.usage.retries) == ("Done.", 0)


@pytest.mark.parametrize("window", [None, WINDOW])
async def test_a_result_that_the_server_still_refuses_is_halved(start_on_sqlite, window):
    model = replace(MODEL, context_window=window, retries=0)
    script = small_server(Call("read", letter="7", times=40_000), bytes_per_token=1)
    harness = await start_on_sqlite(agent(read, model=model), script)
    assert (await harness.run("go")).output == "Done."
    [result] = tool_results(harness)
    assert len(result) > 1500 and result.count("[Cut") == 1


async def test_the_lowest_cap_is_not_blamed_for_a_prompt_that_is_too_long(start_on_sqlite):
    model = replace(MODEL, context_window=32)
    script = [error_reply(400, "maximum context length")]
    harness = await start_on_sqlite(agent(model=model, limits=RICH), script)
    assert (await harness.run("go")).error.code == "context_overflow"


async def test_a_result_is_not_cut_for_a_fallback_that_is_not_in_use(start_on_sqlite):
    small = Model("small", context_window=WINDOW)
    model = replace(MODEL, context_window=100_000, fallbacks=[small])
    script = [Call("read", letter="x", times=30_000), "Done."]
    harness = await start_on_sqlite(agent(read, model=model), script)
    await harness.run("go")
    assert tool_results(harness) == ["x" * 30_000]
