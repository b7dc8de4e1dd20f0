"""A fleet of workers on a SQLite file of its own."""

import pytest

from tests.integration.schedules.helpers import Fleet


@pytest.fixture
async def fleet(sqlite_url, monkeypatch):
    fleet = Fleet(sqlite_url, monkeypatch)
    yield fleet
    await fleet.stop()
