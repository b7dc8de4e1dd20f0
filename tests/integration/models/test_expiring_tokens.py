"""A model's `api_key` and `headers` as functions, for tokens that expire."""

import asyncio
import itertools
import sys
import threading

import pytest

from runkeel import Agent, Model, RunkeelError, Tenant
from runkeel.models import openai_client
from runkeel.models.server import Server, http_client
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    endpoint_of,
    error_reply,
    local_model,
    replying_in_turn,
    run_once,
)


def new_tokens():
    """Return a function that gives another token each time."""
    numbers = itertools.count(1)
    return lambda: f"token-{next(numbers):04}"


def keys_sent(server):
    return [request.headers.get("authorization") for request in server.requests]


def agent_with(**options):
    return Agent(name="a", model=local_model(**options))


@pytest.mark.parametrize("kind", ["sync", "async"])
async def test_each_call_is_made_with_what_the_functions_give_then(toolbox, kind, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-the-environment")
    next_key, next_header = new_tokens(), new_tokens()

    def headers():
        assert kind == "async" or threading.current_thread() is not threading.main_thread()
        return {"X-Gate": next_header()}

    async def async_key():
        return f"{next_key()}\n"

    async def async_headers():
        return headers()

    functions = {"sync": (next_key, headers), "async": (async_key, async_headers)}[kind]
    model = local_model(api_key=functions[0], headers=functions[1])
    await run_once(toolbox.agent(model), server := ScriptedModel([Call("look"), "Done."]))
    assert keys_sent(server) == ["Bearer token-0001", "Bearer token-0002"]
    assert [each.headers["x-gate"] for each in server.requests] == ["token-0001", "token-0002"]


async def test_headers_that_change_are_sent_although_the_key_does_not():
    next_token = new_tokens()
    agent = agent_with(api_key="sk-fixed", headers=lambda: {"authorization": next_token()})
    async with Harness(agent, server := ScriptedModel(["Yes."])) as harness:
        for _ in range(2):
            await harness.run("go")
    assert keys_sent(server) == ["token-0001", "token-0002"]


async def test_a_token_that_has_just_expired_is_replaced_without_a_retry():
    server = replying_in_turn(error_reply(401), "Yes.")
    run = await run_once(agent_with(api_key=new_tokens(), retries=0), server)
    assert (run.output, run.usage.retries, run.usage.estimated) == ("Yes.", 0, False)
    assert keys_sent(server) == ["Bearer token-0001", "Bearer token-0002"]


async def test_a_token_that_is_renewed_a_moment_late_is_waited_for():
    tokens = iter(["old-token", "old-token", "new-token"])
    server = replying_in_turn(error_reply(403, "The security token is expired"), "Yes.")
    run = await run_once(agent_with(api_key=lambda: next(tokens)), server)
    assert (run.output, keys_sent(server)) == ("Yes.", ["Bearer old-token", "Bearer new-token"])


@pytest.mark.parametrize(("function", "calls"), [(new_tokens(), 2), (lambda: "same-token", 3)])
async def test_tokens_that_are_all_refused_end_the_run_as_invalid_key(function, calls):
    server = replying_in_turn(error_reply(401))
    run = await run_once(agent_with(api_key=function, retries=2), server)
    assert (run.error.code, len(server.requests), run.usage.cost_usd) == ("invalid_key", calls, "0")


def raises():
    raise RuntimeError("the secret is hunter2")


async def exits():
    sys.exit("hunter2")


async def hangs():
    await asyncio.Future()


@pytest.mark.parametrize(
    ("function", "timeout", "cause"),
    [
        (raises, 120, "failed (RuntimeError)"),
        (exits, 120, "failed (SystemExit)"),
        (hangs, 2, "gave nothing within 0.4 s"),
    ],
)
async def test_a_failing_function_costs_nothing_and_its_words_stay_out(function, timeout, cause):
    server = replying_in_turn("No.")
    run = await run_once(agent_with(api_key=function, retries=0, timeout=timeout), server)
    assert (run.error.code, run.error.retryable, run.usage.cost_usd) == ("model_error", True, "0")
    assert f"api_key function {cause}" in run.error.message and "hunter2" not in run.error.message
    assert server.requests == []


async def test_a_patient_run_waits_until_tokens_are_issued_again():
    attempts = itertools.count()
    agent = agent_with(
        api_key=lambda: "new-token" if next(attempts) > 3 else raises(), retries=1, patience=3600
    )
    assert (await run_once(agent, ScriptedModel(["Yes."]))).output == "Yes."


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": lambda: None},
        {"api_key": lambda: " "},
        {"api_key": lambda: "hunter2\r\nX-Other: 1"},
        {"headers": lambda: "hunter2"},
    ],
)
async def test_a_value_that_cannot_be_sent_is_named_and_not_shown(options):
    run = await run_once(agent_with(**options), replying_in_turn("No."))
    assert run.error.code == "invalid_key" and "hunter2" not in run.error.message
    assert f"{next(iter(options))} function returns must be" in run.error.message


def test_a_function_that_wants_arguments_is_refused_when_it_is_declared():
    with pytest.raises(RunkeelError, match=r"api_key must be .* a function with no arguments"):
        Model("m", api_key=lambda tenant: "key")


@pytest.mark.parametrize("status", [400, 200])
async def test_a_token_that_a_server_echoes_is_hidden(status):
    def echo(asked):
        said = f"{asked.headers['authorization']} and {asked.headers['x-gate']}"
        return Reply(status=status, body={"error": {"message": said}})

    agent = agent_with(api_key=new_tokens(), headers=lambda: {"X-Gate": "gate-secret"}, retries=0)
    run = await run_once(agent, ScriptedModel(echo))
    assert "Bearer [secret] and [secret]" in run.error.message


async def test_a_tenants_key_takes_the_place_of_the_function():
    agent = agent_with(api_key=raises, tenant_keys=True)
    tenants = {"acme": Tenant(api_key="sk-tenant")}
    async with Harness(agent, server := ScriptedModel(["Yes."]), tenants=tenants) as harness:
        await harness.run("go", tenant="acme")
    assert keys_sent(server) == ["Bearer sk-tenant"]


async def test_new_tokens_share_one_throttle_and_leave_nothing_that_grows(monkeypatch):
    monkeypatch.setattr(openai_client, "_MOST_SENDERS", 4)
    async with endpoint_of(local_model(api_key=new_tokens()), ScriptedModel(["Yes."])) as endpoint:
        throttle = endpoint.throttle(None)
        for _ in range(10):
            await endpoint._server.post("/chat/completions", b'{"model":"m","messages":[]}', None)
            assert endpoint.throttle(None) is throttle
        assert len(endpoint._server._client._senders) <= 4


async def test_calls_at_the_same_moment_ask_the_function_once():
    asked = []

    async def slow_token():
        asked.append(1)
        await asyncio.sleep(0)
        return "one-token"

    with (server := ScriptedModel(["Yes."])).serve() as url:
        async with http_client() as http:
            post = Server(Model("m", base_url=url, api_key=slow_token), http).post
            body = b'{"model":"m","messages":[]}'
            await asyncio.gather(*(post("/chat/completions", body, None) for _ in range(20)))
    assert (len(asked), keys_sent(server)) == (1, ["Bearer one-token"] * 20)
