"""`events(durable=)` on each broker, in embedded mode and in a harness."""

import asyncio
import signal
import sys
from contextlib import suppress

import pytest

from runkeel import BlockingClient, Client, RunkeelError, Worker
from runkeel.brokers.adapter import REDELIVER_SECONDS
from runkeel.client.durable import bookmark_for
from runkeel.client.listening import Topic
from runkeel.testing import Call, Harness, ScriptedModel
from tests.integration.brokers.rig import BROKERS, publish_raw_to_nats
from tests.support.agents import agent, paying
from tests.support.workers import eventually


async def handled_up_to(events, last):
    """Handle events up to that of the run `last`, and return the run of each."""
    run_ids = []
    async for event in events:
        run_ids.append(event.subject)
        if event.subject == last:
            await events.acknowledge()
            return run_ids


def pay_once(conversation):
    return "Paid." if conversation.results else Call("pay", cents=5)


async def test_approvals_that_are_raised_during_a_deploy_reach_the_notifier(
    everywhere, monkeypatch
):
    async def scenario(site):
        settings = {**site.where, "database_url": site.database_url}
        async with Worker(agent(paying([], approval=True)), **settings), Client(**settings) as app:
            await site.create()
            raised = {await app.submit("agent", "go") for _ in range(3)}

            async def all_wait():
                return len((await app.waits()).items) == 3

            await eventually(all_wait)
            notified = set()
            async with site.listener() as events:
                async for event in events:
                    assert event.name == "approval.requested"
                    notified.add(event.subject)
                    if notified == raised:
                        break

    with ScriptedModel(pay_once).serve() as model_url:
        monkeypatch.setenv("OPENAI_BASE_URL", model_url)
        await everywhere(scenario)


async def test_a_name_starts_when_it_is_first_used_and_goes_on_from_what_was_not_handled(
    everywhere,
):
    async def scenario(site):
        await site.publish("before")
        await site.create()
        await site.publish("a", "b")
        await site.publish_body(b"junk")
        await site.publish("c")

        with pytest.raises(OSError, match="mail"):
            async with site.listener() as events:
                assert await handled_up_to(events, "a") == ["a"]
                async for _ in events:
                    raise OSError("the mail server is down")
        async with site.listener() as events:
            assert await handled_up_to(events, "c") == ["b", "c"]

    await everywhere(scenario)


@pytest.mark.slow
async def test_listeners_of_one_name_share_its_events_and_a_slow_one_keeps_its_own(everywhere):
    async def scenario(site):
        handled, run_ids = [], ["slow", *map(str, range(10))]

        async def listen():
            async with site.listener() as events:
                async for event in events:
                    if event.subject == "slow":  # For longer than a dead listener keeps an event.
                        await asyncio.sleep(REDELIVER_SECONDS + 3)
                    handled.append(event.subject)

        await site.create()
        await site.publish(*run_ids)
        listeners = [asyncio.create_task(listen()) for _ in range(2)]
        await eventually(lambda: set(handled) == set(run_ids))
        await site.publish("last")
        await eventually(lambda: "last" in handled)
        for listener in listeners:
            listener.cancel()
        await asyncio.wait(listeners)
        assert sorted(handled) == sorted([*run_ids, "last"])

    # On Kafka the second listener's arrival moves partitions, which may repeat an event.
    await everywhere(scenario, ["nats", "rabbitmq", "redis", "embedded"])


async def test_each_filter_of_a_name_has_its_own_bookmark(everywhere):
    async def scenario(site):
        for filters in ({"tenant": "acme"}, {"tenant": "*"}, {"run_id": "b"}):
            await site.create(**filters)
        await site.publish("a", "b")
        await site.publish("b", "c", tenant="acme")

        async with site.listener(tenant="acme") as events:
            assert await handled_up_to(events, "c") == ["b", "c"]
        async with site.listener(tenant="*") as events:
            assert await handled_up_to(events, "c") == ["a", "b", "b", "c"]
        async with site.listener(run_id="b") as events:
            assert (await anext(events)).data == {"tenant": "default", "run_id": "b"}
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(events), 0.5)
            await site.publish("b")
            assert (await anext(events)).subject == "b"

    await everywhere(scenario, ["nats", "rabbitmq", "redis", "embedded"])


async def test_a_name_that_was_removed_has_nothing_of_the_time_before(everywhere):
    async def scenario(site):
        await site.create()
        await site.publish("before")

        async def is_removed():
            """Kafka may take a moment to see that the listener has left."""
            with suppress(RunkeelError):
                await client.remove_durable("notifier")
                return True

        async with Client(**site.where) as client:
            await client.remove_durable("never-used")
            await eventually(is_removed)
        await site.publish("between")
        async with site.listener() as events:
            await site.publish("after")
            assert await handled_up_to(events, "after") == ["after"]

    await everywhere(scenario)


async def test_a_name_that_is_removed_under_its_listener_starts_anew(everywhere):
    async def scenario(site):
        async with site.listener() as events, Client(**site.where) as client:
            await client.remove_durable("notifier")
            arrival = asyncio.create_task(anext(events))
            while not arrival.done():
                await site.publish("again")
                await asyncio.wait([arrival], timeout=0.3)
            assert arrival.result().subject == "again"

    await everywhere(scenario, ["nats", "rabbitmq", "redis", "embedded"])


