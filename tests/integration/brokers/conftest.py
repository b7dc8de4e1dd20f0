"""Fixtures that run one test on each broker."""

import asyncio

import pytest

from tests.integration.brokers.rig import BROKERS, Rig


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
        async def run_on(name):
            try:
                async with Rig(name, servers[name]) as rig:
                    await scenario(rig)
            except Exception as error:
                error.add_note(f"{scenario.__name__} on {name}")
                raise

        async with asyncio.TaskGroup() as group:
            for name in brokers:
                group.create_task(run_on(name))

    return run
