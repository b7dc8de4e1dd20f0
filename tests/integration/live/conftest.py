from tests.integration.brokers.conftest import pytest_generate_tests, rig, server
from tests.integration.runs.conftest import start, start_on_sqlite

__all__ = ["pytest_generate_tests", "rig", "server", "start", "start_on_sqlite"]
