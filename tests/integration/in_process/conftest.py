import pytest

from runkeel.testing import Call, ScriptedModel
from tests.support.databases import migrate


@pytest.fixture(scope="module", autouse=True)
def model():
    """A model that calls the tool that the input names, and answers with its result."""

    def script(asked):
        last = asked.messages[-1]
        return last["content"] if last["role"] == "tool" else Call(last["content"])

    with ScriptedModel(script).serve() as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", url)
        yield


@pytest.fixture
def embedded(sqlite_url):
    return {"database_url": sqlite_url}


@pytest.fixture
async def on_servers(postgres_url, nats, namespace):
    await migrate(postgres_url, namespace)
    return {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}


@pytest.fixture(params=["embedded", "on_servers"])
def urls(request):
    return request.getfixturevalue(request.param)
