import pytest

import ssagraph as sg


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.ssa"


@pytest.fixture
def reloaded(path, monkeypatch):
    """Saves something and loads it again, for the interpreter unless a test says otherwise."""
    monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")

    def reloaded(fn, *input_spec):
        sg.save(fn, path, list(input_spec) or None)
        return sg.load(path)

    return reloaded
