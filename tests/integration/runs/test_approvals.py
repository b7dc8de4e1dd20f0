"""Approvals, questions and giving up."""

from datetime import timedelta

import pytest

from runkeel import Approval, Limits, Rejected, ToolError, tool
from runkeel.testing import Call
from tests.support.agents import agent, events_named, paying, tool_results

PAY = [Call("pay", cents=100), "done"]


def at_most_500(ctx, args):
    if args["cents"] > 500:
        raise ToolError("at most 500")


async def test_when_decides_from_the_arguments_and_check_comes_first(start_on_sqlite):
    paid = []
    gate = Approval(
        when=lambda ctx, args: 100 // args["cents"] < 2,
        summary=lambda ctx, args: f"Pay {args['cents']} cents",
    )
    script = lambda c: "done" if c.results else Call("pay", cents=int(c.input))  # noqa: E731
    harness = await start_on_sqlite(agent(paying(paid, approval=gate, check=at_most_500)), script)

    assert (await harness.run("10")).status == "completed"
    assert ((await harness.run("900")).approvals, tool_results(harness)) == (
        [],
        ["Error: at most 500"],
    )
    assert (await harness.run("100")).approvals[0].summary == "Pay 100 cents"
    assert (await harness.run("0")).approvals, "a rule that raises asks a person"
    assert paid == [10]


async def test_gated_calls_of_one_reply_are_asked_together_and_decided_in_any_order(start):
    paid = []
    pay = paying(paid, approval=Approval(when=lambda ctx, args: args["cents"] < 4))
    harness = await start(agent(pay), [[Call("pay", cents=n) for n in (1, 2, 3, 4)], "done"])
    run = await harness.run("go")
    a, b, c = run.approvals

    await harness.approve(run, c)
    await harness.restart()
    await harness.reject(run, a, comment="too soon")
    run = await harness.approve(run, b)

    assert (run.status, paid) == ("completed", [2, 3, 4])
    assert "too soon" in tool_results(harness)[0] and tool_results(harness)[1:] == [
        "paid 2",
        "paid 3",
        "paid 4",
    ]
    assert len(events_named(harness, "approval.requested")) == 3


async def test_an_edit_runs_as_edited_and_covers_no_later_call(start):
    paid = []
    harness = await start(agent(paying(paid, approval=True)), [PAY[0], PAY[0], "done"])
    first = await harness.run("go")

    second = await harness.approve(first, arguments={"cents": 10})

    assert paid == [10]
    assert '{"cents": 10}' in tool_results(harness)[0] and "paid 10" in tool_results(harness)[0]
    assert second.approvals[0].approval_id != first.approvals[0].approval_id
    assert events_named(harness, "approval.decided")[0]["arguments"] == {"cents": 10}


async def test_a_bad_edit_is_refused_and_the_approval_stays_open(start):
    paid = []
    harness = await start(agent(paying(paid, approval=True, check=at_most_500)), PAY)
    run = await harness.run("go")
    for edit, cause in (
        ({"cents": "x"}, "cents: "),
        ({}, "required"),
        ({"cents": 900}, "most 500"),
    ):
        with pytest.raises(Rejected, match=cause):
            await harness.approve(run, arguments=edit)
    assert ((await harness.get(run)).approvals, paid) == (run.approvals, [])
    assert ((await harness.approve(run)).status, paid) == ("completed", [100])


async def test_the_first_decision_is_final(start):
    paid = []
    harness = await start(agent(paying(paid, approval=True)), PAY)
    run = await harness.run("go")
    ids = run.run_id, run.approvals[0].approval_id

    await harness.client.approve(*ids, by="first")
    await harness.client.reject(*ids, by="second")
    await harness.client.approve(*ids, by="first", wait=60)
    await harness.get(run)
    with pytest.raises(Rejected, match="approve, by first"):
        await harness.client.reject(*ids, by="third", wait=60)

    assert (paid, len(events_named(harness, "approval.decided"))) == ([100], 1)
    assert [data["error"]["code"] for data in events_named(harness, "command.rejected")] == [
        "too_late"
    ] * 2


