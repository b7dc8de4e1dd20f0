"""However and whenever a call is found to be done, the results and the state show it."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel

from runkeel import Agent, HostedTool, Model, Rejected, Retryable, ToolContext, ToolError, tool
from runkeel.engine.worker import retention
from runkeel.testing import Call, Reply
from tests.support.agents import agent, events_named, tool_results
from tests.support.databases import database_of
from tests.support.workers import eventually


class Trip(BaseModel):
    bookings: list[str] = []


def remember_booking(ctx, args, result):
    ctx.state.bookings.append(f"{args['seat']}: {result}")


def book_once(conversation):
    if conversation.input == "ask" and not conversation.results:
        return Call("ask", question="Anything else?")
    return (
        Call("book", seat="4A")
        if conversation.input == "book" and not conversation.results
        else "ok"
    )


def booking(body, *, on_done=remember_booking, guardrails=(), **options):
    def book(ctx: ToolContext, seat: str) -> str:
        """Book a seat."""
        return body(ctx)

    book = tool(book, on_done=on_done, **options)
    return agent(book, state=Trip, ask=True, output_guardrails=list(guardrails))


def loses_its_answer(ctx):
    raise ConnectionResetError


async def test_on_done_records_a_call_that_the_tool_itself_finished(start_on_sqlite):
    harness = await start_on_sqlite(booking(lambda ctx: "B1"), book_once)
    assert (await harness.run("book")).state == {"bookings": ["4A: B1"]}


async def test_a_failing_on_done_does_not_undo_the_call(start_on_sqlite):
    harness = await start_on_sqlite(booking(lambda ctx: "B1", on_done=lambda *_: 1 / 0), book_once)
    run = await harness.run("book")
    assert run.effects[0].outcome == "done"
    assert "the state was not changed: the tool's on_done failed" in tool_results(harness)[0]


async def test_what_reconcile_changes_in_the_state_is_kept(start_on_sqlite):
    def find(ctx, args):
        ctx.state.bookings.append("found")
        return "B1"

    harness = await start_on_sqlite(booking(loses_its_answer, reconcile=find), book_once)
    await harness.run("book", session_id="s")
    assert (await harness.run("hi", session_id="s")).state == {"bookings": ["found", "4A: B1"]}


@pytest.mark.parametrize(
    "nothing",
    [False, "", [], 0, iter([]), ToolError("returned")],
    ids=lambda each: type(each).__name__,
)
async def test_a_reconcile_that_shows_no_result_leaves_the_outcome_unknown(
    start_on_sqlite, nothing
):
    trip = booking(loses_its_answer, reconcile=lambda ctx, args: nothing)
    run = await (await start_on_sqlite(trip, book_once)).run("book")
    assert (len(run.unknowns), run.effects) == (1, [])


async def test_a_call_that_a_person_resolves_is_recorded(start_on_sqlite):
    harness = await start_on_sqlite(booking(loses_its_answer), book_once)
    run = await harness.resolve(await harness.run("book"), "done", result="B1")
    assert run.state == {"bookings": ["4A: B1"]}


async def test_a_reused_result_is_recorded_once_in_each_session(start):
    harness = await start(booking(lambda ctx: "B1", key=lambda ctx, args: args["seat"]), book_once)
    for session_id in ("first", "first", "second", "second"):
        run = await harness.run("book", session_id=session_id)
        assert run.state == {"bookings": ["4A: B1"]}


async def test_a_reused_result_is_not_recorded_again_once_its_turn_is_purged(start_on_sqlite):
    trip = booking(lambda ctx: "B1", key=lambda ctx, args: args["seat"])
    harness = await start_on_sqlite(trip, book_once)
    await harness.run("book")
    await harness.run("book", session_id="s")
    await harness.advance(timedelta(days=2))
    await harness.run("hi", session_id="s")
    await retention.purge(database_of(harness), timedelta(days=1).total_seconds())

    assert (await harness.run("book", session_id="s")).state == {"bookings": ["4A: B1"]}


@pytest.mark.parametrize("erased", [{"run_id": "reuse"}, {"session_id": "s"}])
async def test_a_reused_result_is_recorded_anew_once_an_erasure_has_taken_it_back(start, erased):
    harness = await start(booking(lambda ctx: "B1", key=lambda ctx, args: args["seat"]), book_once)
    await harness.run("book")
    await harness.run("hi", session_id="s")
    await harness.run("book", session_id="s", run_id="reuse")
    await harness.client.erase(**erased)
    await eventually(lambda: events_named(harness, "data.erased"))

    assert (await harness.run("book", session_id="s", dry_run=True)).status == "completed"
    assert (await harness.run("hi", session_id="s")).state == {"bookings": []}
    assert (await harness.run("book", session_id="s")).state == {"bookings": ["4A: B1"]}


async def test_a_session_learns_of_a_call_that_was_resolved_after_its_turn(start):
    harness = await start(booking(loses_its_answer), book_once)
    ended = await harness.cancel(await harness.run("book", session_id="s"))
    await harness.resolve(ended, "done", result="B1")
    for dry_run in (True, False, False):
        run = await harness.run("hi", session_id="s", dry_run=dry_run)
        assert run.state == {"bookings": ["4A: B1"]}


async def test_so_does_a_turn_that_is_already_open(start):
    harness = await start(booking(loses_its_answer), book_once)
    ended = await harness.cancel(await harness.run("book", session_id="s"))
    asking = await harness.run("ask", session_id="s")
    await harness.resolve(ended, "done", result="B1")
    assert (await harness.answer(asking, "no")).state == {"bookings": ["4A: B1"]}
    assert (await harness.run("hi", session_id="s")).state == {"bookings": ["4A: B1"]}


@pytest.mark.parametrize("session_id", [None, "s"])
async def test_a_retry_sees_a_call_that_was_resolved_after_the_failure(start_on_sqlite, session_id):
    seen = []
    trip = booking(loses_its_answer, guardrails=[lambda ctx, answer: seen.extend(ctx.results)])
    harness = await start_on_sqlite(trip, book_once)
    deadline = datetime.now(UTC) + timedelta(hours=1)
    run = await harness.run("book", session_id=session_id, deadline=deadline)
    await harness.advance(timedelta(hours=2))
    await harness.resolve(await harness.get(run), "done", result="B1")

    retried = await harness.get(await harness.client.retry(run.run_id))
    assert [(each.tool, each.outcome, each.content) for each in seen] == [("book", "done", "B1")]
    assert retried.state == {"bookings": ["4A: B1"]}
    if session_id:
        assert (await harness.run("hi", session_id=session_id)).state == retried.state


async def test_a_late_effect_reaches_the_agent_that_takes_the_next_turn_over(start_on_sqlite):
    desk = booking(loses_its_answer)
    front = Agent(name="front", model=desk.model, handoffs=[desk], state=Trip)

    def script(conversation):
        hand_over = f"hand_over_to_{desk.name}"
        return Call(hand_over) if hand_over in conversation.tools else book_once(conversation)

    harness = await start_on_sqlite([desk, front], script)
    ended = await harness.cancel(await harness.run("book", agent=desk.name, session_id="s"))
    await harness.resolve(ended, "done", result="B1")
    run = await harness.run("hi", agent="front", session_id="s")
    assert run.state == {"bookings": ["4A: B1"]}


async def test_a_late_effect_reaches_the_retry_of_a_later_turn(start):
    def script(conversation):
        is_lost = conversation.input == "lost" and not conversation.results
        return Call("no_such_tool") if is_lost else book_once(conversation)

    harness = await start(booking(loses_its_answer), script)
    ended = await harness.cancel(await harness.run("book", session_id="s"))
    failed = await harness.run("lost", session_id="s", limits={"max_steps": 1})
    await harness.resolve(ended, "done", result="B1")
    retried = await harness.client.retry(failed.run_id, limits={"max_steps": 5})
    assert (await harness.get(retried)).state == {"bookings": ["4A: B1"]}


async def test_a_late_on_done_gets_the_context_of_the_call(start_on_sqlite):
    def body(ctx):
        seen.append((ctx.run_id, ctx.context, ctx.idempotency_key))
        raise ConnectionResetError

    def on_done(ctx, args, result):
        seen.append((ctx.run_id, ctx.context, ctx.idempotency_key))

    seen = []
    harness = await start_on_sqlite(booking(body, on_done=on_done), book_once)
    run = await harness.run("book", session_id="s", context={"ticket": "T1"})
    await harness.resolve(await harness.cancel(run), "done")
    await harness.run("hi", session_id="s", context={"ticket": "T2"})
    assert seen == [(run.run_id, {"ticket": "T1"}, seen[0][2])] * 2


class SlowBank:
    """A sync tool's body whose first attempt goes on until it is let go."""

    def __init__(self, ending=None):
        self.attempts = 0
        self.let_go = threading.Event()
        self._ending = ending

    def __call__(self, ctx):
        self.attempts += 1
        if self.attempts == 1:
            self.let_go.wait(60)
            if self._ending:
                raise self._ending
        ctx.state.bookings.append("by the body")
        return f"B{self.attempts}"


