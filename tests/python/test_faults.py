"""A fault of the compiler is a CompileError with the user's line. The function's own errors stay."""

import collections
import math

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ir import IRError
from ssagraph.runtime import pipeline

X = np.array([1.0, 0.0, -1.0])


def smooth(x):
    try:
        for _ in range(2):
            x = np.sin(x)
    except (TypeError, KeyError, AssertionError):
        x = x * 0
    return x.sum()


def broken(kind):
    """A function that passes for one of the compiler's, and fails by accident."""
    mistake = {
        TypeError: "len(None)",
        KeyError: "{}[0]",
        AttributeError: "None.shape",
        AssertionError: "assert not args",
        IRError: "raise IRError('no')",
    }[kind]
    scope = {"__name__": "ssagraph.transforms.broken", "IRError": IRError}
    exec(f"def run(*args, **kwargs): {mistake}", scope)
    return scope["run"]


@pytest.mark.parametrize("kind", [TypeError, KeyError, AttributeError, AssertionError, IRError])
@pytest.mark.parametrize(
    "place",
    [
        "ssagraph.trace.flow.junction.Junction.flatten",
        "ssagraph.trace.transforms.gradient.differentiate_to_fit",
        "ssagraph.trace.tracer.simplify",
        "ssagraph.runtime.pipeline.fuse",
    ],
)
def test_a_fault_is_a_refusal(place, kind, monkeypatch):
    monkeypatch.setattr(place, broken(kind))
    with pytest.raises(sg.CompileError, match=f"fault of its own: .*{kind.__name__}") as caught:
        sg.grad(sg.to_static(smooth, backend="interpreter"))(X)
    assert caught.value.location.file == __file__


def test_a_fault_in_the_program_for_the_tape(monkeypatch):
    monkeypatch.setitem(pipeline.PASSES, "fuse", broken(KeyError))
    with pytest.raises(sg.CompileError, match="KeyError"):
        sg.to_static(smooth, backend="interpreter")(sg.to_tensor(X, stop_gradient=False))


def asserts(x):
    assert x.ndim == 2


OWN_ERRORS = [
    asserts,
    lambda x: {"a": 1}["b"],
    lambda x: {"a": 1}.pop("b"),
    lambda x: collections.OrderedDict()["b"],
    lambda x: "{a}".format(b=1),  # noqa: F522, F524
    lambda x: set().remove(1),
    lambda x: [x].pop(3),
    lambda x: x.no_such_thing,
    lambda x: np.no_such_thing,
    lambda x: x.astype("no such dtype"),
    lambda x: x.sum(axis=0.5),
    lambda x: len(x[0]),
    lambda x: list(x[0]),
    lambda x: float(x),
    lambda x: np.invert(x),
    lambda x: np.concatenate([x, x[None]]),
    lambda x: next(iter([])),
    # Values that nothing uses.
    lambda x: (x[np.array([5])], 1)[1],
    lambda x: (1 / float(x[1]), 1)[1],
    lambda x: (math.gamma(x[1]), 1)[1],
    lambda x: (math.isqrt(int(x[2])), 1)[1],
    lambda x: (np.linalg.inv(np.diag(x)), 1)[1],
    lambda x: (np.argpartition(x, int(x[0]) + 5), 1)[1],
]


@pytest.mark.parametrize("function", OWN_ERRORS)
def test_the_errors_of_the_function_keep_their_type(function):
    with pytest.raises(Exception) as expected:
        function(X)
    with pytest.raises(expected.type):
        sg.to_static(function, backend="interpreter")(X)
