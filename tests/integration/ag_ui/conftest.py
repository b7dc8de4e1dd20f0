"""One worker and one gateway for each module, on a SQLite file, with signed decisions."""

from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio

from runkeel import Client, Worker
from runkeel.messages.signatures import generate_key_pair
from runkeel.testing import ScriptedModel
from tests.integration.ag_ui import agents
from tests.integration.ag_ui.chat_client import ChatClient
from tests.integration.gateway.rig import Http, Shops, gateway_with


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ag-ui")
    private, public = generate_key_pair()
    key_file = folder / "gateway.key"
    key_file.write_bytes(private)
    (folder / "_anyone.pub").write_bytes(public)
    database_url = f"sqlite:///{folder}/runkeel.db"
    users_file = Shops(folder / "users.yaml").users_file
    model = ScriptedModel(agents.script)
    with model.serve() as model_url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", model_url)
        async with (
            Worker(agents.AGENTS, approver_keys=folder, grace_seconds=0, database_url=database_url),
            Client(database_url=database_url, signing_key=key_file) as client,
            gateway_with(users_file, client) as url,
        ):
            yield SimpleNamespace(
                model=model,
                client=client,
                url=url,
                users_file=users_file,
                key_file=key_file,
                database_url=database_url,
            )


@pytest.fixture
def shops(fleet):
    agents.resumed.clear()
    yield Shops(fleet.users_file)
    agents.resumed.set()


@pytest.fixture
def refunded(shops):
    """Returns the euros of each refund that was made in this test."""
    return lambda: [euros for tenant, euros in agents.refunds if tenant == shops.tenant]


@pytest_asyncio.fixture(loop_scope="module")
async def chat_as(fleet, shops):
    """Returns a new AG-UI client of a user's, on the module's gateway or on another."""
    async with AsyncExitStack() as stack:

        def connect(name, url=fleet.url, **options):
            http = Http(url, name)
            stack.push_async_callback(http.aclose)
            return ChatClient(http, **options)

        yield connect