@pytest.mark.parametrize("verdict", ["retry", "failed"])
async def test_nobody_can_write_an_attempt_off_while_its_thread_runs(start, verdict):
    bank = SlowBank()
    harness = await start(booking(bank, timeout=0.05), book_once)
    run = await harness.run("book")
    assert "still running" in run.unknowns[0].reason
    with pytest.raises(Rejected, match="still running in a worker"):
        await harness.resolve(run, verdict)

    bank.let_go.set()
    await eventually(lambda: events_named(harness, "run.finished"))
    run = await harness.get(run)
    assert (bank.attempts, run.effects[0].outcome) == (1, "done")
    assert run.state == {"bookings": ["by the body", "4A: B1"]}
    assert [each["verdict"] for each in events_named(harness, "outcome.resolved")] == ["done"]


async def test_a_worker_knows_of_its_own_thread_after_a_pause_past_the_lease(start_on_sqlite):
    bank = SlowBank()
    harness = await start_on_sqlite(booking(bank, timeout=0.05), book_once)
    run = await harness.run("book")
    await harness.advance(timedelta(hours=1))
    try:
        with pytest.raises(Rejected, match="still running in a worker"):
            await harness.resolve(run, "retry")
    finally:
        bank.let_go.set()


async def test_nor_can_reconcile(start_on_sqlite):
    def finds_nothing(ctx, args):
        raise Retryable

    bank = SlowBank()
    harness = await start_on_sqlite(booking(bank, timeout=0.05, reconcile=finds_nothing), book_once)
    run = await harness.run("book")
    bank.let_go.set()
    assert (bank.attempts, len(run.unknowns)) == (1, 1)


