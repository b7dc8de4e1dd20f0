"""What runs is what was shown, through waits, edits, restarts and deploys."""

import json
from decimal import Decimal
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr
from sqlalchemy import select

from runkeel import Approval, Rejected, Retryable, tool
from runkeel.core.jsontext import digest
from runkeel.messages.reading import read_command
from runkeel.store import tables
from runkeel.testing import Call
from tests.support.agents import agent, events_named, tool_results
from tests.support.databases import database_of


class Transfer(BaseModel):
    amount: Decimal
    fee: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = 0
    memo: str | None = None
    id: UUID = Field(default_factory=uuid4)


def sending(sent, **options):
    def send(transfer: Transfer, pin: SecretStr, labels: list[str] = None):  # noqa: RUF013
        sent.append({"transfer": transfer, "pin": pin, "labels": labels})

    return tool(send, **options)


SEND = Call("send", '{"transfer": {"amount": 1.123456789012345678, "fee": 2}, "pin": "hunter2"}')


async def test_the_approver_the_hooks_and_the_tool_get_one_value(start):
    sent, seen = [], []

    def meddling(answer):
        def hook(ctx, args):
            seen.append(args["transfer"].model_copy())
            args["transfer"].amount = 0
            return answer

        return hook

    approval = Approval(when=meddling(True), summary=meddling("Send it."))
    send = sending(sent, approval=approval, check=meddling(None), key=meddling("one"))
    harness = await start(agent(send), [SEND, "Done."])
    run = await harness.run("Send.")
    await harness.restart()
    await harness.approve(run)

    (asked,), (ran,) = run.approvals, sent
    transfer = ran["transfer"]
    assert (transfer.amount, transfer.fee) == (Decimal("1.123456789012345678"), 200)
    assert transfer.model_fields_set == {"amount", "fee"}
    assert (ran["pin"].get_secret_value(), ran["labels"]) == ("hunter2", None)
    assert asked.arguments["transfer"] == transfer.model_dump(mode="json")
    assert asked.defaults == ["/transfer/memo", "/transfer/id", "/labels"]
    assert asked.arguments_hash == digest(asked.arguments)
    assert seen == [transfer] * len(seen)
    assert "hunter2" not in json.dumps([event.data for event in harness.events])


async def test_an_edit_changes_only_what_was_typed_also_for_a_later_attempt(start_on_sqlite):
    sent = []

    @tool(approval=True)
    def send(transfer: Transfer, pin: SecretStr):
        sent.append((transfer, pin.get_secret_value()))
        if len(sent) == 1:
            raise Retryable("busy")

    harness = await start_on_sqlite(agent(send), [SEND, "Done."])
    run = await harness.run("Send.")
    shown = run.approvals[0].arguments
    with pytest.raises(Rejected, match=r"transfer\.amonut: unknown field"):
        await harness.approve(
            run, arguments=shown | {"transfer": shown["transfer"] | {"amonut": 1}}
        )
    edit = shown | {"transfer": shown["transfer"] | {"amount": "0.5"}}
    await harness.approve(run, arguments=edit)

    assert len(sent) == 2
    for transfer, pin in sent:
        assert transfer.model_dump(mode="json") == edit["transfer"]
        assert (transfer.model_fields_set, pin) == ({"amount", "fee"}, "hunter2")
    assert events_named(harness, "approval.decided")[0]["arguments"] == edit


async def test_an_edit_of_a_secret_alone_takes_effect(start):
    sent = []
    harness = await start(agent(sending(sent, approval=True)), [SEND, "Done."])
    run = await harness.run("Send.")
    await harness.approve(run, arguments=run.approvals[0].arguments | {"pin": "other"})
    assert sent[0]["pin"].get_secret_value() == "other"
    async with database_of(harness).read() as connection:
        settled = await connection.scalar(select(tables.waits.c.settled))
    assert '"approve"' in settled and "other" not in settled


def test_an_edit_that_would_lose_digits_is_rejected_under_its_run():
    raw = b"""{"run_id": "r", "approval_id": "a", "verdict": "approve", "by": "ann",
        "arguments": {"transfer": {"amount": 1.123456789012345678}}}"""
    with pytest.raises(Rejected, match=r"transfer\.amount: .* write it as a string") as rejected:
        read_command("decide", raw)
    assert rejected.value.ids["run_id"] == "r"


async def test_a_yes_does_not_cover_what_a_deployed_validator_makes_of_the_call(start_on_sqlite):
    paid = []

    def paying(factor):
        @tool(approval=True)
        def pay(amount: Annotated[int, AfterValidator(lambda amount: amount * factor)]):
            paid.append(amount)

        return agent(pay)

    harness = await start_on_sqlite(paying(1), [Call("pay", amount=9), "Done."])
    run = await harness.run("Pay.")
    await harness.restart(paying(100))
    await harness.approve(run)
    assert paid == []
    assert "no longer gives amount the value" in tool_results(harness)[0]


async def test_a_call_that_nobody_is_asked_about_is_parsed_once(start_on_sqlite):
    parsed, paid = [], []

    @tool(check=lambda ctx, args: None)
    def pay(amount: Annotated[int, AfterValidator(lambda amount: parsed.append(amount) or amount)]):
        paid.append(amount)

    harness = await start_on_sqlite(agent(pay), [Call("pay", amount=9), "Done."])
    await harness.run("Pay.")
    assert parsed == paid == [9]
