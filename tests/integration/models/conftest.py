import pytest

from tests.integration.models.rig import APIS, Desk


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def desk():
    return Desk()
