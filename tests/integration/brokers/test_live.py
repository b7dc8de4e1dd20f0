"""Live messages on each broker: from an adapter to a stock client, and to another adapter."""

import pytest

from runkeel.brokers.base import LiveOutgoing
from runkeel.messages.live import token_for_run
from tests.integration.brokers.rig import event, numbered, until


def under(token, bodies):
    return [LiveOutgoing(token, body) for body in bodies]


async def test_a_stock_client_reads_its_tokens_messages_in_order(rig):
    worker = await rig.adapter()
    await rig.expect_replies("chat")
    async with rig.stock.live("chat") as bodies:
        await worker.publish_live(under("another", [b"theirs"]) + under("chat", numbered(300)))
        await until(lambda: len(bodies) >= 300)
    assert bodies == numbered(300)
    assert await rig.stock.events() == await rig.stock.replies("chat") == []


async def test_a_feed_passes_on_only_the_tokens_that_it_is_subscribed_to(rig):
    worker, reader = await rig.adapter(), await rig.adapter()
    await rig.expect_replies("chat")
    first, second = token_for_run("acme", "1"), token_for_run("acme", "2")
    bodies = []
    async with reader.live(bodies.append) as feed:
        await feed.subscribe({first, "chat", "has-no-topic"})
        await worker.publish_live(under(second, [b"too early"]) + under(first, numbered(50)))
        await until(lambda: len(bodies) >= 50)
        assert bodies == numbered(50)

        await feed.unsubscribe({first, "has-no-topic"})
        await feed.check()
        await worker.publish_live(under(first, [b"too late"]) + under("chat", [b"last"]))
        await until(lambda: b"last" in bodies)
    assert bodies[50:] == [b"last"]


@pytest.mark.brokers("nats", "redis")
async def test_a_runs_own_token_gets_no_copy_of_its_events(rig):
    worker, token = await rig.adapter(), token_for_run("acme", "1")
    await worker.publish(event(b"{}", reply_to=token))
    assert await rig.stock.events() == [b"{}"]
    assert await rig.stock.replies(token) == []
