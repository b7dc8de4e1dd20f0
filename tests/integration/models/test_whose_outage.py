"""A fault that is not the provider's holds nobody else up, and one that is fails no patient run."""

import asyncio
from datetime import datetime, timedelta

import pytest

from runkeel import Agent, Limits, Model, Tenant
from runkeel.definitions.model import DefaultSeconds
from runkeel.engine.run import limiting
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.integration.models.helpers import PRICE, error_reply, local_model, run_once
from tests.integration.models.test_outages import LOST, UNAVAILABLE, Provider, desk, run_many
from tests.support.databases import database_of
from tests.support.workers import eventually

HOUR = timedelta(hours=1)
SPARE = Model("spare", price=PRICE)


def no_token():
    raise RuntimeError("the identity service is away")


def finished(harness):
    return sum(event.name == "run.finished" for event in harness.events)


@pytest.mark.parametrize(("agent", "tenant"), [("other", "default"), ("desk", "with_a_key")])
async def test_a_broken_token_function_holds_up_only_the_calls_that_need_it(agent, tenant):
    agents = [
        desk(local_model(api_key=no_token, tenant_keys=True, retries=0)),
        Agent(name="other", model=local_model(api_key=lambda: "a-good-token")),
    ]
    tenants = {"default": Tenant(), "with_a_key": Tenant(api_key="sk-tenant")}

    async def script(_):
        await eventually(lambda: len(server.requests) == 3)  # Behind a breaker they would be alone.
        return "Yes."

    async with Harness(agents, server := ScriptedModel(script), tenants=tenants) as harness:
        broken = await run_many(harness, 5)
        names = [await harness.client.submit(agent, "go", tenant=tenant) for _ in range(3)]
        runs = [await harness.get(name, tenant=tenant) for name in names]
    assert all("api_key function failed" in run.error.message for run in broken)
    assert {run.output for run in runs} == {"Yes."}


async def test_calls_that_are_lost_while_later_ones_are_answered_do_not_open_the_breaker():
    async def script(asked):
        if asked.input == "slow":
            await eventually(lambda: finished(harness))
            return LOST
        return "Yes."

    server = ScriptedModel(script)
    async with Harness(desk(local_model(retries=0)), server) as harness:
        for _ in range(2):
            await harness.client.submit("desk", "slow")
        await eventually(lambda: len(server.requests) == 2)
        await harness.run("quick")
        assert finished(harness) == 3
        assert harness._engine.worker.agents["desk"].endpoints[0].breaker(None).outage is None


@pytest.mark.parametrize(
    "failure",
    [error_reply(402), error_reply(410), error_reply(401)],
    ids=["no quota", "retired", "bad key"],
)
async def test_a_fallback_that_cannot_be_used_does_not_end_a_patient_run(failure):
    provider = Provider(local=60)
    provider.model = ScriptedModel(
        lambda asked: failure if asked.body["model"] == "spare" else provider._reply(asked)
    )
    agent = desk(local_model(patience=HOUR, retries=0, fallbacks=[SPARE]))
    async with provider.harness(agent) as harness:
        run = await harness.run("go")
    assert run.output == "local says yes."
    assert run.usage.retries < 15


async def test_an_earlier_rate_limit_does_not_make_an_outage_the_runs_own_fault():
    failures = [UNAVAILABLE, Reply(status=429, headers={"Retry-After": "0"})]

    def script(_):
        if not failures:
            return "Yes."
        if len(failures) == 1:
            # Stands for a call that was answered between the two failures.
            breaker = harness._engine.worker.agents["desk"].endpoints[0].breaker(None)
            breaker.record_reply(database_of(harness).clock())
        return failures.pop()

    agent = desk(local_model(patience=HOUR, retries=0))
    async with Harness(agent, ScriptedModel(script)) as harness:
        assert (await harness.run("go")).output == "Yes."


async def test_a_request_that_the_model_cannot_handle_is_not_kept_alive_by_an_idle_fallback():
    async def script(asked):
        if asked.input == "go":
            return "Yes."
        if asked.body["model"] == "local":
            before = finished(harness)
            await harness.client.submit("desk", "go")
            await eventually(lambda: finished(harness) > before)
        return error_reply(500)

    agent = desk(local_model(patience=60, retries=1, fallbacks=[Model("spare", retries=1)]))
    async with Harness(agent, ScriptedModel(script)) as harness:
        run = await harness.run("poison")
    assert (run.error.code, run.usage.retries) == ("model_error", 3)
    assert "patience" not in run.error.message


def hangs_for(calls):
    """Return a model that never answers its first calls."""

    async def script(_):
        if len(server.requests) <= calls:
            await asyncio.Future()
        return "Yes."

    return (server := ScriptedModel(script))


@pytest.mark.slow
async def test_a_hang_is_waited_out_although_max_seconds_is_below_the_timeout(monkeypatch):
    monkeypatch.setattr(limiting, "_TELLING_SILENCE_SECONDS", 0)
    agent = desk(local_model(patience=HOUR), limits=Limits(max_seconds=3))
    async with Harness(agent, hangs_for(calls=3), concurrency=2) as harness:
        runs = await run_many(harness, 2)
    assert {run.output for run in runs} == {"Yes."}


async def test_max_seconds_still_ends_a_patient_run_whose_own_calls_are_slow(monkeypatch):
    monkeypatch.setattr(limiting, "_TELLING_SILENCE_SECONDS", 0)
    agent = desk(local_model(patience=HOUR), limits=Limits(max_seconds=0.3))
    run = await run_once(agent, hangs_for(calls=2))
    assert run.error.code == "max_seconds"


@pytest.mark.parametrize(
    ("timeout", "output", "retries"), [(DefaultSeconds(1), "Yes.", [1, 0]), (1, None, [1, 1])]
)
async def test_slow_replies_get_more_time_unless_a_timeout_is_stated(
    timeout, output, retries, monkeypatch
):
    monkeypatch.setattr("runkeel.models.timeouts.as_seconds", lambda _, seconds: seconds / 20)

    async def script(_):
        await asyncio.sleep(0.2)
        return "Yes."

    agent = desk(local_model(reasoning="high", timeout=timeout, retries=1))
    async with Harness(agent, ScriptedModel(script)) as harness:
        runs = [await harness.run("go") for _ in range(2)]
    assert [run.usage.retries for run in runs] == retries
    assert {run.output for run in runs} == {output}


def seconds_to_each_end(harness, provider):
    ends = (event.time for event in harness.events if event.name == "run.finished")
    return [datetime.fromisoformat(end).timestamp() - provider.began_at for end in ends]


async def test_patient_runs_wait_for_a_budget_that_one_lost_call_of_another_used_up(monkeypatch):
    monkeypatch.setattr("runkeel.models.breaker._FORGET_AFTER", 60 * 10**6)
    provider = Provider(LOST, local=10**6)
    tenants = {"default": Tenant(budget_usd="0.001")}
    agent = desk(local_model(patience=200))
    async with provider.harness(agent, tenants=tenants, concurrency=1) as harness:
        runs = await run_many(harness, 3)
        assert min(seconds_to_each_end(harness, provider)) >= 200
    assert all(" has been down since " in run.error.message for run in runs)


async def test_patience_ends_the_wait_behind_a_rate_limit_that_lets_nothing_through():
    provider = Provider(Reply(status=429, headers={"Retry-After": "3000"}), local=10**6)
    async with provider.harness(desk(local_model(patience=100)), concurrency=1) as harness:
        runs = await run_many(harness, 3)
        assert all(100 <= each < 3000 for each in seconds_to_each_end(harness, provider))
    assert all("429" in run.error.message for run in runs)
