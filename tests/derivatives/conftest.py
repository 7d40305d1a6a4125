import pytest


@pytest.fixture(params=["interpreter", "native"])
def backend(request, monkeypatch):
    """Runs a test with each back end as the default."""
    monkeypatch.setenv("SSAGRAPH_BACKEND", request.param)
    return request.param


@pytest.fixture(autouse=True)
def interpreter_unless_chosen(request, monkeypatch):
    if "backend" not in request.fixturenames:
        monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")
