import pytest

from tests.integration.evaluation import shop


@pytest.fixture(autouse=True)
def no_refunds_yet():
    shop.refunds.clear()
