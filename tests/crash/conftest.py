"""The cluster that most crash tests use: PostgreSQL and NATS, with no worker started yet."""

import pytest

from tests.crash.cluster import Cluster


@pytest.fixture
async def cluster(postgres_url, nats, namespace):
    async with Cluster(postgres_url, nats.url, namespace) as cluster:
        yield cluster
