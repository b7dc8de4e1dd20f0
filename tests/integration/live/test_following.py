"""`Client.stream` and `Client.follow`, when messages are lost, late or somebody else's."""

import asyncio
import json

import pytest

from runkeel import Blocked, InvalidQuery, Rejected, RunkeelError
from runkeel.brokers.base import LiveOutgoing
from runkeel.client.listening import MAX_UNREAD_LIVE
from runkeel.messages.live import token_for_run
from runkeel.store import journal
from runkeel.testing import Reply
from tests.integration.live.helpers import ANSWER, REMARK, Screen, two_steps
from tests.support.agents import agent, echo, paying
from tests.support.databases import database_of
from tests.support.workers import eventually

BOTH = {1: REMARK, 2: ANSWER}


def lose(harness, is_lost):
    """Have the harness's broker lose each live message for whose `data` this is true."""
    publish = harness._broker.publish_live
    harness._broker.publish_live = lambda messages: publish(
        [message for message in messages if not is_lost(json.loads(message.body)["data"])]
    )


def named(name):
    return lambda event: event.name == name


async def test_text_comes_while_it_is_written_and_all_is_in_order(start):
    resume = asyncio.Event()
    harness = await start(agent(echo), two_steps(pause_after=8, resume=resume))
    async with harness.client.stream("agent", "go") as stream:
        screen = await Screen().read(stream, until=lambda _: stream.text == ANSWER[:8])
        assert stream.result is None
        resume.set()
        await screen.read(stream)
    assert screen.texts == stream.texts == BOTH
    assert stream.text == stream.result.output == ANSWER
    assert screen.names == [
        *("text.delta", "tool.started", "tool.finished", "text.delta", "run.finished")
    ]


@pytest.mark.parametrize(
    "is_lost",
    [
        pytest.param(lambda data: True, id="all"),
        pytest.param(lambda data: data.get("offset") == 0, id="each start"),
        pytest.param(lambda data: data.get("offset", 0) > 0, id="each tail"),
        pytest.param(lambda data: data.get("step") == 1, id="the first step"),
    ],
)
async def test_the_record_makes_up_for_lost_messages_in_order(start_on_sqlite, is_lost):
    harness = await start_on_sqlite(agent(echo), two_steps(pace=0.002))
    lose(harness, is_lost)
    screen = await Screen().read(harness.client.stream("agent", "go"))
    assert screen.texts == BOTH
    steps = [event.data["step"] for event in screen.events if event.name == "text.delta"]
    assert steps == sorted(steps)


async def test_losing_every_message_changes_nothing_that_is_stored(start_on_sqlite):
    async def stored_after(is_lost):
        harness = await start_on_sqlite(agent(echo), two_steps())
        lose(harness, is_lost)
        run = await harness.run("go", run_id="r", stream=True, reply_to="chat")
        async with database_of(harness).read() as connection:
            entries = await journal.read(connection, 1)
        return run, [entry.kind for entry in entries if entry.kind != "resumed"]

    assert await stored_after(lambda data: True) == await stored_after(lambda data: False)


async def test_a_retry_replaces_the_partial_text(start_on_sqlite):
    replies = iter([Reply(text="A false start.", cut_after=8, pace=0.002), ANSWER])
    harness = await start_on_sqlite(agent(), lambda _: next(replies))
    async with harness.client.stream("agent", "go") as stream:
        screen = await Screen().read(stream, until=lambda _: stream.text.startswith("A f"))
        await harness.get(stream.run_id)
        await screen.read(stream)
    assert screen.texts == {1: ANSWER}


async def test_a_cancel_withdraws_the_partial_text_even_if_that_message_is_lost(start_on_sqlite):
    harness = await start_on_sqlite(agent(echo), two_steps(pause_after=4))
    lose(harness, lambda data: data.get("text") == "")
    async with harness.client.stream("agent", "go") as stream:
        screen = await Screen().read(stream, until=lambda _: stream.text == ANSWER[:4])
        await harness.client.cancel(stream.run_id)
        await screen.read(stream)
    assert (stream.result.status, stream.text, screen.texts) == ("cancelled", "", {1: REMARK})


async def test_a_late_reader_gets_the_past_and_can_come_back_at_any_position(start):
    harness = await start(agent(paying([], approval=True)), two_steps("pay"))
    run = await harness.run("go", stream=True, reply_to="chat")
    async with harness.client.follow(run.run_id) as stream:
        screen = await Screen().read(stream, until=named("approval.requested"))
        assert stream.text == REMARK
        await harness.approve(run)
        await screen.read(stream)
    assert screen.names == [
        *("text.delta", "approval.requested", "approval.decided"),
        *("tool.started", "tool.finished", "text.delta", "run.finished"),
    ]

    screen, position = Screen(), None
    while "run.finished" not in screen.names:
        async with harness.client.follow(run.run_id, after=position) as stream:
            screen.show(await anext(stream))
            position = stream.position
    assert (screen.texts, len(screen.events)) == (BOTH, 5)
    at_the_end = await Screen().read(harness.client.follow(run.run_id, after=position))
    assert at_the_end.names == ["run.finished"]


async def test_a_reader_that_reconnects_in_mid_reply_gets_only_the_rest(start_on_sqlite):
    resume = asyncio.Event()
    harness = await start_on_sqlite(agent(echo), two_steps(pause_after=8, resume=resume))
    async with harness.client.stream("agent", "go") as first:
        await Screen().read(first, until=lambda _: first.text == ANSWER[:8])
    async with harness.client.follow(first.run_id, after=first.position) as second:
        resume.set()
        rest = [event.data["text"] async for event in second if event.name == "text.delta"]
    assert ("".join(rest), second.text) == (ANSWER[8:], ANSWER)


