"""Fixtures for the tests of streamed model calls."""

from tests.integration.models.conftest import api as api
from tests.integration.models.conftest import toolbox as toolbox
