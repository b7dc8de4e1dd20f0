"""Two replicas of the console behind a real nginx with TLS, set up as the docs say."""

import re
import ssl
import threading
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import trustme
from playwright.async_api import expect

from runkeel.testing import Reply
from runkeel_console import serve
from tests.e2e.console.helpers import REFUND, Browser, button, token_of
from tests.support.network import HOST, free_port
from tests.support.servers import Nginx
from tests.support.workers import PATIENCE, ROOT

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]

DOCS = (ROOT / "docs/reference/console.md").read_text(encoding="utf-8")
# It shows a test which replica answered.
NAME_THE_REPLICA = "add_header X-Replica $upstream_addr always;"


class Site:
    """nginx, with the configuration in the docs, and the replicas that it passes requests to."""

    def __init__(self, settings):
        self.nginx = Nginx()
        self.url = f"https://{HOST}:{self.nginx.port}"
        self.ports = (free_port(), free_port())
        self.settings = settings | {"url": self.url}
        authority, folder = trustme.CA(), self.nginx.directory
        certificate = authority.issue_cert(HOST)
        certificate.cert_chain_pems[0].write_to_path(folder / "console.pem")
        certificate.private_key_pem.write_to_path(folder / "console.key")
        self.trust = ssl.create_default_context()
        authority.configure_trust(self.trust)
        config = re.search(r"```nginx\n(.*?)```", DOCS, re.DOTALL)[1]
        for in_the_docs, here in {
            # With no `max_fails=0`, a replica that was down is left out for ten seconds.
            "10.0.0.11:8080": f"{HOST}:{self.ports[0]} max_fails=0",
            "10.0.0.12:8080": f"{HOST}:{self.ports[1]} max_fails=0",
            "listen 443": f"listen {HOST}:{self.nginx.port}",
            "/etc/ssl": str(folder),
        }.items():
            assert in_the_docs in config
            config = config.replace(in_the_docs, here)
        self.nginx.config = config
        self.add_to_location(NAME_THE_REPLICA)

    def add_to_location(self, lines):
        self.nginx.config = self.nginx.config.replace("location / {", f"location / {{\n{lines}")

    @asynccontextmanager
    async def replicas(self, **more):
        async with AsyncExitStack() as stack:
            for port in self.ports:
                await stack.enter_async_context(serve(**self.settings, port=port, **more))
            yield


@pytest.fixture
def site(fleet, users):
    site = Site(fleet.settings | {"users": users})
    yield site
    site.nginx.close()


async def test_a_login_and_its_form_work_on_every_replica_and_after_a_restart(shop, site, new_page):
    wait = await shop.start_until_waiting(REFUND)
    site.nginx.start()
    page = await new_page(site.url, ignore_https_errors=True)
    async with site.replicas():
        await page.goto(shop.address("/wait", wait.id))
        await page.get_by_label("Token").fill(token_of("finance"))
        await button(page, "Log in").click()
        await page.get_by_label("Comment").fill("Typed before the restart")
        [cookie] = await page.context.cookies()
        assert (cookie["name"], cookie["secure"]) == ("__Host-runkeel", True)
    await expect(page.locator("#offline")).to_contain_text("a proxy before it, answers with 502")

    copied = {cookie["name"]: cookie["value"]}
    async with site.replicas(), Browser(site.url, verify=site.trust, cookies=copied) as copy:
        await button(page, "Approve").click()
        await expect(page.locator("#wait")).to_contain_text("Your decision took effect")
        await expect(page.locator("#standing")).to_contain_text("Typed before the restart")
        assert page.url.startswith(site.url)
        csrf = await page.locator(".who [name=csrf]").get_attribute("value")
        await page.close()  # Its updates would take turns of the replicas.

        async def status_by_replica():
            responses = [await copy.get("/") for _ in range(4)]
            return {each.headers["x-replica"]: each.status_code for each in responses}

        assert list((await status_by_replica()).values()) == [200, 200]
        # This is over nginx's own limit, and within the console's.
        large = await copy.post("/dismiss", data={"csrf": csrf, "padding": "x" * 1_500_000})
        assert large.status_code == 303
        await copy.post("/logout", data={"csrf": csrf})
        copy.cookies = copied
        assert list((await status_by_replica()).values()) == [303, 303]
    assert len((await shop.result(wait.run_id)).effects) == 1


async def test_nginx_can_log_people_in_and_a_name_from_the_browser_is_ignored(shop, site, new_page):
    wait = await shop.start_until_waiting(REFUND)
    (site.nginx.directory / "passwords").write_text("finance:{PLAIN}secret\n")
    passes_the_name = re.search(r"`(proxy_set_header X-Forwarded-User .*?)`", DOCS)[1]
    site.add_to_location(f"auth_basic console; auth_basic_user_file passwords; {passes_the_name}")
    site.nginx.start()
    behind_nginx = {"proxy_header": "X-Forwarded-User", "proxy_addresses": [HOST]}
    page = await new_page(
        site.url,
        ignore_https_errors=True,
        http_credentials={"username": "finance", "password": "secret"},
        extra_http_headers={"X-Forwarded-User": "legal"},
    )
    async with site.replicas(**behind_nginx):
        await page.goto(shop.address("/wait", wait.id))
    async with site.replicas(**behind_nginx):
        await button(page, "Approve").click()
        await expect(page.locator("#wait")).to_contain_text("Approved by finance")


async def test_a_proxy_that_hides_the_host_is_named_as_the_cause(site):
    site.nginx.config = site.nginx.config.replace("proxy_set_header Host $http_host;", "")
    site.nginx.start()
    async with site.replicas(), Browser(site.url, verify=site.trust) as browser:
        refused = await browser.get("/")
    assert "the name 'runkeel_console'" in refused.text
    assert "must pass the Host header on" in refused.text


async def test_a_reply_is_not_held_back_while_it_is_written(shop, site, open_as):
    begin, finish = threading.Event(), threading.Event()

    def once_the_page_listens(_):
        begin.wait(PATIENCE)
        return Reply(text="It ships today.", chunk_chars=1, pause_after=8, resume=finish)

    await shop.result(await shop.start("Good day.", session_id="chat"))
    site.nginx.start()
    async with site.replicas():
        page = await open_as(
            "auditor", shop.address("/session", "chat"), at=site.url, ignore_https_errors=True
        )
        streaming = {"session_id": "chat", "stream": True, "reply_to": shop.tenant}
        try:
            async with page.expect_response(lambda response: "/reply?" in response.url):
                await shop.start("Good day.", once_the_page_listens, **streaming)
            begin.set()
            await expect(page.locator("[data-reply] .text")).to_have_text("It ships")
        finally:
            begin.set()
            finish.set()
        await expect(page.locator(".said:visible > .text").last).to_have_text("It ships today.")
