"""The console's figures agree with the command line and with each other, and lead to their runs."""

import asyncio
import json
import tempfile
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.async_api import expect

from runkeel.core.times import SECOND
from runkeel.testing import Call, Reply
from runkeel_console import navigation
from runkeel_console.pages import batches, spend
from tests.e2e.console.helpers import PHONE, REFUND, Shop, button, write_users
from tests.support.forks import Command
from tests.support.workers import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

_folder = tempfile.TemporaryDirectory()
FOLDER = Path(_folder.name)
AGENTS = "tests.e2e.console.figure_agents"
WORKER_SETTINGS = {"env": {"TEST_FOLDER": str(FOLDER)}}

CENT = {"input_tokens": 300, "output_tokens": 700}
DONE = Reply(text="Done.", **CENT)
GIVE_UP = Reply(calls=[Call("give_up", reason="no")], **CENT)
HOUR = 3600 * SECOND


@pytest.fixture
def rival(fleet):
    """Another tenant, of which the users of `shop` must see nothing."""
    return Shop(fleet.client, fleet.db, fleet.scripts)


def calling(tool, **arguments):
    return Reply(calls=[Call(tool, **arguments)], **CENT)


def set_budget(shop, **limits):
    draft = FOLDER / "draft"
    draft.write_text(json.dumps(limits))
    draft.replace(FOLDER / f"{shop.tenant}.json")


async def run(shop, *replies, **options):
    return await shop.result(await shop.start(*replies, **options))


async def runkeel(fleet, *words):
    done = await asyncio.to_thread(Command(words, fleet.worker.env).end)
    assert done.returncode == 0, done.stderr
    return done.stdout


def figure(page, label):
    return page.locator(".totals > div", has=page.get_by_text(label, exact=True)).locator("dd")


def row(page, section, name):
    return page.get_by_role("region", name=section).get_by_role("row").filter(has_text=name)


async def runs_behind(page, link):
    """Return the ids of the runs that a count leads to, having checked that it counts them."""
    number = int(await link.inner_text())
    await link.click()
    await expect(page.locator("#runs tbody tr")).to_have_count(number)
    ids = await page.locator("#runs a[href^='/run?']").evaluate_all(
        "links => links.map(link => new URL(link.href).searchParams.get('id'))"
    )
    await page.go_back()
    return set(ids)


async def test_the_overview_agrees_with_usage_and_leads_to_the_runs_that_it_counts(
    fleet, shop, rival, open_as, postgres
):
    ages = {"23h": 24 * HOUR - 600 * SECOND, "25h": 24 * HOUR + 60 * SECOND}
    ages |= {"6d": 168 * HOUR - 600 * SECOND, "8d": 168 * HOUR + 60 * SECOND}
    for run_id, age in ages.items():
        await run(shop, GIVE_UP, run_id=run_id)
        its_row = f"tenant = '{shop.tenant}' AND run_id = '{run_id}'"
        postgres.execute(
            f"UPDATE runkeel_runs SET finished_at = finished_at - {age} WHERE {its_row};"
            f"UPDATE runkeel_charges SET at = at - {age}"
            f" WHERE run = (SELECT id FROM runkeel_runs WHERE {its_row})",
            fleet.settings["database_url"],
        )
    shop.scripts["Look it up"] = [DONE]
    await run(shop, calling("clerk", task="Look it up"), DONE, run_id="parent")
    await run(rival, DONE)
    await rival.start_until_waiting(REFUND)

    page = await open_as("operator", f"/overview?tenant={shop.tenant}")
    await expect(figure(page, "Waiting for a person")).to_have_text("0")
    for title, since, cost, failed in (
        ("24 hours", "24h", "0.04", {"23h"}),
        ("7 days", "7d", "0.06", {"23h", "25h", "6d"}),
    ):
        await page.get_by_role("link", name=title).click()
        printed = await runkeel(fleet, "usage", "--json", "--since", since, "--tenant", shop.tenant)
        assert json.loads(printed)["total"]["cost_usd"] == cost
        await expect(figure(page, "Spent")).to_have_text(f"${cost}")
        charted = await page.locator("#figures td:last-child").all_text_contents()
        assert sum(Decimal(each.removeprefix("$")) for each in charted) == Decimal(cost)
        assert await runs_behind(page, figure(page, "Failed").get_by_role("link")) == failed

    ended = await runs_behind(page, figure(page, "Runs ended").get_by_role("link"))
    [child] = await runs_behind(page, row(page, "Agents", "clerk").get_by_role("link"))
    assert ended == {*failed, "parent", child}
    by_code = page.get_by_role("region", name="Failures").get_by_role("link")
    assert await runs_behind(page, by_code) == failed

    await page.goto(f"/overview?tenant={rival.tenant}")
    await figure(page, "Waiting for a person").get_by_role("link", name="1").click()
    await expect(page.locator("#queue li")).to_have_count(1)


