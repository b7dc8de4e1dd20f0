import pytest

from tests.integration.monitoring import shop


@pytest.fixture
def model():
    return shop.scripted()


@pytest.fixture
def model_url(model, monkeypatch):
    with model.serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", f"sk-{shop.SECRET}")
        yield url
