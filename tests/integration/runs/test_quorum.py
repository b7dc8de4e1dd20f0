"""Calls that need the yes of several people."""

import asyncio
import json
from datetime import timedelta

import pytest

from runkeel import Approval, Rejected, ToolContext, tool
from runkeel.store import listings
from runkeel.testing import Call
from tests.support.agents import agent, events_named, paying, tool_results
from tests.support.databases import database_of
from tests.support.jobs import rejections
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE

BOARD = ["ann", "bob", "cem"]
TWO = Approval(quorum=2, approvers=BOARD)
BY_AMOUNT = Approval(
    when=lambda ctx, args: args["cents"] > 100,
    quorum=lambda ctx, args: 2 if args["cents"] > 1000 else 1,
    approvers=lambda ctx, args: BOARD if args["cents"] > 1000 else ["lead", "ann"],
    summary=lambda ctx, args: f"Pay {args['cents']}",
)


def pay_the_input(conversation):
    return "done" if conversation.results else Call("pay", cents=int(conversation.input))


def payer(paid, approval, *, fails=0, **options):
    """Return an agent whose `pay` notes who approved it, and loses its answer `fails` times."""

    @tool(approval=approval)
    async def pay(ctx: ToolContext, cents: int) -> str:
        paid.append((cents, ctx.approved_by))
        if len(paid) <= fails:
            raise ConnectionResetError
        return "paid"

    return agent(pay, **options)


def votes(harness):
    return [(data["by"], data["missing"]) for data in events_named(harness, "approval.voted")]


def decide(run, by, **fields):
    ids = {"run_id": run.run_id, "approval_id": run.approvals[0].approval_id}
    return ids | {"verdict": "approve", "by": by} | fields


async def test_two_different_people_release_a_call_once(start):
    paid = []
    harness = await start(payer(paid, TWO), pay_the_input)
    run = await harness.run("5000")
    assert (run.approvals[0].quorum, run.approvals[0].approvers) == (2, BOARD)

    first = decide(run, "ann", command_id="first")
    assert (await harness.client.send("decide", first, wait=PATIENCE))["missing"] == 1
    await harness.restart()
    await harness.client.send("decide", first)
    assert ((await harness.approve(run, by="ann")).status, paid) == ("waiting", [])
    assert (await harness.approve(run, by="cem")).status == "completed"
    await harness.client.send("decide", first)
    with pytest.raises(Rejected, match="already settled"):
        await harness.approve(run, by="bob")

    assert (paid, votes(harness)) == ([(5000, ["ann", "cem"])], [("ann", 1)])
    [decided] = events_named(harness, "approval.decided")
    assert (decided["by"], decided["approved_by"]) == ("cem", ["ann", "cem"])
    assert rejections(harness) == ["too_late"]
    assert await replayed_difference(harness, run, payer([], TWO)) is None


async def test_votes_that_reach_two_workers_at_once_count_once_each(start):
    paid, rule = [], Approval(quorum=3)
    workers = [await start(payer(paid, rule), pay_the_input) for _ in range(2)]
    await workers[0].client.submit("agent", "1", run_id="r")
    await asyncio.gather(*(each.get("r") for each in workers))
    [asked] = [data for each in workers for data in events_named(each, "approval.requested")]

    async def vote_at_both(*names):
        ids = "r", asked["approval_id"]
        await asyncio.gather(
            *(each.client.approve(*ids, by=by) for each in workers for by in names)
        )
        await asyncio.gather(*(each.get("r") for each in workers))

    await vote_at_both("ann", "Ann ", "bob")
    assert sorted(missing for each in workers for _, missing in votes(each)) == [1, 2]
    assert paid == []
    await vote_at_both("cem", "dan")
    assert [len(names) for _, names in paid] == [3]


@pytest.mark.parametrize("by", ["ann", "bob"])
async def test_any_no_rejects_even_from_one_who_said_yes(start_on_sqlite, by):
    paid = []
    harness = await start_on_sqlite(payer(paid, TWO), pay_the_input)
    run = await harness.approve(await harness.run("5000"), by="ann")
    assert (await harness.reject(run, by=by)).effects[0].outcome == "rejected"
    for late in ("ann", "cem"):
        with pytest.raises(Rejected, match="already settled"):
            await harness.approve(run, by=late)
    assert paid == []


