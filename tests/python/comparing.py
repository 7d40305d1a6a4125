"""Compares a compiled function with plain Python."""

import contextlib
import copy
import functools
import io
import textwrap

import numpy as np

import ssagraph as sg
from transpile.plain import define

PRELUDE = """
import cmath, collections, contextlib, functools, itertools, math, operator, sys, warnings
import numpy as np
Point = collections.namedtuple("Point", "x y")
"""
# Both take one path through tracing, and different ones through the program.
INPUTS = [(np.array([0.5, -1.5, 2.0, 0.25]), np.int64(1)), (np.array([-0.75, -3.0, -2.5, -1.0]), np.int64(3))]


def function(body):
    """`f(x, k)`, for a float array and a NumPy integer."""
    return define(f"{PRELUDE}\ndef f(x, k):\n{textwrap.indent(body, '    ')}\n")


@functools.cache
def compiled(body, backend="interpreter"):
    return sg.to_static(function(body), backend=backend)


def observe(f, args):
    args, out, err = copy.deepcopy(args), io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            result = f(*args)
        except sg.CompileError:
            raise
        except Exception as error:
            result = type(error)
    return result, args, out.getvalue(), err.getvalue()


def assert_same(actual, expected):
    assert type(actual) is type(expected), (actual, expected)
    if isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, (tuple, list)):
        assert len(actual) == len(expected), (actual, expected)
        for pair in zip(actual, expected):
            assert_same(*pair)
    elif isinstance(expected, (np.ndarray, np.inexact, float, complex)):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)
    else:
        assert actual == expected


def agree(body, backend="interpreter", raises=False):
    plain, static = function(body), compiled(body, backend)
    outcomes = [observe(plain, args) for args in INPUTS]
    assert any(isinstance(outcome[0], type) for outcome in outcomes) == raises, outcomes
    for args, outcome in zip(INPUTS, outcomes):
        assert_same(observe(static, args), outcome)
