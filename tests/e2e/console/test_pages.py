"""What each page shows, and what its forms lead to."""

import html
import json
import re
from datetime import date, timedelta

import pytest
import pytest_asyncio

from runkeel.testing import Call, Reply
from runkeel_console import navigation, serve
from runkeel_console.app import COMMANDS, READS
from runkeel_console.pages import inbox, run_list
from tests.e2e.console.helpers import REFUND, logged_in
from tests.support.databases import migrate
from tests.support.workers import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def browser(console):
    async with logged_in(console, "finance") as browser:
        yield browser


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


async def matches_by_page(browser, address, pattern):
    """Return what matches on this page, and on each page that follows it."""
    text = (await browser.get(address)).text
    following = re.search(r'rel="next" href="([^"]+)"', text)
    rest = await matches_by_page(browser, html.unescape(following[1]), pattern) if following else []
    return [re.findall(pattern, text), *rest]


async def test_the_inbox_is_paged_oldest_first(shop, browser, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    for order in "cab":
        await shop.start_until_waiting(Call("refund", order_id=order, cents=1))
    assert await matches_by_page(browser, "/", r'"brief">.* order (\w)') == [["c", "a"], ["b"]]


async def test_votes_are_shown_and_an_edit_leads_to_its_new_approval(shop, console, browser):
    wait = await shop.start_until_waiting(Call("write_off", cents=500))
    page = shop.address("/wait", wait.id)
    await browser.submit(page, choice="approve", comment="<b>fine</b>")
    shown = await browser.get(page)
    assert 'value="approve"' not in shown.text and "<b>fine" not in shown.text
    for words in ("Your yes is counted", "2 people, 1 to go", "May still say yes legal, board"):
        assert words in text_of(shown)

    async with logged_in(console, "legal") as legal:
        editing = await legal.get(f"{page}&edit=1")
        assert "A change voids every yes so far" in text_of(editing)
        field = re.search(r'<label for="([^"]+)"', editing.text)[1]
        new_page = (await legal.submit(page, choice="edit", **{field: "9"})).headers["location"]
    assert "Changed by legal" in text_of(await browser.get(page))
    assert (await browser.submit(page, choice="approve")).status_code == 409
    assert "Yes so far legal" in text_of(await browser.get(new_page))
    await browser.submit(new_page, choice="approve")
    assert "Approved by legal and finance" in text_of(await browser.get(new_page))
    assert (await shop.result(wait.run_id)).output.endswith("wrote off 9")


async def test_a_requester_is_told_why_they_cannot_approve(shop, browser):
    wait = await shop.start_until_waiting(REFUND, requested_by="finance")
    page = shop.address("/wait", wait.id)
    shown = await browser.get(f"{page}&edit=1")
    assert "You requested this run, so somebody else has to approve" in text_of(shown)
    assert re.findall(r'name="choice" value="(\w+)"', shown.text) == ["reject"]
    assert (await browser.submit(page, choice="approve")).status_code == 422


async def test_a_question_is_answered_in_fields_that_follow_its_schema(shop, browser):
    properties = {"seats": {"type": "integer"}, "meal": {"type": "boolean"}, "note": True}
    schema = {"type": "object", "properties": properties, "required": ["seats"]}
    wait = await shop.start_until_waiting(Call("ask", question="How many?", schema=schema))
    page = shop.address("/wait", wait.id)
    problems = {
        "": "seats: required",
        "two": "seats: this is not a number",
        "2.5": "type 'integer'",
    }
    for typed, problem in problems.items():
        refused = await browser.submit(page, choice="answer", field0=typed)
        assert refused.status_code == 422
        assert problem in text_of(refused)
        assert f"\n{typed}</textarea>" in refused.text
    await browser.submit(page, choice="answer", field0="2", field1="false", field2=" ")
    assert json.loads((await shop.result(wait.run_id)).output) == {"seats": 2, "meal": False}


async def test_an_argument_that_the_model_left_out_is_marked(shop, browser):
    wait = await shop.start_until_waiting(Call("refund", order_id="A-1", cents=1))
    page = shop.address("/wait", wait.id)
    for address in (page, f"{page}&edit=1"):
        assert re.search(r"cents .*1 note [^(]*\(default\)", text_of(await browser.get(address)))


async def test_an_unknown_outcome_is_run_again_and_then_resolved(shop, browser):
    first = await shop.start_until_waiting(Call("send_parcel", address="12 Harbour Road"))
    assert "Did send_parcel take effect?" in text_of(await browser.get("/"))
    assert (await browser.submit(shop.address("/wait", first.id), choice="edit")).status_code == 400
    await browser.submit(shop.address("/wait", first.id), choice="retry")
    [second] = await eventually(lambda: shop.waits(first.run_id))
    await browser.submit(shop.address("/wait", second.id), choice="done", comment="Parcel 88")
    assert (await shop.result(first.run_id)).output == "Parcel 88"


async def test_a_run_shows_its_plan_children_costs_and_files(shop, browser):
    shop.scripts["Check A-1"] = ["It was paid."]
    run_id = await shop.start(
        Reply(calls=[Call("write_plan", items=["Audit"])], input_tokens=400, output_tokens=100),
        Call("clerk", task="Check A-1"),
        Call("write_file", path="notes/résumé.html", content="<b>paid</b>"),
        Call("judge_item", number=1, status="done", judgement="The clerk found it."),
        "All is well.",
        agent="planner",
        context={"password": "for tools only"},
    )
    await shop.result(run_id)
    page = await browser.get(shop.address("/run", run_id))
    for shown in (
        *("Output All is well.", "400 in, 100 out $0.0050", "Audit The clerk found it. Done"),
        *("Children clerk", "notes/résumé.html 11 Bytes"),
    ):
        assert shown in text_of(page)
    assert "for tools only" not in page.text

    async def follow(label):
        return await browser.get(html.unescape(re.search(f'href="([^"]+)">{label}<', page.text)[1]))

    assert f"Child of {run_id}" in text_of(await follow("clerk"))
    file = await follow("notes/résumé.html")
    assert (file.text, file.headers["content-type"]) == ("<b>paid</b>", "application/octet-stream")
    assert file.headers["content-disposition"].startswith("attachment;")


async def test_a_takeover_is_shown_with_the_call_that_it_cut_off(fleet, shop, browser, postgres):
    asked = []

    def stalls_once(conversation):
        asked.append(conversation)
        return Reply(text="Back at work.", delay=0 if asked[1:] else PATIENCE)

    run_id = await shop.start(stalls_once)
    await eventually(lambda: asked)
    fleet.worker.kill()
    lapse = "UPDATE runkeel_runs SET wake_at = 1 WHERE status = 'running'"
    postgres.execute(lapse, fleet.settings["database_url"])
    fleet.worker.start()
    await shop.result(run_id)
    page = await browser.get(shop.address("/run", run_id))
    assert re.search(
        r"taken over by \S+ .* lost its lease.* scripted failed.* step 1", text_of(page)
    )
    assert page.text.count('<li class="bad">') == 2


async def test_a_failed_run_is_retried_once_however_often_the_form_is_sent(shop, browser):
    replies = iter([Reply(status=400), "Second time lucky."])
    run_id = await shop.start(lambda _: next(replies))
    await shop.result(run_id)
    page = await browser.get(shop.address("/run", run_id))
    new = re.search(r'name="new_run_id" value="([^"]+)"', page.text)[1]
    for _ in range(2):
        sent = await browser.submit(shop.address("/retry", run_id), new_run_id=new)
        assert sent.headers["location"] == shop.address("/run", new)
    assert (await shop.result(new)).output == "Second time lucky."
    assert f"retried as {new} by finance" in text_of(await browser.get(shop.address("/run", new)))
    for path in ("/retry", "/cancel"):
        assert "Too late" in text_of(
            await browser.submit(shop.address(path, run_id), new_run_id="other")
        )


async def test_an_erased_run_and_its_approval_show_no_content(shop, browser):
    wait = await shop.start_until_waiting(REFUND)
    await shop.client.erase(run_id=wait.run_id, by="finance", tenant=shop.tenant, wait=PATIENCE)
    assert "Erased." in text_of(await browser.get(shop.address("/run", wait.run_id)))
    approval = await browser.get(shop.address("/wait", wait.id))
    assert approval.status_code == 404


async def test_runs_are_filtered_paged_and_summed(shop, browser, monkeypatch):
    monkeypatch.setattr(run_list, "PAGE_SIZE", 2)
    cent = {"input_tokens": 300, "output_tokens": 700}
    fine, bad = Reply(text="ok", **cent), Reply(calls=[Call("give_up", reason="no")], **cent)
    for run_id, agent, reply in (
        ("a", "clerk", fine),
        ("b", "support", bad),
        ("c", "support", fine),
        ("d", "clerk", fine),
    ):
        await shop.result(await shop.start(reply, agent=agent, run_id=run_id))
    days = [
        date.fromisoformat(day)
        for run_id in "ad"
        for day in re.findall(
            r'datetime="(.{10})', (await browser.get(shop.address("/run", run_id))).text
        )
    ]
    for query, expected in {
        "": ["dc", "ba"],
        "status=completed": ["dc", "a"],
        "agent=support&status=failed": ["b"],
        f"from={min(days)}&to={max(days)}&tenant={shop.tenant}": ["dc", "ba"],
        f"to={min(days) - timedelta(1)}": [""],
        f"from={max(days) + timedelta(1)}": [""],
    }.items():
        found = await matches_by_page(
            browser, f"/runs?{query}", r'class="mono" href="[^"]+">(\w+)<'
        )
        assert ["".join(ids) for ids in found] == expected, query

    for period in ("day", "week", "month"):
        overview = await browser.get(f"/overview?period={period}")
        for shown in (
            *("Runs ended 4 Failed 1 25.0% Spent $0.04", "$4.96 left of $5.00"),
            *("gave_up 1", "clerk 2 0 $0.02 support 2 1 $0.02"),
        ):
            assert shown in text_of(overview)
        assert sum(map(int, re.findall(r"(\d+) completed</title>", overview.text))) == 3


async def test_a_dry_run_is_not_listed_as_if_it_had_acted(shop, browser):
    await shop.result(await shop.start(REFUND, "Refunded.", dry_run=True))
    assert "Completed a dry run" in text_of(await browser.get("/runs"))
    assert "No runs match" in text_of(await browser.get("/runs?dry_runs=0"))


async def test_a_bad_address_gets_a_page_that_says_why(shop, browser):
    for address, status, shown in (
        ("/runs?status=lost", 400, "a status is one of"),
        ("/runs?from=31/01/2030", 400, "A date is written as"),
        ("/runs?after=[1e99]", 400, "that page does not exist"),
        ("/?after=x", 400, "that page does not exist"),
        ("/overview?period=year", 400, "A period is one of"),
        ("/runs?tenant=%00&agent=%00&to=9999-12-31", 200, "No runs match"),
        ("/runs?q=%00&session=%00&batch=%00&metadata=%00=%00", 200, "No runs match"),
        ("/runs?from=0001-01-01T00:00%2B01:00", 400, "A date is written as"),
        ("/runs?from=0001-01-01&ended_to=9999-12-31T23:59&status=queued", 200, "No runs match"),
        ("/runs?metadata=email", 400, "Metadata is written as name=value"),
        (f"/runs?q={'a' * 1001}", 400, "at most 1,000 characters"),
        ("/sessions?id=%00", 200, "No conversation has this id"),
        (shop.address("/session", "\x00"), 404, "no such conversation"),
        (shop.address("/attachment", "gone", number="x"), 404, "no such attachment"),
        (shop.address("/reply", "gone"), 404, "no such run"),
        ("/overview?tenant=%00", 200, "Nothing ran"),
        (shop.address("/run", "\x00"), 404, "no such run"),
        (shop.address("/wait", "gone"), 404, "no such approval"),
    ):
        response = await browser.get(address)
        assert (response.status_code, shown in text_of(response)) == (status, True), address
    assert (await browser.submit(shop.address("/cancel", "not-yet"))).status_code == 404


@pytest.mark.slow
async def test_no_value_in_an_address_or_a_form_is_a_fault_of_the_console(shop, browser):
    wait = await shop.start_until_waiting(REFUND, run_id="one", session_id="one", batch="one")
    cursors = ('[1, "\\u0000"]', '[1, "a", "\\ud800"]', f"[{10**30}]", f'[{10**30}, "a"]', "[{}]")
    values = ("\x00", "<x-probe>\u202e", "9" * 5000, *cursors)
    in_addresses = "after before path tool step attempt number beside agent status code version q"
    in_forms = "reason comment new_run_id limit step agent_version pause_id name action field0"
    csrf, faults = await browser.csrf(), []

    def check(response, *what):
        if response.status_code >= 500 or "<x-probe>" in response.text:
            faults.append((response.url.path, response.status_code, *what))

    for value in values:
        for path in READS:
            named = "" if path in navigation.PATHS else "one"
            item = wait.id if path in ("/wait", "/next") else named
            # Some of these hide the others, so they are also tried with no company.
            for names in (in_addresses.split(), ["after", "before"], ["status"]):
                address = shop.address(path, item, **dict.fromkeys(names, value))
                check(await browser.get(address), names[0], value[:30])
    for value in values[:3]:
        for path in set(COMMANDS) - {"/cancel"}:
            form = dict.fromkeys(in_forms.split(), value) | {"csrf": csrf, "tenant": shop.tenant}
            form |= {"choice": "edit", "kind": "tool", "limit_value": "5"}
            address = shop.address(path, wait.id if path == "/wait" else "one")
            check(await browser.post(address, data=form), "form", value[:30])
    assert faults == []


async def test_it_says_when_the_database_is_away_and_recovers(fleet, users, postgres, postgres_url):
    await migrate(postgres_url, fleet.settings["namespace"])
    name = postgres_url.rpartition("/")[2]
    settings = fleet.settings | {"database_url": postgres_url}
    async with serve(**settings, users=users) as link, logged_in(link, "finance") as browser:
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sessions = f"FROM pg_stat_activity WHERE datname = '{name}'"
        postgres.execute(f"SELECT pg_terminate_backend(pid, 60000) {sessions}")
        assert "in a moment: the database" in text_of(await browser.get("/"))
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert "Nothing is waiting" in text_of(await browser.get("/"))


async def test_ids_with_punctuation_lead_to_their_run_and_stay_text(shop, browser):
    run_id, person = "auth0|o'brien#EXT#%41+", "CN=<b>Zoë</b>, OU=R&D"
    await shop.result(await shop.start("Done.", run_id=run_id, session_id=person))
    [link] = set(re.findall(r'href="(/run\?[^"]+)"', (await browser.get("/runs")).text))
    shown = text_of(await browser.get(html.unescape(link)))
    assert run_id in shown and person in shown
    assert "Done." in text_of(await browser.get(shop.address("/session", person)))
