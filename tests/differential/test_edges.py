"""Calls at the edges that a few random ones are unlikely to reach."""

import inspect
import threading
import warnings

import numpy as np
import pytest

import ssagraph as sg
from differential.calls import Call
from differential.oracle import check
from ssagraph.support.interception import intercepted_prints, intercepted_warnings

INPUTS = {
    "u": "np.array([2**63 - 1, 2**63 - 2, 2**63, 5, 2**64 - 1], np.uint64)",
    "i": "np.array([2**63 - 1, 2**63 - 3, -1, 5, -(2**63)])",
    "v": "np.array([0.5, 1.5, np.nan])",
    "f": "np.asfortranarray(np.arange(12.0).reshape(3, 4))",
    "big": "np.ones((300, 400))",
    "rng": "np.random.default_rng(0)",
}


def call_of(text, **options):
    names = compile(text, "", "eval").co_names
    return Call(text, {name: INPUTS[name] for name in INPUTS if name in names}, **options)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "text",
    [
        "[np.isin(u, i[:1]), np.isin(i, u), np.setdiff1d(u, i), u < i, u[1] == i[0]]",
        "[np.nanmax(v, initial=np.nan), np.nanmin(v[2:], initial=np.nan), np.nanmax(v[2:], initial=1)]",
        "np.piecewise(f, [f < 0, f >= 0], [lambda t: t - t.max(), lambda t: t * 2])",
        "[rng.permuted(f), rng.permuted(f[::2]), rng.permuted(f, axis=1), rng.permuted(f.T)]",
    ],
)
def test_on_both_back_ends(text, backend):
    assert check(call_of(text), backend).name == "agreed"


@pytest.mark.parametrize(
    "text",
    [
        "[np.intersect1d(u, i), np.setxor1d(u, i), np.histogram(u, np.sort(i))]",
        "[np.clip(u, -1, 2**63 - 2), np.clip(u, int(i[2]), int(i[1])), np.clip(np.int8(i), 300, v[0])]",
        "[u == 2**64, i > -(2**70)]",
        "np.power(3, i % 7 - 3, where=i % 7 >= 3, out=np.zeros(5, int))",
        "np.piecewise(v, [np.array(True)], [np.negative])",
        "np.digitize(v, v)",
        "(f * f.tolist()).ravel('K')",
        "np.hypot.reduce(-f, ())",
        "np.mean(f[f < 0])",
        "np.var(f, axis=0, where=f > 8)",
        "[np.nanmean(v[2:]), np.nanstd(v, ddof=2)]",
        "np.sum(f * 1j, dtype=float)",
        "np.sum(f / 3, dtype=np.int8, out=np.zeros(()))",
        "[np.logaddexp2.reduce(f, (0, 1)), np.logaddexp2.reduce(f[:0]), np.logaddexp.reduce(v, initial=1)]",
        "[rng.shuffle(f[:, :0]), rng.choice(v, size=())]",
        "scipy.linalg.lu_solve(scipy.linalg.lu_factor(f[:, :3] ** 2), np.array([1, 2, 3]))",
    ],
)
def test_agrees(text):
    assert check(call_of(text)).name == "agreed"


@pytest.mark.parametrize("has_open_sizes", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "np.pad(big, 1, mode='edge', constant_values=5)",
        "np.clip(big, 0, 1, min=0)",
        "big.var(ddof=1, correction=1)",
        "np.cov(big, ddof=1.5)",
        "np.round(big, 1.0)",
    ],
)
def test_an_option_that_numpy_rejects_is_rejected_at_any_size(text, has_open_sizes):
    assert check(call_of(text, has_open_sizes=has_open_sizes)).name == "rejected"


def test_a_miniature_that_is_wrong_leaves_no_trace():
    def valid(x, counts):
        return np.linalg.solve(x.reshape(20, 20), np.geomspace(counts[0], 100, 20)).take(17)

    assert "foreign" not in str(sg.to_static(valid).program(np.ones(400), np.ones(1, int)))


def test_a_trial_hides_nothing_of_other_threads(capsys):
    def speak():
        print("elsewhere")
        warnings.warn("elsewhere", stacklevel=1)

    with pytest.warns(UserWarning, match="elsewhere") as shown:
        with intercepted_warnings("error") as warned, intercepted_prints() as printed:
            thread = threading.Thread(target=speak)
            thread.start()
            thread.join()
            print("here", end="")
    assert (len(shown), warned, "".join(printed), capsys.readouterr().out) == (1, [], "here", "elsewhere\n")


@pytest.mark.parametrize("ufunc", [np.logaddexp, np.logaddexp2])
def test_equal_terms_share_the_derivative_of_a_sum_of_logarithms(ufunc):
    gradient = sg.grad(sg.to_static(lambda x: ufunc.reduce(x), backend="interpreter"))(np.full(3, -1e30))
    np.testing.assert_allclose(gradient, np.full(3, 1 / 3))


def test_a_miniature_of_integers_keeps_lapack_quiet(monkeypatch):
    """It writes to the C library's standard output when it is given a NaN."""
    lstsq, given = np.linalg.lstsq, []

    def watched(a, *args):
        given.append(a)
        return lstsq(a, *args)

    monkeypatch.setitem(inspect.unwrap(np.polyfit).__globals__, "lstsq", watched)
    sg.to_static(lambda k: np.polyfit(k, k, 2, w=k)).program(np.arange(9))
    assert given and np.isfinite(given).all()
