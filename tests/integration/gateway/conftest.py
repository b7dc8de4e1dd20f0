"""One worker and one gateway for each module, on PostgreSQL and NATS, with signed decisions."""

import uuid
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio

from runkeel import Client, Worker
from runkeel.messages.signatures import generate_key_pair
from runkeel.testing import ScriptedModel
from tests.integration.gateway import agents
from tests.integration.gateway.rig import Http, Shops, gateway_with
from tests.support.databases import migrate


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def fleet(postgres, nats, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    private, public = generate_key_pair()
    (folder / "gateway.key").write_bytes(private)
    (folder / "_anyone.pub").write_bytes(public)
    urls = {
        "database_url": postgres.create_database(),
        "broker_url": nats.url,
        "namespace": f"t{uuid.uuid4().hex[:12]}",
    }
    await migrate(urls["database_url"], urls["namespace"])
    users_file = Shops(folder / "users.yaml").users_file
    with ScriptedModel(agents.script).serve() as model_url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", model_url)
        async with (
            Worker(agents.AGENTS, approver_keys=folder, grace_seconds=0, **urls),
            Client(**urls, signing_key=folder / "gateway.key") as client,
            gateway_with(users_file, client) as url,
        ):
            yield SimpleNamespace(urls=urls, client=client, users_file=users_file, url=url)
    postgres.drop_database(urls["database_url"])


@pytest.fixture
def shops(fleet):
    return Shops(fleet.users_file)


@pytest_asyncio.fixture(loop_scope="module")
async def log_in(fleet, shops):
    """Returns a user's connection, to the module's gateway or to another."""
    async with AsyncExitStack() as stack:

        def connect(name, url=fleet.url):
            user = Http(url, name)
            stack.push_async_callback(user.aclose)
            return user

        yield connect
