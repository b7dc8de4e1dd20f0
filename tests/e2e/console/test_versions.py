"""The page that compares versions, in headless Chromium."""

import pytest
from playwright.async_api import expect

from runkeel.testing import Call, Reply
from tests.e2e.console.helpers import REFUND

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
    await expect(page.locator("#runs tbody tr")).to_contain_text([wait.run_id])
    await expect(page.locator("#runs tbody tr")).to_have_count(1)

    outsiders = await open_as("outsider", "/versions")
    await expect(outsiders.get_by_text("No run with a version")).to_be_visible()
