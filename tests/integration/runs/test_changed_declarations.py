"""A program may fill a declaration's lists until its worker starts, and not afterwards."""

import pytest

from runkeel import Approval, Blocked, Rejected
from runkeel.testing import Call
from tests.support.agents import agent, echo, paying


async def test_two_agents_hand_over_to_each_other_through_a_list_filled_later(start_on_sqlite):
    back = []
    billing = agent(name="billing", handoffs=back)
    triage = agent(name="triage", handoffs=[billing])
    back.append(triage)
    billing.tools.append(echo)

    script = [
        Call("hand_over_to_billing"),
        Call("echo", text="hi"),
        Call("hand_over_to_triage"),
        "ok",
    ]
    harness = await start_on_sqlite(triage, script)
    assert (await harness.run("")).output == "ok"
    results = harness.model.requests[-1].results
    assert "hi" in results and not any(result.startswith("Error") for result in results)


async def test_a_running_worker_keeps_its_approvers_and_guardrails(start_on_sqlite):
    def block(ctx, output):
        raise Blocked("no")

    approvers = []
    pay = paying([], approval=Approval(approvers=approvers))
    assert pay.approval_rule.approvers == []  # Which is cached from here on.
    approvers.append("ann")
    declared = agent(pay, output_guardrails=[block])
    harness = await start_on_sqlite(declared, [Call("pay", cents=1), "ok"])
    approvers.clear()
    declared.output_guardrails.clear()

    waiting = await harness.run("")
    with pytest.raises(Rejected, match="approvers"):
        await harness.approve(waiting, by="bob")
    assert (await harness.approve(waiting, by="ann")).error.code == "guardrail"
