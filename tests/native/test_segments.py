"""Long straight-line code is cut into functions, and gives the same results."""

import numpy as np
import pytest

import ssagraph as sg
from generated.economies import with_plain_machine_code, without_cache_keys
from ssagraph.codegen import segments


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(segments, "_LONGEST", 20)
    monkeypatch.setattr(segments, "_SEGMENT", 45)
    with without_cache_keys(), with_plain_machine_code():
        yield


def tangled(x, k):
    total = 0.0
    for t in range(len(x) - 5):
        pair, first, is_low = x[t : t + 2] * 2, np.sin(x[t]), x[k] < 0.5
        s = np.cos(first * x[t + 1]) + np.exp(1j * first).imag
        if is_low:
            s = s * pair[0]
        pair[1] += np.tanh(s) * x[k + 1]
        total += np.sin(s + first) * pair[1] + (first if is_low else np.cos(s))
        x[t + 1] = np.sin(total)
    return total


@pytest.mark.parametrize("front", [sg.to_static, sg.grad])
def test_values_cells_and_checks_cross_segments(front):
    native, interpreted = (front(sg.to_static(tangled, backend=name)) for name in ("native", "interpreter"))
    for k in np.array([0, 9]):
        given, expected = np.linspace(0, 1, 12), np.linspace(0, 1, 12)
        np.testing.assert_allclose(native(given, k), interpreted(expected, k))
        np.testing.assert_allclose(given, expected)
    with pytest.raises(IndexError, match="index 12 is out"):
        native(given, np.int64(11))
