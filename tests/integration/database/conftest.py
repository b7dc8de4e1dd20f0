import pytest

from runkeel.store.dialects import postgres_pool
from tests.integration.data.conftest import new_site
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
    monkeypatch.setattr(postgres_pool, "_TRUSTED_SECONDS", 0)