async def test_the_terms_follow_the_arguments(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(payer(paid, BY_AMOUNT), pay_the_input)
    await harness.run("100")
    await harness.approve(await harness.run("101"), by="lead")
    large = await harness.run("1001")
    with pytest.raises(Rejected, match="not one of this call's approvers"):
        await harness.approve(large, by="lead")
    assert paid == [(100, []), (101, ["lead"])]
    assert [data["quorum"] for data in events_named(harness, "approval.requested")] == [1, 2]
    assert votes(harness) == []


async def test_the_requester_cannot_approve_in_a_child_or_a_retry_but_can_reject(start_on_sqlite):
    def script(conversation):
        if conversation.input == "1":
            return pay_the_input(conversation)
        return "done" if len(conversation.results) == 2 else Call("clerk", task="1")

    paid = []
    harness = await start_on_sqlite(agent(payer(paid, True, name="clerk")), script)
    run = await harness.run("go", requested_by="Ann", limits={"max_steps": 1})
    assert run.approvals[0].requested_by == "Ann"
    with pytest.raises(Rejected, match="requested this run") as refused:
        await harness.approve(run, by="ann")
    assert refused.value.code == "not_allowed"
    assert (await harness.approve(run, by="bob")).error.code == "max_steps"

    retried = await harness.get(await harness.client.retry(run.run_id, limits={"max_steps": 9}))
    with pytest.raises(Rejected, match="requested this run"):
        await harness.approve(retried, by="Ann", arguments={"cents": 2})
    assert (await harness.reject(retried, by="Ann")).status == "completed"
    assert paid == [(1, ["bob"])]


async def test_another_requester_makes_another_request(start_on_sqlite):
    harness = await start_on_sqlite(agent(), ["done"])
    await harness.client.run("agent", "go", run_id="r", requested_by="ann", timeout=PATIENCE)
    await harness.client.run("agent", "go", run_id="r", requested_by="ann", timeout=PATIENCE)
    with pytest.raises(Rejected):
        await harness.client.run("agent", "go", run_id="r", timeout=PATIENCE)


async def test_an_edit_voids_the_earlier_yeses_and_is_the_first_of_the_new(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(payer(paid, BY_AMOUNT), pay_the_input)
    old = await harness.approve(await harness.run("5000"), by="ann")

    edit = decide(old, "bob", arguments={"cents": 9000})
    answer = await harness.client.send("decide", edit, wait=PATIENCE)
    await harness.restart()
    await harness.client.send("decide", edit)
    [new] = (await harness.get(old)).approvals
    assert (new.approval_id, new.summary) == (answer["next_approval_id"], "Pay 9000")
    assert new.expires_at == old.approvals[0].expires_at
    for name in ("ann", "cem"):
        with pytest.raises(Rejected, match=f"bob changed the arguments.*{new.approval_id}"):
            await harness.approve(old, by=name)
    assert ((await harness.approve(old, new, by="bob")).status, paid) == ("waiting", [])

    await harness.approve(old, new, by="cem")
    assert (paid, votes(harness)) == ([(9000, ["bob", "cem"])], [("ann", 1), ("bob", 1)])
    assert '{"cents": 9000}' in tool_results(harness)[0]
    assert await replayed_difference(harness, old, payer([], BY_AMOUNT)) is None


@pytest.mark.parametrize("edit_is_first", [True, False])
async def test_a_yes_that_races_an_edit_never_counts_for_it(start_on_sqlite, edit_is_first):
    """The worker lacks the agent meanwhile, so both commands wait for the run's next owner."""
    paid = []
    harness = await start_on_sqlite(payer(paid, TWO), pay_the_input)
    run = await harness.run("5000")
    await harness.restart(agent(name="other"))
    commands = [decide(run, "bob", arguments={"cents": 9000}), decide(run, "ann")]
    for command in (commands if edit_is_first else commands[::-1]) * 2:
        await harness.client.send("decide", command)
    await harness.restart(payer(paid, TWO))

    run = await harness.get(run)
    assert (run.approvals[0].arguments, paid) == ({"cents": 9000}, [])
    await harness.approve(run, by="cem")
    assert paid == [(9000, ["bob", "cem"])]


async def test_the_terms_are_worked_out_again_from_an_edit(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(payer(paid, BY_AMOUNT), pay_the_input)

    raised = await harness.approve(await harness.run("500"), by="lead", arguments={"cents": 5000})
    assert (raised.approvals[0].quorum, raised.approvals[0].approvers) == (2, BOARD)
    assert (votes(harness), paid) == ([], []), "the lead has no say about so much"

    await harness.approve(raised, by="bob")
    await harness.approve(raised, by="ann", arguments={"cents": 600})
    assert paid == [(600, ["ann"])]
    assert await replayed_difference(harness, raised, payer([], BY_AMOUNT)) is None
    lenient = Approval(quorum=lambda ctx, args: 1, approvers=BY_AMOUNT.approvers)
    difference = await replayed_difference(harness, raised, payer([], lenient))
    assert "asks 2 of ann, bob, cem to approve the approver's edit" in difference.recorded


async def test_an_edit_that_changes_nothing_or_is_refused_voids_nothing(start_on_sqlite):
    paid = []
    rule = Approval(quorum=lambda ctx, args: {5000: 3}[args["cents"]])
    harness = await start_on_sqlite(payer(paid, rule), pay_the_input)
    run = await harness.approve(await harness.run("5000"), by="ann")
    with pytest.raises(Rejected, match=r"quorum failed \(KeyError\)"):
        await harness.approve(run, by="bob", arguments={"cents": 1})
    for name in ("ann", "bob", "cem"):
        await harness.approve(run, by=name, arguments={"cents": 5000})
    assert paid == [(5000, ["ann", "bob", "cem"])]


async def test_a_function_that_gives_no_clear_answer_refuses_the_call(start_on_sqlite):
    def broken_names():
        yield "ann"
        raise OSError

    cases = [
        *((quorum, BOARD, "quorum did not return") for quorum in (None, 0, True, 1.5, "2", 101)),
        *((1, names, "approvers did not return") for names in (None, "ann", [1], [" "], {"a": 1})),
        (1, [], "named nobody"),
        (1, broken_names(), "approvers failed (OSError)"),
        (2, ["bob", "Bob"], "too few approvers (1 of the 2 needed)"),
        (1, ["ann"], "whoever requested the run cannot approve"),
        (3, BOARD, "too few approvers (2 of the 3 needed)"),
    ]

    async def approvers(ctx, args):
        return cases[args["cents"]][1]

    paid = []
    rule = Approval(quorum=lambda ctx, args: cases[args["cents"]][0], approvers=approvers)
    calls = [Call("pay", cents=number) for number in range(len(cases))]
    harness = await start_on_sqlite(payer(paid, rule), [calls, "done"])
    run = await harness.run("go", requested_by="ann")
    assert (run.status, paid) == ("completed", [])
    for (*_, cause), result in zip(cases, tool_results(harness), strict=True):
        assert cause in result


async def test_an_approval_expires_on_time_with_a_yes_in(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(payer(paid, TWO), pay_the_input)
    run = await harness.run("5000")
    await harness.advance(timedelta(hours=23))
    await harness.approve(run, by="ann")
    await harness.advance(timedelta(hours=2))
    with pytest.raises(Rejected, match="expired"):
        await harness.approve(run, by="bob")
    assert ((await harness.get(run)).effects[0].outcome, paid) == ("expired", [])


async def test_a_deploy_that_changes_the_quorum_or_drops_the_gate_asks_afresh(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(payer(paid, TWO), pay_the_input)
    run = await harness.approve(await harness.run("5000"), by="ann")
    for approval in (Approval(quorum=3, approvers=BOARD), None):
        await harness.restart(payer(paid, approval))
        run = await harness.get(run)
        assert (run.approvals[0].quorum, run.approvals[0].approvers) == (3, BOARD)
        for name in ("bob", "cem"):
            run = await harness.approve(run, by=name)
        assert paid == []
    await harness.approve(run, by="ann")
    assert paid == [(5000, ["bob", "cem", "ann"])]


@pytest.mark.parametrize(
    ("quorum", "approvers", "needed"), [(2, BOARD, ["bob", "cem"]), (1, ["cem"], ["cem"])]
)
async def test_a_yes_must_meet_the_terms_of_the_moment_before_the_call(
    start_on_sqlite, quorum, approvers, needed
):
    def on_terms(quorum, approvers):
        return payer(paid, Approval(quorum=lambda *_: quorum, approvers=lambda *_: approvers))

    paid, calls = [], [Call("pay", cents=1), Call("pay", cents=2)]
    harness = await start_on_sqlite(on_terms(1, BOARD), [calls, "done"])
    run = await harness.run("go")
    first, second = run.approvals
    await harness.approve(run, second, by="ann", arguments={"cents": 3})
    await harness.restart(on_terms(quorum, approvers))
    run = await harness.approve(run, first, by="ann")

    for cents in (1, 3):
        assert [(each.arguments, each.quorum) for each in run.approvals] == [
            ({"cents": cents}, quorum)
        ]
        await harness.restart()
        for name in needed:
            run = await harness.approve(run, by=name)
    assert paid == [(1, needed), (3, needed)]


async def test_running_a_call_again_needs_the_quorum_and_not_the_requester(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(payer(paid, TWO, fails=2), pay_the_input)
    run = await harness.run("5000", requested_by="cem")
    for name in ("ann", "bob"):
        run = await harness.approve(run, by=name)
    [unknown] = run.unknowns
    assert (unknown.quorum, unknown.requested_by) == (2, "cem")

    with pytest.raises(Rejected, match="requested this run"):
        await harness.resolve(run, "retry", by="cem")
    for _ in range(2):
        await harness.resolve(run, "retry", by="bob")
    assert len(paid) == 1
    assert events_named(harness, "approval.voted")[-1]["call_id"] == unknown.call_id
    run = await harness.resolve(run, "retry", by="ann")
    assert len(paid) == 2

    await harness.resolve(run, "retry", by="ann")
    assert len(paid) == 2, "the yeses to one further attempt do not count for the next"
    assert (await harness.resolve(run, "done", by="cem")).effects[0].outcome == "done"
    assert await replayed_difference(harness, run, payer([], TWO)) is None


async def test_an_unknown_outcome_has_the_terms_of_the_edited_call(start_on_sqlite):
    harness = await start_on_sqlite(payer([], BY_AMOUNT, fails=1), pay_the_input)
    run = await harness.approve(await harness.run("5000"), by="ann", arguments={"cents": 500})
    assert (run.unknowns[0].quorum, run.unknowns[0].approvers) == (1, ["lead", "ann"])


async def test_a_former_approver_cannot_have_a_call_run_again(start_on_sqlite):
    paid, approvers = [], ["ann", "bob"]
    rule = Approval(approvers=lambda ctx, args: approvers)
    harness = await start_on_sqlite(payer(paid, rule, fails=1), pay_the_input)
    run = await harness.approve(await harness.run("1"), by="ann")
    approvers.remove("bob")
    await harness.resolve(run, "retry", by="bob")
    assert len(paid) == 1
    assert "the tool's rules changed" in tool_results(harness)[0]


async def test_a_dry_run_asks_nobody_about_an_effect_and_everybody_about_a_read(start_on_sqlite):
    read = []
    agents = [payer([], TWO), agent(paying(read, effect="read", approval=TWO), name="reader")]
    harness = await start_on_sqlite(agents, pay_the_input)
    assert (await harness.run("1", dry_run=True)).effects[0].outcome == "simulated"
    run = await harness.approve(await harness.run("1", agent="reader", dry_run=True), by="ann")
    assert read == []
    await harness.approve(run, by="bob")
    assert read == [1]


async def test_a_cancel_withdraws_the_votes_and_an_erasure_removes_them(start):
    paid = []
    harness = await start(payer(paid, TWO), pay_the_input)
    run = await harness.run("5000", requested_by="dora")
    await harness.client.send("decide", decide(run, "ann", comment="for Dora"), wait=PATIENCE)
    await harness.cancel(run)
    with pytest.raises(Rejected, match="withdrawn"):
        await harness.approve(run, by="bob")

    async def record():
        async with database_of(harness).read() as connection:
            found = await listings.waits(connection, ["default"], settled=None)
        return [wait.as_json() for wait in found.items]

    [wait] = await record()
    assert (wait["requested_by"], wait["approved_by"]) == ("dora", [])
    assert "for Dora" in json.dumps(wait["votes"])
    await harness.client.erase(run_id=run.run_id, wait=PATIENCE)
    assert (await record(), paid) == ([], [])