async def test_a_late_refusal_fails_the_call(start_on_sqlite):
    bank = SlowBank(ToolError("sold out"))
    harness = await start_on_sqlite(booking(bank, timeout=0.05), book_once)
    await harness.run("book")
    bank.let_go.set()
    await eventually(lambda: events_named(harness, "run.finished"))
    assert tool_results(harness) == ["Error: sold out"]


async def test_a_late_result_reaches_the_key_and_the_session_of_a_run_that_has_ended(start):
    bank = SlowBank()
    harness = await start(booking(bank, timeout=0.05, key=lambda ctx, args: "4A"), book_once)
    await harness.cancel(await harness.run("book", session_id="s"))
    bank.let_go.set()
    await eventually(lambda: events_named(harness, "outcome.resolved"))
    run = await harness.run("book", session_id="s")
    assert (bank.attempts, run.effects[0].outcome) == (1, "reused")
    assert run.state == {"bookings": ["by the body", "4A: B1"]}


async def test_a_late_change_does_not_undo_a_newer_one(start_on_sqlite):
    bank = SlowBank()

    def body(ctx):
        return bank(ctx) if ctx.run_id == "slow" else loses_its_answer(ctx)

    harness = await start_on_sqlite(booking(body, timeout=0.5), book_once)
    ended = await harness.cancel(await harness.run("book", session_id="s"))
    await harness.run("book", session_id="s", run_id="slow")
    await harness.resolve(ended, "done", result="B0")
    await harness.get("slow")
    bank.let_go.set()
    await eventually(lambda: len(events_named(harness, "run.finished")) == 2)
    assert (await harness.get("slow")).state == {"bookings": ["4A: B0", "4A: B1"]}
    assert "the state was not changed: another call" in tool_results(harness)[-1]


async def test_a_late_result_is_not_kept_if_its_run_has_been_erased(start):
    bank = SlowBank()
    harness = await start(booking(bank, timeout=0.05, key=lambda ctx, args: "4A"), book_once)
    await harness.cancel(await harness.run("book", data_subject="ann"))
    await harness.client.erase(data_subject="ann", wait=60)
    bank.let_go.set()
    await eventually(lambda: events_named(harness, "outcome.resolved"))
    assert (await harness.run("book")).effects[0].outcome == "reused"
    assert tool_results(harness) == ["This was already done. Its result is no longer kept."]


async def test_a_thread_is_forgotten_once_its_worker_is_gone(start_on_sqlite):
    bank = SlowBank()
    harness = await start_on_sqlite(booking(bank, timeout=0.05), book_once)
    run = await harness.run("book")
    await harness.restart()
    await harness.advance(60)
    assert (await harness.resolve(run, "failed")).status == "completed"
    bank.let_go.set()


async def test_threads_that_never_end_take_no_slots(start_on_sqlite):
    never = threading.Event()

    @tool(effect="read", timeout=0.02)
    def hang():
        """Hang."""
        never.wait(60)

    harness = await start_on_sqlite(agent(hang), [Call("hang"), "ok"], concurrency=1)
    for _ in range(2):
        assert (await harness.run("")).status == "completed"
    never.set()


@pytest.mark.parametrize("fallbacks", [[], ["gpt-5.4-mini"]], ids=["alone", "with a fallback"])
async def test_a_call_in_which_a_hosted_tool_may_have_acted_is_never_retryable(
    start_on_sqlite, fallbacks
):
    shop = HostedTool("mcp", may_act=True, settings={"server_label": "shop"})
    model = Model("gpt-5.4-mini", hosted_tools=[shop], retries=0, fallbacks=fallbacks)
    harness = await start_on_sqlite(agent(model=model), [Reply(status=504)])
    run = await harness.run("")
    assert (run.error.code, run.error.retryable) == ("model_error", False)
    assert len(harness.model.requests) == 1
