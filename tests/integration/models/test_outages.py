"""What runs do while their provider is down, hangs or limits their rate."""

import asyncio
import socket
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import select

from runkeel import Agent, Limits, Model, Tenant
from runkeel.errors import DefinitionError
from runkeel.reports.story import read_story
from runkeel.store import tables
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import PRICE, error_reply, local_model, run_once
from tests.support.databases import database_of
from tests.support.network import HOST
from tests.support.workers import eventually

HOUR = timedelta(hours=1)
UNAVAILABLE = error_reply(503)
LOST = error_reply(504)  # A gateway's time-out is charged like our own, and takes no real time.


class Provider:
    """A scripted model that is down for a while by the harness's clock, which skips pauses."""

    def __init__(self, failure=UNAVAILABLE, **seconds_down):
        self.model = ScriptedModel(self._reply)
        self.failed_at = []
        self._failure = failure
        self._seconds_down = seconds_down

    def harness(self, agents, **options):
        self._harness = Harness(agents, self.model, **options)
        self.began_at = None
        return self._harness

    @property
    def seconds(self):
        """The time since the first call."""
        now = database_of(self._harness).clock() / 1e6
        self.began_at = self.began_at or now
        return now - self.began_at

    def _reply(self, asked):
        name = asked.body["model"]
        if self.seconds >= self._seconds_down.get(name, 0):
            return f"{name} says yes."
        self.failed_at.append(self.seconds)
        return self._failure


def desk(model, **options):
    return Agent(name="desk", model=model, **options)


async def run_many(harness, count, **options):
    names = [await harness.client.submit("desk", "go", **options) for _ in range(count)]
    return [await harness.get(name) for name in names]


async def headlines(harness, run):
    async with database_of(harness).read() as connection:
        story = await read_story(connection, run.tenant, run.run_id)
    return [moment.headline for moment in story.timeline]


async def test_patient_runs_all_complete_after_an_outage_that_is_only_probed():
    provider = Provider(local=60)
    agent = desk(local_model(patience=HOUR, retries=0), limits=Limits(max_seconds=30))
    async with provider.harness(agent, concurrency=8) as harness:
        runs = await run_many(harness, 30)
        story = await headlines(harness, runs[-1])
    assert {run.output for run in runs} == {"local says yes."}
    # Those in flight when it began, and then a probe every five to ten seconds.
    assert len(provider.failed_at) < 45
    assert len([at for at in provider.failed_at if 30 < at < 60]) <= 7
    assert provider.seconds < 90
    assert any(" has been down since 20" in line and "local at " in line for line in story)


async def test_runs_that_wait_behind_the_breaker_use_none_of_their_retries():
    provider = Provider(local=30)
    async with provider.harness(desk(local_model()), concurrency=8) as harness:
        runs = await run_many(harness, 30)
    assert {run.status for run in runs} == {"completed"}
    assert sum(run.usage.retries for run in runs) == len(provider.failed_at)
    assert Counter(run.usage.retries for run in runs)[0] > 0


@pytest.mark.parametrize("count", [1, 8])
async def test_a_run_fails_when_its_patience_ends_and_not_before(count):
    provider = Provider(local=10**6)
    async with provider.harness(desk(local_model(patience=100))) as harness:
        runs = await run_many(harness, count)
        ended = [event.time for event in harness.events if event.name == "run.finished"]
    first_ended_after = datetime.fromisoformat(ended[0]).timestamp() - provider.began_at
    assert 100 <= first_ended_after < 160
    for run in runs:
        assert (run.error.code, run.error.retryable) == ("model_error", True)
        assert "patience of 100 s" in run.error.message
        assert " has been down since " in run.error.message


async def test_a_deadline_comes_before_patience_and_names_the_outage():
    deadline = datetime.now(UTC) + timedelta(seconds=90)
    provider = Provider(local=10**6)
    async with provider.harness(desk(local_model(patience=HOUR))) as harness:
        run = await harness.run("go", deadline=deadline)
    assert run.error.code == "deadline"
    assert " has been down since " in run.error.message


