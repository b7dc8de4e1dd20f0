"""What was typed in the console goes when its wait ends, and the rest with its run."""

from sqlalchemy import select

from runkeel.store import tables
from runkeel.store.database import Database
from runkeel_console import deciding, serve
from tests.e2e.console.helpers import Browser
from tests.integration.data.agents import do
from tests.support.workers import PATIENCE

SECRET = "Wintermute-7731"


async def test_a_refused_form_is_kept_only_while_its_wait_is_open(site, database_url, monkeypatch):
    monkeypatch.setattr(deciding, "PATIENCE_SECONDS", PATIENCE)
    db = Database(database_url)

    async def stored_forms():
        async with db.read() as connection:
            return list(await connection.scalars(select(tables.sent_decisions.c.typed)))

    steps = [do("refund", order="1", note="")]
    await site.client.submit("clerk", steps, run_id="r", requested_by="finance")
    approval_id = (await site.event("approval.requested"))["approval_id"]
    async with serve(**site.settings, user="finance") as link, Browser(link) as browser:
        await browser.get(link)
        own_yes = await browser.submit(f"/wait?id={approval_id}", choice="approve", comment=SECRET)
        assert own_yes.status_code == 422
    [form] = await stored_forms()
    assert SECRET in form

    await site.client.cancel("r")
    await site.event("run.finished", run_id="r")
    assert await stored_forms() == [None]
    await site.client.erase(run_id="r", wait=PATIENCE)
    assert await stored_forms() == []
    assert not await site.holds(SECRET)
    await db.close()