@pytest.mark.slow
async def test_the_budget_shown_is_the_one_in_force_and_retry_waits_for_a_higher_one(
    fleet, shop, open_as
):
    set_budget(shop, budget_usd=200)
    await run(shop, DONE)
    overview = await open_as("finance", "/overview")
    budgets = overview.get_by_role("region", name="Budgets")
    await expect(budgets).to_contain_text("$199.99 left of $200.00")

    set_budget(shop, budget_usd="0.01")
    refused = await run(shop, DONE)
    assert refused.error.code == "tenant_budget"
    page = await open_as("finance", shop.address("/run", refused.run_id))
    await expect(page.get_by_text("the tenant's budget is no larger")).to_be_visible()
    await expect(button(page, "Retry")).to_have_count(0)
    await expect(budgets).to_contain_text("$0.00 left of $0.01")
    printed = await runkeel(fleet, "usage", "--budgets", "--json", "--tenant", shop.tenant)
    assert [(each["budget_usd"], each["left_usd"]) for each in json.loads(printed)] == [
        ("0.01", "0")
    ]

    set_budget(shop, budget_usd=3)
    await run(shop, DONE)
    await page.reload()
    await button(page, "Retry").click()
    await expect(page.locator("#name")).to_contain_text("Completed")
    await page.goto("/spend")
    await expect(row(page, "By tenant", shop.tenant)).to_contain_text("$2.97 left of $3.00")


async def test_a_retry_takes_a_higher_limit_is_linked_and_is_paid_for_once(shop, open_as):
    look = calling("get_order", order_id="A-1")
    await run(shop, look, look, DONE, run_id="first", limits={"max_steps": 2})
    page = await open_as("finance", shop.address("/run", "first"))
    await page.get_by_text("Retry with a higher limit").click()
    await expect(page.get_by_text("The agent allows at most 3.")).to_be_visible()
    await expect(page.get_by_label("New max_steps")).to_have_value("3")
    for typed, problem in (("many", "write a number"), ("2", "more than 2"), ("2.5", "max_steps")):
        await page.get_by_label("New max_steps").fill(typed)
        await button(page, "Retry").click()
        await expect(page.get_by_role("alert")).to_contain_text(problem)
        await expect(page.get_by_label("New max_steps")).to_have_value(typed)
    await page.get_by_label("New max_steps").fill("3")
    await button(page, "Retry").click()
    await expect(page.locator("#name")).to_contain_text("Completed")
    await expect(page.locator(".facts")).to_contain_text("Of that, since the retry$0.01")

    await page.locator(".facts").get_by_role("link", name="first").click()
    await expect(page.locator("#actions :is(button, summary)")).to_have_count(0)
    await page.locator(".notice", has_text="It went on as").get_by_role("link").click()
    await expect(page.locator("#name")).to_contain_text("Completed")
    await page.goto("/runs")
    await expect(page.locator("#runs tbody tr")).to_contain_text(["$0.01", "$0.02"])
    await expect(page.locator("#runs tbody tr")).to_contain_text(["a retry", "retried"])
    await page.goto("/overview")
    await expect(figure(page, "Spent")).to_have_text("$0.03")


