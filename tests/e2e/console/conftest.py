"""One worker for each module, on PostgreSQL and NATS, that takes signed decisions only."""

import uuid
from types import SimpleNamespace

import pytest
import pytest_asyncio

from runkeel import Client
from runkeel.messages.signatures import generate_key_pair
from runkeel.store.database import Database
from runkeel.testing import ScriptedModel
from runkeel_console import serve
from tests.e2e.console.helpers import Shop, migrate, token_of, write_users
from tests.support.forks import ForkedWorker


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def fleet(postgres, nats, tmp_path_factory):
    """A running worker, with the settings, the client and the database that reach it."""
    folder = tmp_path_factory.mktemp("keys")
    scripts = {}  # For each input, the model's replies in order.
    private, public = generate_key_pair()
    (folder / "console.key").write_bytes(private)
    (folder / "_anyone.pub").write_bytes(public)
    settings = {
        "database_url": postgres.create_database(),
        "broker_url": nats.url,
        "namespace": f"t{uuid.uuid4().hex[:12]}",
    }
    db = Database(settings["database_url"], size=2)
    await migrate(settings["database_url"], settings["namespace"])

    def scripted_reply(conversation):
        reply = scripts[conversation.input][conversation.step]
        return reply(conversation) if callable(reply) else reply

    with (
        ScriptedModel(scripted_reply).serve() as url,
        ForkedWorker(
            "tests.e2e.console.agents", model_url=url, approver_keys=folder, **settings
        ) as worker,
    ):
        settings["signing_key"] = folder / "console.key"
        async with Client(**settings) as client:
            yield SimpleNamespace(
                settings=settings, client=client, db=db, scripts=scripts, worker=worker
            )
    await db.close()
    postgres.drop_database(settings["database_url"])


@pytest.fixture
def shop(fleet):
    return Shop(fleet.client, fleet.db, fleet.scripts)


@pytest.fixture
def users(shop, tmp_path):
    return write_users(
        tmp_path / "users.yaml",
        finance=("approver", [shop.tenant]),
        legal=("approver", [shop.tenant]),
        auditor=("viewer", [shop.tenant]),
        outsider=("approver", ["another"]),
    )


@pytest_asyncio.fixture(loop_scope="module")
async def console(fleet, users):
    async with serve(**fleet.settings, users=users) as link:
        yield link


@pytest.fixture
def open_as(new_page, console):
    """Logs in through the form."""

    async def open_page(name, path="/", **options):
        page = await new_page(console, **options)
        await page.goto(path)
        await page.get_by_label("Token").fill(token_of(name))
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
        return page

    return open_page
