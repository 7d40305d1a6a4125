"""Bad input raises NumPy's exception type, and names the user's line."""

import copyreg
import ctypes
import inspect

import numpy as np
import pytest
from llvmlite import binding

import ssagraph as sg
from ssagraph.codegen import routines


def position_from_data(x, index):
    return x[index[1]]  # fails


def index_array(x, index):
    x[index] = 0.0  # fails
    return x.sum()


def counter_past_the_end(x, index):
    for i in range(len(x)):
        x[i] = x[i + 1]  # fails
    return x.sum()


def constant_position(x, index):
    return x[4]  # fails


def constant_shapes(x, index):
    return (x + index).sum()  # fails


def shapes_from_data(x, index):
    return (x[x > 1] + x[x > 0]).sum()  # fails


def value_too_long(x, index):
    x[: index[0]] = x  # fails
    return x.sum()


def reshape_from_data(x, index):
    return x[x > 0].reshape(2, -1).sum()  # fails


def maximum_of_nothing(x, index):
    return x[x > 9].max()  # fails


def python_division(x, index):
    return 1.0 / float(x[0])  # fails


def raises_on_data(x, index):
    if x[3] > 2:
        raise KeyError("too large")  # fails
    return x.sum()


def too_much_memory(x, index):
    huge = np.ones(index[1] * 2**55)  # fails
    huge[index] = x[0]
    return huge.sum()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    ("function", "error"),
    [
        (position_from_data, IndexError),
        (index_array, IndexError),
        (counter_past_the_end, IndexError),
        (constant_position, IndexError),
        (constant_shapes, ValueError),
        (shapes_from_data, ValueError),
        (value_too_long, ValueError),
        (reshape_from_data, ValueError),
        (maximum_of_nothing, ValueError),
        (python_division, ZeroDivisionError),
        (raises_on_data, KeyError),
        (too_much_memory, MemoryError),
    ],
)
def test_error_names_the_line(function, error, backend):
    lines, first = inspect.getsourcelines(function)
    (line,) = [first + offset for offset, text in enumerate(lines) if "# fails" in text]
    with pytest.raises(error):
        function(np.arange(4.0), np.array([2, 4]))
    with pytest.raises(error, match=rf'test_failures.py", line {line}\b'):
        sg.to_static(function, backend=backend)(np.arange(4.0), np.array([2, 4]))


def lacks_an_axis(x):
    if x.sum() > 0:
        x.sum(axis=1)


def lacks_a_file(x):
    if x.sum() > 0:
        raise OSError(2, "no such grid", "grid.npy")


@pytest.mark.parametrize("function", [lacks_an_axis, lacks_a_file])
@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_every_call_raises_the_whole_exception(function, backend, monkeypatch):
    with pytest.raises(Exception) as expected:
        function(np.ones(2))
    # Dask registers its own reducers for all exceptions.
    monkeypatch.setitem(copyreg.dispatch_table, expected.type, lambda error: (type(error), ("lost",)))
    compiled = sg.to_static(function, backend=backend)
    for _ in range(2):
        with pytest.raises(expected.type) as raised:
            compiled(np.ones(2))
        assert str(raised.value) == str(expected.value)
        assert len(vars(raised.value).pop("__notes__")) == 1
        assert vars(raised.value) == vars(expected.value)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_bad_index_touches_nothing_outside_the_array(backend):
    compiled = sg.to_static(index_array, backend=backend)
    memory = np.ones(12)
    for position in (4, -5, 2**62, -(2**63)):
        with pytest.raises(IndexError):
            compiled(memory[4:8], np.array([position]))
    assert memory.all()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_size_in_bytes_never_wraps(backend):
    @sg.to_static(backend=backend)
    def corner(sizes):
        grid = np.zeros((sizes[0], sizes[1]))
        grid[-1, -1] = 1.0
        return grid

    for sizes in ([2**32, 2**32], [2**31, 2**30], [2**61 + 1, 1]):
        with pytest.raises((MemoryError, ValueError)):
            corner(np.array(sizes))
    assert corner(np.array([2, 3])).sum() == 1


@pytest.mark.parametrize("sort", [np.sort, np.argsort])
def test_a_sort_without_scratch_memory_is_an_exception(sort, monkeypatch):
    out_of_memory = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: -1)
    symbol = f"starved.{sort.__name__}"
    binding.add_symbol(symbol, ctypes.cast(out_of_memory, ctypes.c_void_p).value)
    monkeypatch.setattr(routines, "sort_symbol", lambda *_: symbol)
    with pytest.raises(MemoryError):
        sg.to_static(lambda x: sort(x, stable=True), backend="native")(np.ones((3, 41)))
