"""What each effect promises, business keys, and dry runs."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel
from sqlalchemy import text

from runkeel import Rejected, Retryable, ToolContext, ToolError, tool
from runkeel.testing import Call
from tests.support.agents import agent, echo, events_named, paying, tool_results
from tests.support.databases import database_of
from tests.support.workers import eventually

PAY = [Call("pay", cents=5), "done"]


def breaking(attempts: list, **options):
    """A `pay` whose first attempt dies after its effect."""

    async def pay(ctx: ToolContext, cents: int) -> str:
        attempts.append(ctx.idempotency_key)
        if len(attempts) == 1:
            raise ConnectionResetError
        return "paid"

    return tool(pay, **options)


def by_amount(conversation):
    return "done" if conversation.results else Call("pay", cents=int(conversation.input))


async def test_an_idempotent_call_keeps_its_key_and_no_other_call_has_it(start):
    keys = []
    harness = await start(agent(breaking(keys, effect="idempotent")), [[PAY[0], PAY[0]], "done"])
    await harness.run("go")
    await harness.run("go")
    assert keys[0] == keys[1] and len(set(keys)) == 4


@pytest.mark.parametrize(
    ("outcome", "attempts", "listed", "result"),
    [
        ("done", 1, "done", "receipt"),
        ("failed", 1, "failed", "did not"),
        ("retry", 2, "done", "paid"),
    ],
)
async def test_a_broken_write_waits_for_a_resolve(start, outcome, attempts, listed, result):
    made = []
    harness = await start(agent(breaking(made)), PAY)
    waiting = await harness.run("go")
    await harness.restart()
    assert (waiting.status, waiting.unknowns[0].arguments) == ("waiting", {"cents": 5})

    for _ in range(2):
        run = await harness.resolve(waiting, outcome, result="receipt")

    assert (run.status, len(made), run.effects[0].outcome) == ("completed", attempts, listed)
    assert result in tool_results(harness)[0]
    assert [data["verdict"] for data in events_named(harness, "outcome.resolved")] == [outcome]


async def test_a_write_that_is_cut_off_or_times_out_never_runs_again(start):
    began = []

    @tool
    async def slow() -> None:
        began.append("slow")
        await asyncio.Future()

    @tool(timeout=0.05)
    async def late() -> None:
        began.append("late")
        await asyncio.Future()

    harness = await start(agent(slow, late), lambda conversation: Call(conversation.input))
    cut_off = await harness.client.submit("agent", "slow")
    await eventually(lambda: began)
    await harness.restart()

    assert (await harness.get(cut_off)).unknowns and (await harness.run("late")).unknowns
    assert began == ["slow", "late"]


@pytest.mark.parametrize(
    ("finding", "attempts", "outcome"),
    [("found it", 1, "done"), (ToolError("voided"), 1, "failed"), (Retryable(), 2, "done")],
)
async def test_reconcile_settles_a_write_with_no_person(
    start_on_sqlite, finding, attempts, outcome
):
    def reconcile(ctx, args):
        if isinstance(finding, Exception):
            raise finding
        return finding

    made = []
    harness = await start_on_sqlite(agent(breaking(made, reconcile=reconcile)), PAY)
    run = await harness.run("go")
    assert (len(made), run.effects[0].outcome, events_named(harness, "outcome.unknown")) == (
        attempts,
        outcome,
        [],
    )


async def test_absence_is_still_unknown_and_reconcile_looks_again(start_on_sqlite):
    findings, made = [None, "found it"], []
    harness = await start_on_sqlite(
        agent(breaking(made, reconcile=lambda *_: findings.pop(0))), PAY
    )
    run = await harness.run("go")
    assert run.unknowns
    await harness.advance(6)
    assert ((await harness.get(run)).status, tool_results(harness), len(made)) == (
        "completed",
        ["found it"],
        1,
    )


async def test_a_transactional_tool_commits_only_with_its_result(start):
    @tool(effect="transactional", retries=0)
    async def add(ctx: ToolContext, then: str) -> str:
        await ctx.connection.execute(text("INSERT INTO notes VALUES (:then)"), {"then": then})
        if then == "refuse":
            raise ToolError("no")
        if then == "commit":
            await ctx.connection.commit()
        if then == "break":
            await ctx.connection.execute(text("SELECT * FROM no_such_table"))
        return "added"

    calls = [Call("add", then=then) for then in ("refuse", "commit", "break", "return")]
    harness = await start(agent(add), [calls, "done"])
    async with database_of(harness).transaction() as connection:
        await connection.execute(text("CREATE TABLE notes (note text)"))

    run = await harness.run("go")

    assert [effect.outcome for effect in run.effects] == ["failed", "failed", "failed", "done"]
    async with database_of(harness).read() as connection:
        assert list(await connection.scalars(text("SELECT * FROM notes"))) == ["return"]


async def test_a_business_key_gives_one_effect_across_runs_at_once(start):
    paid = []
    harness = await start(agent(paying(paid, key=lambda ctx, args: "order-1")), by_amount)
    ids = await asyncio.gather(*(harness.client.submit("agent", "5") for _ in range(8)))
    outcomes = sorted([(await harness.get(run_id)).effects[0].outcome for run_id in ids])

    assert (paid, outcomes, tool_results(harness)) == ([5], ["done"] + ["reused"] * 7, ["paid 5"])
    await harness.run("6")
    assert "other arguments" in tool_results(harness)[0]
    await harness.run("6", tenant="other")
    assert paid == [5, 6]


@pytest.mark.parametrize(("outcome", "attempts"), [("done", 1), ("failed", 2)])
async def test_an_unknown_outcome_holds_its_key_even_after_its_run(start, outcome, attempts):
    made = []
    harness = await start(agent(breaking(made, key=lambda ctx, args: "order-1")), by_amount)
    first = await harness.cancel(await harness.run("5"))
    second = await harness.run("5")
    assert (first.effects[0].outcome, second.status, len(made)) == ("unknown", "waiting", 1)

    await harness.client.resolve(
        first.run_id, first.unknowns[0].call_id, outcome, by="ops", wait=60
    )

    assert ((await harness.get(second)).status, len(made)) == ("completed", attempts)
    with pytest.raises(Rejected, match="already settled"):
        await harness.resolve(first, "retry")


async def test_a_dry_run_only_reads_and_leaves_no_key(start):
    paid = []
    pay = paying(paid, approval=True, key=lambda ctx, args: 1, simulate=lambda ctx, args: "would")
    harness = await start(agent(pay, echo), [[Call("echo", text="real"), PAY[0]], "done"])

    dry = await harness.run("go", dry_run=True)

    assert (dry.status, paid, tool_results(harness)) == ("completed", [], ["real", "would"])
    assert [(e.outcome, e.arguments) for e in dry.effects] == [("simulated", {"cents": 5})]
    await harness.approve(await harness.run("go"))
    assert paid == [5]


async def test_a_refused_second_attempt_does_not_show_that_the_first_failed(start_on_sqlite):
    errors = [ConnectionResetError(), ToolError("that key is in use")]

    @tool(effect="idempotent", retries=1)
    async def pay(cents: int) -> None:
        raise errors.pop(0)

    harness = await start_on_sqlite(agent(pay), PAY)
    assert (await harness.run("go")).unknowns[0].reason == "that key is in use"


async def test_arguments_may_hold_a_set_of_models(start_on_sqlite):
    class Seat(BaseModel, frozen=True):
        row: int

    class Party(BaseModel):
        seats: set[Seat]

    @tool(approval=True)
    async def book(party: Party) -> None: ...

    call = Call("book", party={"seats": [{"row": 2}, {"row": 1}]})
    harness = await start_on_sqlite(agent(book), [call])
    shown = (await harness.run("go")).approvals[0].arguments
    assert shown == {"party": {"seats": [{"row": 1}, {"row": 2}]}}


async def test_a_retry_learns_how_an_unknown_outcome_was_resolved(start_on_sqlite):
    harness = await start_on_sqlite(agent(breaking([])), PAY)
    run = await harness.run("go", deadline=datetime.now(UTC) + timedelta(hours=1))
    await harness.advance(timedelta(hours=2))
    with pytest.raises(Rejected, match="first resolve"):
        await harness.client.retry(run.run_id, wait=60)
    await harness.resolve(run, "failed")

    again = await harness.get(await harness.client.retry(run.run_id))

    assert (again.status, again.effects[0].outcome) == ("completed", "failed")
    assert "did not take effect" in harness.model.requests[-1].input


async def test_a_business_key_is_made_from_data_alone_whatever_its_order(start_on_sqlite):
    sent = []

    # These two collide in a small set, so the order in which it lists them is that of insertion.
    @tool(key=lambda ctx, args: args["to"] or object())
    async def mail(to: set[int]) -> None:
        sent.append(to)

    calls = [Call("mail", to=to) for to in ([1, 9], [9, 1], [])]
    harness = await start_on_sqlite(agent(mail), [calls, "done"])
    outcomes = sorted(effect.outcome for effect in (await harness.run("go")).effects)
    assert (outcomes, sent) == (["done", "invalid", "reused"], [{1, 9}])
