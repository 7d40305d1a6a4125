"""Functions of a matrix that go through its eigenvectors or singular vectors, at and near repeated values."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from numpy.testing import assert_allclose

import ssagraph as sg

RANDOM = np.random.default_rng(0)
U, V = (np.linalg.qr(RANDOM.normal(size=(4, 4)))[0] for _ in range(2))
UNITARY = np.linalg.qr(RANDOM.normal(size=(4, 4)) + 1j * RANDOM.normal(size=(4, 4)))[0]
TALL = np.linalg.qr(RANDOM.normal(size=(6, 4)))[0]
DATA, VECTOR, TIMES = RANDOM.normal(size=(5, 4)), RANDOM.normal(size=4), np.linspace(0, 1, 3)


def scaled_columns(a):
    w, v = np.linalg.eigh(a)
    return (v * np.sqrt(w)[..., None, :]) @ v.conj().mT


def whitening(a):
    w, v = np.linalg.eigh(a)
    return DATA @ v @ np.diag(1 / np.sqrt(w + 1e-5)) @ v.T


def by_einsum(a):
    w, v = scipy.linalg.eigh(a)
    return np.einsum("ij,j,kj->ik", v, np.log(w), v)


def by_broadcasting(a):
    w, v = np.linalg.eigh(a, "U")
    return (v[:, None, :] * v[None] * scipy.special.expit(w)).sum(-1)


def in_halves(a):
    w, v = np.linalg.eigh(a)
    half = v / w**0.25
    return half.dot(half.T)


def solved(a):
    w, v = np.linalg.eigh(a)
    return v @ (v.T @ (a @ VECTOR) / (w + a[0, 0]))


def likelihood(a):
    w, v = np.linalg.eigh(a)
    z = DATA @ v
    return 0.5 * np.sum(z**2 / w + np.log(w)) + (z * z) @ w + np.sum((z * z).sum(0) / w)


def sorted_downwards(a):
    w, v = np.linalg.eigh(a)
    order = np.argsort(w)[::-1]
    w, v = w[order], v[:, order]
    return v @ np.linalg.inv(np.diag(np.sqrt(w))) @ v.T


def leading_subspace(a):
    w, v = np.linalg.eigh(a)
    return v[:, 1:] @ np.sqrt(np.eye(3) * w[1:]) @ v[:, 1:].T


def masked(a):
    w, v = np.linalg.eigh(a)
    kept = w > 0.8
    with np.errstate(invalid="ignore"):
        return (v / np.sqrt(w - 0.8))[:, kept] @ v.T[kept]


def clipped(a):
    w, v = np.linalg.eigh(a)
    w[w < 0.8] = 0.8
    d = np.zeros((4, 4))
    np.fill_diagonal(d, w)
    return v @ (d @ v.T)


def normalised(a):
    w, v = np.linalg.eigh(a)
    p = np.exp(-w)
    return v * (p / p.sum()) @ v.T


def by_softmax(a):
    w, v = np.linalg.eigh(a)
    return v * scipy.special.softmax(-w) @ v.T


def evolution(a):
    w, v = np.linalg.eigh(a)
    return np.exp(-1j * np.outer(TIMES, w)) * (v.conj().T @ VECTOR) @ v.T


def expectation(a):
    w, v = np.linalg.eigh(a)
    return np.sum(np.abs(v.conj().T @ VECTOR) ** 2 * np.cos(w))


def lyapunov(a):
    w, v = np.linalg.eigh(a)
    return v @ (v.T @ V @ v / (w[:, None] + w)) @ v.T


def in_a_loop(a):
    x = a[0]
    for step in range(3):
        w, v = np.linalg.eigh(a * (1 + step))
        for t in TIMES:
            x = v @ (np.exp(-t * w) * (x @ v))
    return x


def root_of_a_root(a):
    return scaled_columns(scaled_columns(a))


def generalised(a):
    w, v = scipy.linalg.eigh(a @ a.T, a @ a.T / 4 + np.eye(4))
    return v * np.log(w / 0.8) @ v.T


def by_the_inverse(a):
    w, v = np.linalg.eigh(a)
    return v @ np.diag(np.sqrt(w)) @ np.linalg.inv(v) + np.linalg.solve(v.T, (v / w).T).T


def truncated(a):
    w, v = np.linalg.eigh(a)
    w[:1] = 0
    return v @ np.diag(w**2) @ v.T


def symmetric_in_the_values(a):
    return np.sum(np.linalg.eigvalsh(a) ** 1.3) + np.log(np.exp(np.linalg.eigh(a)[0]).sum())


def polar(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([u @ vh, (vh.conj().mT * s[..., None, :]) @ vh], -2)


def whitening_by_svd(a):
    u, s, _ = np.linalg.svd(a)
    return u[:, :4] @ np.diag(1 / np.sqrt(s + 1e-5)) @ u[:, :4].T


def shrinkage(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return u * np.maximum(s - 0.8, 0) @ vh


def nuclear_norm(a):
    return np.linalg.norm(a, "nuc")


def rotation_by_a_factor(a):
    u, _, vh = np.linalg.svd(a)
    return vh.T @ np.diag([1, 1, 1, np.sign(np.linalg.det(u) * np.linalg.det(vh))]) @ u.T


def rotation_in_place(a):
    u, s, vh = np.linalg.svd(a)
    if np.linalg.det(u @ vh) < 0:
        u[:, -1] *= -1
        s[-1] = -s[-1]
    return u @ vh + (u * s**3) @ vh


def hermitian(values, basis=U):
    return (basis * values) @ basis.conj().T


def general(values, left=U, right=V):
    return (left * values[::-1]) @ right.conj().T


def stacked(values):
    return np.stack([hermitian(values), hermitian(values * 2, V), np.eye(4)])


def complex_hermitian(values):
    return hermitian(values, UNITARY)


def tall(values):
    return general(values, TALL)


def reflected(values):
    return general(values) * [1, 1, 1, -np.sign(np.linalg.det(U @ V))]


def rotated(values):
    return general(values) * [1, 1, 1, np.sign(np.linalg.det(U @ V))]


TO_SECOND_ORDER = [
    (scaled_columns, hermitian),
    (scaled_columns, complex_hermitian),
    (scaled_columns, stacked),
    (whitening, hermitian),
    (solved, hermitian),
    (normalised, hermitian),
    (symmetric_in_the_values, hermitian),
    (polar, tall),
    (nuclear_norm, tall),
]
TO_FIRST_ORDER = [
    (by_einsum, hermitian),
    (in_halves, hermitian),
    (clipped, hermitian),
    (evolution, complex_hermitian),
    (polar, general),
    (by_broadcasting, hermitian),
    (by_softmax, hermitian),
    (likelihood, hermitian),
    (sorted_downwards, hermitian),
    (leading_subspace, hermitian),
    (masked, hermitian),
    (evolution, hermitian),
    (expectation, complex_hermitian),
    (generalised, hermitian),
    (by_the_inverse, hermitian),
    (by_the_inverse, complex_hermitian),
    (truncated, hermitian),
    (lyapunov, hermitian),
    (in_a_loop, hermitian),
    (root_of_a_root, hermitian),
    (polar, stacked),
    (polar, lambda values: tall(values).T),
    (polar, lambda values: general(values, UNITARY)),
    (whitening_by_svd, tall),
    (shrinkage, general),
    (rotation_by_a_factor, reflected),
    (rotation_in_place, reflected),
    (rotation_in_place, rotated),
]
SPECTRA = [np.array([0.5, 1, 1 + gap, 1 + 3 * gap]) for gap in (0, 1e-14, 1e-11, 1e-8, 1e-5, 1e-3, 0.4)]


def like(x, seed):
    parts = np.random.default_rng(seed).normal(size=(2, *np.shape(x)))
    return parts[0] + 1j * parts[1] if np.iscomplexobj(x) else parts[0]


def slope(function, x, direction, step=2e-3):
    """By central differences of the sixth order."""
    differences = [function(x + k * step * direction) - function(x - k * step * direction) for k in (1, 2, 3)]
    return np.tensordot([3 / 4, -3 / 20, 1 / 60], differences, 1) / step


def gradient_of(function, a, **options):
    weights = like(function(a), 1)
    return sg.grad(sg.to_static(lambda a: np.sum(np.conj(weights) * function(a)).real, **options)), weights


def name(x):
    return x.__name__


@pytest.mark.parametrize(("function", "matrix"), TO_SECOND_ORDER + TO_FIRST_ORDER, ids=name)
def test_first_derivatives(function, matrix):
    gradient, weights = gradient_of(function, matrix(SPECTRA[0]), backend="interpreter")
    for a in map(matrix, SPECTRA):
        direction = like(a, 2)
        want = slope(function, a, direction)
        assert_allclose(np.vdot(gradient(a), direction).real, np.vdot(weights, want).real, atol=1e-9)


@pytest.mark.parametrize(("function", "matrix"), (TO_SECOND_ORDER + TO_FIRST_ORDER)[::4], ids=name)
def test_forward_mode(function, matrix):
    compiled = sg.to_static(function, backend="interpreter")
    for a in map(matrix, SPECTRA):
        direction = like(a, 2)
        assert_allclose(sg.jvp(compiled, (a,), (direction,))[1], slope(function, a, direction), atol=1e-9)


@pytest.mark.parametrize(("function", "matrix"), TO_SECOND_ORDER, ids=name)
def test_second_derivatives(function, matrix):
    gradient, _ = gradient_of(function, matrix(SPECTRA[0]), backend="interpreter")
    direction = like(matrix(SPECTRA[0]), 2)
    steepness = sg.to_static(lambda a: np.vdot(gradient(a), direction).real, backend="interpreter")
    curvature = sg.grad(steepness)
    for a in map(matrix, SPECTRA):
        assert_allclose(curvature(a), slope(gradient, a, direction), atol=1e-8)


def test_hessian_of_a_root_at_the_identity():
    def trace_of_root(x):
        w, v = np.linalg.eigh(np.eye(2) + x[0] * np.diag([1.0, -1.0]) + x[1] * np.fliplr(np.eye(2)))
        return np.trace(v @ np.diag(np.sqrt(w)) @ v.T)

    hessian = sg.hessian(sg.to_static(trace_of_root, backend="interpreter"))
    assert_allclose(hessian(np.zeros(2)), -0.5 * np.eye(2), atol=1e-14)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 2e-12), (np.float32, 2e-5)])
@pytest.mark.parametrize(
    ("scalar", "exact", "centre"),
    [
        (lambda w: np.log(1 + w), mpmath.log1p, 0),
        (lambda w: 1 / np.sqrt(w + 2**-20), lambda w: (w + 2**-20) ** -0.5, 0),
        (lambda w: np.tanh(64 * w), lambda w: mpmath.tanh(64 * w), -(2**-6)),
        (lambda w: np.sqrt(w), mpmath.sqrt, 2**-40),
    ],
)
def test_the_divided_difference_is_accurate_at_every_gap(scalar, exact, centre, dtype, tolerance):
    def corner(a):
        w, v = np.linalg.eigh(a)
        return ((v * scalar(w)) @ v.T)[0, 1]

    gradient = sg.grad(sg.to_static(corner, backend="interpreter"))
    with mpmath.workdps(80):
        for gap in [0, *10.0 ** np.arange(-28, 2, 0.5)]:
            w = np.array([centre, centre + gap], dtype)
            low, high = (mpmath.mpf(float(x)) for x in w)
            want = mpmath.diff(exact, low) if low == high else (exact(high) - exact(low)) / (high - low)
            assert_allclose(gradient(np.diag(w))[1, 0], float(want), rtol=tolerance)


def test_whitening_of_data_without_full_rank(backend):
    def loss(x):
        w, v = np.linalg.eigh(x.T @ x)
        return np.sum(V * (v @ np.diag((w + 0.1) ** -0.5) @ v.T))

    x, direction = DATA[:1], DATA[1:2]
    assert_allclose(np.vdot(sg.grad(loss)(x), direction), slope(loss, x, direction), rtol=1e-9)


def test_sizes_that_are_open_and_weights_that_are_many():
    def loss(a, times):
        w, v = np.linalg.eigh(a)
        return np.sum(np.sin(np.exp(-np.outer(times, w)) * (a[0] @ v) @ v.T))

    specs = [sg.InputSpec([None, None], "float64"), sg.InputSpec([None], "float64")]
    gradient = sg.grad(sg.to_static(loss, input_spec=specs, backend="interpreter"))
    for a in [np.eye(2), np.eye(3), np.eye(5), *map(hermitian, SPECTRA)]:
        direction = like(a, 2)
        assert_allclose(
            np.vdot(gradient(a, TIMES), direction), slope(lambda a: loss(a, TIMES), a, direction), atol=1e-7
        )


def test_under_a_memory_limit_and_vmap():
    def relax(a):
        for _ in range(40):
            a = 0.99 * a + 0.01 * scaled_columns(a)
        return np.sum(V * a)

    a, direction = np.eye(4), like(U, 2)
    gradient = sg.grad(sg.to_static(relax, backend="interpreter"), memory_limit=20_000)
    assert_allclose(np.vdot(gradient(a), direction), slope(relax, a, direction), rtol=1e-9)
    each = sg.vmap(gradient_of(scaled_columns, a, backend="interpreter")[0])
    assert_allclose(each(np.stack([a, 4 * a]))[0], 2 * each(np.stack([a, 4 * a]))[1])


def splits_a_cluster(a):
    v = np.linalg.eigh(a)[1][:, 2:]
    return v @ v.T


def weighs_by_position(a):
    v = np.linalg.eigh(a)[1]
    return v * np.arange(4) @ v.T


def weighs_by_other_eigenvalues(a):
    v = np.linalg.eigh(a)[1]
    return v * np.diag(v.T @ a @ v) @ v.T


def one_vector_at_a_time(a):
    w, v = np.linalg.eigh(a)
    total = np.zeros_like(a)
    for k in range(len(w)):
        total += np.sqrt(w[k]) * np.outer(v[:, k], v[:, k])
    return total


def repeats_a_vector(a):
    w, v = np.linalg.eigh(a)
    return v[:, [1, 1, 2, 3]] * w[[1, 1, 2, 3]] @ v[:, [1, 1, 2, 3]].T


@pytest.mark.parametrize(
    "function",
    [
        splits_a_cluster,
        weighs_by_position,
        weighs_by_other_eigenvalues,
        one_vector_at_a_time,
        repeats_a_vector,
    ],
)
def test_the_rest_is_right_or_refused(function):
    gradient, weights = gradient_of(function, np.eye(4), backend="interpreter")
    with pytest.raises(sg.CompileError, match="repeated"):
        gradient(hermitian(SPECTRA[0]))
    with pytest.raises(sg.CompileError, match="repeated"):
        sg.jvp(sg.to_static(function, backend="interpreter"), (hermitian(SPECTRA[0]),), (U,))
    a, direction = hermitian(SPECTRA[-1]), like(U, 2)
    assert_allclose(
        np.vdot(gradient(a), direction), np.vdot(weights, slope(function, a, direction)), atol=1e-8
    )


def test_a_gap_that_would_leave_few_digits_is_refused():
    with pytest.raises(sg.CompileError, match="repeated"):
        gradient_of(one_vector_at_a_time, np.eye(4), backend="interpreter")[0](hermitian(SPECTRA[2]))


def hencky_strain(a):
    w, v = np.linalg.eigh(a)
    return sum(np.log(w[k]) * np.outer(v[:, k], v[:, k]) for k in range(len(w)))[0, 1]


def stretch_less_one(a):
    u, s, vh = np.linalg.svd(a)
    factors = np.zeros_like(a)
    for k in range(len(s)):
        factors[k, k] = s[k] - 1
    return (u @ factors @ vh)[0, 1]


def stress_at_rest(a):
    w = np.linalg.eigvalsh(a)
    return (w[0] - 1) ** 2 + (w[1] - 1) ** 2 + (w[2] - 1) ** 2


def strain_by_eig(a):
    w, v = np.linalg.eig(a + 0j)
    return (v * np.log(w) @ np.linalg.inv(v))[0, 1].real


@pytest.mark.parametrize(
    "function", [hencky_strain, stretch_less_one, strain_by_eig, lambda a: sg.grad(stress_at_rest)(a)[1, 0]]
)
def test_a_weight_of_zero_does_not_hide_that_single_vectors_are_needed(function):
    compiled = sg.to_static(function, backend="interpreter")
    with pytest.raises(sg.CompileError, match="repeated"):
        sg.grad(compiled)(np.eye(3))
    with pytest.raises(sg.CompileError, match="repeated"):
        sg.jvp(compiled, (np.eye(3),), (U[:3, :3],))


@pytest.mark.parametrize("a", [np.eye(3), np.zeros((3, 3)), np.diag([1, 1 + 1e-12, 2])])
def test_a_cotangent_that_cancels_does_not_hide_it_either(a):
    def exponential(a):
        w, v = np.linalg.eig(a + 0j)
        return (v * np.exp(w) @ np.linalg.inv(v))[0, 1].real

    with pytest.raises(sg.CompileError, match="repeated"):
        sg.grad(sg.to_static(exponential, backend="interpreter"))(a)


def test_repeated_values_that_are_clipped_away_need_no_vectors():
    def positive_part(a):
        w, v = np.linalg.eigh(a)
        total = 0.0
        for k in range(len(w)):
            total += np.maximum(w[k], 0) * v[0, k] * v[1, k]
        return total

    a, direction = hermitian(np.array([-1, -1, 1, 2.0])), like(U, 2)
    gradient = sg.grad(sg.to_static(positive_part, backend="interpreter"))
    assert_allclose(np.vdot(gradient(a), direction), slope(positive_part, a, direction))
