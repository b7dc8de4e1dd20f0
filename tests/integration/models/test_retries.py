"""Which failures are tried again, how often, when, and on which model."""

import asyncio

import pytest

from runkeel import Model, Price
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import error_reply, local_model, replying_in_turn, run_once
from tests.support.databases import database_of
from tests.support.network import HOST, free_port
from tests.support.workers import eventually

NO_QUOTA = error_reply(429, type="insufficient_quota")


async def test_a_bad_key_a_bad_request_and_no_quota_are_not_retried_and_cost_nothing(api, toolbox):
    server = replying_in_turn(error_reply(401), error_reply(400), NO_QUOTA)
    async with Harness(toolbox.agent(local_model(api)), server) as harness:
        for code in ("invalid_key", "bad_request", "quota"):
            run = await harness.run("go")
            assert (run.error.code, run.usage.retries, run.usage.cost_usd) == (code, 0, "0")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "reply", [error_reply(500), error_reply(429), Reply(body={"choices": None})]
)
async def test_retries_are_counted_and_bounded(toolbox, reply):
    server = replying_in_turn(reply)
    run = await run_once(toolbox.agent(local_model(retries=1)), server)
    assert (run.error.code, run.error.retryable) == ("model_error", True)
    assert (len(server.requests), run.usage.retries, run.usage.steps) == (2, 1, 0)


async def test_a_call_that_timed_out_is_charged_and_one_that_never_connected_is_not(toolbox):
    slow = await run_once(
        toolbox.agent(local_model(timeout=0.05, retries=0)), replying_in_turn(Reply(delay=60))
    )
    assert (slow.error.code, slow.usage.estimated) == ("model_error", True)
    assert float(slow.usage.cost_usd) > 0
    away = local_model(base_url=f"http://{HOST}:{free_port()}/v1", retries=1)
    down = await run_once(toolbox.agent(away), None)
    assert (down.error.code, down.usage.retries, down.usage.cost_usd) == ("model_error", 1, "0")
    assert f"no connection to {HOST}:" in down.error.message
    assert "ConnectionRefusedError" in down.error.message


async def test_retry_after_is_honoured(toolbox):
    times = []

    def script(_):
        times.append(database_of(harness).clock() / 1e6)
        return "Yes." if times[1:] else Reply(status=503, headers={"Retry-After": "900"})

    async with Harness(toolbox.agent(local_model()), ScriptedModel(script)) as harness:
        assert (await harness.run("go")).output == "Yes."
    assert times[1] - times[0] >= 900


async def test_a_rate_limit_slows_all_runs_together_and_then_lets_go(toolbox):
    times, crowds, in_flight = [], [], 0

    async def script(_):
        nonlocal in_flight
        times.append(database_of(harness).clock() / 1e6)
        if len(times) <= 3:
            return Reply(status=429, headers={"Retry-After": "600"})
        crowds.append(in_flight := in_flight + 1)
        await asyncio.sleep(0.1)
        in_flight -= 1
        return "Yes."

    async with Harness(toolbox.agent(local_model()), ScriptedModel(script)) as harness:
        names = [await harness.client.submit("desk", "go")]
        await eventually(lambda: times)
        names += [await harness.client.submit("desk", "go") for _ in range(20)]
        runs = [await harness.get(name) for name in names]
    assert {run.output for run in runs} == {"Yes."}
    assert sum(run.usage.retries for run in runs) == 3
    assert all(times[n + 1] - times[n] >= 600 for n in range(3))
    assert all(crowd <= n + 1 for n, crowd in enumerate(crowds)) and max(crowds) > 1


@pytest.mark.parametrize("failure", [NO_QUOTA, error_reply(503)])
async def test_a_fallback_on_the_other_api_gets_valid_history_and_its_own_price(
    api, toolbox, failure
):
    other = "chat" if api == "responses" else "responses"
    spare = Model("spare", api=other, price=Price(input=10, output=20))
    tokens = {"input_tokens": 1000, "output_tokens": 100}

    def script(asked):
        if asked.body["model"] == "spare":
            return Reply(text=asked.results[0], **tokens)
        first = Reply(text="Hm.", calls=[Call("look", what="it")], reasoning="private", **tokens)
        return failure if asked.step else first

    server = ScriptedModel(script)
    run = await run_once(toolbox.agent(local_model(api, fallbacks=[spare], retries=0)), server)
    assert (run.output, run.usage.cost_usd, toolbox.done) == ("saw it", "0.0132", ["it"])
    assert "private" in str(server.requests[1].body)
    assert "private" not in str(server.requests[2].body)
    assert server.requests[2].messages[1]["content"] == "Hm."


async def test_runs_with_a_fallback_do_not_sit_out_a_long_rate_limit(toolbox):
    limited = Reply(status=429, headers={"Retry-After": "3000"})
    server = ScriptedModel(lambda asked: "Yes." if asked.body["model"] == "spare" else limited)
    async with Harness(toolbox.agent(local_model(fallbacks=["spare"])), server) as harness:
        assert [(await harness.run("go")).output for _ in range(2)] == ["Yes.", "Yes."]
    assert [request.body["model"] for request in server.requests] == ["local", "spare", "spare"]


async def test_the_same_name_at_another_address_is_not_sent_the_first_ones_reasoning(api, toolbox):
    spare = local_model(api, base_url=f"http://{HOST}:1/v1")
    server = replying_in_turn(Reply(calls=[Call("look")], reasoning="private"), NO_QUOTA, "Yes.")
    run = await run_once(toolbox.agent(local_model(api, fallbacks=[spare])), server)
    assert (run.output, server.requests[-1].headers["host"]) == ("Yes.", f"{HOST}:1")
    assert "private" not in str(server.requests[-1].body)
