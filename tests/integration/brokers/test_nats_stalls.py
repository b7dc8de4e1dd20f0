"""A NATS consumer that answers every pull, and yet hands out none of the commands that wait."""

import asyncio

import nats
import pytest
from structlog.testing import capture_logs

from runkeel.brokers import nats_connection, nats_stalls, nats_streams
from tests.integration.brokers.rig import Intake, numbered, until

pytestmark = pytest.mark.brokers("nats")


@pytest.fixture(autouse=True)
def short_pulls(monkeypatch):
    monkeypatch.setattr(nats_connection, "PULL_SECONDS", 1)
    monkeypatch.setattr(nats_stalls, "LOOKS_BEFORE_REPLACING", 2)


@pytest.fixture
async def jetstream(rig):
    async with await nats.connect(rig.server.url) as client:
        yield client.jetstream()


def stream_of(rig):
    return f"{rig.namespace.upper()}_COMMANDS"


async def change_consumer(rig, jetstream, **settings):
    await jetstream.delete_consumer(stream_of(rig), "workers")
    await jetstream.add_consumer(stream_of(rig), nats_streams.WORKERS.evolve(**settings))


async def take_without_acknowledging(rig, jetstream, count):
    other_worker = await jetstream.pull_subscribe_bind("workers", stream_of(rig))
    taken = []
    while len(taken) < count:
        taken += await other_worker.fetch(count - len(taken), timeout=30)
    return taken


def count_looks(monkeypatch):
    """Return a list that grows by one whenever a worker has looked for a stall."""
    looks, look = [], nats_stalls.StallWatch.look

    async def counted(watch):
        await look(watch)
        looks.append(watch)

    monkeypatch.setattr(nats_stalls.StallWatch, "look", counted)
    return looks


async def test_a_consumer_that_repeats_what_its_stream_has_lost_is_replaced(rig, jetstream):
    """A purge by subject leaves the consumer in the state that restarts of a cluster can."""
    broker = await rig.adapter()
    await change_consumer(rig, jetstream, description="a team's own")
    await broker.send("decide", b"oldest")
    for body in numbered(300):
        await broker.send("cancel", body)
    await broker.send("decide", b"newest")
    oldest, *lost, _ = await take_without_acknowledging(rig, jetstream, 302)
    await jetstream.purge_stream(stream_of(rig), subject=f"{rig.namespace}.commands.cancel")
    for message in lost:
        await message.nak()
    # The server forgets what is older than the oldest command, so that one stays in hand.
    await oldest.nak(delay=600)
    await broker.send("run", b"held back")

    with capture_logs() as logs:
        await rig.consume(broker, intake := Intake())
        await intake.has(b"held back", b"oldest", b"newest")

    assert any("made anew" in line["event"] for line in logs)
    await rig.backlog_is(0)
    consumer = await jetstream.consumer_info(stream_of(rig), "workers")
    assert consumer.config.description == "a team's own"


@pytest.mark.parametrize("limit", [-1, 1], ids=["all are in hand", "the team's limit is reached"])
async def test_a_consumer_whose_commands_are_with_another_worker_is_left_alone(
    rig, jetstream, monkeypatch, limit
):
    broker = await rig.adapter()
    await change_consumer(rig, jetstream, max_ack_pending=limit, ack_wait=600)
    before = await jetstream.consumer_info(stream_of(rig), "workers")
    await asyncio.gather(*(broker.send("run", body) for body in numbered(2)))
    await take_without_acknowledging(rig, jetstream, 1 if limit == 1 else 2)

    looks = count_looks(monkeypatch)
    await rig.consume(broker, intake := Intake())
    await until(lambda: len(looks) > nats_stalls.LOOKS_BEFORE_REPLACING)

    after = await jetstream.consumer_info(stream_of(rig), "workers")
    assert (after.created, intake.bodies) == (before.created, [])
