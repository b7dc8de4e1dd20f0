"""What every adapter promises when the broker, the network or the database goes away."""

import asyncio

import pytest

from runkeel.brokers.adapter import REDELIVER_SECONDS
from runkeel.brokers.in_flight import MAX_IN_FLIGHT
from runkeel.brokers.registry import open_broker
from runkeel.errors import RunkeelError
from tests.integration.brokers.rig import Intake, Rig, event, numbered, until
from tests.support.servers import Proxy, free_port

# Kafka's clients go to the address that the server advertises, around any proxy.
PROXIED = ("nats", "rabbitmq", "redis")


async def a_long_wait_for_the_database_drops_nothing_and_piles_nothing_up(rig):
    broker, intake, bodies = await rig.adapter(), Intake(open=False), numbered(MAX_IN_FLIGHT + 50)
    await rig.stock.publish("run", *bodies)
    stop = await rig.consume(broker, intake)
    await until(lambda: intake.bodies)
    # Nothing is meant to happen, for longer than the broker waits before it redelivers.
    await asyncio.sleep(REDELIVER_SECONDS + 1)
    assert len(intake.bodies) <= MAX_IN_FLIGHT
    intake.open.set()
    await intake.has(*bodies)
    await stop()
    assert intake.bodies == bodies

    async def emptied():
        """An ack that is still on its way when the connection closes means one more delivery."""
        stop = await rig.consume(await rig.adapter(), Intake())
        await asyncio.sleep(0.5)
        await stop()
        return await rig.stock.backlog() == 0

    if await rig.stock.backlog():
        await until(emptied)


async def a_command_in_hand_is_not_acknowledged_by_a_later_one(rig):
    broker, seen = await rig.adapter(), []

    async def commit_all_but_the_first(delivery):
        seen.append(delivery)
        if delivery.body == b"first":
            await asyncio.Event().wait()

    await rig.stock.publish("run", b"first", b"second")
    stop = await rig.consume(broker, commit_all_but_the_first)
    await until(lambda: len(seen) == 2)
    await stop()
    successor = Intake()
    await rig.consume(await rig.adapter(), successor)
    await successor.has(b"first")
    assert successor.deliveries[0] == seen[0]


async def a_silent_workers_commands_go_to_another_and_it_comes_back(rig):
    proxy = rig.enter_context(Proxy(rig.server.url))
    silent, held, successor = await rig.adapter(proxy.url), Intake(open=False), Intake()
    await rig.consume(silent, held)
    await rig.stock.publish("run", b"held")
    await held.has(b"held")
    proxy.freeze()
    stop_successor = await rig.consume(await rig.adapter(), successor)
    with pytest.raises(RunkeelError, match="Cannot publish"):
        await silent.publish(event())
    await successor.has(b"held")
    await stop_successor()
    await until(lambda: not silent.ready)
    held.open.set()
    proxy.restore()
    await until(lambda: silent.ready)
    await rig.stock.publish("run", b"later")
    await held.has(b"later")


async def test_no_command_is_lost_when_the_broker_tires_of_waiting_for_its_ack(side_by_side):
    """Each scenario waits out a real time-out, so they do it together."""
    async with asyncio.TaskGroup() as group:
        group.create_task(
            side_by_side(a_long_wait_for_the_database_drops_nothing_and_piles_nothing_up)
        )
        group.create_task(side_by_side(a_command_in_hand_is_not_acknowledged_by_a_later_one))
        group.create_task(
            side_by_side(a_silent_workers_commands_go_to_another_and_it_comes_back, PROXIED)
        )


async def test_everything_goes_on_after_the_broker_is_killed_and_restarted(
    side_by_side, kafka, monkeypatch
):
    monkeypatch.setattr("runkeel.brokers.adapter.FAILOVER_SECONDS", 0)

    async def scenario(rig):
        broker, intake = await rig.adapter(), Intake()
        idle = await rig.enter_async_context(Rig(rig.name, rig.server))
        await (await idle.adapter()).send("run", b"waiting")
        async with broker.events() as events:
            await rig.consume(broker, intake)
            await broker.publish(event(b"before"))
            assert await anext(events) == b"before"
            async with rig.outage():
                await until(lambda: not broker.ready)
                attempts = (broker.publish(event(b"lost")), broker.send("run", b"lost"))
                for outcome in await asyncio.gather(*attempts, return_exceptions=True):
                    assert isinstance(outcome, RunkeelError)
            await until(lambda: broker.ready)
            await broker.publish(event(b"after"))
            await broker.send("run", b"after")
            await intake.has(b"after")
            while await anext(events) != b"after":
                pass
            assert await rig.stock.events() == [b"before", b"after"]
        await idle.consume(await idle.adapter(), intake)
        await intake.has(b"waiting")

    await side_by_side(scenario, PROXIED if kafka.real else (*PROXIED, "kafka"))


@pytest.mark.brokers(*PROXIED)
async def test_deleted_streams_and_queues_are_made_again(rig):
    broker, intake = await rig.adapter(), Intake()
    await rig.consume(broker, intake)
    await rig.stock.delete_everything()

    async def whole():
        return await broker.diagnose() == [] and broker.ready

    await until(whole)
    await rig.stock.publish("run", b"after")
    await intake.has(b"after")


@pytest.mark.brokers("nats", "rabbitmq")
async def test_an_event_with_nowhere_to_go_is_not_confirmed_and_the_retry_is(rig):
    broker = await rig.adapter()
    await rig.stock.delete_everything()
    with pytest.raises(RunkeelError):
        await broker.publish(event(b"kept"))
    await broker.publish(event(b"kept"))
    assert await rig.stock.events() == [b"kept"]


@pytest.mark.brokers(*PROXIED)
async def test_a_listener_misses_nothing_while_it_is_cut_off_and_does_not_spin(rig):
    direct = await rig.adapter()
    with Proxy(rig.server.url) as proxy:
        broker = await rig.adapter(proxy.url)
        await rig.consume(broker, Intake())
        async with broker.events() as events:
            proxy.refuse()
            before = proxy.attempts
            await until(lambda: not broker.ready)
            await direct.publish(event(b"meanwhile"))
            await asyncio.sleep(0.5)
            assert proxy.attempts - before < 50
            proxy.restore()
            assert await anext(events) == b"meanwhile"


@pytest.mark.brokers("nats", "redis", pytest.param("rabbitmq", marks=pytest.mark.slow))
async def test_a_worker_reconnects_without_waiting_for_the_commands_in_hand(rig):
    with Proxy(rig.server.url) as proxy:
        broker, intake = await rig.adapter(proxy.url), Intake(open=False)
        await rig.consume(broker, intake)
        await rig.stock.publish("run", b"in hand")
        await intake.has(b"in hand")
        proxy.refuse()
        await until(lambda: not broker.ready)
        proxy.restore()
        await until(lambda: broker.ready)
        await rig.stock.publish("run", b"later")
        if broker.keeps_commands_across_connections:
            await intake.has(b"later")
        intake.open.set()
        await intake.has(b"later")
        await rig.backlog_is(0)


async def test_a_broker_that_is_not_there_is_named_without_its_password():
    async def connect(scheme):
        address = f"127.0.0.1:{free_port()}"
        broker = open_broker(f"{scheme}://user:hunter2@{address}", "runkeel")
        with pytest.raises(
            RunkeelError, match=f"Cannot connect to the broker at {scheme}"
        ) as raised:
            await broker.connect()
        await broker.close()
        assert address in str(raised.value)
        assert "hunter2" not in str(raised.value)

    await asyncio.gather(*map(connect, ("nats", "amqp", "redis", "kafka")))
