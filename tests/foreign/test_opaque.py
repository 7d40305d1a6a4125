"""Functions of NumPy and SciPy that have no rule."""

import numpy as np
import pytest
import scipy.fftpack
import scipy.integrate
import scipy.interpolate
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.special
import scipy.stats
from numpy.polynomial import chebyshev, legendre, polynomial
from scipy.spatial.distance import cdist, pdist

import ssagraph as sg
from ssagraph.ir import parse
from ssagraph.ops import OPS

VECTORS = [np.array([0.5, -1.5, 1.0, 2.0, 0.1, 0.7]), np.array([3.0, 1.0, 2.0, 0.5, 0.0, 0.0])]


def many(x):
    m, kept = x.reshape(3, 2), x[x > 0.3]
    return (
        scipy.signal.lfilter([1, 2], (1, 0.5), x),
        scipy.ndimage.gaussian_filter(m, sigma=x[0], mode="wrap"),
        scipy.stats.rankdata(kept) * kept,
        cdist(m, m[:2], "cityblock"),
        pdist(kept[:, None]),
        scipy.fftpack.dct(x.astype(np.float32)),
        scipy.integrate.simpson(x, dx=0.5),
        polynomial.polytrim(x),
        *scipy.signal.argrelmax(x),
        *scipy.special.airy(x),
        *legendre.leggauss(3),
        chebyshev.chebvander(x, 2),
        scipy.special.comb(5, 2, exact=True),
    )


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_values(backend):
    compiled = sg.to_static(many, backend=backend)
    for x in VECTORS:
        for actual, expected in zip(compiled(x), many(x), strict=True):
            assert type(actual) is type(expected)
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_sizes_that_must_be_equal_are_told_from_the_others():
    def fitted(x):
        return polynomial.polyfit(x[x > 0], np.outer(x[x >= 0.01], x[x > 0.6]), 1)

    np.testing.assert_allclose(sg.to_static(fitted, backend="interpreter")(VECTORS[0]), fitted(VECTORS[0]))


def test_the_text_parses_back():
    text = str(sg.to_static(many).program(VECTORS[0]))
    assert "@scipy.special.airy" in text and "@scipy.signal.lfilter" in text
    assert str(parse(text, OPS)) == text


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_list_stays_a_list_and_a_tuple_a_tuple(backend):
    def interpolated(values):
        grid = np.arange(3.0), np.arange(3.0)
        points = [0.5, values[0, 1]], [1.5, 0.2]
        return [scipy.interpolate.interpn(grid, values, given) for given in (list(points), points)]

    values = np.arange(9.0).reshape(3, 3)
    np.testing.assert_array_equal(sg.to_static(interpolated, backend=backend)(values), interpolated(values))


SKEWED = [[2.0, 1.0, 0.0], [0.5, 3.0, 1.0], [0.2, 0.0, 4.0]]


@pytest.mark.parametrize(
    "noisy",
    [
        lambda a: scipy.linalg.logm(a).real + np.random.normal(),
        lambda a: scipy.linalg.logm(np.diag([2.0, 3.0, 4.0]) + np.eye(3, k=1)).real + np.random.normal(),
        lambda a: len(scipy.linalg.logm(a)) + np.random.normal(),
    ],
)
def test_np_random_advances_on_each_call_and_never_while_compiling(noisy):
    results = []
    for function in (noisy, sg.to_static(noisy, backend="interpreter")):
        np.random.seed(0)
        results.append([function(np.array(SKEWED)) for _ in range(2)])
    np.testing.assert_allclose(*results)


def test_it_warns_on_each_call_and_never_while_compiling(recwarn):
    compiled = sg.to_static(lambda: scipy.linalg.logm(np.zeros((2, 2))), backend="interpreter")
    compiled.program()
    assert not recwarn.list
    for _ in range(2):
        with pytest.warns(Warning, match="singular"):
            compiled()


def test_only_a_derivative_through_it_is_refused():
    x = VECTORS[0]
    gradient = sg.grad(lambda x, y: x @ scipy.stats.rankdata(y))(x, x)
    np.testing.assert_array_equal(gradient, scipy.stats.rankdata(x))
    with pytest.raises(sg.CompileError, match=r"scipy\.fftpack\.dct has no derivative"):
        sg.grad(lambda x: scipy.fftpack.dct(x).sum())(x)


def test_a_type_that_depends_on_data_is_checked():
    compiled = sg.to_static(lambda x: np.lib.scimath.log2(x))
    np.testing.assert_allclose(compiled(np.array([2.0, 4.0])), [1, 2])
    np.testing.assert_allclose(compiled(np.array([2.0, -4.0])), np.lib.scimath.log2([2.0, -4.0]), strict=True)


def test_a_handler_never_misses_the_failure_of_a_special_function():
    def guarded(x):
        try:
            return scipy.special.gammaln(x)
        except scipy.special.SpecialFunctionError:
            return x

    with scipy.special.errstate(all="raise"):
        assert sg.to_static(guarded)(np.zeros(2)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: np.savetxt("never.txt", x), "files"),
        (lambda x: np.setbufsize(4096), "global state"),
        (lambda x: scipy.special.seterr(all="raise"), "global state"),
        (lambda x: scipy.special.cbrt(x, x), "write"),
        (lambda x: scipy.ndimage.sobel(x, output=x), "write"),
        (lambda x: scipy.fftpack.dct(x, overwrite_x=True), "write"),
        (lambda x: scipy.integrate.quad(np.sin, 0, x[0]), "given a function"),
        (lambda x: scipy.stats.bootstrap((x,), None), "random"),
        (lambda x: scipy.signal.find_peaks(x), "returns a dict"),
    ],
)
def test_refusals(function, reason, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sg.CompileError, match=reason):
        sg.to_static(function)(VECTORS[0].copy())
    assert not list(tmp_path.iterdir()) and not capsys.readouterr().out
