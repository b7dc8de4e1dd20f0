"""The `support` example's chat page, in headless Chromium."""

import base64
import re
import signal
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price
from playwright.async_api import expect

from runkeel import Client
from runkeel.core.entries import ModelCallReserved
from runkeel.serving import bind, serving
from runkeel.store import journal, runs
from runkeel.testing import ScriptedModel
from runkeel_examples import model_name, support_script
from runkeel_examples.support_app import build_app
from tests.support.cli import Cli
from tests.support.databases import migrate
from tests.support.forks import ForkedWorker

pytestmark = pytest.mark.asyncio(loop_scope="module")

PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True}
MARKUP = "<img src=x class=planted><script>alert(1)</script>" + "w" * 100
PIXEL = base64.b64decode("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=")
REFUND = "Refund my broken teapot."
ASKING = "I am sorry about the {} teapot. I will ask a colleague to approve a refund."


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The application, started as the docs say."""
    database = tmp_path_factory.mktemp("support") / "runkeel.db"
    with Cli().terminal("demo", "support", "--web", f"--keep={database}") as terminal:
        terminal.expect("Ctrl-C")
        chat, console = re.findall(r"http://127\.0\.0\.1:\S+", terminal.screen)
        yield SimpleNamespace(chat=chat, console=console, database_url=f"sqlite:///{database}")
        terminal.process.send_signal(signal.SIGINT)
        terminal.end()
        assert "Traceback" not in terminal.screen


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def bubbles(page):
    return page.locator(".message")


def waiting(page):
    return page.get_by_text("Waiting for approval")


async def log_in(page, name):
    await page.goto("/")
    await button(page, name).click()
    await expect(page.get_by_text(f"How can we help, {name}?")).to_be_visible()
    return page


async def say(page, text):
    await page.get_by_label("Message", exact=True).fill(text)
    await button(page, "Send").click()


async def effects_of(demo, customer):
    """Return the outcome of each refund in a customer's runs, oldest first."""
    async with Client(database_url=demo.database_url) as client:
        listed = await client.runs(requested_by=customer)
        results = [await client.result(run.run_id) for run in reversed(listed.items)]
    return [effect.outcome for result in results for effect in result.effects]


async def test_a_refund_waits_across_a_reload_and_goes_on_when_the_staff_approve(demo, new_page):
    page = await log_in(await new_page(demo.chat), "Ann")
    await button(page, REFUND).click()
    await expect(waiting(page)).to_be_visible()
    await page.reload()
    await expect(waiting(page)).to_be_visible()
    await expect(bubbles(page)).to_have_text([REFUND, ASKING.format("stoneware")])

    console = await new_page(demo.console)
    await console.goto(demo.console)
    await expect(console.locator("#wait")).to_contain_text("Refund 49 euros for the stoneware")
    await button(console, "Approve").click()
    await expect(bubbles(page).last).to_contain_text("within three working days.")
    await expect(bubbles(page)).to_have_count(3)
    await expect(waiting(page)).to_be_hidden()
    assert await effects_of(demo, "ann") == ["done"]


@pytest.mark.slow
async def test_never_mind_withdraws_the_refund_and_so_does_the_button(demo, new_page):
    page = await log_in(await new_page(demo.chat), "Bob")
    await say(page, REFUND)
    await expect(waiting(page)).to_be_visible()
    await say(page, "Never mind, do not refund.")
    await expect(bubbles(page).last).to_contain_text("your order stays as it is.")
    await expect(waiting(page)).to_be_hidden()

    await say(page, REFUND)
    await button(page, "Withdraw the request").click()
    await expect(waiting(page)).to_be_hidden()
    await expect(bubbles(page)).to_have_count(6)
    assert "done" not in await effects_of(demo, "bob")
    assert Cli(database_url=demo.database_url).apart("approvals", "--json").json == []


@pytest.mark.slow
async def test_on_a_phone_a_photo_is_sent_and_markup_stays_text(demo, new_page):
    page = await log_in(await new_page(demo.chat, **PHONE), "Ann")
    photo = {"name": "teapot.gif", "mimeType": "image/gif", "buffer": PIXEL}
    await page.locator("#photo").set_input_files(photo)
    await say(page, MARKUP)
    await expect(bubbles(page).last).to_contain_text("Thank you for the photo, Ann.")
    await expect(page.get_by_alt_text("Your photo")).to_be_visible()
    await page.reload()
    await expect(bubbles(page).first).to_have_text(f"{MARKUP}Photo attached")
    await expect(page.locator(".planted")).to_have_count(0)
    for scrolling in ("html", "#scroller"):
        assert await page.locator(scrolling).evaluate("e => e.scrollWidth <= e.clientWidth")


async def first_reservation(client, run):
    async with client._connections.read("the test") as connection:
        row = await runs.find(connection, run.tenant, run.run_id)
        entries = await journal.read(connection, row.id)
    return next(entry for entry in entries if isinstance(entry, ModelCallReserved))


def price_of(call):
    usage = Usage(input_tokens=call.input_tokens, output_tokens=call.output_tokens)
    return calc_price(usage, model_name(), provider_id="openai").total_price


async def test_after_a_worker_is_killed_in_mid_reply_the_page_has_exactly_the_final_text(
    new_page, postgres_url, nats, namespace
):
    def script(conversation):
        reply = support_script.script(conversation)
        if len(model.requests) == 1:
            return replace(reply, text="Good morning, and welcome.", pause_after=12)
        return reply

    model = ScriptedModel(script)
    urls = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    await migrate(postgres_url, namespace)
    app = build_app(with_worker=False, **urls)
    with model.serve() as model_url, bind("127.0.0.1", 0, "") as listener:
        worker = ForkedWorker(
            "runkeel_examples.support", model_url=model_url, lease_seconds=2, **urls
        )
        async with app.router.lifespan_context(app), serving(app, listener):
            page = await new_page(f"http://127.0.0.1:{listener.getsockname()[1]}")
            with worker:
                await say(await log_in(page, "Ann"), "Hello")
                await expect(bubbles(page)).to_have_text(["Hello", "Good morning"])
            with worker:
                async with Client(**urls) as client:
                    [run] = (await client.runs()).items
                    result = await client.result(run.run_id)
                    reserved = await first_reservation(client, run)
                assert result.output.startswith("Hello, Ann.")
                await expect(bubbles(page)).to_have_text(["Hello", result.output])

    # No bill comes for the call that was cut off, so it is charged its reservation, which is more.
    lost, whole = model.bills
    assert (lost.is_whole, whole.is_whole, result.usage.estimated) == (False, True, True)
    assert Decimal(result.usage.cost_usd) == price_of(reserved) + price_of(whole)
    assert price_of(lost) <= price_of(reserved)
