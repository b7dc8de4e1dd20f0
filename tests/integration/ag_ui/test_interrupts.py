"""Approvals and questions as AG-UI interrupts, and what each role can do by resuming."""

import asyncio
import json
from subprocess import PIPE

import pytest

from runkeel import Client
from runkeel.messages.signatures import Signer
from tests.integration.ag_ui.agents import resumed
from tests.integration.ag_ui.chat_client import cancelled, resolved
from tests.integration.gateway.agents import SECRET
from tests.integration.gateway.rig import error_of, gateway_with, token_of
from tests.support import programs
from tests.support.workers import ROOT

pytestmark = pytest.mark.asyncio(loop_scope="module")

YES, NO = {"approved": True}, {"approved": False}


async def interrupted(chat, text):
    """Send a message, and return the interrupts that it leads to."""
    assert await chat.say(text) == "interrupt"
    return chat.interrupts


async def test_an_end_user_waits_for_the_staff_by_resuming_with_no_payload(chat_as, refunded):
    alice, lead = chat_as("alice"), chat_as("lead")
    [approval] = await interrupted(alice, "refund")
    assert approval["reason"] == "runkeel:approval" and "responseSchema" not in approval
    assert SECRET not in str(alice.events) and "euros" not in str(alice.events)

    async with alice.reading(resolved(approval)) as events:
        await alice.read_until(events, lambda: alice.of_type("MESSAGES_SNAPSHOT"))
        assert await lead.run() == "interrupt" and refunded() == []
        assert await lead.run(resolved(approval, YES)) == "success"
        assert await alice.read_to_end(events) == "success"
    assert alice.texts == lead.texts == ["refund", "Let me ask.", "Done: 10 euros"]
    assert refunded() == [10]
    assert [each["text"] for each in alice.custom("runkeel.tool.progress")] == ["Paying it back."]
    assert alice.custom("runkeel.approval.decided") and "'lead'" not in str(alice.events)


@pytest.mark.parametrize("name", ["alice", "backend", "auditor"])
async def test_only_an_approver_can_decide(chat_as, refunded, name):
    [approval] = await interrupted(chat_as("alice"), "refund")
    chat = chat_as(name)
    for payload in (YES, NO, True, "approve"):
        assert error_of(await chat.post(resolved(approval, payload))) == (403, "not_allowed")
    assert await chat.run() == "interrupt"
    assert ([each["id"] for each in chat.interrupts], refunded()) == ([approval["id"]], [])


async def test_an_approver_sees_the_call_and_can_edit_or_reject_it(chat_as, refunded):
    await interrupted(chat_as("alice"), "twice")
    lead = chat_as("lead")
    await lead.run()
    by_euros = {each["metadata"]["runkeel"]["arguments"]["euros"]: each for each in lead.interrupts}
    small, large = by_euros[10], by_euros[20]
    assert (small["reason"], small["message"]) == ("confirmation", f"{SECRET}summary")
    assert small["responseSchema"]["required"] == ["approved"]

    # One bad entry keeps the good one from being sent.
    unclear = await lead.post(resolved(small, YES), resolved(large, {"approved": "yes"}))
    assert error_of(unclear) == (422, "invalid_request")
    bad_edit = await lead.post(resolved(small, YES | {"editedArgs": {"euros": "all"}}))
    assert error_of(bad_edit) == (422, "invalid_command")

    edit, refusal = YES | {"editedArgs": {"euros": 5}}, NO | {"comment": "Too much."}
    assert await lead.run(resolved(small, edit), resolved(large, refusal)) == "success"
    assert refunded() == [5] and lead.texts[-1].endswith("Too much.")


async def test_a_yes_short_of_the_quorum_brings_the_interrupt_back(chat_as, shops):
    shops.users["other-lead"]["tenants"] = [shops.tenant]
    shops.save_users()
    [approval] = await interrupted(chat_as("alice"), "close")
    lead = chat_as("lead")
    for _ in range(2):
        assert await lead.run(resolved(approval, YES)) == "interrupt"
        details = lead.interrupts[0]["metadata"]["runkeel"]
        assert (details["voters"], details["missing"]) == (["lead"], 1)
    assert await chat_as("other-lead").run(resolved(approval, YES)) == "success"


