"""Working through many waits: search, filters, Next, votes and choices."""

import json

import pytest
from playwright.async_api import expect

from runkeel.testing import Call
from runkeel_console import inbox_list
from runkeel_console.pages import inbox
from tests.e2e.console.helpers import button

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


def refund_of(order):
    return Call("refund", order_id=order, cents=100)


async def find(page, words="", **filters):
    await page.get_by_role("searchbox").fill(words)
    for name in ("Show", "Kind"):
        await page.get_by_label(name, exact=True).select_option(filters.get(name.lower(), ""))
    async with page.expect_navigation():
        await button(page, "Find").click()


async def test_the_inbox_is_searched_and_filtered(shop, open_as, monkeypatch):
    await shop.start_until_waiting(refund_of("Zoë-1"))
    await shop.start_until_waiting(refund_of("Zoë-2"), requested_by="finance")
    await shop.start_until_waiting(Call("close_account", details={"owner": "100%"}))
    await shop.start_until_waiting(Call("ask", question="Which size?"))
    page = await open_as("finance")
    rows = page.locator("#queue .brief")

    await find(page, "refund ZOE")
    await expect(rows).to_contain_text(["Zoë-1", "Zoë-2"])
    await expect(rows).to_have_count(2)
    await find(page, show="mine")
    await expect(rows).to_have_text(["Refund $1.00 of order Zoë-1", "Which size?"])
    await find(page, kind="question")
    await expect(rows).to_have_text(["Which size?"])

    monkeypatch.setattr(inbox_list, "MAX_WAITS_SEARCHED", 2)
    await find(page, "%")
    await expect(page.locator("#queue")).to_contain_text("None of the older ones matches")
    await page.get_by_role("link", name="Newer").click()
    await expect(rows).to_have_count(1)
    await expect(page.locator("#wait")).to_contain_text("100%")


async def test_next_goes_on_from_where_you_are_past_what_you_cannot_decide(
    shop, open_as, monkeypatch
):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    await shop.start_until_waiting(refund_of("first"))
    second = await shop.start_until_waiting(refund_of("second"))
    await shop.start_until_waiting(Call("close_account", details={}))
    await shop.start_until_waiting(refund_of("their own"), requested_by="finance")
    await shop.start_until_waiting(refund_of("last"))
    page = await open_as("finance", shop.address("/wait", second.id))

    for order in ("second", "last", "first"):
        await expect(page.locator("#queue [aria-current]")).to_contain_text(f"order {order}")
        await button(page, "Approve").click()
        await expect(page.locator("#standing")).to_contain_text("Your decision took effect")
        await page.get_by_role("link", name="Next").click()
    await expect(page.get_by_text("Nothing else needs you")).to_be_visible()


async def test_a_colleagues_yes_appears_in_the_list_and_keeps_what_is_being_typed(shop, open_as):
    wait = await shop.start_until_waiting(Call("write_off", cents=500))
    page = await open_as("finance")
    await page.get_by_label("Comment").fill("half a thought")
    await shop.client.approve(wait.run_id, wait.id, by="legal", comment="Fine", tenant=shop.tenant)
    await expect(page.locator("#queue")).to_contain_text("1 of 2 yeses: legal")
    await expect(page.locator("#facts")).to_contain_text("Fine")
    await button(page, "Approve").click()
    await expect(page.locator("#standing")).to_contain_text("Approved by legal and finance")
    await expect(page.locator("#standing")).to_contain_text("half a thought")


async def test_choices_are_offered_however_the_schema_spells_them(shop, open_as):
    speeds = [{"const": 1, "title": "Next day"}, {"const": 5, "title": "Within a week"}]
    schema = {
        "$defs": {"Size": {"enum": ["small", "large"]}},
        "properties": {
            "size": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
            "days": {"oneOf": speeds},
            "extras": {"type": "array", "items": {"enum": ["card", "ribbon", "box"]}},
            "colour": {"anyOf": [{"enum": ["red"]}, {"type": "string"}]},
        },
        "required": ["size", "days"],
    }
    wait = await shop.start_until_waiting(Call("ask", question="Which?", schema=schema))
    page = await open_as("finance")
    for choice in ("large", "card", "box"):
        await page.get_by_label(choice, exact=True).check()
    await page.get_by_label("If something else").fill("teal")
    await button(page, "Send the answer").click()
    await expect(page.get_by_role("alert")).to_contain_text("days: required")
    await page.get_by_label("Next day").check()
    await button(page, "Send the answer").click()
    answer = json.loads((await shop.result(wait.run_id)).output)
    assert answer == {"size": "large", "days": 1, "extras": ["card", "box"], "colour": "teal"}