@pytest.mark.slow
async def test_where_a_retry_cannot_work_the_page_says_why_and_offers_none(shop, open_as):
    looks = [calling("get_order", order_id=order) for order in "abc"]
    await run(shop, *looks, run_id="at-the-agents-limit")
    await run(shop, Reply(status=400), run_id="overtaken", session_id="chat")
    await run(shop, DONE, session_id="chat")
    page = await open_as("finance")
    for run_id, reason in (
        ("at-the-agents-limit", "max_steps is 3 for every run of support: raise it"),
        ("overtaken", "its session has gone on with a later run"),
    ):
        await page.goto(shop.address("/run", run_id))
        await expect(page.locator(".notice", has_text="A retry cannot")).to_contain_text(reason)
        await expect(page.locator("#actions :is(button, summary)")).to_have_count(0)


async def test_every_viewer_sees_that_a_cancel_waits_for_a_slow_write(fleet, shop, open_as):
    run_id = await shop.start(Call("post_ledger", entry=shop.tenant))
    await eventually((FOLDER / f"{shop.tenant}.began").exists)
    page = await open_as("finance", shop.address("/run", run_id))
    colleague = await open_as("auditor", shop.address("/run", run_id))
    await page.get_by_text("Cancel the run").click()
    await button(page, "Yes, cancel it").click()
    words = "Cancelling, waiting for the tool post_ledger."
    for each in (page, colleague):
        await expect(each.get_by_text(words)).to_be_visible()
    await expect(page.get_by_role("alert")).to_have_count(0)
    await expect(page.get_by_text("Cancel the run")).to_have_count(0)
    assert words in await runkeel(fleet, "show", run_id, "--tenant", shop.tenant)
    await colleague.goto("/runs")
    await expect(colleague.locator("#runs tbody tr")).to_contain_text("cancelling")

    (FOLDER / f"{shop.tenant}.may-end").touch()
    await expect(page.locator("#name")).to_contain_text("Cancelled")
    await expect(page.get_by_text(words)).to_have_count(0)


async def test_a_lost_call_shows_its_charge_and_an_unpriced_one_no_price(shop, open_as):
    asked = []
    stalled = await shop.start(lambda each: asked.append(each) or Reply(delay=PATIENCE))
    await eventually(lambda: asked)
    await shop.client.cancel(stalled, tenant=shop.tenant)
    charged = await shop.result(stalled)
    assert charged.usage.steps == 0 and Decimal(charged.usage.cost_usd) > 0
    await run(shop, DONE, agent="homemade", batch="free", session_id="chat")
    await shop.start(DONE, not_before="2999-01-01T00:00:00Z")

    page = await open_as("finance", "/runs")
    waiting, unpriced, lost = await page.locator("#runs tbody tr").all_inner_texts()
    assert "$" not in waiting and "no price" not in waiting
    assert "no price" in unpriced
    assert f"${Decimal(charged.usage.cost_usd):.4f}".rstrip("0") in lost
    for path, section in (("/overview", "Agents"), ("/spend", "By agent")):
        await page.goto(path)
        await expect(row(page, section, "homemade")).to_contain_text("no price")
    await expect(row(page, "By tenant", shop.tenant)).to_contain_text("+ unpriced")
    await page.goto("/sessions")
    await expect(page.locator("main tbody tr")).to_contain_text("no price")
    await page.goto(shop.address("/batch", "free"))
    await expect(figure(page, "Cost")).to_have_text("no price")


