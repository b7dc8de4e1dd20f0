"""A second message with `on_busy: interrupt`."""

import asyncio

import pytest

from runkeel import Approval, Client, Deferred, Rejected, Sleep, Worker, tool
from runkeel.engine.run import executor, tool_calls
from runkeel.testing import Call, ScriptedModel
from tests.integration.turns.chat import DAY, id_of, obliging, say, send, shown
from tests.support.agents import agent, events_named, paying
from tests.support.databases import migrate
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE, eventually

NOT_RUN = "Not run: the run ended first."


async def never_mind(harness, **options):
    return await say(harness, "never mind", on_busy="interrupt", **options)


def held_payment(began, may_end):
    @tool
    async def pay(cents: int) -> str:
        began.append(cents)
        await may_end.wait()
        return f"paid {cents}"

    return pay


async def test_the_open_approval_is_withdrawn_and_the_model_sees_every_message(start):
    paid = []
    desk = agent(paying(paid, approval=True))
    harness = await start(desk, obliging)
    refund = await say(harness, "refund")
    await say(harness, "to my card")

    last = await never_mind(harness)

    assert last.output == "ok"
    assert shown(harness) == ["refund", "to my card", "never mind"]
    assert shown(harness, "tool") == [NOT_RUN]
    with pytest.raises(Rejected, match="withdrawn"):
        await harness.approve(refund)
    assert paid == []
    assert [each["verdict"] for each in events_named(harness, "approval.decided")] == ["withdrawn"]
    endings = {
        each["run_id"]: (each["status"], each["error"]["code"], each["interrupted_by"])
        for each in events_named(harness, "run.finished")[:2]
    }
    assert endings == dict.fromkeys(
        ["refund", "to-my-card"], ("cancelled", "interrupted", "never-mind")
    )
    for run in (refund, last):
        assert await replayed_difference(harness, run, desk) is None


@pytest.mark.parametrize("first", ["ask me", "delegate"])
async def test_a_question_and_a_childs_approval_are_withdrawn_too(start_on_sqlite, first):
    clerk = agent(paying([], approval=True), name="clerk")
    harness = await start_on_sqlite(agent(clerk, ask=True), obliging)
    waiting = await say(harness, first)
    assert waiting.questions or waiting.approvals

    assert (await never_mind(harness)).status == "completed"

    ended = await harness.get(waiting)
    assert (ended.error.code, ended.questions, ended.approvals) == ("interrupted", [], [])


