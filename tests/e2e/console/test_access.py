"""Who gets in, and what they may see and do."""

import re

import pytest

from runkeel import RunkeelError
from runkeel.reports.story import read_story
from runkeel.store import usage
from runkeel.testing import Call, Reply
from runkeel.users import hash_token
from runkeel_console import access, navigation, serve
from runkeel_console.app import COMMANDS, MAX_FORM_BYTES, READS
from runkeel_console.text import money
from tests.e2e.console.helpers import REFUND, Browser, Shop, logged_in, token_of, write_users
from tests.support.network import free_port

pytestmark = pytest.mark.asyncio(loop_scope="module")

HEADER = "X-Forwarded-User"
OF_A_WAIT = ("/wait", "/next")


def addresses(shop, wait, paths):
    """Return the address of each path, aimed at this wait or its run."""
    return [shop.address(path, wait.id if path in OF_A_WAIT else wait.run_id) for path in paths]


async def test_without_a_login_no_route_shows_data_or_sends_a_command(shop, console):
    wait = await shop.start_until_waiting(REFUND)
    async with Browser(console) as browser:
        responses = [await browser.get(each) for each in addresses(shop, wait, READS)]
        for each in addresses(shop, wait, COMMANDS):
            asked = await browser.post(each, data={"choice": "approve", "csrf": ""})
            assert asked.status_code == 403
            assert "Log in" in asked.text and "Refund" not in asked.text
        assert {(r.status_code, r.headers["location"][:6], r.text) for r in responses} == {
            (303, "/login", "")
        }
        assert (await browser.post("/login", data={"token": "wrong"})).status_code == 403
        assert (await browser.post("/login", data={"token": ""})).status_code == 403
        # With named users a token never travels in an address.
        await browser.get("/login", params={"token": token_of("finance")})
        assert not browser.cookies
        assert (await browser.get("/", headers={HEADER: "finance"})).status_code == 303
    assert await shop.waits(wait.run_id) == [wait]


async def test_a_viewer_another_tenant_and_a_forged_form_change_nothing(shop, console):
    wait = await shop.start_until_waiting(REFUND)
    async with (
        logged_in(console, "auditor") as viewer,
        logged_in(console, "outsider") as stranger,
        logged_in(console, "finance") as approver,
    ):
        for each in addresses(shop, wait, COMMANDS):
            assert (await viewer.submit(each, choice="approve")).status_code == 403
            # A pause names its tenant in the form, where a blank stands for all tenants.
            refusal = 403 if each.startswith(("/pause", "/resume")) else 404
            assert (await stranger.submit(each, choice="approve")).status_code == refusal
            for csrf in ("", "é", await viewer.csrf()):
                forged = await approver.submit(each, choice="approve", csrf=csrf)
                # The form is shown again on its page, and this tenant has no schedule to show.
                assert forged.status_code == (404 if each.startswith("/schedule") else 403)
            form = {"choice": "approve", "csrf": await approver.csrf()}
            elsewhere = await approver.post(
                each, data=form, headers={"origin": "http://127.0.0.1:1"}
            )
            assert elsewhere.status_code == 403
        for path in ("/dismiss", "/logout"):
            assert (await approver.submit(path, csrf="")).status_code == 403
        assert (await approver.get(shop.address("/cancel", wait.run_id))).status_code == 405
    assert await shop.waits(wait.run_id) == [wait]


async def test_another_tenant_sees_nothing_of_a_run_on_any_page(shop, console):
    wait = await shop.start_until_waiting(REFUND, run_id="one", session_id="one", batch="one")
    async with logged_in(console, "outsider") as browser:
        # Every page but a list is of one thing, so a new one is tried here with no change.
        for path in set(READS) - navigation.PATHS:
            [real] = addresses(shop, wait, [path])
            theirs, missing = (
                await browser.get(real),
                await browser.get(f"{path}?tenant=another&id=x"),
            )
            assert (theirs.status_code, theirs.text) == (404, missing.text), path
            assert (await browser.get(real.replace(shop.tenant, "another"))).status_code == 404
        for query in ("", f"?tenant={shop.tenant}"):
            assert "Refund" not in (await browser.get(f"/{query}")).text
            assert "No runs" in (await browser.get(f"/runs{query}")).text
            overview = (await browser.get(f"/overview{query}")).text
            assert "Nothing ran" in overview
            assert "left of" not in overview
        assert "No runs match" in (await browser.get(f"/runs?q={wait.run_id}")).text


