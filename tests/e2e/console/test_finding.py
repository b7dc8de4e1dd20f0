"""Finding a run, reading its page, and following a conversation, in a browser."""

import asyncio
import base64
import threading
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect
from sqlalchemy import update

from runkeel.store import tables
from runkeel.testing import Call, Reply
from runkeel_console.pages import conversations, live_reply, run_list
from tests.e2e.console.helpers import PHONE, REFUND, button, logged_in, png, write_users
from tests.support.workers import PATIENCE

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def finish(shop, input, *replies, **options):
    run_id = await shop.start(*(replies or ["Done."]), input=input, **options)
    await shop.result(run_id)
    return run_id


async def search_for(page, words):
    await page.get_by_label("Search", exact=True).fill(words)
    async with page.expect_navigation():
        await page.keyboard.press("Enter")


async def apply_filters(page, fields):
    await page.locator("summary", has_text="Filters").click()
    for label, text in fields.items():
        await page.get_by_label(label, exact=True).fill(text)
    async with page.expect_navigation():
        await button(page, "Apply").click()


async def test_a_run_is_found_by_its_words_until_it_is_erased(shop, open_as, monkeypatch):
    monkeypatch.setattr(run_list, "PAGE_SIZE", 2)
    teapot, lamp, pan = "My <b>théière</b> is broken ❤\ufe0f", "Broken lamp", "A broken pan"
    for input, run_id in ((teapot, "first"), (lamp, "second"), ("Hello", "third"), (pan, "last")):
        await finish(shop, input, run_id=run_id)
    await shop.client.run("support", lamp, tenant="elsewhere", timeout=PATIENCE)
    page = await open_as("auditor", "/runs")
    rows = page.locator(".asked")
    await expect(rows).to_have_text([pan, "Hello"])

    await search_for(page, "BROKEN")
    await expect(rows).to_have_text([pan, lamp])
    await page.get_by_role("link", name="Older").click()
    await expect(rows).to_have_text([teapot])
    await search_for(page, "third")
    await expect(rows).to_have_text(["Hello"])
    await search_for(page, "theiere ❤\ufe0f")
    await expect(rows).to_have_text([teapot])
    await expect(page.get_by_label("Search", exact=True)).to_have_value("theiere ❤\ufe0f")

    await shop.client.erase(run_id="first", tenant=shop.tenant, by="legal", wait=PATIENCE)
    await page.reload()
    await expect(page.get_by_text("No runs match")).to_be_visible()
    await search_for(page, "first")
    await expect(page.locator("tbody")).to_contain_text("Erased")


@pytest.mark.slow
async def test_filters_narrow_the_list_and_are_removed_one_at_a_time(shop, open_as):
    await finish(shop, "morning", run_id="09", session_id="Zoë, R&D", metadata={"via": "web"})
    await finish(shop, "noon", run_id="12", batch="june", metadata={"via": "web"})
    await finish(shop, "evening", run_id="18", batch="june", metadata={"via": "mail"})
    runs = tables.runs.c
    async with shop.db.transaction() as connection:
        for hour, version in (("09", "v1"), ("12", "v1"), ("18", "v2")):
            at = timedelta(days=1, hours=int(hour), minutes=30) // timedelta(microseconds=1)
            its_row = update(tables.runs).where(runs.tenant == shop.tenant, runs.run_id == hour)
            await connection.execute(
                its_row.values(created_at=at, finished_at=at + 1, agent_version=version)
            )
    page = await open_as("auditor", "/runs", viewport=PHONE)
    rows = page.locator(".asked")

    times = {"From (UTC)": "1970-01-02T09:30", "To (UTC)": "1970-01-02T18:30"}
    await apply_filters(page, times)
    await expect(rows).to_have_text(["noon", "morning"])
    await apply_filters(page, {"Batch": "june"})
    await expect(rows).to_have_text(["noon"])
    await page.get_by_role("link", name="To: 1970-01-02 18:30 UTC").click()
    await expect(rows).to_have_text(["evening", "noon"])
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for fields, expected in (
        ({"Batch": "", "Metadata": "via=web"}, ["noon", "morning"]),
        ({"Session": "Zoë, R&D"}, ["morning"]),
        ({"Session": "", "Metadata": "", "Version": "v2"}, ["evening"]),
    ):
        await apply_filters(page, fields)
        await expect(rows).to_have_text(expected)

    # A link may give a time more exactly than a person can type it, and a search keeps it.
    exact = {"ended_from": "1970-01-02T12:30:00.000001Z", "to": "1970-01-02T18:29:59.5Z"}
    await page.goto(f"/runs?{urlencode(exact)}")
    await search_for(page, "noon")
    await expect(rows).to_have_text(["noon"])
    await expect(page.locator(".chip")).to_have_count(2)


async def test_a_runs_page_tells_its_effects_and_children_apart(shop, open_as):
    tasks = ["Look up order B-1.", "Look up order B-2."]
    shop.scripts |= {task: ["Found."] for task in tasks}
    run_id = await finish(
        shop,
        "Write the reports",
        Call("write_plan", items=["Write"]),
        *(Call("clerk", task=task) for task in tasks),
        Reply(calls=[Call("write_file", path=path, content="x") for path in ("a.md", "b.md")]),
        Call("judge_item", number=1, status="done", judgement="Written."),
        "Both are written.",
        agent="planner",
    )
    page = await open_as("auditor", shop.address("/run", run_id), viewport=PHONE)

    def items_of(title):
        heading = page.get_by_role("heading", name=title)
        return page.locator("section", has=heading).get_by_role("listitem")

    await expect(items_of("Children")).to_contain_text(tasks)
    await expect(items_of("Effects")).to_contain_text(["path: a.md", "path: b.md"])
    headings = [
        page.get_by_role("heading", name=name) for name in ("Output", "Effects", "Timeline")
    ]
    tops = [(await heading.bounding_box())["y"] for heading in headings]
    assert tops == sorted(tops) and tops[0] < PHONE["height"]
    requested_at = (await shop.client.get(run_id, tenant=shop.tenant)).created_at
    await expect(page.locator(".day").first).to_contain_text(
        f"{requested_at.day} {requested_at:%B %Y}"
    )
    await items_of("Effects").last.get_by_role("link").click()
    await expect(page.locator(":target")).to_contain_text('"b.md"')