async def test_a_request_that_fails_while_others_succeed_ends_soon_despite_patience():
    async def script(asked):
        if "poison" not in str(asked.body):
            return "Yes."
        name = await harness.client.submit("desk", "go")
        await eventually(lambda: name in finished_runs())
        return error_reply(500)

    def finished_runs():
        return {event.data["run_id"] for event in harness.events if event.name == "run.finished"}

    agent = desk(local_model(patience=HOUR, retries=2))
    async with Harness(agent, ScriptedModel(script)) as harness:
        run = await harness.run("poison")
    assert (run.error.code, run.usage.retries) == ("model_error", 3)
    assert "down since" not in run.error.message


async def test_runs_fall_back_without_trying_a_model_that_is_known_to_be_down():
    provider = Provider(local=10**6)
    agent = desk(local_model(fallbacks=[Model("spare", price=PRICE)]))
    async with provider.harness(agent) as harness:
        first = await run_many(harness, 8)
        failed_before = len(provider.failed_at)
        later = await run_many(harness, 10)
    assert {run.output for run in first + later} == {"spare says yes."}
    assert sum(run.usage.retries for run in later) == len(provider.failed_at) - failed_before < 5


@pytest.mark.parametrize("count", [1, 8])
async def test_a_patient_run_takes_whichever_of_its_models_comes_back_first(count):
    provider = Provider(local=60, spare=10**6)
    agent = desk(local_model(patience=HOUR, fallbacks=[Model("spare", price=PRICE)]))
    async with provider.harness(agent) as harness:
        runs = await run_many(harness, count)
    assert {run.output for run in runs} == {"local says yes."}


async def test_a_hanging_provider_is_paid_only_for_the_calls_in_flight_and_the_probes():
    hung, in_flight, crowds = [], 0, []

    async def script(_):
        nonlocal in_flight
        if len(hung) >= 7:
            return Reply(text="Yes.", input_tokens=10, output_tokens=1)
        hung.append(None)
        crowds.append(in_flight := in_flight + 1)
        try:
            await asyncio.Future()
        finally:
            in_flight -= 1

    agent = desk(local_model(patience=HOUR, timeout=0.2))
    tenants = {"default": Tenant(budget_usd=20)}
    async with Harness(agent, ScriptedModel(script), tenants=tenants, concurrency=3) as harness:
        runs = await run_many(harness, 15)
    assert {run.status for run in runs} == {"completed"}
    assert sum(run.usage.retries for run in runs if run.usage.estimated) >= 7
    assert crowds[-2:] == [1, 1]


async def test_a_restarted_worker_learns_of_the_outage_from_the_runs_that_wait():
    probe_is_held, crowds, in_flight = asyncio.Event(), [], 0
    phase = "failing"

    async def script(_):
        nonlocal in_flight
        if phase == "failing":
            return UNAVAILABLE
        crowds.append(in_flight := in_flight + 1)
        await probe_is_held.wait()
        in_flight -= 1
        return "Yes."

    async def runs_in_line():
        async with database_of(harness).read() as connection:
            reasons = await connection.scalars(select(tables.runs.c.waiting_on))
        return sum(str(reason).startswith("outage:") for reason in reasons)

    async with Harness(desk(local_model(patience=HOUR)), ScriptedModel(script)) as harness:
        names = [await harness.client.submit("desk", "go") for _ in range(10)]
        await eventually(lambda: _equals(runs_in_line(), 10))
        await harness._worker.aclose()
        phase = "recovering"
        await harness._start_worker()
        await eventually(lambda: crowds)
        await eventually(lambda: _equals(runs_in_line(), 9))
        assert crowds == [1]
        probe_is_held.set()
        assert {(await harness.get(name)).output for name in names} == {"Yes."}


async def _equals(value, expected):
    return await value == expected


