"""A fleet of workers on a SQLite file of its own."""

import asyncio
import shutil

import pytest

from runkeel.evaluation.scratch import empty_database
from tests.integration.schedules.helpers import Fleet


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    """A file to copy, which is much quicker than migrating."""

    async def make():
        async with empty_database() as path:
            return shutil.copy(path, tmp_path_factory.mktemp("schedules"))

    return asyncio.run(make())


@pytest.fixture
async def fleet(migrated_file, tmp_path, monkeypatch):
    fleet = Fleet(f"sqlite:///{shutil.copy(migrated_file, tmp_path)}", monkeypatch)
    yield fleet
    await fleet.stop()
