"""How values pass into and out of compiled code."""

import threading

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.codegen.abi import address_of
from ssagraph.ir.values import DTYPE_NAMES


def test_address_is_that_of_the_first_element():
    x = np.arange(6.0)
    for array in (x, x[2:], x[:0], np.broadcast_to(x, (1, 6)), np.frombuffer(bytes(8))):
        assert address_of(array) == array.ctypes.data


@pytest.mark.parametrize("size", [0, 1, 1000])
def test_results_are_ordinary_arrays_that_outlive_later_calls(size):
    function = sg.to_static(lambda x: (x + 1, x.sum() * 1j, x[x > 2]), backend="native")
    x = np.arange(float(size))
    shifted, total, chosen = function(x)
    function(x * 5)
    shifted *= 2
    np.testing.assert_array_equal(shifted, (x + 1) * 2, strict=True)
    np.testing.assert_array_equal(total, x.sum() * 1j, strict=True)
    np.testing.assert_array_equal(chosen, x[x > 2], strict=True)
    assert shifted.base is None
    assert shifted.flags == (x + 1).flags
    shifted.resize(size + 5000, refcheck=False)
    np.testing.assert_array_equal(shifted, np.pad((x + 1) * 2, (0, 5000)))


def test_scalars_of_every_type_go_in_and_come_out():
    function = sg.to_static(lambda xs: [x + x for x in xs] + [xs[0] > 1], backend="native")
    for number in (1, 3, 0):
        xs = [1.5 * number, 2j * number, number, *(dtype.type(number) for dtype in DTYPE_NAMES)]
        for got, wanted in zip(function(xs), function.__wrapped__(xs), strict=True):
            assert (type(got), got) == (type(wanted), wanted)


def scale(a, b):
    a[1:] += b[:-1]
    return a * b, np.i0(b)


def misaligned(x):
    array = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), 1)
    array[...] = x
    return array


@pytest.mark.parametrize("lay_out", [np.asfortranarray, misaligned, lambda x: np.repeat(x, 2, 1)[::-1, ::2]])
@pytest.mark.parametrize("results", [1, 2], ids=["alone", "with a callback"])
def test_inputs_may_have_any_layout(lay_out, results):
    function = sg.to_static(lambda a, b: scale(a, b)[:results], backend="native")
    for seed in range(3):
        x, y = np.random.default_rng(seed).random((2, 3, 4))
        a, expected = lay_out(x), lay_out(x)
        for got, wanted in zip(function(a, lay_out(y)), scale(expected, lay_out(y))):
            np.testing.assert_allclose(got, wanted)
        np.testing.assert_array_equal(a, expected)


def count(progress, steps):
    x = 0.0
    for step in range(steps):
        progress[step % 2] += 1
        x = x * 0.5 + progress[step // 3 % 2] % 3
    return x


def test_other_threads_run_meanwhile():
    function, progress, steps = sg.to_static(count, backend="native"), np.zeros(2), 10_000_000
    function(np.zeros(2), steps)
    worker, seen = threading.Thread(target=function, args=(progress, steps)), set()
    worker.start()
    while worker.is_alive() and len(seen) < 4:
        seen.add(progress[0])
    worker.join()
    assert len(seen) == 4
