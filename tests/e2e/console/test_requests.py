"""The page of a step's request, in headless Chromium."""

import json

import pytest
from playwright.async_api import expect

from runkeel.testing import Call, Reply
from runkeel_console.pages import sent_request
from tests.e2e.console.helpers import PHONE, logged_in
from tests.support.workers import PATIENCE

pytestmark = pytest.mark.asyncio(loop_scope="module")

AGENTS = "tests.e2e.console.request_agents"
MARKUP = "<img src=x onerror=alert(1)> \u202e"
LOOK_UP = Call("get_order", order_id="A-1")


@pytest.mark.parametrize("api", ["chat", pytest.param("responses", marks=pytest.mark.slow)])
async def test_a_step_leads_to_what_the_model_was_sent(shop, open_as, api):
    received = []

    def fail_once(conversation):
        received.append(conversation.body)
        return Reply(status=500) if len(received) == 1 else "It is a teapot."

    photo = {"type": "image", "url": "data:image/png;base64," + "A" * 4000}
    run_id = await shop.start(
        LOOK_UP, fail_once, agent=api, input=f"{MARKUP} {api}", attachments=[photo]
    )
    await shop.result(run_id)

    page = await open_as("auditor", shop.address("/run", run_id), viewport=PHONE)
    await page.get_by_role("link", name="Request of step 2").last.click()
    await expect(page.get_by_role("region", name="Instructions")).to_contain_text("Be brief.")
    await expect(page.get_by_role("region", name="Settings")).to_contain_text('"scripted"')
    messages = page.get_by_role("region", name="Messages")
    for text in ("<img src=x", "U+202E", "Stoneware teapot", "characters are in the download"):
        await expect(messages).to_contain_text(text)
    await expect(messages.locator("img")).to_have_count(0)
    await page.get_by_role("region", name="Tools").get_by_text("get_order", exact=True).click()
    await expect(page.get_by_text("Look up one order.")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    await page.get_by_role("link", name="Attempt 1: scripted, failed").click()
    await expect(page.get_by_role("link", name="Attempt 2: scripted, answered")).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download JSON").click()
    assert json.loads((await (await download.value).path()).read_bytes()) == received[0]

    await page.get_by_role("link", name="Step 1").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Request of step 1")
    await expect(messages).not_to_contain_text("Stoneware teapot")


async def test_what_may_not_or_cannot_be_shown_is_refused_with_its_cause(
    shop, console, monkeypatch
):
    monkeypatch.setattr(sent_request, "MOST_MESSAGES", 1)
    run_id = await shop.start(LOOK_UP, "Done.", agent="chat")
    await shop.result(run_id)

    async def get(browser, **query):
        response = await browser.get(shop.address("/request", run_id, **query))
        return response.status_code, response.text

    async with logged_in(console, "outsider") as outsider, logged_in(console, "auditor") as auditor:
        for query in ({}, {"download": "1"}):
            status, text = await get(outsider, step="1", **query)
            assert status == 404 and "no such run" in text and "Be brief" not in text
        assert "The 2 earlier messages" in (await get(auditor, step="2"))[1]
        for query, cause in [
            ({"step": "3", "download": "1"}, "no step 3: they go from 1 to 2"),
            ({"step": "1", "attempt": "2"}, "no attempt 2"),
            ({"step": "-1"}, "no such step"),
            ({"step": "9" * 5000}, "no such step"),
        ]:
            status, text = await get(auditor, **query)
            assert status == 404 and cause in text

        await shop.client.erase(run_id=run_id, tenant=shop.tenant, by="legal", wait=PATIENCE)
        status, text = await get(auditor, step="1")
        assert status == 404 and "erased or purged" in text


async def test_only_an_approver_gets_instructions_that_may_quote_the_context(shop, console):
    run_id = await shop.start("Done.", agent="personal", context={"name": "Ada Byron"})
    await shop.result(run_id)

    async with logged_in(console, "auditor") as viewer, logged_in(console, "finance") as approver:
        for query in ({}, {"download": "1"}):
            address = shop.address("/request", run_id, **query)
            assert "Serve Ada Byron." in (await approver.get(address)).text
            withheld = (await viewer.get(address)).text
            assert "Ada Byron" not in withheld and "are withheld" in withheld