async def test_a_cap_that_lost_calls_used_up_is_blamed_on_the_outage():
    provider = Provider(LOST, local=10**6)
    agent = desk(local_model(patience=HOUR), limits=Limits(max_cost_usd="0.001"))
    async with provider.harness(agent) as harness:
        run = await harness.run("go")
    assert (run.error.code, run.error.retryable) == ("model_error", True)
    assert " has been down since " in run.error.message
    assert "max_cost" in run.error.message
    assert Decimal(run.usage.cost_usd) <= Decimal("0.001")


async def test_a_patient_run_waits_for_a_budget_that_lost_calls_used_up(monkeypatch):
    # A tenant is remembered for real seconds, in which the harness can skip the whole patience.
    monkeypatch.setattr("runkeel.engine.tenants._REMEMBER_SECONDS", 0)
    provider = Provider(LOST, local=100)

    def tenants(_):
        return Tenant(budget_usd="0.001" if provider.seconds < 150 else 1)

    async with provider.harness(desk(local_model(patience=HOUR)), tenants=tenants) as harness:
        run = await harness.run("go")
    assert run.output == "local says yes."


@contextmanager
def port_that_never_answers():
    """Yield a port whose queue of connections is full, so that it ignores any other attempt."""
    server = socket.create_server((HOST, 0), backlog=0)
    with server, socket.create_connection(server.getsockname()):
        yield server.getsockname()[1]


async def test_a_connection_that_never_opens_is_not_charged():
    with port_that_never_answers() as port:
        model = local_model(base_url=f"http://{HOST}:{port}/v1", timeout=1, retries=0)
        run = await run_once(desk(model), None)
    assert (run.error.code, run.usage.cost_usd) == ("model_error", "0")
    assert "no connection" in run.error.message


async def test_rate_limited_runs_hold_no_slot():
    may_answer = asyncio.Event()

    async def script(asked):
        if asked.body["model"] == "healthy":
            return "Yes."
        if len(server.requests) == 1:
            return Reply(status=429, headers={"Retry-After": "0"})
        await may_answer.wait()  # The one call that the throttle allows.
        return "At last."

    server = ScriptedModel(script)
    agents = [desk(local_model()), Agent(name="other", model="healthy")]
    async with Harness(agents, server, concurrency=2) as harness:
        names = [await harness.client.submit("desk", "go")]
        await eventually(lambda: len(server.requests) == 2)
        names += [await harness.client.submit("desk", "go") for _ in range(6)]
        assert (await harness.client.run("other", "go")).output == "Yes."
        may_answer.set()
        runs = [await harness.get(name) for name in names]
    assert {run.output for run in runs} == {"At last."}
    assert sum(run.usage.retries for run in runs) == 1


async def test_patience_covers_a_rate_limit():
    provider = Provider(error_reply(429), local=60)
    async with provider.harness(desk(local_model(patience=HOUR, retries=0))) as harness:
        assert (await harness.run("go")).output == "local says yes."


async def test_a_run_that_waits_out_an_outage_can_be_cancelled_and_repeats_no_tool(toolbox):
    def script(asked):
        return UNAVAILABLE if asked.step else Reply(calls=[Call("look")])

    agent = toolbox.agent(local_model(patience=HOUR))
    async with Harness(agent, server := ScriptedModel(script)) as harness:
        names = [await harness.client.submit("desk", "go") for _ in range(6)]
        await eventually(lambda: len(toolbox.done) == 6 and len(server.requests) > 12)
        for name in names:
            await harness.client.cancel(name)
        assert {(await harness.get(name)).status for name in names} == {"cancelled"}
    assert len(toolbox.done) == 6


@pytest.mark.parametrize("patience", [0, -1, "1h", True, float("nan")])
def test_a_patience_that_is_no_duration_is_refused(patience):
    with pytest.raises(DefinitionError, match="patience"):
        Model("local", patience=patience)