async def test_a_user_with_runs_of_their_own_is_shown_and_counts_no_other_tenants(
    fleet, shop, console, users
):
    other = Shop(fleet.client, fleet.db, fleet.scripts)
    write_users(users, finance=("approver", [shop.tenant]))
    for each, word in ((shop, "ours"), (other, "theirs")):
        shop.scripts[word] = [Reply(text=word, input_tokens=900, output_tokens=100)]
        calls = [Call("clerk", task=word), Call("write_file", path=f"{word}.md", content=word)]
        plan = [Call("write_plan", items=[word]), *calls]
        judged = Call("judge_item", number=1, status="done", judgement=word)
        await each.result(await each.start(*plan, judged, word, agent="planner", run_id="same"))
        await each.start_until_waiting(
            Call("remember", customer=word), REFUND, session_id="same", run_id=word
        )
    async with fleet.db.read() as connection:
        [child] = (await read_story(connection, other.tenant, "same")).children

    async with logged_in(console, "finance") as browser:
        for path in (
            *("/", "/runs", "/runs?id=same", "/overview", "/overview?period=month"),
            *(shop.address("/run", run_id) for run_id in ("same", "ours")),
        ):
            page = await browser.get(path, follow_redirects=True)
            assert page.status_code == 200
            assert other.tenant not in page.text and "theirs" not in page.text, path
        assert "<title>(1) Inbox" in (await browser.get("/")).text
        overview = (await browser.get("/overview")).text
        assert sum(map(int, re.findall(r"(\d+) completed</title>", overview))) == 2
        async with fleet.db.read() as connection:
            [own] = await usage.spent(connection, [shop.tenant], by=[])
        assert re.search("<dt>Spent</dt><dd><a [^>]*>(.*?)</a>", overview)[1] == money(own.cost_usd)
        assert (await browser.get(shop.address("/file", "same", path="ours.md"))).text == "ours"
        for path in (
            *(each.address("/file", "same", path="theirs.md") for each in (shop, other)),
            other.address("/run", child.run_id),
            shop.address("/run", "theirs"),
        ):
            assert (await browser.get(path)).status_code == 404, path


async def test_by_is_the_logged_in_user_whatever_the_form_says(shop, console):
    wait = await shop.start_until_waiting(Call("close_account", details={"id": 7}))
    page = shop.address("/wait", wait.id)
    async with logged_in(console, "finance") as finance, logged_in(console, "legal") as legal:
        assert "You are not one of this call" in (await finance.get(page)).text
        assert (await finance.submit(page, choice="approve", by="legal")).status_code == 422
        assert (await legal.submit(page, choice="approve", by="finance")).status_code == 303
    [settled] = await shop.waits(wait.run_id, settled=True)
    assert settled.by == "legal"


async def test_with_no_key_the_workers_refusal_is_shown(fleet, shop, users):
    wait = await shop.start_until_waiting(REFUND)
    unsigned = fleet.settings | {"signing_key": None}
    async with serve(**unsigned, users=users) as link, logged_in(link, "finance") as browser:
        refused = await browser.submit(shop.address("/wait", wait.id), choice="approve")
    assert "must be signed by an approver" in refused.text


async def test_a_change_to_the_users_file_applies_to_open_logins(shop, console, users):
    async with logged_in(console, "finance") as browser:
        write_users(users, finance=("viewer", "all"))
        assert "You are a viewer" in (await browser.submit("/cancel?id=x")).text
        before = users.read_text()
        users.write_text("- name: [")
        assert (await browser.get("/")).status_code == 503
        users.write_text(before.replace(hash_token(token_of("finance")), "0" * 64))
        assert (await browser.get("/")).status_code == 303
        write_users(users, legal=("viewer", "all"))
        assert (await browser.get("/")).status_code == 303


