"""Fixtures for every test. A server starts when the first test asks for it."""

import gc
import os
import shutil
import uuid

import pytest

from tests.support.servers import KafkaMock, Nats, Postgres, RabbitMQ, Redis, free_port
from tests.support.templates import make_template


@pytest.fixture(scope="session", autouse=True)
def loopback_only():
    """No setting of the developer's own can send a test to a real provider or database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            ours = name.startswith(("RUNKEEL_", "OPENAI_", "OTEL_", "PG"))
            if ours or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def nats():
    with Nats() as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    with KafkaMock() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres):
    make_template(url := postgres.create_database())
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "runkeel.db"
    make_template(f"sqlite:///{path}")
    return path


@pytest.fixture
def postgres_url(request, postgres):
    """A database that has runkeel's tables, unless the test is marked `blank_database`."""
    is_blank = request.node.get_closest_marker("blank_database")
    url = postgres.create_database(
        None if is_blank else request.getfixturevalue("postgres_template")
    )
    yield url
    postgres.drop_database(url)


@pytest.fixture
def sqlite_url(request, tmp_path):
    """The same as a file."""
    path = tmp_path / "runkeel.db"
    if not request.node.get_closest_marker("blank_database"):
        shutil.copy(request.getfixturevalue("sqlite_template"), path)
    return f"sqlite:///{path}"


@pytest.fixture(params=["postgres", "sqlite"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def namespace():
    return f"t{uuid.uuid4().hex[:12]}"


def pytest_collection_finish():
    # Much of the suite's time would otherwise go to walking what it has imported.
    gc.freeze()


def pytest_configure(config):
    gc.set_threshold(20_000)
    config.addinivalue_line(
        "markers", "brokers(*names): the brokers that a conformance test runs on"
    )
    config.addinivalue_line("markers", "blank_database: its database has no tables to begin with")
    config.addinivalue_line("markers", "slow: runs in `make test-all`, and not in `make test`")
