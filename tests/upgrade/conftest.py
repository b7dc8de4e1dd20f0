"""Fixtures for tests that begin on a released version."""

import contextlib
import fcntl

import pytest

from tests.upgrade import releases
from tests.upgrade.installation import Installation


@pytest.fixture(scope="session")
def old_release(tmp_path_factory, worker_id) -> releases.Release:
    """Installed once, by the first of pytest's processes that needs it."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "runkeel-0.1.0"
    with folder.with_name("release.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            releases.install("0.1.0", folder)
    return releases.Release("0.1.0", folder)


@pytest.fixture
async def set_up_old_release(old_release, tmp_path, namespace):
    """Give a function that prepares a database and a broker with the old release."""
    async with contextlib.AsyncExitStack() as stack:

        async def set_up(database_url: str, broker_url: str | None) -> Installation:
            installation = Installation(old_release, tmp_path, database_url, broker_url, namespace)
            await stack.enter_async_context(installation)
            await installation.prepare()
            return installation

        yield set_up
