"""Checks every row of every table against NumPy, and its gradient against finite differences.

Native code is slow to compile, so only the first program of a row runs on it, unless FULL_TABLES is set.
"""

import contextlib
import itertools
import os

import numpy as np
import pytest

import ssagraph as sg
from library.rows import installed_rows

FULL = bool(os.environ.get("FULL_TABLES"))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")


def for_rows(wanted=lambda row: True):
    return pytest.mark.parametrize("row", list(filter(wanted, installed_rows())), ids=lambda row: row.name)


@contextlib.contextmanager
def naming(program):
    try:
        yield
    except BaseException as error:
        error.add_note(f"in the program {program.text}")
        raise


def leaves(result):
    if not isinstance(result, (tuple, list)):
        return (result,)
    found = ()
    for item in result:
        found = found + leaves(item)
    return found


def assert_same(actual, expected, tolerance):
    assert type(actual) is type(expected)
    if isinstance(expected, (tuple, list)):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    elif np.asarray(expected).dtype.kind in "fc":
        tolerance = max(tolerance, 20 * float(np.finfo(np.asarray(expected).dtype).eps))
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def sharing(result, inputs):
    arrays = [leaf for leaf in leaves(result) if isinstance(leaf, np.ndarray)]
    return [[np.shares_memory(array, x) for x in inputs] for array in arrays]


def check_values(row, program, compiled):
    ours, theirs = program.inputs(), program.inputs()
    expected = program.function(*theirs)
    actual = compiled(*ours)
    assert_same(actual, expected, row.tolerance)
    assert_same(ours, theirs, row.tolerance)
    assert sharing(actual, ours) == sharing(expected, theirs)


def is_inexact(x):
    return np.asarray(x).dtype.kind in "fc"


def check_gradient(program, backend):
    """Compares derivatives along a random direction, of a random projection of the results."""
    function, inputs, random = program.function, program.inputs(), np.random.default_rng(1)

    def noise(like):
        real, imag = random.normal(size=(2, *np.shape(like)))
        return real + 1j * imag if np.iscomplexobj(like) else real

    results = leaves(function(*program.inputs()))
    varied = [position for position, x in enumerate(inputs) if is_inexact(x)]
    weights = tuple(noise(result) if is_inexact(result) else None for result in results)
    is_coarse = any(is_inexact(x) and np.finfo(np.asarray(x).dtype).bits < 64 for x in [*inputs, *results])
    if not varied or is_coarse or all(weight is None for weight in weights):
        return False

    def loss(*args):
        total = 0.0
        for result, weight in zip(leaves(function(*args)), weights):
            if weight is not None:
                total = total + np.sum(np.real(np.where(np.isfinite(result), result, 0) * weight))
        return total

    directions = {position: noise(inputs[position]) for position in varied}

    def moved(step):
        args = program.inputs()
        for position, direction in directions.items():
            args[position] += step * direction
        return loss(*args)

    gradients = sg.grad(sg.to_static(loss, backend=backend), argnums=varied)(*inputs)
    slope = sum(np.vdot(g, direction).real for g, direction in zip(gradients, directions.values()))
    assert slope == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-5, abs=1e-6)
    return True


@for_rows()
def test_interpreter(row):
    for program in row.programs:
        with naming(program):
            check_values(row, program, sg.to_static(program.function, backend="interpreter"))


@for_rows()
def test_native(row):
    for program in row.programs[: None if FULL else 1]:
        with naming(program):
            check_values(row, program, sg.to_static(program.function, backend="native"))
            if FULL and row.gradient:
                check_gradient(program, "native")


@for_rows()
def test_run_time_sizes_are_followed_or_refused(row):
    for program in row.programs[: None if FULL else 2]:
        function = program.function
        shapes = [tuple(map(np.int64, x.shape)) for x in program.inputs()]

        def with_unknown_sizes(*args, function=function, shapes=shapes):
            cuts = [tuple([slice(size) for size in shape]) for shape in shapes]
            return function(*[x[cut] if cut else x for x, cut in zip(args, cuts)])

        with naming(program), contextlib.suppress(sg.CompileError):
            check_values(row, program, sg.to_static(with_unknown_sizes, backend="interpreter"))


@for_rows()
def test_layouts_are_numpys_or_unknown(row):
    """The layout that is assumed for a result decides whether reshaping it gives a view."""
    for program, orders in itertools.product(row.programs[: None if FULL else 1], ["C", "F", "CF", "FC"]):
        function = program.function

        def in_memory_order(*args, function=function):
            return [x.ravel("K") for x in leaves(function(*args)) if isinstance(x, np.ndarray)]

        ours, theirs = (
            [x.copy(order=order) for x, order in zip(program.inputs(), itertools.cycle(orders))]
            for _ in range(2)
        )
        compiled = sg.to_static(in_memory_order, backend="interpreter")
        with naming(program), contextlib.suppress(sg.CompileError):
            try:
                expected = in_memory_order(*theirs)
            except ValueError:  # NumPy wants some arguments in C order.
                with pytest.raises(ValueError):
                    compiled(*ours)
            else:
                assert_same(compiled(*ours), expected, row.tolerance)


@for_rows(lambda row: row.failing_texts)
def test_exceptions(row):
    for program in row.failing_programs:
        with naming(program):
            with pytest.raises(Exception) as expected:
                program.function(*program.inputs())
            public = next(kind for kind in expected.type.__mro__ if "._" not in kind.__module__)
            with pytest.raises(public):
                sg.to_static(program.function, backend="interpreter")(*program.inputs())


@for_rows(lambda row: row.gradient)
def test_gradient(row):
    checked = False
    for program in row.programs:
        with naming(program):
            checked |= check_gradient(program, "interpreter")
    assert checked, "no program takes float64 or complex128 to the like"


@for_rows(lambda row: row.gradient is False)
def test_missing_gradient_is_refused(row):
    with pytest.raises(sg.CompileError):
        check_gradient(row.programs[0], "interpreter")