@pytest.mark.slow
async def test_attachments_are_shown_and_only_pictures_are_opened(shop, open_as, console):
    photo = await shop.client.upload(png(40, 30), filename="teapot.png", tenant=shop.tenant)
    drawing = base64.b64encode(b"<svg xmlns='http://www.w3.org/2000/svg'/>").decode()
    attachments = [
        {"type": "image", "url": photo},
        {"type": "image", "url": f"data:image/svg+xml;base64,{drawing}", "filename": "<i>.svg"},
        {"type": "image", "url": "https://example.com/box.png"},
    ]
    wait = await shop.start_until_waiting(REFUND, attachments=attachments, session_id="chat")
    page = await open_as("finance", shop.address("/wait", wait.id))
    listed = page.get_by_role("list", name="Attachments")
    for address in (None, shop.address("/session", "chat"), shop.address("/run", wait.run_id)):
        if address:
            await page.goto(address)
        await expect(listed.get_by_role("listitem")).to_contain_text(
            ["teapot.png", "<i>.svg", "https://example.com/box.png"]
        )
    await listed.scroll_into_view_if_needed()
    await expect(listed.locator("img")).to_have_js_property("naturalWidth", 40)
    await expect(listed.get_by_role("link")).to_have_count(2)
    async with page.expect_download() as download:
        await listed.get_by_role("link", name="<i>.svg").click()
    assert (await (await download.value).path()).read_bytes().startswith(b"<svg")

    async with logged_in(console, "outsider") as browser:
        for address in (
            shop.address("/attachment", wait.run_id, number="1"),
            shop.address("/reply", wait.run_id),
            shop.address("/session", "chat"),
        ):
            assert (await browser.get(address)).status_code == 404
        assert "No conversations" in (await browser.get(f"/sessions?tenant={shop.tenant}")).text


async def test_a_conversation_has_its_turns_in_order(shop, open_as, monkeypatch):
    monkeypatch.setattr(conversations, "TURNS_ON_A_PAGE", 2)
    script = ["Answer 1", "Answer 2", REFUND]  # A session's replies are counted across its turns.
    for number in (1, 2):
        await finish(shop, f"Question {number}", *script, session_id="chat")
    await shop.start_until_waiting(*script, input="A refund, please", session_id="chat")
    page = await open_as("auditor", "/runs")
    await page.get_by_role("link", name="Conversations").click()
    await page.get_by_role("link", name="A refund, please").click()

    said = page.locator(".said:visible > .text")
    await expect(said).to_have_text(["Question 2", "Answer 2", "A refund, please"])
    await expect(page.get_by_text("Refund $149.00 of order A-1")).to_be_visible()
    await page.get_by_role("link", name="Earlier turns").click()
    await expect(said).to_have_text(["Question 1", "Answer 1"])


def slow_reply(text, **options):
    """Return a reply that falls silent part of the way, and the event that lets it go on."""
    resume = threading.Event()
    return Reply(text=text, chunk_chars=1, resume=resume, **options), resume


async def test_a_reply_is_shown_as_it_is_written_and_then_from_the_record(shop, open_as):
    look, go_on = slow_reply(
        "Let me look.", pause_after=7, calls=[Call("get_order", order_id="A-1")]
    )
    answer, finish_it = slow_reply("It <b>ships</b> today.", pause_after=15)
    streaming = {"session_id": "chat", "stream": True, "reply_to": shop.tenant}
    await finish(shop, "Hello", "Good day.", session_id="chat")
    page = await open_as("auditor", shop.address("/session", "chat"))
    said = page.locator(".said:visible > .text")
    before = ["Hello", "Good day.", "Where is it?"]

    async with page.expect_response(lambda response: "/reply?" in response.url):
        await shop.start("Good day.", look, answer, input="Where is it?", **streaming)
    go_on.set()
    await expect(said).to_have_text([*before, "Let me look.", "It <b>ships</b>"])
    finish_it.set()
    await expect(said).to_have_text([*before, "Let me look.", "It <b>ships</b> today."])
    await expect(page.locator("[data-reply]")).to_have_count(0)


async def test_a_stream_ends_when_its_reader_loses_the_tenant(shop, console, users, monkeypatch):
    monkeypatch.setattr(live_reply, "_CHECK_SECONDS", 0)
    wait = await shop.start_until_waiting(REFUND, stream=True, reply_to=shop.tenant)
    async with (
        logged_in(console, "auditor") as browser,
        browser.stream("GET", shop.address("/reply", wait.run_id)) as response,
        asyncio.timeout(PATIENCE),
    ):
        lines = response.aiter_lines()
        assert await anext(lines) == 'data: {"step": 0, "text": ""}'
        write_users(users, auditor=("viewer", ["another"]))
        assert {line async for line in lines} <= {"", ":"}
