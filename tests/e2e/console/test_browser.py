"""The console as a person uses it, in headless Chromium."""

import json

import pytest
from playwright.async_api import expect

from runkeel.testing import Call, Reply
from tests.e2e.console.helpers import PHONE, REFUND, button
from tests.support.workers import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "\"'></textarea></title><img src=x class=planted><script>alert(1)</script>{{7*7}}"


async def test_an_approval_arrives_by_itself_and_runs_as_edited(shop, open_as):
    page = await open_as("finance")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    look = Reply(text="I will check the order.", calls=[Call("get_order", order_id="A-1")])
    wait = await shop.start_until_waiting(look, REFUND, input="My teapot is broken")

    card = page.locator("#wait")
    for shown in ("Refund $149.00 of order A-1", "Arrived broken", "My teapot", "Stoneware"):
        await expect(card).to_contain_text(shown)
    await expect(card).to_contain_text("in 23 h")
    await expect(page).to_have_title("(1) Inbox · runkeel")

    await button(page, "Edit").click()
    await page.get_by_label("cents").fill("20000")
    await page.get_by_label("note").fill("Half\nof it")
    await button(page, "Approve with these arguments").click()
    await expect(page.get_by_role("alert")).to_contain_text("that is more than was paid")
    await page.get_by_label("cents").fill("7450")
    await button(page, "Approve with these arguments").click()
    await expect(card).to_contain_text(
        "Approved with changes by finance. Your decision took effect"
    )
    await expect(card.locator("del").first).to_have_text("14900")

    await page.get_by_role("link", name="See the run").click()
    await expect(page.locator("#name")).to_contain_text("Completed")
    await expect(page.locator(".timeline")).to_contain_text("refund approved by finance, signed")
    result = (await shop.result(wait.run_id)).output.splitlines()[-1]
    assert json.loads(result) == {"order_id": "A-1", "cents": 7450, "note": "Half\nof it"}


async def test_a_rejection_works_by_keyboard_and_the_agent_reads_its_comment(shop, open_as):
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("finance")
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    await page.keyboard.press("Enter")
    # Past the search, its four filters, the row in the list, Next and the run's link.
    for _ in range(10):
        await page.keyboard.press("Tab")
    await page.keyboard.type("No receipt\n")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.locator("#wait")).to_contain_text("Rejected by finance")
    assert (await shop.result(wait.run_id)).output.endswith("Their comment: No receipt")


async def test_updates_keep_what_is_typed_and_never_swap_the_open_wait(shop, open_as):
    first = await shop.start_until_waiting(REFUND)
    page = await open_as("finance")
    await page.get_by_label("Comment").fill("half a thought")
    await shop.start_until_waiting(Call("refund", order_id="B-2", cents=100))
    await expect(page.locator("#queue li")).to_have_count(2)
    await expect(page.get_by_label("Comment")).to_have_value("half a thought")
    await expect(page.get_by_label("Comment")).to_be_focused()

    await shop.client.reject(first.run_id, first.id, by="legal", tenant=shop.tenant)
    await expect(page.locator("#wait")).to_contain_text("Rejected by legal")
    await expect(button(page, "Approve")).to_have_count(0)
    await page.get_by_role("link", name="Next").click()
    await expect(page.locator("#wait")).to_contain_text("order B-2")

    await page.context.clear_cookies()
    await expect(page.get_by_text("Your login has ended")).to_be_visible()


async def test_with_no_script_a_late_decision_is_said_to_be_too_late(shop, open_as):
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("finance", shop.address("/wait", wait.id), java_script_enabled=False)
    await shop.client.reject(wait.run_id, wait.id, by="legal", tenant=shop.tenant, wait=90)
    await button(page, "Approve").click()
    await expect(page.get_by_role("alert")).to_contain_text("Too late: this changed nothing.")
    await expect(page.locator("#wait")).to_contain_text("Rejected by legal")


async def test_a_viewer_has_no_buttons_and_another_tenants_run_is_not_found(shop, open_as):
    wait = await shop.start_until_waiting(REFUND)
    page = await open_as("auditor")
    await expect(page.locator("#wait")).to_contain_text("You are a viewer")
    await expect(page.locator("#wait button, main textarea")).to_have_count(0)
    await page.goto(shop.address("/run", wait.run_id))
    await expect(page.locator("main button, main .confirm")).to_have_count(0)

    page = await open_as("outsider", shop.address("/run", wait.run_id))
    await expect(page.get_by_role("heading")).to_have_text("Not found")


