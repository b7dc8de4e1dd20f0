import pytest

from tests.integration.schedules.helpers import Fleet


@pytest.fixture
async def fleet(tmp_path, monkeypatch):
    fleet = Fleet(f"sqlite:///{tmp_path / 'runkeel.db'}", monkeypatch)
    yield fleet
    await fleet.stop()
