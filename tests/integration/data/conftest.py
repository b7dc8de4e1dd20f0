import pytest

from tests.integration.data.site import Site


@pytest.fixture
async def new_site(tmp_path, namespace, monkeypatch):
    """Makes a site that is not yet prepared."""
    sites = []

    def make(database_url, broker_url):
        sites.append(site := Site(tmp_path, database_url, broker_url, namespace))
        for name, value in site.env.items():
            monkeypatch.setenv(name, value)
        return site

    yield make
    for site in sites:
        await site.aclose()


@pytest.fixture
async def idle_site(database_url, nats, new_site):
    """PostgreSQL with NATS, or the SQLite file alone. No worker runs."""
    return await new_site(
        database_url, nats.url if "postgres" in database_url[:8] else None
    ).prepare()


@pytest.fixture
async def site(idle_site):
    """The same with a worker."""
    async with idle_site.serving() as idle_site.engine:
        yield idle_site
