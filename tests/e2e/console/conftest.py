"""One worker and one browser for each module, and a tenant and a console for each test.

The worker is on PostgreSQL and NATS, and takes signed decisions only. A module may set `AGENTS`
to the name of the module that it serves, and `WORKER_SETTINGS` to more settings for it.
"""

import uuid
from types import SimpleNamespace

import pytest
import pytest_asyncio

from runkeel import Client
from runkeel.messages.signatures import generate_key_pair
from runkeel.store.database import Database
from runkeel.testing import ScriptedModel
from runkeel_console import deciding, serve
from tests.e2e.console.helpers import Shop, token_of, write_users
from tests.support.databases import migrate
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE


@pytest.fixture(autouse=True)
def patient_console(monkeypatch):
    """A busy machine must not make a decision look pending."""
    monkeypatch.setattr(deciding, "PATIENCE_SECONDS", PATIENCE)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def fleet(request, postgres, postgres_template, nats, tmp_path_factory):
    """A running worker, with the settings, the client and the database that reach it."""
    folder = tmp_path_factory.mktemp("keys")
    scripts = {}  # For each input, the model's replies in order.
    private, public = generate_key_pair()
    (folder / "console.key").write_bytes(private)
    (folder / "_anyone.pub").write_bytes(public)
    settings = {
        "database_url": postgres.create_database(postgres_template),
        "broker_url": nats.url,
        "namespace": f"t{uuid.uuid4().hex[:12]}",
    }
    db = Database(settings["database_url"], size=2)
    await migrate(settings["database_url"], settings["namespace"])

    def scripted_reply(conversation):
        reply = scripts[conversation.input][conversation.step]
        return reply(conversation) if callable(reply) else reply

    agents = getattr(request.module, "AGENTS", "tests.e2e.console.agents")
    of_the_worker = settings | getattr(request.module, "WORKER_SETTINGS", {})
    with (
        ScriptedModel(scripted_reply).serve() as url,
        ForkedWorker(agents, model_url=url, approver_keys=folder, **of_the_worker) as worker,
    ):
        settings["signing_key"] = folder / "console.key"
        async with Client(**settings) as client:
            yield SimpleNamespace(
                settings=settings,
                client=client,
                db=db,
                scripts=scripts,
                worker=worker,
                model_url=url,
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
        operator=("approver", "all"),
    )


@pytest_asyncio.fixture(loop_scope="module")
async def console(fleet, users):
    async with serve(**fleet.settings, users=users) as link:
        yield link


@pytest.fixture
def open_as(new_page, console):
    """Opens a page as one of `users`, in a browser profile of its own.

    It posts the login form without drawing it, which spares each test a page.
    """

    async def open_page(name, path="/", *, at=console, **options):
        page = await new_page(at, **options)
        login = {"token": token_of(name)}
        assert (await page.request.post("/login", form=login, max_redirects=0)).status == 303
        await page.goto(path)
        return page

    return open_page