@pytest.mark.slow
async def test_a_gateway_with_no_key_needs_the_approvers_own_signature(chat_as, fleet, shops):
    [approval] = await interrupted(chat_as("alice"), "refund")
    async with (
        Client(database_url=fleet.database_url) as keyless,
        gateway_with(fleet.users_file, keyless) as url,
    ):
        lead = chat_as("lead", url)
        assert error_of(await lead.post(resolved(approval, YES))) == (403, "not_allowed")
        await lead.run()
        wait = lead.interrupts[0]["metadata"]["runkeel"]
        decision = {"tenant": shops.tenant, "run_id": wait["run_id"], "approval_id": wait["id"]}
        decision |= {"verdict": "approve", "by": "lead"}
        signature = Signer(fleet.key_file).sign(
            "runkeel", "decide", decision, wait["arguments_hash"]
        )
        signed = resolved(approval, YES, metadata={"signature": signature})
        assert await lead.run(signed) == "success"


async def test_resuming_answers_a_question_once(chat_as):
    chat = chat_as("alice")
    [question] = await interrupted(chat, "ask")
    assert (question["reason"], question["message"]) == ("input_required", "Which size?")
    assert question["responseSchema"] == {"type": "integer"}
    assert error_of(await chat.post(resolved(question))) == (422, "invalid_request")
    assert error_of(await chat.post(resolved(question, "large"))) == (422, "invalid_command")

    assert await chat.run(resolved(question, 42)) == "success"
    assert await chat.run(resolved(question, 43)) == "success"
    assert chat.texts == ["ask", "Which size?", "42", "Done: 42"]
    assert "not open" in chat.custom("runkeel.warning")[0]["message"]


async def test_an_interrupt_that_is_left_out_stays_open(chat_as):
    first, second = await interrupted(chat_as("alice"), "twice")
    lead = chat_as("lead")
    assert await lead.run(resolved(first, YES)) == "interrupt"
    assert [each["id"] for each in lead.interrupts] == [second["id"]]


async def test_cancelling_an_interrupt_ends_the_turn_and_withdraws_them_all(chat_as, refunded):
    alice, lead = chat_as("alice"), chat_as("lead")
    first, second = await interrupted(alice, "twice")
    assert await alice.run(cancelled(first), resolved(second)) == "cancelled"
    assert await lead.run(resolved(second, YES)) == "cancelled"
    assert lead.custom("runkeel.warning") and refunded() == []
    assert await alice.say("hello") == "success"


async def test_cancelling_an_interrupt_that_is_over_cancels_nothing(chat_as):
    alice = chat_as("alice")
    first, second = await interrupted(alice, "twice")
    await chat_as("lead").run(resolved(first, NO))
    assert await alice.run(cancelled(first)) == "interrupt"
    assert alice.interrupts == [second]


async def test_a_new_message_withdraws_an_approval(chat_as, refunded):
    alice = chat_as("alice")
    [approval] = await interrupted(alice, "refund")
    assert await alice.say("never mind", resolved(approval)) == "success"
    assert alice.texts == ["refund", "Let me ask.", "never mind", "You said: refund | never mind"]
    await chat_as("lead").run(resolved(approval, YES))
    assert refunded() == []


async def test_a_childs_approval_is_an_interrupt_of_the_thread(chat_as, refunded):
    alice = chat_as("alice")
    [approval] = await interrupted(alice, "delegate")
    assert await chat_as("lead").run(resolved(approval, YES)) == "success"
    assert await alice.run(resolved(approval)) == "success"
    assert alice.texts == ["delegate", "Done: Done: 10 euros"] and refunded() == [10]


async def test_npms_client_completes_a_run_with_an_approval(fleet, shops, refunded, tmp_path):
    (tmp_path / "node_modules").symlink_to(programs.NODE_MODULES)
    script = tmp_path / "npm_client.mjs"
    script.write_bytes((ROOT / "tests/integration/ag_ui/npm_client.mjs").read_bytes())
    words = (programs.find("node"), script, f"{fleet.url}/v1/agents/shop/ag-ui", token_of("alice"))
    node = await asyncio.create_subprocess_exec(*words, stdout=PIPE, stderr=PIPE)
    try:
        assert await node.stdout.readline() == b"waiting\n", await node.stderr.read()
        [wait] = (await fleet.client.waits(tenant=shops.tenant)).items
        await fleet.client.approve(wait.run_id, wait.id, by="lead", tenant=shops.tenant)
        assert await node.stdout.readline() == b"false start\n", await node.stderr.read()
        resumed.set()
        printed, warnings = await node.communicate()
    finally:
        if node.returncode is None:
            node.kill()
    assert (node.returncode, warnings) == (0, b"")
    assert json.loads(printed) == [
        *("refund", "Let me ask.", "Done: 10 euros"),
        *("stumble in Node", "The second try."),
        *("ask", "Which size?", "42", "Done: 42"),
    ]
    assert refunded() == [10]
