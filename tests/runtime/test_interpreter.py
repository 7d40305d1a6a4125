"""The interpreter's short cuts give what the ops' own kernels give."""

import itertools
import tracemalloc

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ir import Operation, Program, Region, Value, type_of
from ssagraph.memory.buffers import Plan, assign_buffers
from ssagraph.ops.definition import OPS
from ssagraph.ops.pointwise import cast
from ssagraph.runtime.interpreter import Interpreter, statements

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [0.0, -0.0, -1.5, 3.0, 1e308, np.inf, np.nan]
INTS = [0, 1, -1, 7, -3, 2**53 + 1, 2**63 - 1, -(2**63)]
SCALARS = [
    [False, True],
    INTS,
    FLOATS,
    list(np.array([False, True])),
    *(list(np.array(INTS).astype(dtype)) for dtype in ("i1", "u1", "i8", "u8")),
    list(np.array(FLOATS)),
    list(np.array([0.0, -0.0, -1.5, 3e38, np.inf, np.nan], "f4")),
    list(np.array([0, 1.5 - 2j, 3j])),
]
SPELLED = sorted(
    {
        name
        for table in (statements._ON_NUMPY_SCALARS, statements._ON_PYTHON_SCALARS)
        for forms in table.values()
        for name in forms
    }
)


def assert_agrees_with_kernel(op, columns, **attrs):
    params = [Value(type_of(column[0])) for column in columns]
    operation = Operation(op, tuple(params), attrs)
    plan = Plan(Program("one", Region(params, [operation], list(operation.results))), {})
    assign_buffers(plan)
    interpreter = Interpreter(plan)
    for args in itertools.product(*columns):
        # The text tells the types apart, and the zeros.
        assert repr(interpreter(args)[0]) == repr(op.run(*args, **attrs)), args


@pytest.mark.parametrize("name", SPELLED)
def test_operators_on_scalars(name):
    ufunc, checked = getattr(np, name), 0
    for column in SCALARS:
        code = type_of(column[0]).dtype.char
        if any(signature.startswith(code * ufunc.nin + "->") for signature in ufunc.types):
            if not (code == "?" and name in ("subtract", "negative")):
                assert_agrees_with_kernel(OPS[name], [column] * ufunc.nin)
                checked += 1
    assert checked


@pytest.mark.parametrize("source", SCALARS, ids=lambda column: str(type_of(column[0])))
def test_casts_of_scalars(source):
    for target in SCALARS:
        assert_agrees_with_kernel(cast, [source], to=type_of(target[0]))


def test_a_chain_needs_one_buffer():
    @sg.to_static(backend="interpreter")
    def chain(x):
        for _ in range(3):
            y = np.sqrt(np.exp(-x) * 2 + 1)
        return np.sin(y) - x

    x = np.ones(100_000)
    chain(x)
    tracemalloc.start()
    try:
        chain(x)
        assert tracemalloc.get_traced_memory()[1] < 2.1 * x.nbytes
    finally:
        tracemalloc.stop()


def test_a_buffer_is_not_overwritten_under_its_views():
    def function(x):
        y = x + 1
        return (y * 2 + y[::-1]) * y.T[0], x

    x = np.arange(9.0).reshape(3, 3)
    actual = sg.to_static(function, backend="interpreter")(x.copy())
    np.testing.assert_array_equal(actual, function(x))


def test_loops_nested_deeper_than_python_allows():
    def inner(x, n, depth):
        if depth == 0:
            x[n] += 1
            return
        for _ in range(n):
            inner(x, n, depth - 1)

    @sg.to_static(backend="interpreter")
    def deep(x, counts):
        inner(x, counts[0], 24)

    x = np.zeros(2)
    deep(x, np.array([1]))
    assert x.tolist() == [0, 1]
    with pytest.raises(IndexError, match=r"x\[n\] \+= 1"):
        deep(x, np.array([2]))
