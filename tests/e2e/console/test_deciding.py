"""Nothing that a person types or decides is lost or altered, and they learn what became of it."""

import json

import pytest
from playwright.async_api import expect
from sqlalchemy import update

from runkeel.store import tables
from runkeel.testing import Call
from runkeel_console import context, deciding, serve
from tests.e2e.console.helpers import PHONE, REFUND, button, no_worker, token_of
from tests.support.network import Proxy
from tests.support.workers import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

# The last two spaces, and the lone joiner, are of the kinds that a page marks.
TYPED = "Merci\u00a0! \u2764\ufe0f <b>&amp; two\u00a0words\u2009apart\u200d"
SEND_EDIT = "Approve with these arguments"


@pytest.fixture
def impatient_console(patient_console, monkeypatch):
    monkeypatch.setattr(deciding, "PATIENCE_SECONDS", 0)


async def test_an_edit_and_its_comment_are_what_was_typed_after_a_refusal(shop, open_as):
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("finance")
    await page.get_by_label("Comment").fill(TYPED)
    await button(page, "Edit").click()
    await page.get_by_label("note").fill(TYPED)
    await page.get_by_label("order_id").press("Enter")
    for cents, cause in (("74,50", "not a number"), ("20000", "more than was paid")):
        await page.get_by_label("cents").fill(cents)
        await button(page, SEND_EDIT).click()
        await expect(page.get_by_role("alert")).to_contain_text(cause)
    await page.get_by_label("cents").fill("7450")
    await button(page, SEND_EDIT).click()

    ran_with = (await shop.result(wait.run_id)).output.splitlines()[-1]
    assert json.loads(ran_with) == {"order_id": "A-1", "cents": 7450, "note": TYPED}
    [settled] = await shop.waits(wait.run_id, settled=True)
    assert settled.comment == TYPED


@pytest.mark.slow
async def test_an_answer_is_what_was_typed_after_a_refusal_and_its_page_shows_it(shop, open_as):
    schema = {"properties": {"seats": {"type": "integer"}, "note": {"type": "string"}}}
    wait = await shop.start_until_waiting(Call("ask", question="How many?", schema=schema))
    page = await open_as("finance")
    await page.get_by_label("note").fill(TYPED)
    await page.get_by_label("seats").fill("2.5")
    await button(page, "Send the answer").click()
    await expect(page.get_by_role("alert")).to_contain_text("not of type 'integer'")
    await page.get_by_label("seats").fill("2")
    await button(page, "Send the answer").click()
    await expect(page.locator("#result")).to_contain_text("Merci")
    assert json.loads((await shop.result(wait.run_id)).output) == {"seats": 2, "note": TYPED}


async def test_with_no_worker_decisions_are_pending_and_each_sender_learns_their_fate(
    fleet, shop, open_as, impatient_console
):
    wait = await shop.start_until_waiting(REFUND)
    address = shop.address("/wait", wait.id)
    finance = await open_as("finance", address)
    with no_worker(fleet):
        await button(finance, "Approve").click()
        await expect(finance.locator("#standing")).to_contain_text("Your decision is pending")
        legal = await open_as("legal", address)
        await expect(legal.locator("#standing")).to_contain_text("Pending Approval by finance")
        await expect(legal.locator("#queue")).to_contain_text("Pending Approval by finance")
        await button(legal, "Reject").click()
        await expect(legal.locator("#standing")).to_contain_text("Your decision is pending")
        await legal.goto("/")

    await expect(finance.locator("#standing")).to_contain_text("Your decision took effect")
    await expect(finance.locator("#standing")).to_contain_text("Too late Rejection by legal")
    await expect(legal.locator("#news")).to_contain_text("Too late Rejection")
    await button(legal, "Dismiss").click()
    await expect(legal.locator("#news")).to_be_hidden()
    assert len((await shop.result(wait.run_id)).effects) == 1