async def test_an_approval_expires_across_a_restart_and_waiting_is_not_working(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(
        agent(paying(paid, approval=True), limits=Limits(max_seconds=60)), PAY
    )
    run = await harness.run("go")
    await harness.advance(timedelta(hours=23))
    await harness.restart()
    assert (await harness.get(run)).approvals
    await harness.advance(timedelta(hours=2))

    assert ((await harness.get(run)).effects[0].outcome, paid) == ("expired", [])
    assert [data["status"] for data in events_named(harness, "run.finished")] == ["completed"]
    with pytest.raises(Rejected, match="expired"):
        await harness.approve(run)


async def test_a_cancel_withdraws_open_approvals(start):
    paid = []
    harness = await start(agent(paying(paid, approval=True)), PAY)
    run = await harness.run("go")
    assert (await harness.cancel(run)).effects[0].outcome == "skipped"
    with pytest.raises(Rejected, match="withdrawn"):
        await harness.approve(run)
    assert paid == []


async def test_only_its_approvers_its_run_and_its_tenant_can_decide_a_call(start):
    paid = []
    harness = await start(agent(paying(paid, approval=Approval(approvers=["finance"]))), PAY)
    run, other = (
        await harness.run("go", run_id="r"),
        await harness.run("go", run_id="r", tenant="other"),
    )
    await harness.run("go", run_id="next")
    approval_id = run.approvals[0].approval_id

    for run_id, tenant, by, code in (
        ("r", "default", "sales", "not_allowed"),
        ("next", "default", "finance", "invalid_command"),
        ("r", "other", "finance", "invalid_command"),
        ("r", "third", "finance", "unknown_run"),
    ):
        with pytest.raises(Rejected) as refused:
            await harness.client.approve(run_id, approval_id, by=by, tenant=tenant, wait=60)
        assert refused.value.code == code
    await harness.approve(run, by="finance")
    assert (paid, (await harness.get(other)).status) == ([100], "waiting")


async def test_a_deploy_voids_approvals_only_if_the_schema_or_effect_changed(start):
    paid = []

    @tool(approval=True)
    async def pay(cents: int, currency: str = "EUR") -> None:
        paid.append(currency)

    harness = await start(agent(paying(paid, approval=True)), PAY)
    run = await harness.run("go")
    await harness.restart(agent(paying(paid, approval=True, timeout=5), instructions="New."))
    assert (await harness.get(run)).approvals == run.approvals

    for changed in (paying(paid, approval=True, effect="idempotent"), pay):
        await harness.restart(agent(changed))
        old, run = run, await harness.get(run)
        with pytest.raises(Rejected, match="withdrawn"):
            await harness.approve(old)
    assert run.approvals[0].arguments == {"cents": 100, "currency": "EUR"}
    await harness.approve(run)
    assert paid == ["EUR"]


async def test_a_deploy_that_drops_the_gate_runs_nothing_that_was_waiting_for_a_yes(start):
    paid = []
    harness = await start(agent(paying(paid, approval=True)), PAY)
    run = await harness.run("go")
    await harness.restart(agent(paying(paid)))
    run = await harness.get(run)
    assert (run.status, paid) == ("waiting", [])
    await harness.approve(run)
    assert paid == [100]


async def test_a_question_stays_open_until_an_answer_fits(start):
    ask = Call("ask", question="How many?", schema={"type": "integer", "minimum": 1})
    harness = await start(agent(ask=True), [ask, "done"])
    run = await harness.run("go")
    assert run.questions[0].answer_schema["minimum"] == 1
    with pytest.raises(Rejected, match="minimum"):
        await harness.answer(run, 0)
    await harness.restart()

    await harness.client.answer(run.run_id, run.questions[0].question_id, 3, wait=60)

    assert ((await harness.get(run)).status, tool_results(harness)) == ("completed", ["3"])


async def test_a_question_expires_and_an_agent_can_give_up(start_on_sqlite):
    unsafe = Call("ask", question="?", schema={"$ref": "http://127.0.0.1:9/"})
    script = [unsafe, Call("ask", question="Which?"), Call("give_up", reason="nobody knows")]
    harness = await start_on_sqlite(agent(ask=True, ask_expires_in=60, give_up=True), script)
    run = await harness.run("go")
    await harness.advance(61)
    run = await harness.get(run)
    assert (run.status, run.error.code, run.error.message) == ("failed", "gave_up", "nobody knows")
    assert (
        "leave out $ref" in tool_results(harness)[0]
        and tool_results(harness)[1] == "Nobody answered in time."
    )


async def test_a_dry_run_asks_before_a_gated_read_since_that_really_runs(start_on_sqlite):
    read = []
    harness = await start_on_sqlite(agent(paying(read, effect="read", approval=True)), PAY)
    run = await harness.run("go", dry_run=True)
    assert (run.status, read) == ("waiting", [])
    await harness.approve(run)
    assert read == [100]


@pytest.mark.parametrize(("hook", "status"), [("when", "waiting"), ("check", "completed")])
async def test_a_hook_sees_what_earlier_calls_of_its_reply_did(start_on_sqlite, hook, status):
    paid = []

    def over(ctx, args):
        return sum(paid) + args["cents"] > 100

    options = {"approval": Approval(when=over)}
    if hook == "check":
        options = {"check": lambda ctx, args: not over(ctx, args)}
    calls = [Call("pay", cents=cents) for cents in (90, 91, 92)]
    harness = await start_on_sqlite(agent(paying(paid, **options)), [calls, "done"])
    assert ((await harness.run("go")).status, paid) == (status, [90])


async def test_a_deploy_that_changes_the_approvers_asks_the_new_ones(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(
        agent(paying(paid, approval=Approval(approvers=["sales"]))), PAY
    )
    run = await harness.run("go")
    await harness.restart(agent(paying(paid, approval=Approval(approvers=["finance"]))))
    with pytest.raises(Rejected, match=r"withdrawn|deploy"):
        await harness.approve(run, by="sales")
    assert ((await harness.get(run)).approvals[0].approvers, paid) == (["finance"], [])
