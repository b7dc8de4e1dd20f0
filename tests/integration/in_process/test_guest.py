"""How `Worker` starts, stops and fails in a process that is not its own."""

import asyncio
import gc
import logging
import signal
import threading
import warnings
from datetime import timedelta

import psutil
import pytest
import structlog
from structlog.testing import capture_logs

from runkeel import (
    Agent,
    Client,
    Rejected,
    RunkeelError,
    Schedule,
    Tenant,
    ToolContext,
    Worker,
    tool,
)
from runkeel.engine.worker.ticker import Ticker
from tests.support.network import HOST, Proxy, free_port
from tests.support.workers import PATIENCE, eventually


class Till:
    """The `deps` of these tests: a payment that ends when the test lets it."""

    def __init__(self):
        self.began, self.may_end = asyncio.Event(), asyncio.Event()
        self.payments = 0


@tool(effect="write")
async def pay(ctx: ToolContext) -> str:
    ctx.deps.began.set()
    await ctx.deps.may_end.wait()
    ctx.deps.payments += 1
    return "paid"


@tool(effect="read")
async def whose(ctx: ToolContext) -> str:
    return f"{ctx.deps} for {ctx.tenant}"


shop = Agent(name="shop", model="gpt-5.4-mini", tools=[pay, whose])


def shared_by_the_process():
    loop = asyncio.get_running_loop()
    sockets = psutil.Process().net_connections("tcp")
    return {
        "signals": [signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGINT)],
        "logging": (logging.root.level, list(logging.root.handlers), logging.lastResort),
        "structlog": (structlog.is_configured(), structlog.get_config()),
        "warnings": warnings.showwarning,
        "loop": (loop.get_task_factory(), loop.get_exception_handler()),
        "collector": gc.get_threshold(),
        "ports": {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN},
    }


def own_threads():
    """Return all threads but those of the event loop's executor, which last as long as it does."""
    return {each for each in threading.enumerate() if not each.name.startswith("asyncio_")}


async def test_it_changes_nothing_that_the_process_shares_and_leaves_nothing(urls):
    before, tasks, threads = shared_by_the_process(), asyncio.all_tasks(), own_threads()
    async with Worker(shop, **urls), Client(**urls) as client:
        assert (await client.run("shop", "whose", timeout=PATIENCE)).status == "completed"
        assert shared_by_the_process() == before
    await eventually(lambda: asyncio.all_tasks() == tasks and own_threads() <= threads)


@pytest.fixture
def structlog_as_new():
    was_configured, config = structlog.is_configured(), structlog.get_config()
    structlog.reset_defaults()
    yield
    structlog.reset_defaults()
    if was_configured:
        structlog.configure(**config)


async def test_it_logs_as_its_host_has_arranged(embedded, structlog_as_new, caplog, capsys):
    async def run_once(run_id):
        async with Worker(shop, **embedded), Client(**embedded) as client:
            await client.run("shop", "whose", run_id=run_id, timeout=PATIENCE)

    caplog.set_level(logging.INFO, "runkeel")
    await run_once("first")
    assert "run started tenant='default' run='first'" in caplog.text
    assert "model answered" not in caplog.text  # That is a line for debugging.
    assert capsys.readouterr() == ("", "")

    with capture_logs() as through_structlog:
        await run_once("later")
    assert "later" in {line.get("run") for line in through_structlog}
    assert "later" not in caplog.text


async def test_leaving_lets_a_write_end_and_the_same_worker_can_start_again(embedded):
    till = Till()
    worker = Worker(shop, deps=till, **embedded)

    async def end_the_payment_in_the_drain():
        await eventually(lambda: worker.readiness().text == "draining")
        till.may_end.set()

    async with Client(**embedded) as client:
        async with worker:
            run_id = await client.submit("shop", "pay")
            await asyncio.wait_for(till.began.wait(), PATIENCE)
            ending = asyncio.create_task(end_the_payment_in_the_drain())
        await ending
        assert (till.payments, await worker.failure()) == (1, None)
        assert (worker.readiness().status, worker.readiness().text) == (503, "not running")

        async with worker:
            assert (await client.result(run_id, timeout=PATIENCE)).output == "paid"
    assert till.payments == 1


@pytest.mark.slow
async def test_cancelling_the_host_in_the_drain_cuts_it_short(embedded):
    till = Till()
    worker = Worker(shop, deps=till, grace_seconds=3600, **embedded)

    async def host():
        async with worker, Client(**embedded) as client:
            await client.submit("shop", "pay")
            await till.began.wait()

    hosting = asyncio.create_task(host())
    await eventually(lambda: worker.readiness().text == "draining")
    hosting.cancel()
    await asyncio.wait([hosting], timeout=PATIENCE)
    assert (hosting.cancelled(), worker.readiness().text) == (True, "not running")