@pytest.mark.slow
async def test_spend_by_tenant_adds_up_also_when_tenants_share_a_row(
    shop, rival, users, open_as, monkeypatch
):
    write_users(users, finance=("viewer", [shop.tenant, rival.tenant]))
    await run(shop, calling("get_order", order_id="A-1"), DONE)
    await run(rival, DONE, agent="clerk")
    page = await open_as("finance", "/spend")
    rows = page.get_by_role("region", name="By tenant").locator("tbody tr")
    await expect(rows.locator("th")).to_have_text([shop.tenant, rival.tenant, "Total"])
    await expect(rows.locator("[data-label=Spent]")).to_have_text(["$0.02", "$0.01", "$0.03"])
    await page.get_by_role("link", name=rival.tenant).click()
    await expect(row(page, "By agent", "$")).to_contain_text(["clerk"])
    monkeypatch.setattr(spend, "MOST_TENANTS", 1)
    await page.get_by_role("link", name="All tenants").click()
    await expect(rows.locator("th")).to_have_text([shop.tenant, "1 more", "Total"])
    await expect(rows.locator("[data-label=Spent]")).to_have_text(["$0.02", "$0.01", "$0.03"])


@pytest.mark.slow
async def test_a_batch_counts_each_request_once_and_leads_to_its_runs(shop, open_as, monkeypatch):
    await run(shop, DONE, batch="april")
    await run(shop, GIVE_UP, batch="may", run_id="lost")
    await run(shop, GIVE_UP, DONE, batch="may", run_id="first")
    await shop.client.retry("first", new_run_id="second", tenant=shop.tenant)
    await shop.result("second")
    await shop.start_until_waiting(Reply(calls=[REFUND], **CENT), batch="may", run_id="gated")

    page = await open_as("auditor", "/runs")
    await page.get_by_role("link", name="Batches").click()
    rows = page.locator("#batches tbody tr")
    await expect(rows).to_contain_text(["2 of 3 ended", "1 of 1 ended"])
    assert await runs_behind(page, rows.first.locator("[data-label=Failed] a")) == {"lost"}
    await page.get_by_role("link", name="may").click()
    await expect(figure(page, "Cost")).to_have_text("$0.04")
    for label, ids in (("Requests", {"lost", "second", "gated"}), ("Need a person", {"gated"})):
        assert await runs_behind(page, figure(page, label).get_by_role("link")) == ids

    monkeypatch.setattr(batches, "PAGE_SIZE", 1)
    monkeypatch.setattr(batches, "MOST_RUNS_IN_THE_LIST", 3)
    await page.goto("/batches")
    await expect(rows).to_contain_text(["Over 3 runs"])
    await page.get_by_role("link", name="Older").click()
    await expect(rows).to_contain_text(["april"])


@pytest.mark.slow
async def test_a_schedule_is_paused_run_and_resumed_on_the_record(fleet, open_as):
    fleet.scripts["Close the year."] = [DONE]
    page = await open_as("operator", "/schedules")
    await expect(page.locator("#schedules")).to_contain_text("0 0 29 2 * UTC")
    await page.get_by_role("link", name="year-end").click()
    await expect(page.locator("#name")).to_contain_text("Active")
    stale = await page.request.post(page.url, form={"action": "pause", "csrf": "stale"})
    assert stale.status == 403 and "Nothing was sent" in await stale.text()
    await page.locator("#actions summary", has_text="Pause").click()
    await page.get_by_label("Reason").first.fill("<b>audit</b>")
    await button(page, "Yes, pause it").click()
    await expect(page.locator("#name")).to_contain_text("Paused")
    await page.get_by_text("Run now").click()
    await button(page, "Yes, run it").click()
    await expect(page.locator("#name")).to_contain_text("Completed")
    await page.goto("/schedule?tenant=hq&id=year-end")
    await page.locator("#actions summary", has_text="Resume").click()
    await button(page, "Yes, resume it").click()
    await expect(page.locator("#name")).to_contain_text("Active")
    await expect(page.locator(".record li")).to_contain_text(
        [
            "resumed by operator",
            "triggered by operator",
            "paused by operator: <b>audit</b>",
            "added",
        ]
    )


