import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import ssagraph as paddle


@pytest.fixture(autouse=True)
def dynamic_mode_afterwards():
    paddle.seed(0)
    yield
    paddle.disable_static()


@pytest.fixture(params=["interpreter", "native"])
def backend(request):
    return request.param


@pytest.fixture
def main():
    """Static mode, with a fresh main and startup program."""
    paddle.enable_static()
    program = paddle.static.Program()
    with paddle.static.program_guard(program, paddle.static.Program()):
        yield program


@pytest.fixture
def complex_training():
    return SimpleNamespace(
        **runpy.run_path(str(Path(__file__).parents[2] / "examples" / "complex_training.py"))
    )
