"""Fixtures for the tests of model calls."""

import pytest

from tests.integration.models.helpers import APIS, Toolbox


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def toolbox():
    return Toolbox()
