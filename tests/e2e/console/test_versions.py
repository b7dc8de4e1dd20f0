"""The pages that compare versions, and a what-if with its original, in headless Chromium."""

import pytest
from playwright.async_api import expect

from runkeel.testing import Call, Reply
from tests.e2e.console.helpers import DESKTOP, PHONE, REFUND, button, logged_in

pytestmark = pytest.mark.asyncio(loop_scope="module")

A_CENT = {"input_tokens": 900, "output_tokens": 100}


async def test_versions_are_compared_and_only_for_their_own_tenant(shop, open_as):
    old, new = ({"agent": "greeter", "agent_version": version} for version in ("v1", "v2"))
    await shop.result(await shop.start(Reply(text="Hello.", **A_CENT), **old))
    await shop.start_until_waiting(REFUND, **old)
    refunding = Reply(calls=[REFUND], **A_CENT)
    giving_up = Reply(calls=[Call("give_up", reason="I may not")], **A_CENT)
    wait = await shop.start_until_waiting(refunding, giving_up, **new)
    await shop.client.reject(wait.run_id, wait.id, by="finance", tenant=shop.tenant)
    await shop.result(wait.run_id)

    tried = await shop.client.what_if(wait.run_id, step=2, agent_version="v2", tenant=shop.tenant)
    assert (await shop.result(tried)).status == "failed"

    page = await open_as("auditor", "/versions")
    rows = page.get_by_role("region", name="greeter").locator("tbody tr")
    await expect(rows.locator("th")).to_have_text(["v1 Default", "v2 10% of new runs"])
    await expect(rows.first.locator("td")).to_have_text(
        ["1", "0.0% 0 of 1", "1.0", "$0.01", "\N{EN DASH}", "1"]
    )
    await expect(rows.last.locator("td")).to_have_text(
        ["1", "100.0% 1 of 1", "2.0", "$0.02", "100.0% 1 of 1", "0"]
    )

    await page.get_by_role("link", name="v2").click()
    await expect(page.locator("#runs tbody tr")).to_contain_text(["a what-if", wait.run_id])
    await page.go_back()
    await rows.last.get_by_role("link", name="1 of 1").click()
    await expect(page.locator("#runs tbody tr")).to_contain_text([wait.run_id])
    await expect(page.locator("#runs tbody tr")).to_have_count(1)

    outsiders = await open_as("outsider", "/versions")
    await expect(outsiders.get_by_text("No run with a version")).to_be_visible()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
async def test_a_what_if_is_started_from_a_runs_page_and_read_beside_it(shop, open_as, viewport):
    amounts = iter([14900, 500])

    def refund(conversation):
        return Call("refund", order_id="A-1", cents=next(amounts), note="<b>Sorry</b>")

    look = Call("get_order", order_id="A-1")
    wait = await shop.start_until_waiting(look, refund, agent="greeter", agent_version="v1")
    await shop.client.approve(wait.run_id, wait.id, by="finance", tenant=shop.tenant)
    await shop.result(wait.run_id)

    page = await open_as("finance", shop.address("/run", wait.run_id), viewport=viewport)
    await page.get_by_role("link", name="Try it from a step").click()
    await page.get_by_label("From").select_option(label="Step 2, which called refund")
    await page.get_by_label("Version").select_option(label="greeter@v2")
    await button(page, "Try it as a dry run").click()

    await expect(page.get_by_role("heading", level=1)).to_have_text("What if, from step 2")
    tried = page.get_by_role("region", name="What if")
    await expect(tried).to_contain_text("Completed")
    await expect(tried).to_contain_text("greeter@v2")
    await expect(page.get_by_text("They first differ in step 2: other arguments.")).to_be_visible()
    sides = page.get_by_role("region", name="Step 2").locator(".side")
    await expect(sides).to_contain_text(["refund approved by finance", "refund: simulated"])
    await expect(sides).to_contain_text(['"cents": 14900', '"cents": 500, "note": "<b>Sorry</b>"'])
    left, right = [await side.bounding_box() for side in await sides.all()]
    assert (left["y"] == right["y"]) == (viewport is DESKTOP)
    assert await page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]

    await page.get_by_role("link", name="Try another").click()
    await expect(page.get_by_label("From")).to_have_value("2")
    await expect(page.locator("#earlier li")).to_contain_text(["greeter@v2"])


async def test_only_an_approver_of_its_tenant_starts_a_what_if_and_a_refusal_says_why(
    shop, console
):
    run_id = await shop.start("Hello.")
    await shop.result(run_id)
    form, tried = shop.address("/whatif", run_id), shop.address("/compare", "tried")
    fields = {"step": "1", "new_run_id": "tried"}

    async with logged_in(console, "finance") as finance:
        refused = await finance.submit(form, **fields | {"step": "2"})
        assert (refused.status_code, "the last to go on from is 1" in refused.text) == (422, True)
        assert (await finance.submit(form, **fields | {"step": "x"})).status_code == 400
        for _ in range(2):
            assert (await finance.submit(form, **fields)).headers["location"] == tried
        assert (await finance.get(shop.address("/compare", run_id))).status_code == 404
        assert (await finance.get(shop.address("/whatif", "tried"))).headers["location"] == form
    async with logged_in(console, "auditor") as auditor:
        assert (await auditor.get(tried)).status_code == 200
        assert "only an approver can start one" in (await auditor.get(form)).text
        assert (await auditor.submit(form, **fields)).status_code == 403
    async with logged_in(console, "outsider") as outsider:
        for answer in (outsider.get(tried), outsider.get(form), outsider.submit(form, **fields)):
            assert (await answer).status_code == 404
