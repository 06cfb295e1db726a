import signal

import pytest

from tests.servers import Server


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test reads or writes the developer's cache, or reaches a judge with the developer's keys."""
    monkeypatch.setenv("EVALKIT_CACHE_DIR", str(tmp_path / "evalkit-cache"))
    for name in ("EVALKIT_JUDGE", "OPENAI_API_KEY", "OPENAI_BASE_URL", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server(_isolated, monkeypatch):
    """A scripted judge on loopback, which is also the default judge."""
    with Server() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


def pytest_sessionstart():
    # A shell starts a background job with interrupts ignored, and the tests that send one would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
