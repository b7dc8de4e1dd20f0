"""Two people at the command line, against a worker that requires their signatures."""

import asyncio
import csv
import io
import json
from contextlib import ExitStack

import pytest

from runkeel import Agent, Approval, Client, Rejected, ToolContext, tool
from runkeel.messages.signatures import Signer
from runkeel.testing import ScriptedModel
from tests.support.cli import Cli
from tests.support.desk import MODEL, orders, script
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE

pytestmark = pytest.mark.slow
BOARD = ["ann", "bob", "cem"]


@tool(approval=Approval(quorum=2, approvers=BOARD))
def pay(ctx: ToolContext, cents: int) -> str:
    """Pay, and lose the answer if there is nothing to pay."""
    if not cents:
        raise ConnectionResetError
    return f"paid {cents} for {' and '.join(ctx.approved_by)}"


payer = Agent(name="payer", model=MODEL, tools=[pay])


@pytest.fixture
def people(tmp_path):
    """The command line of each member of the board."""
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    for name in BOARD:
        Cli()("keygen", name, "--folder", tmp_path)
    with ExitStack() as stack:
        model_url = stack.enter_context(ScriptedModel(script).serve())
        settings = {"database_url": url, "model_url": model_url, "approver_keys": tmp_path}
        stack.enter_context(ForkedWorker(__name__, **settings))
        yield [Cli(database_url=url, signing_key=tmp_path / f"{name}.key") for name in BOARD]


def submit(cli, cents, *flags):
    cli("submit", "payer", orders(["pay", {"cents": cents}]), "--run-id=r", "--no-wait", *flags)
    return cli.waits("r")[0]


def test_two_people_sign_for_an_edited_payment_and_the_record_shows_it(people):
    ann, bob, cem = people
    old = submit(cem, 500, "--requested-by=cem")
    assert "requested this run" in cem("approve", "r", "--yes", status=None).err
    assert "signature" in ann("approve", "r", "--yes", "--by=bob", status=None).err
    for _ in range(2):
        assert ann("approve", "r", "--yes").out == "Your yes is counted. The call needs 1 more.\n"
    card = bob("approvals", "--list").out
    assert "Yes from ann" in card and "needs 1 more of 2 yeses, from bob" in card

    assert "voids any earlier yes" in bob("approve", "r", "--yes", '--arguments={"cents": 9}').out
    assert "bob changed the arguments" in ann("approve", "r", old["id"], status=None).err
    with ann.terminal("approvals") as terminal:
        terminal.expect("Yes from bob")
        terminal.expect("Approve?", typed="y")
        terminal.expect("You settled 1 of 1.")
    assert "paid 9 for bob and ann" in ann("watch", "r", "--quiet").out

    story = ann("show", "r").out
    assert "has a yes from ann, signed, and needs 1 more" in story
    assert "approved by bob and ann" in story and "requested by cem" in story
    first, second = csv.DictReader(io.StringIO(ann("approvals", "--record", "--csv").out))
    assert (first["next_approval_id"], first["approved_by"]) == (second["id"], "[]")
    assert json.loads(second["approved_by"]) == ["bob", "ann"]
    assert all(json.loads(row["votes"])[0]["signature"] for row in (first, second))


async def test_a_signature_for_the_old_arguments_is_no_good_for_the_new(people, tmp_path):
    ann, bob, _ = people
    old = await asyncio.to_thread(submit, ann, 500)
    yes = {"tenant": "default", "run_id": "r", "verdict": "approve", "by": "ann"}
    to_the_old = yes | {"approval_id": old["id"]}
    signature = Signer(tmp_path / "ann.key").sign(
        "runkeel", "decide", to_the_old, old["arguments_hash"]
    )
    edited = await asyncio.to_thread(
        bob, "approve", "r", "--yes", "--json", '--arguments={"cents": 9}'
    )

    async with Client(database_url=ann.env["RUNKEEL_DATABASE_URL"]) as client:
        for approval_id, cause in [
            (old["id"], "bob changed the arguments"),
            (edited.json["next_approval_id"], "signature: it was made for another"),
        ]:
            with pytest.raises(Rejected, match=cause):
                fields = yes | {"approval_id": approval_id, "signature": signature}
                await client.send("decide", fields, wait=PATIENCE)


def test_the_terminal_asks_nobody_whose_yes_cannot_count(people):
    ann, _, cem = people
    submit(cem, 500, "--requested-by=cem")
    with ann.terminal("approvals") as terminal:
        terminal.expect("Approve?", typed="y")
        terminal.expect("You settled 0 of 1, and said yes to 1")
    for person, reason in (ann, "You have said yes"), (cem, "You requested this run"):
        with person.terminal("approvals") as terminal:
            terminal.expect(reason)
            assert terminal.end() == 0


def test_a_retry_in_bulk_is_one_vote(people):
    ann, bob, _ = people
    submit(ann, 0)
    for person in (ann, bob):
        person("approve", "r", "--yes")
    [unknown] = ann.waits("r")
    in_bulk = ("resolve", "--tool=pay", "--outcome=retry", "--yes")
    assert "Left for other approvers: 1" in ann(*in_bulk).out
    assert "ann has said yes" in ann(*in_bulk).out
    assert bob("resolve", "r", unknown["id"], "retry").out == "Resolved.\n"
    assert ann.waits("r")[0]["votes"] == []