async def test_a_first_yes_of_two_is_void(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(agent(paying(paid, approval=Approval(quorum=2))), obliging)
    refund = await harness.approve(await say(harness, "refund"), by="ann")

    await never_mind(harness)

    with pytest.raises(Rejected):
        await harness.approve(refund, by="bob")
    assert paid == []


async def test_a_yes_whose_effect_has_not_begun_does_nothing_though_no_worker_was_told(
    start, monkeypatch
):
    paid = []
    harness = await start(agent(paying(paid, approval=True)), obliging)
    refund = await say(harness, "refund")
    commit_start = tool_calls._commit_start

    async def interrupted_at_the_last_moment(context, *call):
        context.lease.cancel_seen = True  # As if another worker had taken the message.
        await send(harness.client, "never mind", on_busy="interrupt")
        return await commit_start(context, *call)

    monkeypatch.setattr(tool_calls, "_commit_start", interrupted_at_the_last_moment)
    assert (await harness.approve(refund)).error.code == "interrupted"
    assert (paid, shown(harness, "tool")) == ([], [NOT_RUN])


@pytest.mark.parametrize("yes_comes_first", [True, False])
async def test_a_yes_and_an_interrupt_that_the_run_finds_together_pay_nothing(
    start, monkeypatch, yes_comes_first
):
    paid, both_are_stored = [], asyncio.Event()
    harness = await start(agent(paying(paid, approval=True)), obliging)
    refund = await say(harness, "refund")
    read_signals = executor.read_signals

    async def read_when_both_are_stored(*arguments):
        await both_are_stored.wait()
        await read_signals(*arguments)

    monkeypatch.setattr(executor, "read_signals", read_when_both_are_stored)
    sendings = [
        lambda: harness.client.approve("refund", refund.approvals[0].approval_id, by="ann"),
        lambda: send(harness.client, "never mind", on_busy="interrupt"),
    ]
    for sending in sendings if yes_comes_first else reversed(sendings):
        await sending()
    both_are_stored.set()

    assert (await harness.get(refund)).error.code == "interrupted"
    assert (paid, shown(harness, "tool")) == ([], [NOT_RUN])
    refusals = [each["error"]["code"] for each in events_named(harness, "command.rejected")]
    assert refusals == ([] if yes_comes_first else ["too_late"])


async def test_a_child_that_is_stored_just_after_the_interrupt_does_nothing(
    start_on_sqlite, monkeypatch
):
    paid = []
    harness = await start_on_sqlite(agent(agent(paying(paid), name="clerk")), obliging)
    run_tool = tool_calls.run_tool

    async def delegate_unaware(context, call):
        await run_tool(context, call)
        if call.tool == "clerk":
            await send(harness.client, "never mind", on_busy="interrupt")
            await context.recorder.flush()
            await eventually(lambda: events_named(harness, "run.finished"))  # The child's.

    monkeypatch.setattr(tool_calls, "run_tool", delegate_unaware)
    assert (await say(harness, "delegate")).error.code == "interrupted"
    assert paid == []


async def test_an_effect_in_flight_ends_with_its_true_result_and_the_next_never_begins(start):
    began, may_end = [], asyncio.Event()
    script = [[Call("pay", cents=1), Call("pay", cents=2)], "ok"]
    harness = await start(agent(held_payment(began, may_end)), script)
    await send(harness.client, "refund")
    await eventually(lambda: began)

    await send(harness.client, "never mind", on_busy="interrupt")
    may_end.set()

    refund = await harness.get("refund")
    assert [effect.outcome for effect in refund.effects] == ["done", "skipped"]
    assert (began, shown(harness, "tool")) == ([1], ["paid 1", NOT_RUN])


async def test_a_model_call_in_flight_is_dropped_and_charged_and_its_input_stays(start_on_sqlite):
    async def script(conversation):
        if conversation.input == "think":
            await asyncio.Future()
        return "ok"

    harness = await start_on_sqlite(agent(), script)
    await send(harness.client, "think")
    await eventually(lambda: harness.model.requests)

    await never_mind(harness)

    assert shown(harness) == ["think", "never mind"]
    assert (await harness.get("think")).usage.estimated


async def test_a_sleep_is_cut_short(start_on_sqlite):
    @tool
    async def pay(cents: int):
        return Sleep(DAY, result="paid")

    harness = await start_on_sqlite(agent(pay), obliging)
    await say(harness, "refund")
    await never_mind(harness)
    assert shown(harness, "tool")[0].startswith("paid\n[This took effect")


async def test_a_deferred_call_holds_nothing_up_and_its_result_reaches_later_turns(start):
    @tool
    async def pay(cents: int):
        return Deferred(timeout=DAY)

    harness = await start(agent(pay), obliging)
    refund = await say(harness, "refund")

    await never_mind(harness)
    assert "unknown" in shown(harness, "tool")[0]

    await harness.complete(refund, "The bank has paid.")
    await say(harness, "well?", run_id="well")
    assert shown(harness, "tool") == ["The bank has paid."]


async def test_an_unknown_outcome_stays_open_and_cannot_be_run_again(start_on_sqlite):
    @tool
    async def pay(cents: int):
        raise ConnectionResetError

    harness = await start_on_sqlite(agent(pay), obliging)
    refund = await say(harness, "refund")

    assert (await never_mind(harness)).status == "completed"

    with pytest.raises(Rejected, match="only be done or failed"):
        await harness.resolve(refund, "retry")
    await harness.resolve(refund, "failed", result="It bounced.")
    await say(harness, "well")
    assert "It bounced." in shown(harness, "tool")[0]


async def test_a_repeat_of_the_command_interrupts_nothing(start_on_sqlite):
    harness = await start_on_sqlite(agent(paying([], approval=True)), obliging)
    await never_mind(harness)
    refund = await say(harness, "refund")
    await never_mind(harness)
    assert (await harness.get(refund)).approvals


async def test_a_command_that_is_refused_interrupts_nothing(start_on_sqlite):
    harness = await start_on_sqlite(agent(paying([], approval=True)), obliging)
    refund = await say(harness, "refund")
    with pytest.raises(Rejected):
        await never_mind(harness, agent="nobody")
    assert (await harness.get(refund)).approvals


async def test_an_interrupted_turn_cannot_be_retried(start_on_sqlite):
    harness = await start_on_sqlite(agent(paying([], approval=True)), obliging)
    await say(harness, "refund")
    await never_mind(harness)
    with pytest.raises(Rejected, match="only a failed run"):
        await harness.client.retry("refund", wait=PATIENCE)


async def test_no_retry_goes_on_behind_an_interrupt_that_got_no_reply(start_on_sqlite):
    harness = await start_on_sqlite(agent(), obliging)
    await say(harness, "refund", limits={"max_steps": 1})
    await never_mind(harness, deadline="2001-01-01T00:00:00Z")
    with pytest.raises(Rejected, match="gone on"):
        await harness.client.retry("refund", wait=PATIENCE)


async def test_a_dry_run_interrupts_only_dry_runs_and_leaves_nothing(start_on_sqlite):
    harness = await start_on_sqlite(agent(ask=True), obliging)
    real = await say(harness, "ask me")
    dry = await say(harness, "what if", dry_run=True)

    await never_mind(harness, dry_run=True)
    assert (await harness.get(dry)).error.code == "interrupted"
    assert (await harness.get(real)).questions

    await say(harness, "stop", on_busy="interrupt")
    assert (await harness.get("never-mind")).error.code == "interrupted"
    assert shown(harness) == ["ask me", "stop"]


async def test_many_interrupts_on_two_workers_lose_no_message(
    postgres_url, nats, namespace, monkeypatch
):
    await migrate(postgres_url, namespace)
    urls = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    paid, texts = [], [f"wait {number}" for number in range(8)]
    desk, model = agent(paying(paid, approval=True)), ScriptedModel(obliging)
    with model.serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        async with Worker(desk, **urls), Worker(desk, **urls), Client(**urls) as client:
            await send(client, "refund")
            await eventually(lambda: model.requests)
            await asyncio.gather(*(send(client, text, on_busy="interrupt") for text in texts * 2))
            for text in texts:
                await client.result(id_of(text), timeout=PATIENCE)
            await client.run("agent", "bye", session_id="chat", timeout=PATIENCE)
            turns = (await client.session("chat")).turns

    inputs = [each["content"] for each in model.requests[-1].messages if each["role"] == "user"]
    assert sorted(inputs) == sorted(["refund", *texts, "bye"])
    assert inputs == [turn.input for turn in turns]
    assert (turns[0].code, turns[-2].status, paid) == ("interrupted", "completed", [])