@pytest.mark.slow
async def test_two_workers_in_one_process_keep_their_own_deps_and_tenants(tmp_path):
    north, south = (f"sqlite:///{tmp_path}/{name}.db" for name in ("north", "south"))
    async with (
        Worker(shop, deps="north", tenants={"acme": Tenant()}, database_url=north) as worker,
        Worker([shop], deps="south", database_url=south),
        Client(database_url=north) as to_north,
        Client(database_url=south) as to_south,
    ):
        assert (await to_north.run("shop", "whose", tenant="acme")).output == "north for acme"
        assert (await to_south.run("shop", "whose", tenant="zed")).output == "south for zed"
        with pytest.raises(Rejected, match="zed"):
            await to_north.run("shop", "whose", tenant="zed")
        with pytest.raises(RunkeelError, match="already running"):
            await worker.__aenter__()


@pytest.mark.slow
async def test_settings_fall_back_to_the_environment_and_schedules_are_stored(
    embedded, monkeypatch
):
    monkeypatch.setenv("RUNKEEL_DATABASE_URL", embedded["database_url"])
    monkeypatch.setenv("RUNKEEL_CONCURRENCY", "3")
    monkeypatch.setenv("RUNKEEL_MAX_STRAY_THREADS", "4")
    daily = Schedule("daily", agent=shop, input="whose", every=timedelta(days=1))
    async with Worker(shop, schedules=[daily], concurrency=7) as worker, Client() as client:
        metrics = (await worker.metrics()).decode().splitlines()
        assert {"runkeel_worker_slots 7.0", "runkeel_worker_max_stray_threads 4.0"} <= set(metrics)
        assert [each.name for each in await client.schedules()] == ["daily"]


async def test_the_host_is_told_when_a_background_task_dies_and_goes_on(embedded, monkeypatch):
    told_to_die = asyncio.Event()

    async def die(ticker):
        await told_to_die.wait()
        raise RunkeelError("out of order")

    monkeypatch.setattr(Ticker, "serve", die)
    cause = "the worker's ticker task died: out of order"
    with pytest.raises(RunkeelError) as on_leaving:
        async with Worker(shop, **embedded) as worker:
            assert worker.liveness().status == 200
            told_to_die.set()
            failure = await worker.failure()
            probes = [worker.liveness(), worker.readiness()]
    assert (str(failure), on_leaving.value) == (cause, failure)
    assert [(probe.status, probe.text) for probe in probes] == [(503, cause)] * 2


@pytest.mark.parametrize(
    ("agents", "options", "cause"),
    [
        ([], {}, "no agent"),
        ("shop", {}, "an Agent or a list of them, not a str"),
        (shop, {"concurrency": 0}, "a setting is wrong: concurrency"),
        (shop, {"databse_url": "x"}, "no setting 'databse_url'. It has broker_url, database_url"),
        (shop, {"log_level": "debug"}, "configure the `runkeel` logger"),
        (shop, {"start_timeout": "soon"}, "start_timeout"),
        (shop, {"tenants": ["acme"]}, "tenants"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(agents, options, cause):
    with pytest.raises(RunkeelError, match=cause):
        Worker(agents, **options)


@pytest.mark.blank_database
async def test_a_database_with_no_tables_is_refused_on_entering(postgres_url, nats):
    with pytest.raises(RunkeelError, match="has no runkeel tables: run `runkeel migrate`"):
        async with Worker(shop, database_url=postgres_url, broker_url=nats.url):
            pass


async def test_entering_gives_up_on_a_database_that_stays_away(nats):
    url = f"postgresql://shop:hunter2@{HOST}:{free_port()}/shop"
    tasks = asyncio.all_tasks()
    with pytest.raises(RunkeelError, match=r"did not start in time: .*database") as raised:
        async with Worker(shop, database_url=url, broker_url=nats.url, start_timeout=0.5):
            pass
    assert "hunter2" not in str(raised.value)
    await eventually(lambda: asyncio.all_tasks() == tasks)


@pytest.mark.slow
async def test_entering_waits_for_a_database_that_comes_back(on_servers):
    with Proxy(on_servers["database_url"]) as database:
        database.refuse()
        worker = Worker(shop, **on_servers | {"database_url": database.url}, start_timeout=None)

        async def restore_once_missed():
            await eventually(lambda: "the database is unreachable" in worker.readiness().text)
            database.restore()

        restoring = asyncio.create_task(restore_once_missed())
        async with worker:
            await restoring
            assert worker.readiness().status == 200
