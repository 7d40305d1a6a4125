"""The public names: their page in the manual, their signatures and their docstrings."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import ssagraph as sg

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_the_page_is_up_to_date():
    """Its generator also fails for a name without a docstring."""
    generator = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
    assert generator["page"]() == PAGE, "run docs/generate_api.py"


def test_the_page_has_every_environment_variable():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "ssagraph").rglob("*.py"))
    read = set(re.findall(r'(?:environ\.get\(|environ\[|getenv\()"(\w+)"', source))
    assert read == set(re.findall(r"`([A-Z_]+)`", PAGE.split("## Environment variables")[1].split("##")[0]))


def model(x: float, /, scale=2.0, *, shift=0.0) -> float:
    """What the model does."""
    return x * scale + shift


class Holder:
    @sg.to_static
    def method(self, x):
        """What the method does."""
        return x


DECORATORS = "to_static grad value_and_grad jacobian hessian vmap custom_vjp debug_nans no_grad"


@pytest.mark.parametrize("name", DECORATORS.split())
def test_decorators_keep_names_signatures_and_docstrings(name):
    decorator = getattr(sg, name)
    for wrapped in (
        decorator(model),
        decorator(sg.to_static(backend="interpreter")(model)),
        sg.grad(decorator(model)),
    ):
        assert (wrapped.__name__, wrapped.__module__, wrapped.__doc__) == ("model", __name__, model.__doc__)
        assert inspect.signature(wrapped) == inspect.signature(model)
    assert list(inspect.signature(decorator(Holder().method)).parameters) == ["x"]
    assert decorator(Holder().method).__doc__ == "What the method does."


def test_public_functions_show_their_own_parameters():
    functions = {name: x for name in sg.__all__ if inspect.isfunction(x := getattr(sg, name))}
    hidden = [
        name for name, x in functions.items() if list(inspect.signature(x).parameters) == ["args", "kwargs"]
    ]
    assert set(hidden) <= {"grad"}  # It has two forms, ours and Paddle's.
