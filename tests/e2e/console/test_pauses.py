"""The stop button in a browser, on a worker that takes only signed commands."""

import pytest
from playwright.async_api import expect

from runkeel.testing import Call
from tests.e2e.console.helpers import PHONE, button, logged_in, token_of
from tests.support.workers import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

REASON = "It shows <b>other</b> people's orders \N{WARNING SIGN}\N{VARIATION SELECTOR-16}"


async def test_a_tool_is_paused_and_resumed_and_both_are_on_the_record(shop, open_as):
    page = await open_as("finance", viewport=PHONE)
    await page.get_by_role("link", name="Operations").click()
    await page.get_by_label("Name").fill("get_ordr")
    await page.get_by_label("Why").fill(REASON)
    await button(page, "Pause").click()
    await expect(page.locator("#told")).to_contain_text("no worker has had a tool 'get_ordr'")
    await page.get_by_label("Name").fill("get_order")
    await button(page, "Pause").click()
    card = page.get_by_role("region", name=f"The tool get_order for the tenant {shop.tenant}")
    await expect(card).to_contain_text(REASON)

    run_id = await shop.start(Call("get_order", order_id="A-1"), "Found.")
    await expect(card).to_contain_text("1 run waits for it")
    assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    viewer = await open_as("auditor", shop.address("/run", run_id))
    await expect(viewer.locator("#story")).to_contain_text("Waits for the pause of the tool")
    await viewer.locator("#paused").get_by_role("link").click()
    await expect(viewer.locator("#in-force")).to_contain_text("Paused by finance")
    await expect(viewer.locator("main").get_by_role("button")).to_have_count(0)

    # The note outlives an update of the list, and the end of the login.
    await card.get_by_label("Note").fill("Mended")
    by_a_colleague = {"by": "legal", "tenant": shop.tenant, "wait": PATIENCE}
    another = await shop.client.pause(tool="refund", **by_a_colleague)
    await expect(page.locator("#in-force")).to_contain_text("Paused by legal")
    await expect(card.get_by_label("Note")).to_be_focused()
    await shop.client.resume(another, **by_a_colleague)
    await expect(page.locator("#in-force")).not_to_contain_text("Paused by legal")
    await page.context.clear_cookies()
    await button(card, "Resume").click()
    await page.get_by_label("Token").fill(token_of("finance"))
    await button(page, "Log in").click()
    await expect(page.locator("#told")).to_contain_text("Nothing was sent")
    await button(card, "Resume").click()
    await expect(page.get_by_text("Nothing is paused")).to_be_visible()
    await expect(viewer.locator("#history")).to_contain_text("Resumed by finance")
    await expect(viewer.locator("#history")).to_contain_text("Mended")
    assert (await shop.result(run_id)).output == "Found."


async def test_only_an_approver_of_a_pauses_tenants_begins_or_ends_it(shop, console):
    own = {"kind": "everything", "pause_id": "own", "tenant": shop.tenant}
    of_all = {"kind": "tool", "name": "send_parcel", "pause_id": "wide"}
    async with (
        logged_in(console, "operator") as operator,
        logged_in(console, "finance") as finance,
        logged_in(console, "auditor") as auditor,
        logged_in(console, "outsider") as outsider,
    ):
        assert (await operator.submit("/pause", **of_all)).status_code == 303
        assert (await finance.submit("/pause", **own)).status_code == 303
        for user, fields in [(auditor, own), (outsider, own), (finance, of_all)]:
            for path in ("/pause", "/resume"):
                assert (await user.submit(path, **fields)).status_code == 403

        seen_from_outside = (await outsider.get("/pauses")).text
        assert shop.tenant not in seen_from_outside
        assert len(await shop.client.pauses(tenant=shop.tenant)) == 2
        for fields in (own, of_all):
            assert (await operator.submit("/resume", **fields)).status_code == 303
    assert await shop.client.pauses(tenant="*") == []


async def test_a_form_that_is_incomplete_or_stale_pauses_nothing_and_is_kept(shop, console):
    fields = {"kind": "tool", "pause_id": "p", "tenant": shop.tenant, "reason": "It pays twice"}
    async with logged_in(console, "finance") as finance:
        unnamed = await finance.submit("/pause", **fields)
        stale = await finance.post("/pause", data=fields | {"name": "refund", "csrf": "old"})
    assert "Nothing was paused" in unnamed.text and "Nothing was sent" in stale.text
    assert all('value="It pays twice"' in page.text for page in (unnamed, stale))
    assert await shop.client.pauses(tenant=shop.tenant) == []


async def test_a_pause_over_all_tenants_tells_one_tenant_nothing_of_another(shop, console):
    over_all = {"by": "ops", "tenant": "*", "wait": PATIENCE}
    pause_id = await shop.client.pause(tool="get_order", reason="It leaks at globex", **over_all)
    run_id = await shop.start(Call("get_order", order_id="A-1"), "Found.")
    run_page = shop.address("/run", run_id)
    async with (
        logged_in(console, "operator") as operator,
        logged_in(console, "finance") as finance,
        logged_in(console, "outsider") as outsider,
    ):

        async def waits_for_it():
            return "Waits for the pause" in (await finance.get(run_page)).text

        await eventually(waits_for_it)
        for path in (run_page, "/pauses"):
            assert "globex" in (await operator.get(path)).text
            assert "globex" not in (await finance.get(path)).text
        assert "Only a user of all tenants can resume it" in (await finance.get("/pauses")).text
        for path in ("/", "/pauses"):
            assert "get_order" not in (await outsider.get(path)).text
        as_their_own = await finance.submit("/resume", tenant=shop.tenant, pause_id=pause_id)
        assert as_their_own.status_code == 422

        await shop.client.resume(pause_id, reason="globex has been told", **over_all)
        pause_id = await shop.client.pause(reason="globex again", **over_all)
        await shop.client.resume(pause_id, reason="globex at last", **over_all)
        history = (await finance.get("/pauses")).text
        assert "Resumed by <bdi>ops" in history and "globex" not in history