async def test_the_record_gives_no_text_that_a_guardrail_held_back_or_that_was_erased(
    start_on_sqlite,
):
    def refuse(ctx, output):
        raise Blocked("no")

    agents = [agent(echo, name="guarded", output_guardrails=[refuse]), agent(echo)]
    harness = await start_on_sqlite(agents, two_steps())
    blocked = await Screen().read(harness.client.stream("guarded", "go"))
    assert "text.delta" not in blocked.names

    run = await harness.run("go", agent="agent", stream=True, reply_to="chat")
    await harness.client.erase(run_id=run.run_id, wait=60)
    assert (await Screen().read(harness.client.follow(run.run_id))).names == ["run.finished"]


async def test_streams_that_share_a_token_or_a_run_id_see_only_their_own(start_on_sqlite):
    harness = await start_on_sqlite(agent(), lambda asked: Reply(text=asked.input * 9, pace=0.002))
    names = [("acme", "r1"), ("acme", "r2"), ("globex", "r1")]
    streams = [
        harness.client.stream("agent", tenant + run, tenant=tenant, run_id=run, reply_to="all")
        for tenant, run in names
    ]
    screens = await asyncio.gather(*(Screen().read(stream) for stream in streams))
    for (tenant, run), screen in zip(names, screens, strict=True):
        assert {(x.data["tenant"], x.data["run_id"]) for x in screen.events} == {(tenant, run)}
        assert screen.texts == {1: (tenant + run) * 9}


async def test_a_repeat_gets_the_same_text_and_another_request_gets_none(start_on_sqlite):
    resume = asyncio.Event()
    harness = await start_on_sqlite(agent(echo), two_steps(pause_after=4, resume=resume))
    client = harness.client
    async with client.stream("agent", "go", run_id="r") as own:
        screen = await Screen().read(own, until=lambda _: own.text == ANSWER[:4])
        send = harness._broker.send

        async def send_after_the_run_has_ended(command, body):
            resume.set()
            await screen.read(own)
            await send(command, body)

        harness._broker.send = send_after_the_run_has_ended
        intruder = Screen()
        with pytest.raises(Rejected, match="run_id"):
            await intruder.read(client.stream("agent", "something else", run_id="r"))
        harness._broker.send = send
    assert intruder.events == []
    assert (await Screen().read(client.stream("agent", "go", run_id="r"))).texts == BOTH
    assert len(harness.model.requests) == 2


async def test_follow_waits_for_a_run_that_is_yet_to_come_and_raises_if_it_is_refused(
    start_on_sqlite,
):
    harness = await start_on_sqlite(agent(echo), two_steps())
    client = harness.client
    async with client.follow("soon") as soon, client.follow("never") as never:
        await client.submit("agent", "go", run_id="soon")
        await client.submit("nobody", "go", run_id="never")
        assert (await Screen().read(soon)).texts == BOTH
        with pytest.raises(Rejected, match="no worker serves"):
            await anext(never)


async def test_a_reader_that_does_not_read_slows_no_run_and_keeps_a_bounded_backlog(
    start_on_sqlite,
):
    harness = await start_on_sqlite(agent(echo), two_steps())
    async with harness.client.stream("agent", "go", run_id="r") as stream:
        assert (await harness.get("r")).status == "completed"
        message = LiveOutgoing(token_for_run("default", "r"), harness._broker.published_live[0])
        junk = [b"\xff", b"[]", message.body.replace(b'"step":1', b'"step":"one"')]
        await harness._broker.publish_live([message._replace(body=body) for body in junk])
        await harness._broker.publish_live([message] * 2 * MAX_UNREAD_LIVE)
        assert stream._inbox._queue.qsize() <= MAX_UNREAD_LIVE + 1
        assert (await Screen().read(stream)).texts == BOTH


async def test_waiting_for_the_next_message_can_be_cancelled_at_any_moment(start_on_sqlite):
    harness = await start_on_sqlite(agent(echo), two_steps(pace=0.002))
    screen, patience = Screen(), 0.0001
    async with harness.client.stream("agent", "go") as stream:
        while stream.result is None:
            try:
                async with asyncio.timeout(patience):
                    screen.show(await anext(stream))
                patience = 0.0001
            except TimeoutError:
                patience *= 2
    assert screen.texts == BOTH
    assert screen.names.count("tool.started") == 1


async def test_a_stream_that_is_left_or_times_out_holds_nothing(start_on_sqlite):
    harness = await start_on_sqlite(agent(), [Reply(text=ANSWER, pause_after=4)])
    client = harness.client
    async for event in client.stream("agent", "go", run_id="r"):
        assert event.name == "text.delta"
        break
    with pytest.raises(TimeoutError):
        async for _ in (stream := client.follow("r", timeout=0.05)):
            pass
    await eventually(lambda: not client._live_listening._wanted and not client._listening._queues)
    with pytest.raises(RunkeelError, match="the stream is closed"):
        await anext(stream)


async def test_bad_arguments_are_named_at_once(start_on_sqlite):
    client = (await start_on_sqlite(agent(), [])).client
    for name, value in (("after", "yesterday"), ("reply_to", "a.>"), ("tenant", "*")):
        with pytest.raises(InvalidQuery, match=f"{name}: "):
            client.follow("r", **{name: value})
    with pytest.raises(Rejected, match="reply_to"):
        client.stream("agent", "go", reply_to="")