NOTIFIER = """
import os, signal, sys
from runkeel import BlockingClient

with BlockingClient(**{where}) as client, client.events(durable="notifier") as events:
    for event in events:
        if event.subject == "fatal":
            os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.slow
async def test_the_event_of_a_killed_process_comes_again(everywhere):
    async def scenario(site):
        await site.create()
        await site.publish("done", "fatal")
        program = NOTIFIER.format(where=site.where)
        notifier = await asyncio.create_subprocess_exec(sys.executable, "-c", program)
        assert await notifier.wait() == -signal.SIGKILL

        async with site.listener() as events:
            again = await handled_up_to(events, "fatal")
        # Kafka is told of what was handled twice a second.
        assert again == ["fatal"] or (site.name, again) == ("kafka", ["done", "fatal"])

    await everywhere(scenario)


@pytest.mark.slow
async def test_a_name_and_its_listener_outlive_a_restart_of_the_broker(everywhere, kafka):
    async def scenario(site):
        await site.create("absent")
        async with site.listener() as events:
            await site.publish("in-hand", "kept")
            assert (await anext(events)).subject == "in-hand"
            # RabbitMQ cannot recover a quorum queue that it made just before it was killed.
            await asyncio.sleep(2)
            async with site.rig.outage():
                await events.acknowledge()

            async def has_published():
                with suppress(RunkeelError):
                    await site.publish("after")
                    return True

            await eventually(has_published)
            assert await handled_up_to(events, "after") == ["kept", "after"]
        async with site.listener("absent") as events:
            assert await handled_up_to(events, "after") == ["in-hand", "kept", "after"]

    stoppable = [name for name in BROKERS if not (name == "kafka" and kafka.real)]
    await everywhere(scenario, stoppable)


async def test_a_message_that_the_nats_client_cannot_decode_holds_up_no_event(everywhere):
    async def scenario(site):
        await site.publish("before")
        await site.create()
        subject = f"{site.rig.namespace}.events.".encode() + b"\xff"
        await publish_raw_to_nats(site.rig, b"PUB " + subject + b" 1\r\nx\r\n")
        await site.publish("behind")
        async with site.listener() as events:
            assert await handled_up_to(events, "behind") == ["behind"]

    await everywhere(scenario, ["nats"])


async def test_a_name_needs_a_namespace_that_was_prepared(everywhere):
    async def scenario(site):
        site.where["namespace"] += "-unprepared"
        with pytest.raises(RunkeelError, match="runkeel migrate"):
            await site.create()

    await everywhere(scenario, ["nats", "rabbitmq"])


async def test_embedded_mode_keeps_an_event_for_a_name_for_a_week(everywhere):
    async def scenario(site):
        def let_pass(days):
            site.broker._db.clock.advance(days * 24 * 3600 * 10**6)
            site.broker._swept_at = float("-inf")  # So that its next write deletes what is old.

        await site.create()
        await site.publish("eight-days")
        let_pass(days=2)
        await site.publish("six-days")
        let_pass(days=6)
        await site.publish("new")
        async with site.listener() as events:
            assert await handled_up_to(events, "new") == ["six-days", "new"]

    await everywhere(scenario, ["embedded"])


async def test_a_loop_that_is_left_in_any_way_gets_its_event_again():
    async with Harness(agent(), ScriptedModel(lambda _: "Hello.")) as harness:
        async with harness.client.events(durable="notifier") as events:
            for run_id in "ab":
                await harness.run("Hi.", run_id=run_id)
            with suppress(OSError):
                async for _ in events:
                    raise OSError
            async for event in events:
                assert event.subject == "a"
                break
        async with harness.client.events(durable="notifier") as events:
            assert await handled_up_to(events, "b") == ["a", "b"]
            waiting = asyncio.create_task(anext(events))
        with pytest.raises(RunkeelError, match="was left"):
            await waiting


async def test_the_blocking_client_gives_an_event_again_after_its_body_has_raised(everywhere):
    def notify(where):
        with BlockingClient(**where) as client:
            with client.events(durable="notifier") as events:
                with suppress(OSError):
                    for _ in events:
                        raise OSError
                first = next(iter(events))
                events.acknowledge()
            with client.events(durable="notifier") as events:
                return first.subject, next(events).subject

    async def scenario(site):
        await site.create()
        await site.publish("a", "b")
        assert await asyncio.to_thread(notify, site.where) == ("a", "b")

    await everywhere(scenario, ["embedded"])


async def test_a_name_that_no_broker_would_take_is_refused(sqlite_url):
    async with Client(database_url=sqlite_url) as client:
        for name in ("", "a.b", "a b", "x" * 65, "a\n", True):
            with pytest.raises(RunkeelError, match="durable: a name is"):
                client.events(durable=name)


def test_a_name_is_the_same_to_the_broker_in_every_release():
    assert bookmark_for("notifier", Topic("default", None)) == "notifier-591555de92859854"
