import pytest

from tests.chat.fake_server import FakeServer


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("D2T_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with FakeServer() as running:
        yield running
