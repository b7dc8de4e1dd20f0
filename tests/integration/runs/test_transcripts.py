"""The transcript of a session, as `Client.session` gives it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel

from runkeel import Blocked, Fatal, Model, Repair, tool
from runkeel.core.times import SECOND
from runkeel.store import tombstones
from runkeel.testing import Call, Reply
from tests.integration.runs.test_sessions import chatty
from tests.integration.runs.test_stuck_runs import UNDECODABLE, damage
from tests.support.agents import agent, echo, paying
from tests.support.databases import database_of
from tests.support.workers import eventually

PHOTO = {"type": "image", "url": "https://127.0.0.1/photo.png", "filename": None}


def repeating(conversation):
    return f"re: {conversation.input}"


async def lines(harness, **page):
    transcript = await harness.client.session("s", **page)
    return [f"{each.role}: {each.text}" for turn in transcript.turns for each in turn.messages]


async def whole(harness):
    return (await harness.client.session("s")).model_dump_json()


async def test_it_has_the_ended_turns_the_open_one_and_those_behind_it(start):
    script = ["A cat.", Reply(text="One moment.", calls=[Call("pay", cents=5)]), "Paid.", "Bye."]
    harness = await start(agent(paying([], approval=True)), script)
    await harness.run("What is it?", session_id="s", attachments=[PHOTO])
    waiting = await harness.run("Pay.", session_id="s")
    await harness.run({"mood": "glad"}, session_id="s")

    first, open_turn, queued = (await harness.client.session("s")).turns
    assert ([each.model_dump() for each in first.attachments], first.output) == ([PHOTO], "A cat.")
    assert [wait.id for wait in open_turn.waits] == [waiting.approvals[0].approval_id]
    assert (queued.waiting_on, queued.input) == ("session", {"mood": "glad"})
    assert (await lines(harness))[2:] == [
        "user: Pay.",
        "assistant: One moment.",
        'user: {"mood": "glad"}',
    ]

    await harness.approve(waiting)
    paid = (await harness.client.session("s")).turns[1]
    assert [(each.step, each.text) for each in paid.messages[1:]] == [
        (1, "One moment."),
        (2, "Paid."),
    ]
    assert paid.waits == []


async def test_it_never_has_reasoning_instructions_context_or_a_tool_call(start_on_sqlite):
    script = [Reply(calls=[Call("echo", text="secret")], reasoning="secret"), "Done."]
    harness = await start_on_sqlite(agent(echo, instructions="secret"), script)
    run = await harness.run("Go.", session_id="s", context={"key": "secret"})

    assert await lines(harness) == ["user: Go.", "assistant: Done."]
    assert "secret" not in await whole(harness)
    assert "secret" not in (await harness.client.get(run.run_id)).model_dump_json()


async def test_it_has_no_text_that_a_guardrail_has_not_passed(start_on_sqlite):
    judged, may_judge = [], asyncio.Event()

    async def discreet(ctx, answer):
        judged.append(answer)
        await may_judge.wait()
        if answer.startswith("secret"):
            raise Repair("Say less.") if answer == "secret draft" else Blocked(f"It has {answer}")

    remark = Reply(text="secret remark", calls=[Call("echo", text="x")])
    script = [remark, "secret draft", "Fine.", "secret answer"]
    harness = await start_on_sqlite(agent(echo, output_guardrails=[discreet]), script)
    await harness.client.submit("agent", "One.", session_id="s")
    await eventually(lambda: judged)
    assert await lines(harness) == ["user: One."]
    may_judge.set()
    await harness.run("Two.", session_id="s")

    assert await lines(harness) == ["user: One.", "assistant: Fine.", "user: Two."]
    assert (await harness.client.session("s")).turns[1].code == "guardrail"
    assert "secret" not in await whole(harness)


async def test_a_typed_answer_is_given_as_it_was_validated(start_on_sqlite):
    class Verdict(BaseModel):
        refund: bool

    harness = await start_on_sqlite(agent(output=Verdict), ['{"refund": true, "why": "secret"}'])
    await harness.run("Well?", session_id="s")
    assert await lines(harness) == ["user: Well?", 'assistant: {"refund": true}']


async def test_compaction_takes_nothing_away_and_adds_no_summary(start_on_sqlite):
    harness = await start_on_sqlite(agent(echo, model=Model("m", context_window=700)), chatty)
    for number in range(3):
        await harness.run(f"turn {number}", session_id="s")

    assert "the gist" in str(harness.model.requests[-1].messages)
    answer = f"assistant: {'answer ' * 60}"
    assert await lines(harness) == [
        line for number in range(3) for line in (f"user: turn {number}", answer)
    ]


async def test_a_retried_turn_is_there_once(start_on_sqlite):
    troubles = [Fatal("down"), Fatal("down")]

    @tool
    def book() -> str:
        """Book it."""
        if troubles:
            raise troubles.pop()
        return "booked"

    script = [Reply(text="Booking.", calls=[Call("book")]), "Booked."]
    harness = await start_on_sqlite(agent(book), script)
    await harness.run("Book.", session_id="s", run_id="first")
    for failed, retry in (("first", "second"), ("second", "third")):
        await harness.client.retry(failed, retry)
        await harness.get(retry)

    assert await lines(harness) == ["user: Book.", "assistant: Booking.", "assistant: Booked."]
    [turn] = (await harness.client.session("s", limit=1)).turns
    assert (turn.run_id, turn.retry_of) == ("third", "first")


async def test_each_reply_names_the_agent_that_gave_it(start_on_sqlite):
    triage = agent(name="triage", handoffs=[agent(name="billing")])
    script = [Reply(text="Passing you on.", calls=[Call("hand_over_to_billing")]), "Refunded."]
    harness = await start_on_sqlite(triage, script)
    await harness.run("Refund.", session_id="s")

    [turn] = (await harness.client.session("s")).turns
    assert [message.agent for message in turn.messages] == ["triage", "triage", "billing"]


async def test_questions_and_answers_are_there_and_nothing_else_of_a_child(start):
    def script(conversation):
        own = [Call("ask", question="Which order?"), Call("child", task="secret task"), "Done."]
        childs = [Call("ask", question="Which colour?"), "secret report"]
        return (childs if conversation.input == "secret task" else own)[conversation.step]

    child = agent(name="child", ask=True)
    harness = await start(agent(child, ask=True), script)
    run = await harness.answer(await harness.run("Swap it.", session_id="s"), 7)
    [turn] = (await harness.client.session("s")).turns
    assert [wait.id for wait in turn.waits] == [turn.messages[-1].question_id]
    await harness.answer(run, "Red.")

    [turn] = (await harness.client.session("s")).turns
    assert [(each.kind, each.text) for each in turn.messages] == [
        ("input", "Swap it."),
        ("question", "Which order?"),
        ("answer", "7"),
        ("question", "Which colour?"),
        ("answer", "Red."),
        ("text", "Done."),
    ]


async def test_pages_go_back_from_the_latest_turn_and_leave_out_dry_runs(start):
    harness = await start(agent(), repeating)
    for number in range(5):
        await harness.run(str(number), session_id="s", dry_run=number == 2)

    pages, before = [], None
    while before or not pages:
        page = await harness.client.session("s", before=before, limit=2)
        pages.append([turn.input for turn in page.turns])
        before = page.earlier_cursor
        await harness.run("later", session_id="s")
    assert pages == [["3", "4"], ["1"], ["0"]]


async def test_what_is_erased_is_gone_from_it(start_on_sqlite):
    harness = await start_on_sqlite(agent(), ["re: secret", "Hello."])
    await harness.run("secret", session_id="s", run_id="erased", attachments=[PHOTO])
    await harness.run("Hi.", session_id="s")
    await harness.client.erase(run_id="erased", wait=30)

    assert await lines(harness) == ["user: Hi.", "assistant: Hello."]
    await harness.client.erase(session_id="s", wait=30)
    assert (await harness.client.session("s")).turns == []


async def test_a_purged_turn_keeps_its_place_and_nothing_that_was_said(start_on_sqlite):
    harness = await start_on_sqlite(agent(), repeating)
    await harness.run("secret", session_id="s", attachments=[PHOTO])
    await harness.advance(timedelta(days=2))
    await harness.run("Hi.", session_id="s")
    async with database_of(harness).transaction() as connection:
        await tombstones.bury_older(connection, age=3600 * SECOND)

    purged, _ = (await harness.client.session("s")).turns
    assert (purged.erased, purged.messages, purged.attachments) == (True, [], [])
    assert "secret" not in await whole(harness)


async def test_a_turn_for_later_is_last_until_it_takes_its_place(start_on_sqlite):
    harness = await start_on_sqlite(agent(), repeating)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    await harness.run("later", session_id="s", not_before=tomorrow)
    await harness.run("now", session_id="s")
    assert await lines(harness) == ["user: now", "assistant: re: now", "user: later"]

    await harness.advance(timedelta(days=2))
    await harness.run("last", session_id="s")
    turns = (await harness.client.session("s")).turns
    assert [turn.output for turn in turns] == ["re: now", "re: later", "re: last"]


@pytest.mark.parametrize(("position", "left"), [(0, []), (-1, ["user: One."])])
async def test_a_damaged_turn_hides_no_other(start_on_sqlite, position, left):
    harness = await start_on_sqlite(agent(), repeating)
    await harness.run("One.", session_id="s", run_id="damaged")
    await harness.run("Two.", session_id="s")
    await damage(harness, "damaged", position, UNDECODABLE)

    assert await lines(harness) == [*left, "user: Two.", "assistant: re: Two."]
    assert (await harness.client.get("damaged")).result.status == "completed"