async def test_markup_in_every_field_stays_text(shop, open_as):
    schema = {"properties": {MARKUP: {"enum": [MARKUP], "description": MARKUP}}}
    calls = [
        Call("remember", customer=MARKUP),
        Call("get_order", order_id=MARKUP),
        Call(MARKUP, MARKUP),
        Call("refund", order_id=MARKUP, cents=1, note=MARKUP),
        Call("ask", question=MARKUP, schema=schema),
    ]
    run_id = await shop.start(
        *(Reply(text=MARKUP, calls=[call]) for call in calls),
        Call("give_up", reason=MARKUP),
        input=MARKUP,
        metadata={MARKUP: MARKUP},
    )
    plan = await shop.start(
        Call("write_plan", items=[MARKUP]),
        Call("judge_item", number=1, status="done", judgement=MARKUP),
        MARKUP,
        agent="planner",
    )
    await eventually(lambda: shop.waits(run_id))
    page = await open_as("finance")

    async def markup_is_text(times):
        await page.wait_for_load_state()
        assert (await page.locator("main").text_content()).count(MARKUP) >= times
        await expect(page.locator(".planted, body script")).to_have_count(0)

    await markup_is_text(5)
    await button(page, "Edit").click()
    await expect(page.get_by_label("note")).to_have_value(MARKUP)
    await page.get_by_label("Comment").fill(MARKUP)
    await button(page, "Approve with these arguments").click()
    await expect(page.locator("#wait .notice")).to_contain_text(MARKUP)
    await page.get_by_role("link", name="Next").click()
    await page.get_by_role("radio").first.check()
    await markup_is_text(4)
    await button(page, "Send the answer").click()
    await expect(page.locator("#wait")).to_contain_text("Answered by finance")
    for finished, times in ((run_id, 12), (plan, 3)):
        await shop.result(finished)
        await page.goto(shop.address("/run", finished))
        await markup_is_text(times)
    await page.goto(shop.address("/runs", MARKUP, agent=MARKUP))
    await expect(page.get_by_label("Search", exact=True)).to_have_value(MARKUP)
    await markup_is_text(1)


async def test_hidden_characters_are_shown_and_survive_an_edit_of_another_field(shop, open_as):
    note = "pay\u202egnp.exe\u200b\U000e0041\x00\r\n\u3164"
    wait = await shop.start_until_waiting(Call("refund", order_id="\nA-1", cents=100, note=note))
    page = await open_as("finance")
    await expect(page.get_by_text("There are invisible characters here")).to_be_visible()
    codes = ["U+202E", "U+200B", "U+E0041", "U+0000", "U+000D", "U+3164"]
    await expect(page.locator(".fields mark")).to_have_text(codes)
    await button(page, "Edit").click()
    await page.get_by_label("cents").fill("50")
    assert not set("\u202e\u200b\U000e0041\u3164") & set(await page.content())
    await button(page, "Approve with these arguments").click()
    await expect(page.locator("#wait")).to_contain_text("Approved with changes")
    [settled] = await shop.waits(wait.run_id, settled=True)
    assert settled.edited_arguments == {"order_id": "\nA-1", "cents": 50, "note": note}


async def test_on_a_phone_a_run_is_found_and_cancelled_and_no_page_scrolls_sideways(shop, open_as):
    run_id = "../" + "x" * 190
    wait = await shop.start_until_waiting(
        Call("refund", order_id="y" * 300, cents=1), run_id=run_id
    )
    page = await open_as("finance", viewport=PHONE)
    for path in (
        "/",
        "/overview",
        "/versions",
        shop.address("/wait", wait.id),
        shop.address("/run", run_id),
        "/runs",
    ):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
    await page.get_by_label("Search", exact=True).fill(run_id)
    async with page.expect_navigation():
        await button(page, "Search").click()
    await page.get_by_role("link", name=run_id).click()
    await page.get_by_text("Cancel the run").click()
    await page.get_by_label("Reason").fill("a duplicate")
    await button(page, "Yes, cancel it").click()
    await expect(page.locator("#name")).to_contain_text("Cancelled")
    assert (await shop.result(run_id)).error.message == "cancelled by finance: a duplicate"
