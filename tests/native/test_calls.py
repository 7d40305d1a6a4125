"""How arrays pass into and out of compiled code."""

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.runtime.native.abi import SMALL_BYTES, address_of


def test_address_is_that_of_the_first_element():
    x = np.arange(6.0)
    for array in (x, x[2:], x[:0], np.broadcast_to(x, (1, 6)), np.frombuffer(bytes(8))):
        assert address_of(array) == array.ctypes.data


@pytest.mark.parametrize("size", [0, 1, SMALL_BYTES // 8, SMALL_BYTES // 8 + 1])
def test_results_outlive_later_calls(size):
    function = sg.to_static(lambda x: (x + 1, x.sum() * 1j, x[x > 2]), backend="native")
    x = np.arange(float(size))
    shifted, total, chosen = function(x)
    function(x * 5)
    shifted *= 2
    np.testing.assert_array_equal(shifted, (x + 1) * 2, strict=True)
    np.testing.assert_array_equal(total, x.sum() * 1j, strict=True)
    np.testing.assert_array_equal(chosen, x[x > 2], strict=True)
