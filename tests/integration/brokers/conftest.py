"""Fixtures that run one test on each broker."""

import pytest

from tests.integration.brokers.rig import BROKERS, Rig, run_side_by_side
from tests.integration.brokers.site import Site


def pytest_generate_tests(metafunc):
    """Run a test on all four brokers, unless its `brokers` mark names some."""
    if "server" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("brokers")
        metafunc.parametrize("server", mark.args if mark else BROKERS, indirect=True)


@pytest.fixture
def server(request):
    return request.param, request.getfixturevalue(request.param)


@pytest.fixture
async def rig(server):
    async with Rig(*server) as rig:
        yield rig


@pytest.fixture
def side_by_side(request):
    """Run a scenario on several brokers at once, so that a real time-out is waited out once."""
    servers = {name: request.getfixturevalue(name) for name in BROKERS}

    async def run(scenario, brokers=BROKERS):
        await run_side_by_side(scenario, {name: Rig(name, servers[name]) for name in brokers})

    return run


@pytest.fixture
def everywhere(request, tmp_path):
    """Run a scenario on several kinds of broker at once, so that real time-outs pass together."""

    async def run(scenario, names=(*BROKERS, "embedded")):
        servers = {name: request.getfixturevalue(name) for name in names if name in BROKERS}
        sites = {name: Site(name, servers.get(name), tmp_path) for name in names}
        await run_side_by_side(scenario, sites)

    return run