@pytest.mark.slow
async def test_a_correction_that_is_too_late_and_a_refused_edit_are_not_shown_as_done(
    fleet, shop, open_as, impatient_console
):
    corrected = await shop.start_until_waiting(REFUND)
    refused = await shop.start_until_waiting(Call("refund", order_id="B-2", cents=100))
    page = await open_as("finance", shop.address("/wait", corrected.id), viewport=PHONE)
    standing = page.locator("#standing")
    with no_worker(fleet):
        await button(page, "Approve").click()
        await expect(standing).to_contain_text("cannot be taken back")
        await button(page, "Reject").click()
        await expect(standing).to_contain_text("Rejection, sent")
        await page.goto(shop.address("/wait", refused.id, edit="1"))
        await page.get_by_label("cents").fill("20000")
        await button(page, SEND_EDIT).click()
        await expect(standing).to_contain_text("Your decision is pending")

    await expect(standing).to_contain_text("more than was paid")
    await expect(page.get_by_label("cents")).to_have_value("20000")
    await shop.result(corrected.run_id)
    await page.get_by_role("link", name="See which").click()
    await page.locator("#news a").first.click()
    await expect(standing).to_contain_text("Another decision by finance reached a worker first")
    await expect(standing).to_contain_text("Approved by finance")
    await expect(standing.locator(".good")).to_have_count(0)


@pytest.mark.slow
async def test_an_edit_that_corrects_a_pending_one_runs_if_that_is_refused(
    fleet, shop, open_as, impatient_console
):
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("finance", shop.address("/wait", wait.id, edit="1"))
    with no_worker(fleet):
        for cents in ("20000", "200"):
            await page.get_by_label("cents").fill(cents)
            async with page.expect_navigation():
                await button(page, SEND_EDIT).click()
    await expect(page.locator("#standing")).to_contain_text("Your decision took effect")
    await expect(page.locator("#standing")).to_contain_text("more than was paid")
    await expect(page.locator("#wait ins")).to_have_text("200")


@pytest.mark.slow
async def test_a_cancel_after_the_login_ended_comes_back_with_its_reason(shop, open_as):
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("finance", shop.address("/run", wait.run_id))
    await page.get_by_text("Cancel the run").click()
    await page.get_by_label("Reason").fill(TYPED)
    await page.context.clear_cookies()
    await button(page, "Yes, cancel it").click()
    await page.get_by_label("Token").fill(token_of("finance"))
    await button(page, "Log in").click()
    await button(page, "Yes, cancel it").click()
    assert (await shop.result(wait.run_id)).error.message.endswith(TYPED)


async def test_a_decision_after_the_login_ended_comes_back_unsent_with_its_text(
    shop, open_as, fleet
):
    await shop.start_until_waiting(Call("refund", order_id="older", cents=100))
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("finance", shop.address("/wait", wait.id, edit="1"), viewport=PHONE)
    await page.get_by_label("cents").fill("50")
    await page.get_by_label("Comment").fill(f"{TYPED}\nSecond line")
    async with fleet.db.transaction() as connection:
        await connection.execute(update(tables.logins).values(ends_at=0))
    await button(page, SEND_EDIT).click()

    await expect(page.get_by_role("alert")).to_contain_text("so nothing was sent")
    await page.get_by_label("Token").fill("mistyped")
    await button(page, "Log in").click()
    await expect(page.get_by_text("That token is not valid")).to_be_visible()
    await page.get_by_label("Token").fill(token_of("finance"))
    await button(page, "Log in").click()
    await expect(page.locator("#wait").get_by_role("alert")).to_contain_text("Nothing was sent")
    await expect(page.get_by_label("Comment")).to_have_value(f"{TYPED}\nSecond line")
    assert await shop.waits(wait.run_id) == [wait]

    await button(page, SEND_EDIT).click()
    assert '"cents":50,' in (await shop.result(wait.run_id)).output.replace(" ", "")


async def test_on_a_phone_the_list_stays_while_a_colleague_decides_its_top_row(shop, open_as):
    top = await shop.start_until_waiting(REFUND)
    await shop.start_until_waiting(Call("refund", order_id="B-2", cents=100))
    page = await open_as("finance", viewport=PHONE)
    await shop.client.reject(top.run_id, top.id, by="legal", tenant=shop.tenant)
    await expect(page.locator("#queue li")).to_have_count(1)
    await expect(page.locator("#queue li")).to_be_visible()
    await expect(page.locator("#wait")).to_be_hidden()


