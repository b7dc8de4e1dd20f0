import pytest

from tests.crash.rig import Rig


@pytest.fixture
async def rig(postgres_url, nats, namespace):
    async with Rig(postgres_url, nats.url, namespace) as rig:
        yield rig