@pytest.mark.slow
async def test_a_deferred_call_is_listed_until_its_result_comes(shop, open_as):
    run_id = await shop.start(Call("export", month="May"), DONE)
    page = await open_as("auditor", shop.address("/run", run_id))
    await page.get_by_role("link", name="Deferred calls").click()
    await expect(page.locator("#deferred tbody tr")).to_contain_text([run_id])
    key = await page.locator("#deferred [data-label=Key]").inner_text()
    await shop.client.complete(key, "may.csv", by="exports", tenant=shop.tenant)
    await expect(page.get_by_text("No call waits for a result")).to_be_visible()
    assert (await shop.result(run_id)).status == "completed"


@pytest.mark.slow
async def test_an_endpoint_is_shown_while_it_is_down_to_those_whom_it_concerns(
    shop, rival, users, open_as
):
    write_users(
        users,
        operator=("viewer", "all"),
        finance=("viewer", [shop.tenant]),
        outsider=("viewer", [rival.tenant]),
    )
    provider = {"reply": Reply(status=503)}
    run_ids = [await shop.start(lambda _: provider["reply"], agent="patient") for _ in range(5)]
    page = await open_as("operator", "/endpoints")
    down = page.get_by_role("region", name="shaky")
    await expect(down).to_contain_text("127.0.0.1:")

    own = await open_as("finance", "/overview")
    await own.locator(".notice", has_text="Down: shaky").get_by_role("link").click()
    await expect(own.locator("#endpoints")).to_contain_text("Agentspatient")
    assert "127.0.0.1" not in await own.locator("main").inner_text()
    outsider = await open_as("outsider", "/endpoints")
    await expect(outsider.get_by_text("No endpoint is down")).to_be_visible()

    provider["reply"] = DONE
    for run_id in run_ids:
        assert (await shop.result(run_id)).status == "completed"
    await expect(page.get_by_text("No endpoint is down")).to_be_visible()


async def test_no_page_names_what_only_another_tenant_has_or_is_too_wide_for_a_phone(
    shop, rival, open_as
):
    set_budget(rival, budget_usd=7)
    await run(rival, DONE, agent="patient", batch="takeover", session_id="merger")
    await rival.start_until_waiting(REFUND)
    await rival.start(Call("export", month="May"))
    await shop.start(Call("get_order", order_id="A-1"), DONE, agent="clerk", batch="b" * 120)
    await run(shop, DONE, agent="clerk")
    pause_id = await shop.client.pause(agent="patient", tenant="*", by="ops", wait=PATIENCE)
    secrets = (rival.tenant, "patient", "shaky", "takeover", "merger", "export", "year-end")

    page = await open_as("finance", "/runs", viewport=PHONE)
    await expect(page.locator("select[name=agent] option")).to_have_text(["Any", "clerk"])
    for path in sorted(navigation.PATHS):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        content = await page.content()
        assert [name for name in (*secrets, "support") if name in content] == [], path
        asked_for = await (await page.request.get(f"{path}?tenant={rival.tenant}")).text()
        assert [name for name in (*secrets[1:], "support") if name in asked_for] == [], path
    for path in (rival.address("/batch", "takeover"), "/schedule?tenant=hq&id=year-end"):
        assert (await page.request.get(path)).status == 404
    await shop.client.resume(pause_id, tenant="*", by="ops", wait=PATIENCE)
    assert "patient" not in await (await page.request.get("/pauses")).text()


@pytest.mark.slow
async def test_a_refusal_lists_the_other_agents_only_to_a_user_of_all_tenants(
    fleet, shop, open_as, postgres
):
    await run(shop, GIVE_UP, run_id="old")
    renamed = f"UPDATE runkeel_runs SET agent = 'renamed' WHERE tenant = '{shop.tenant}'"
    postgres.execute(renamed, fleet.settings["database_url"])
    for user, ending in (("finance", "serves 'renamed'"), ("operator", "patient, support")):
        page = await open_as(user, shop.address("/run", "old"))
        await button(page, "Retry").click()
        assert (await page.get_by_role("alert").inner_text()).endswith(ending)
