"""What each page shows, and what its forms lead to."""

import html
import json
import re
from datetime import date, timedelta

import pytest
import pytest_asyncio

from runkeel.testing import Call, Reply
from runkeel_console import desk, serve
from runkeel_console.pages import inbox, runs
from tests.e2e.console.rig import REFUND, logged_in, migrated
from tests.support.workers import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def visit(console):
    async with logged_in(console, "finance") as visit:
        yield visit


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


async def pages(visit, address, pattern):
    """What matches on this page and on each that follows it."""
    text = (await visit.get(address)).text
    following = re.search(r'rel="next" href="([^"]+)"', text)
    rest = await pages(visit, html.unescape(following[1]), pattern) if following else []
    return [re.findall(pattern, text), *rest]


async def test_the_inbox_is_paged_oldest_first(shop, visit, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    for order in "cab":
        await shop.waiting(Call("refund", order_id=order, cents=1))
    assert await pages(visit, "/", r'"brief">.* order (\w)') == [["c", "a"], ["b"]]


async def test_a_question_is_answered_in_fields_that_follow_its_schema(shop, visit):
    properties = {"seats": {"type": "integer"}, "meal": {"type": "boolean"}, "note": True}
    schema = {"type": "object", "properties": properties, "required": ["seats"]}
    wait = await shop.waiting(Call("ask", question="How many?", schema=schema))
    page = shop.page("/wait", wait["id"])
    problems = {"": "seats: required", "two": "seats: this is not JSON", "2.5": "type 'integer'"}
    for typed, problem in problems.items():
        refused = await visit.submit(page, choice="answer", field0=typed)
        assert refused.status_code == 422
        assert problem in words(refused)
        assert f"\n{typed}</textarea>" in refused.text
    await visit.submit(page, choice="answer", field0="2", field1="false", field2=" ")
    assert json.loads((await shop.finished(wait["run_id"])).output) == {"seats": 2, "meal": False}


async def test_an_unknown_outcome_is_run_again_and_then_resolved(shop, visit):
    first = await shop.waiting(Call("send_parcel", address="12 Harbour Road"))
    assert "Did send_parcel take effect?" in words(await visit.get("/"))
    assert (await visit.submit(shop.page("/wait", first["id"]), choice="edit")).status_code == 400
    await visit.submit(shop.page("/wait", first["id"]), choice="retry")
    [second] = await eventually(lambda: shop.waits(first["run_id"]))
    await visit.submit(shop.page("/wait", second["id"]), choice="done", comment="Parcel 88")
    assert (await shop.finished(first["run_id"])).output == "Parcel 88"


async def test_a_decision_that_no_worker_has_seen_is_not_said_to_have_taken_effect(
    fleet, shop, visit, monkeypatch
):
    wait = await shop.waiting(REFUND)
    page = shop.page("/wait", wait["id"])
    fleet.worker.pause()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(desk, "CONFIRM_SECONDS", 0.2)
            sent = await visit.submit(page, choice="approve")
    finally:
        fleet.worker.resume()
    assert sent.status_code == 202
    assert "Not confirmed yet." in words(sent)
    again = await visit.submit(page, choice="approve")
    assert "Your decision took effect" in words(await visit.get(again.headers["location"]))
    assert len((await shop.finished(wait["run_id"])).effects) == 1


async def test_a_run_shows_its_plan_children_costs_and_files(shop, visit):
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
    await shop.finished(run_id)
    page = await visit.get(shop.page("/run", run_id))
    for shown in (
        *("Output All is well.", "400 in, 100 out $0.0050", "Audit The clerk found it. Done"),
        *("Children clerk", "notes/résumé.html 11 Bytes"),
    ):
        assert shown in words(page)
    assert "for tools only" not in page.text

    async def follow(label):
        return await visit.get(html.unescape(re.search(f'href="([^"]+)">{label}<', page.text)[1]))

    assert f"Child of {run_id}" in words(await follow("clerk"))
    file = await follow("notes/résumé.html")
    assert (file.text, file.headers["content-type"]) == ("<b>paid</b>", "application/octet-stream")
    assert file.headers["content-disposition"].startswith("attachment;")


async def test_a_takeover_is_shown_with_the_call_that_it_cut_off(fleet, shop, visit, postgres):
    asked = []

    def stalls_once(seen):
        asked.append(seen)
        return Reply(text="Back at work.", delay=0 if asked[1:] else PATIENCE)

    run_id = await shop.start(stalls_once)
    await eventually(lambda: asked)
    fleet.worker.kill()
    lapse = "UPDATE runkeel_runs SET wake_at = 1 WHERE status = 'running'"
    postgres.execute(lapse, fleet.where["database_url"])
    fleet.worker.start()
    await shop.finished(run_id)
    page = await visit.get(shop.page("/run", run_id))
    assert re.search(r"taken over by \S+ .* lost its lease.* scripted failed.* step 1", words(page))
    assert page.text.count('<li class="bad">') == 2


async def test_a_failed_run_is_retried_once_however_often_the_form_is_sent(shop, visit):
    replies = iter([Reply(status=400), "Second time lucky."])
    run_id = await shop.start(lambda _: next(replies))
    await shop.finished(run_id)
    page = await visit.get(shop.page("/run", run_id))
    new = re.search(r'name="new_run_id" value="([^"]+)"', page.text)[1]
    for _ in range(2):
        sent = await visit.submit(shop.page("/retry", run_id), new_run_id=new)
        assert sent.headers["location"] == shop.page("/run", new)
    assert (await shop.finished(new)).output == "Second time lucky."
    assert f"retried as {new} by finance" in words(await visit.get(shop.page("/run", new)))
    for path in ("/retry", "/cancel"):
        assert "Too late" in words(await visit.submit(shop.page(path, run_id), new_run_id="other"))


async def test_an_erased_run_and_its_approval_show_no_content(shop, visit):
    wait = await shop.waiting(REFUND)
    await shop.client.erase(run_id=wait["run_id"], by="finance", tenant=shop.tenant, wait=PATIENCE)
    assert "Erased." in words(await visit.get(shop.page("/run", wait["run_id"])))
    approval = await visit.get(shop.page("/wait", wait["id"]))
    assert approval.status_code == 404


async def test_runs_are_filtered_paged_and_summed(shop, visit, monkeypatch):
    monkeypatch.setattr(runs, "PAGE_SIZE", 2)
    cent = {"input_tokens": 300, "output_tokens": 700}
    fine, bad = Reply(text="ok", **cent), Reply(calls=[Call("give_up", reason="no")], **cent)
    for run_id, agent, reply in (
        *(
            ("a", "clerk", fine),
            ("b", "support", bad),
            ("c", "support", fine),
            ("d", "clerk", fine),
        ),
    ):
        await shop.finished(await shop.start(reply, agent=agent, run_id=run_id))
    days = [
        date.fromisoformat(day)
        for run_id in "ad"
        for day in re.findall(
            r'datetime="(.{10})', (await visit.get(shop.page("/run", run_id))).text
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
        found = await pages(visit, f"/runs?{query}", r'class="mono" href="[^"]+">(\w+)<')
        assert ["".join(ids) for ids in found] == expected, query

    for period in ("day", "week", "month"):
        overview = await visit.get(f"/overview?period={period}")
        for shown in (
            *("Runs ended 4 Failed 1 25.0% Spent $0.04", "$4.96 left of $5.00"),
            *("gave_up 1", "clerk 2 0 $0.02 support 2 1 $0.02"),
        ):
            assert shown in words(overview)
        assert sum(map(int, re.findall(r"(\d+) completed</title>", overview.text))) == 3


async def test_a_bad_address_gets_a_page_that_says_why(shop, visit):
    for address, status, shown in (
        ("/runs?status=lost", 400, "a status is one of"),
        ("/runs?from=31/01/2030", 400, "A date is written as"),
        ("/runs?after=[1e99]", 400, "that page does not exist"),
        ("/?after=x", 400, "that page does not exist"),
        ("/overview?period=year", 400, "A period is one of"),
        ("/runs?tenant=%00&agent=%00&to=9999-12-31", 200, "No runs match"),
        ("/runs?id=%00", 200, "No run has this id"),
        ("/overview?tenant=%00", 200, "Nothing ran"),
        (shop.page("/run", "\x00"), 404, "no such run"),
        (shop.page("/wait", "gone"), 404, "no such approval"),
    ):
        response = await visit.get(address)
        assert (response.status_code, shown in words(response)) == (status, True), address
    assert (await visit.submit(shop.page("/cancel", "not-yet"))).status_code == 404


async def test_it_says_when_the_database_is_away_and_recovers(fleet, users, postgres, postgres_url):
    await migrated(postgres_url, fleet.where["namespace"])
    name = postgres_url.rpartition("/")[2]
    where = fleet.where | {"database_url": postgres_url}
    async with serve(**where, users=users) as link, logged_in(link, "finance") as visit:
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sessions = f"FROM pg_stat_activity WHERE datname = '{name}'"
        postgres.execute(f"SELECT pg_terminate_backend(pid, 60000) {sessions}")
        assert "The database does not answer" in words(await visit.get("/"))
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert "Nothing is waiting" in words(await visit.get("/"))