async def test_a_login_ends_at_log_out_and_with_time(console, monkeypatch):
    async with logged_in(console, "finance") as browser:
        copied = dict(browser.cookies)
        await browser.submit("/logout")
    async with Browser(console, cookies=copied) as browser:
        assert (await browser.get("/")).status_code == 303
    monkeypatch.setattr(access, "LOGIN_SECONDS", 0)
    async with logged_in(console, "finance") as browser:
        assert (await browser.get("/")).status_code == 303


async def test_a_token_of_the_gateway_is_told_that_its_role_keeps_it_out(console, users):
    write_users(users, backend=("service", "all"))
    async with Browser(console) as browser:
        refused = await browser.post("/login", data={"token": token_of("backend")})
    assert "The role service is for the gateway" in refused.text
    assert not browser.cookies


async def test_a_login_leads_only_to_the_consoles_own_pages(console):
    onward = {
        "/run?id=a%2Fb": "/run?id=a%2Fb",
        "//x.test": "/",
        "/\\x.test": "/",
        "http://x.test": "/",
    }
    async with Browser(console) as browser:
        for asked, given in onward.items():
            form = {"token": f" {token_of('finance')}\n"}
            response = await browser.post("/login", params={"next": asked}, data=form)
            assert response.headers["location"] == given


async def test_only_its_own_names_are_answered_and_each_answer_has_the_policy(fleet, users):
    port, public = free_port(), {"host": "console.test", "origin": "https://console.test"}
    async with (
        serve(**fleet.settings, users=users, port=port, url="https://Console.test/") as link,
        Browser(f"http://127.0.0.1:{port}") as browser,
    ):
        assert link == "https://console.test/"
        responses = [
            await browser.get("/login", headers={"host": "other.test"}),
            await browser.get("/healthz", headers={"host": "other.test"}),
            await browser.get("/static/console.js"),
            await browser.get("/missing"),
            await browser.post("/login", data={"token": "x" * MAX_FORM_BYTES}),
            await browser.post("/login", data={"token": token_of("finance")}, headers=public),
        ]
    assert [response.status_code for response in responses] == [400, 200, 200, 404, 413, 303]
    assert responses[1].text == "ok"
    for response in responses:
        assert response.headers["content-security-policy"].startswith("default-src 'none'; ")
        assert response.headers["cache-control"] == "no-store"
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(
        responses[-1].headers["set-cookie"].split("; ")
    )


async def test_a_proxy_is_believed_only_from_its_own_address(fleet, shop, tmp_path):
    wait = await shop.start_until_waiting(REFUND)
    page, users = shop.address("/wait", wait.id), tmp_path / "named.yaml"
    users.write_text("- {name: trésorerie, role: approver, tenants: all}", encoding="utf-8")
    behind_proxy = fleet.settings | {"users": users, "proxy_header": HEADER}
    name_header = (HEADER, "trésorerie".encode())

    async with (
        serve(**behind_proxy, proxy_addresses=["127.0.0.2"]) as link,
        Browser(link) as browser,
    ):
        claim = [name_header, ("X-Forwarded-For", "127.0.0.2")]
        assert (await browser.get(page, headers=claim)).status_code == 403
    async with serve(**behind_proxy, proxy_addresses=["127.0.0.0/8"]) as link:
        async with Browser(link) as browser:
            for headers in ([], [(HEADER, "nobody")], [name_header, name_header]):
                assert (await browser.get(page, headers=headers)).status_code == 403
        async with Browser(link, headers=[name_header]) as browser:
            assert (await browser.submit(page, choice="approve", csrf="")).status_code == 403
            assert (await browser.submit(page, choice="approve")).status_code == 303
    [settled] = await shop.waits(wait.run_id, settled=True)
    assert settled.by == "trésorerie"


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"proxy_header": HEADER}, "give all of --proxy-header, --proxy-address, --users"),
        ({"proxy_header": HEADER, "proxy_addresses": ["proxy"]}, "--proxy-address: 'proxy'"),
        ({"url": "console.test"}, "--url is an address such as"),
        ({"url": "https://a.test/console"}, "--url takes no path"),
        ({"users": None, "user": " "}, "--user: name"),
        ({"database_url": None}, "needs the database too"),
    ],
)
async def test_a_wrong_setting_is_named(fleet, users, wrong, cause):
    with pytest.raises(RunkeelError, match=cause):
        await serve(**fleet.settings | {"users": users} | wrong).__aenter__()