async def test_a_note_on_an_unknown_outcome_is_kept_whatever_is_chosen(shop, open_as):
    first = await shop.start_until_waiting(Call("send_parcel", address="12 Harbour Road"))
    page = await open_as("finance")
    await page.get_by_label("Note").fill("The courier has no booking")
    await button(page, "It did not: run it again").click()
    await expect(page.locator("#standing")).to_contain_text("The courier has no booking")
    await eventually(lambda: shop.waits(first.run_id))
    await page.get_by_role("link", name="Next").click()
    await page.get_by_label("Note").fill("Parcel 88")
    await button(page, "It happened").click()
    await expect(page.locator("#result")).to_have_text("Parcel 88")
    await page.get_by_role("link", name="See the run").click()
    await expect(page.locator(".timeline")).to_contain_text("The courier has no booking")


async def test_selected_text_is_held_still_and_the_page_says_so(shop, open_as):
    await shop.start_until_waiting(REFUND)
    page = await open_as("finance")
    await page.locator("#queue .brief").select_text()
    await shop.start_until_waiting(Call("refund", order_id="B-2", cents=100))
    banner = page.get_by_text("Paused while text is selected")
    await expect(banner).to_be_visible()
    await expect(page.locator("#queue li")).to_have_count(1)
    await page.get_by_role("heading", name="Inbox").click()
    await expect(page.locator("#queue li")).to_have_count(2)
    await expect(banner).to_be_hidden()


@pytest.mark.slow
async def test_ordinary_writing_is_not_marked_and_an_edit_shows_the_one_changed_value(
    shop, open_as
):
    details = {
        "emoji": "\u2764\ufe0f \U0001f468\u200d\U0001f469\u200d\U0001f467 \U0001f44d\U0001f3fd",
        "french": "Prix\u00a0: 1\u202f250\u00a0€\u202f!",
        "persian": "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
        "owners": [{"name": "first", "share": 60}, {"name": "second", "share": 40}],
    }
    await shop.start_until_waiting(Call("close_account", details=details))
    page = await open_as("legal")
    await expect(page.locator(".fields")).to_contain_text(details["persian"])
    await expect(page.locator("#wait mark, #wait .notice")).to_have_count(0)
    await button(page, "Edit").click()
    box = page.get_by_label("details")
    await box.fill((await box.input_value()).replace(": 40", ": 45"))
    await button(page, SEND_EDIT).click()
    await expect(page.locator("#wait del")).to_have_text(["40"])
    await expect(page.locator("#wait ins")).to_have_text(["45"])
    await expect(page.locator(".fields")).to_contain_text("owners.1.share")


@pytest.mark.slow
async def test_an_outage_is_blamed_on_the_server_that_is_away_and_the_text_is_kept(
    fleet, shop, users, open_as, monkeypatch
):
    wait = await shop.start_until_waiting(REFUND)
    with (
        Proxy(fleet.settings["broker_url"]) as broker,
        Proxy(fleet.settings["database_url"]) as database,
    ):
        cut_off = fleet.settings | {"broker_url": broker.url, "database_url": database.url}
        async with serve(**cut_off, users=users) as link:
            page = await open_as("finance", shop.address("/wait", wait.id), at=link)
            await page.get_by_label("Comment").fill("Checked with the bank")
            broker.freeze()
            with monkeypatch.context() as patch:
                patch.setattr(deciding, "SEND_SECONDS", 0.1)
                patch.setattr(context, "SEND_SECONDS", 0.1)
                patch.setattr(context, "CONFIRM_SECONDS", 0.1)
                await button(page, "Approve").click()
                await expect(page.get_by_role("alert")).to_contain_text("The broker did not answer")
                await expect(page.locator("#queue")).to_contain_text("Unconfirmed")
                csrf = await page.locator(".who [name=csrf]").get_attribute("value")
                cancel = await page.request.post(
                    shop.address("/cancel", wait.run_id), form={"csrf": csrf}
                )
                assert "The broker did not answer" in await cancel.text()

            database.refuse()
            await expect(page.locator("#offline")).to_contain_text("database")
            await button(page, "Approve").click()
            await expect(page.locator("#cause")).to_contain_text("database")
            await expect(page.locator(".typed")).to_contain_text("Checked with the bank")
            database.restore()
            broker.restore()
