import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from runkeel import Client
from runkeel.testing import Call, Harness, ScriptedModel
from runkeel.toolkits import MCP
from runkeel_examples.gifts import Shortlist, gifts, lifespan, steady
from runkeel_examples.gifts_script import ANSWERS, REQUESTS, script
from runkeel_examples.turn import calls_of
from tests.support.cli import Cli
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE, eventually

COMPLETE = f"{REQUESTS[0]} {ANSWERS[0]}"


@pytest.fixture(autouse=True)
def drafts(tmp_path, monkeypatch):
    file = tmp_path / "checkouts.db"
    monkeypatch.setenv("RUNKEEL_EXAMPLE_CHECKOUTS", str(file))

    def drafts():
        with closing(sqlite3.connect(file)) as database:
            made = database.execute("SELECT 1 FROM sqlite_master").fetchall()
            return made and database.execute("SELECT gift, price_usd FROM drafts").fetchall()

    return drafts


async def next_event(events, name):
    async for event in events:
        if event.name == name:
            return event.data
        assert event.name != "run.finished", event.data


async def test_it_asks_searches_both_vendors_and_buys_once_approved_across_a_crash(
    postgres_url, nats, namespace, drafts
):
    where = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    assert Cli(**where).apart("migrate").status == 0
    with (
        ScriptedModel(script).serve() as url,
        ForkedWorker("runkeel_examples.gifts", model_url=url, **where) as worker,
    ):
        async with Client(**where) as client, client.events() as events:
            run_id = await client.submit("gifts", REQUESTS[0])
            asked = await next_event(events, "question.asked")
            assert "interests and the occasion" in asked["question"]
            assert "budget" not in asked["question"]
            await client.answer(run_id, asked["question_id"], ANSWERS[0])

            gate = await next_event(events, "approval.requested")
            assert gate["summary"] == "Draft a checkout for Camping coffee press (P-1) at $44."
            [partner] = psutil.Process(worker.process.pid).children()
            worker.kill()
            await eventually(lambda: not partner.is_running() or partner.status() == "zombie")
            assert drafts() == []

            worker.start()
            await client.approve(run_id, gate["approval_id"], by="buyer")
            finished = await client.result(run_id, timeout=PATIENCE)
        [partner] = psutil.Process(worker.process.pid).children()
        assert worker.stop() == 0
        assert not partner.is_running()

    shortlist = Shortlist.model_validate(finished.output)
    assert [gift.id for gift in shortlist.gifts] == ["P-1", "S-2", "S-1", "S-5", "P-3", "S-9"]
    assert shortlist.checkout == "https://pay.example.com/drafts/1"
    assert drafts() == [("P-1", 44)]


async def test_nothing_is_bought_in_a_dry_run_after_a_no_or_with_too_few_gifts(drafts):
    async with Harness(gifts, ScriptedModel(script), lifespan=lifespan) as harness:
        dry = await harness.run(COMPLETE, dry_run=True)
        refused = await harness.reject(await harness.run(COMPLETE))
        poor = await harness.run("Buy coffee for a birthday, up to 10 dollars.")
    assert [(each.tool, each.outcome) for each in dry.effects] == [("create_checkout", "simulated")]
    assert dry.output["checkout"] is refused.output["checkout"] is None
    assert (poor.error.code, drafts()) == ("gave_up", [])


async def test_a_careless_model_gets_one_draft_at_the_true_price_and_no_invented_gift(drafts):
    def careless(conversation):
        checkouts = [call for call in calls_of(conversation) if call.tool == "create_checkout"]
        if conversation.input != COMPLETE:
            assert "No tool returned the id P-99" in conversation.input
            return invented
        if len(checkouts) in (1, 2):
            return Call("create_checkout", gift_id="P-1", price_usd=[44, 4][len(checkouts) - 1])
        answer = script(conversation)
        if checkouts:
            assert checkouts[0].result in checkouts[1].result
            assert "costs 44" in checkouts[2].result
            answer["gifts"][1]["id"] = "P-99"
            invented.update(answer)
        return answer

    invented = {}
    async with Harness(gifts, ScriptedModel(careless), lifespan=lifespan) as harness:
        run = await harness.approve(await harness.run(COMPLETE))
    assert (run.error.code, drafts()) == ("guardrail", [("P-1", 44)])


async def test_a_vendor_that_fails_is_tried_again_and_then_left_out(tmp_path):
    program = tmp_path / "partner.py"
    program.write_text("from runkeel_examples.gifts_partner import server\nserver.run()")
    partner = MCP([sys.executable, program], tools={"search_catalogue": {"effect": "read"}})
    model = ScriptedModel(script)
    async with Harness(gifts, model, lifespan=partial(lifespan, partner)) as harness:
        program.write_text("open(__file__ + '.starts', 'a').write('x')")
        [child] = [c for c in psutil.Process().children() if str(program) in c.cmdline()]
        child.kill()
        run = await harness.run(COMPLETE, dry_run=True)
    attempts, greetings = 3, 2  # A server that exits at one greeting is started for the other.
    assert Path(f"{program}.starts").read_text() == "x" * attempts * greetings
    assert calls_of(model.requests[-1])[0].value["failed_vendors"] == ["partner"]
    assert [gift["id"] for gift in run.output["gifts"]] == ["S-2", "S-1", "S-5", "S-9"]


def test_the_temperature_is_low_where_the_model_takes_one():
    names = ["gpt-4o", "qwen3", "gpt-5.4-mini", "openai/o3"]
    assert [steady(name).temperature for name in names] == [0.2, 0.2, None, None]
