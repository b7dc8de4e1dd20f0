import pytest

from runkeel.store.dialects import postgres_pool
from tests.integration.data.conftest import new_site
from tests.integration.database.helpers import Role
from tests.support.clusters import PostgresPair

__all__ = ["new_site"]


@pytest.fixture
def pair():
    """A primary with a synchronous standby, for this test alone."""
    with PostgresPair(fsync=False) as servers:
        yield servers


@pytest.fixture
def quick_pool(monkeypatch):
    """Have pools suspect their server at once, and not after some seconds."""
    monkeypatch.setattr(postgres_pool, "_SLOW_SECONDS", 0.1)
    monkeypatch.setattr(postgres_pool, "_WORKER_TRUSTS_SECONDS", 0.5)
    monkeypatch.setattr(postgres_pool, "_READER_TRUSTS_SECONDS", 0)


@pytest.fixture
def role(postgres, namespace):
    """A user of this test's own, who owns a blank database and is no superuser."""
    url = postgres.create_database()
    postgres.execute(f"CREATE ROLE {namespace} LOGIN")
    postgres.execute(f"ALTER DATABASE {url.rpartition('/')[2]} OWNER TO {namespace}")
    yield Role(postgres, namespace, url.replace("postgres@", f"{namespace}@"))
    postgres.drop_database(url)
