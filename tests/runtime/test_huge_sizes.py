"""A size that passes 64 bits is NumPy's error, and never wraps into a small one."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import ssagraph as sg

BACKENDS = ["interpreter", "native"]


def long(x, n):
    return np.broadcast_to(x[0], (n,))


def nested_in_a_long_array(x, n):
    v = long(x, n)
    return v[:, None] * v


# Each function, a size that is too large for it, and one that is fine.
CASES = {
    "reshape": (lambda x, n: x.reshape(n, 4), 2**62 + 1, 1),
    "reshape with -1": (lambda x, n: x.reshape(n, 4, -1), 2**62 + 1, 1),
    "reshape of nothing": (lambda x, n: x[:0].reshape(n, n, 0), 2**32, 2),
    "tile": (lambda x, n: np.tile(x, n), 2**62 + 1, 2),
    "repeat": (lambda x, n: np.repeat(x, n), 2**62 + 1, 2),
    "resize": (lambda x, n: np.resize(x, (n, n)), 2**32, 2),
    "pad": (lambda x, n: np.pad(x, n), 2**63 - 1, 2),
    "broadcast_to": (lambda x, n: np.broadcast_to(x, (n, 4)), 2**62 + 1, 2),
    "broadcasting": (nested_in_a_long_array, 2**32, 2),
    "zeros": (lambda x, n: np.zeros((n, n)), 2**32, 2),
    "bytes": (lambda x, n: np.full(n, x[0]), 2**60, 2),
    "zeros_like": (lambda x, n: np.zeros_like(x, shape=(n, n)), 2**32, 2),
    "eye": (lambda x, n: np.eye(n), 2**32, 2),
    "diag": (lambda x, n: np.diag(x, n), 2**62, 2),
    "kron": (lambda x, n: np.kron(long(x, n), long(x, n)), 2**32, 2),
    "arange": (lambda x, n: np.arange(n), 2**62, 2),
    "linspace": (lambda x, n: np.linspace(0, 1, n), 2**62, 2),
    "concatenate": (lambda x, n: np.concatenate([long(x, n)] * 32), 2**59, 2),
    "windows": (lambda x, n: sliding_window_view(long(x, 2 * n), n), 2**32, 2),
    "as_strided": (lambda x, n: as_strided(x, (n, n), (0, 0)), 2**32, 2),
    "unravel_index": (lambda x, n: np.unravel_index([1], (n, 4))[0], 2**62 + 1, 2),
    "ravel_multi_index": (lambda x, n: np.ravel_multi_index(([1], [1]), (n, n)), 2**32, 2**31),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("function", "too_large", "fine"), CASES.values(), ids=CASES)
def test_a_size_never_wraps(function, too_large, fine, backend):
    def count(x, n):
        return function(x, int(n[0])).size

    x, compiled = np.arange(4.0), sg.to_static(count, backend=backend)
    assert compiled(x, np.array([fine])) == count(x, [fine])
    with pytest.raises(ValueError, match="too big"):
        compiled(x, np.array([too_large]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sum_of_repeats_never_wraps(backend):
    with pytest.raises(ValueError, match="too big"):
        sg.to_static(np.repeat, backend=backend)(np.ones(4), np.array([2**62] * 3 + [2**62 + 2]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_lowest_diagonal_is_not_the_main_one(backend):
    with pytest.raises(OverflowError):
        sg.to_static(lambda x, k: np.trace(x, k[0]), backend=backend)(np.eye(2), np.array([-(2**63)]))


def test_a_size_that_is_proved_small_needs_no_check():
    joined = sg.to_static(
        lambda x: np.tile(np.concatenate([x, x]), 3), input_spec=[sg.InputSpec([None], float)]
    )
    assert "check" not in str(joined.program(np.ones(3)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_mask_counts_each_true_byte_once(backend):
    mask = np.array([200, 0, 2, 0], np.uint8).view(bool)
    assert sg.to_static(lambda x, mask: x[mask], backend=backend)(np.arange(4.0), mask).tolist() == [0, 2]
