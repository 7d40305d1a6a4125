"""Every primitive, to second order in both modes. A new one must be entered here, or be exempt."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import ssagraph as sg
from ssagraph.ops import OPS, planning
from ssagraph.ops.composite import Composite
from ssagraph.ops.elementwise import UFUNCS
from ssagraph.ops.special import OF_MATH, SPECIAL, Slope

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.uniform(0.2, 0.8, (2, 4))
Z, W = X + 0.5j * Y, Y - 0.7j * X[::-1]
A = RANDOM.normal(size=(3, 3)) + 3 * np.eye(3)
C = A + 1j * RANDOM.normal(size=(3, 3))
TALL = RANDOM.normal(size=(4, 3))
ALIKE, RAGGED = [X + k for k in range(13)], [np.ones(k % 5 + k % 3 + 1) for k in range(16)]
PLACES = np.array([2, 0, 2])


def set_slice(x, y):
    x[1:3] = y[:2] * x[:2]
    return x


def add_slice(x, y):
    x[1:3] += y[:2]
    return x


def index_put(x, y):
    x[PLACES] = y[:3]
    np.add.at(x, PLACES, y[0])
    return x


def index_combine(x, y):
    np.multiply.at(x, PLACES, y[:3])
    np.maximum.at(x, PLACES, y[1:])
    return x


def branch(x, y):
    if x[0] > y[0]:
        x[1] *= y[2]
    else:
        x = x * np.sin(y)
    return x


def counted(x, y):
    for i in range(1, len(x)):
        x[i] = np.sin(x[i - 1]) * x[i] + y[i]
    return x


def iterated(x):
    for _ in range(2):
        x = x * x
    return x


def until_large(x, y):
    while x.sum() < 5:
        x = x * np.exp(y) + 0.1 * (1 + x * x)
    return x


def over_items(x, items):
    """The results of one loop over a list are the items of another, along with an input."""
    made = [np.sin(weights * x[0]) for weights in items]
    return sum((item * item).sum() for item in [x, *made])


@sg.custom_vjp
def cube(x):
    return x**3


cube.defvjp(lambda x: (cube(x), x), lambda x, g: (3 * x**2 * g,))


def slope(function):
    """For the ops that only a backward sweep has."""
    return sg.grad(lambda *args: np.sin(function(*args)).sum())


def hermitian(a):
    return a + a.conj().T


def projector(vectors):
    return np.outer(vectors[:, 0], vectors[:, 0].conj())


# By op: a function whose program has it, and its arguments.
CASES = {
    "where": (lambda x, y: np.where(x > y, x, y * y), X, Y),
    "real": (lambda z: z.real * 2, Z),
    "imag": (lambda z: z.imag * 2, Z),
    "complex": (sg.grad(lambda a: np.linalg.slogdet(a)[0].real), C),
    "scale": (slope(np.multiply), X, Y),
    "cast": (lambda x, z: x * z, X, Z),
    "broadcast": (lambda x, y: x[:, None] * y, X, Y),
    "reshape": (lambda x: x.reshape(2, 2) @ A[:2], X),
    "transpose": (lambda a: a.T * a, C),
    "slice": (lambda x: x[::-2] * x[1], Z),
    "set_slice": (set_slice, Z, W),
    "add_slice": (add_slice, Z, Y),
    "append": (slope(until_large), X, Y),
    "truncate": (slope(slope(until_large)), X, Y),
    "index_get": (lambda x: x[PLACES], Z),
    "index_put": (index_put, Z, Y),
    "index_put_grad": (sg.grad(lambda y, x: np.sin(index_put(x * y, y)).sum()), X, Y),
    "index_combine": (index_combine, X, Y),
    "sum": (lambda a: a.sum(0), C),
    "prod": (lambda a: (a.prod(1), a.prod()), C),
    "max": (lambda a: a.max(0), A),
    "min": (np.min, A),
    "scan": (lambda x, z: (np.cumsum(z), np.cumprod(z), np.maximum.accumulate(x)), X, Z),
    "recurrence": (slope(np.divide.accumulate), X),
    "product_gradient": (slope(np.cumprod), X),
    "product_tangent": (lambda z, w: sg.jvp(np.cumprod, (z,), (w,))[1], Z, W),
    "sort": (np.sort, A),
    "partition": (lambda x: np.partition(x, 2), X),
    "matmul": (lambda a, c: a @ c, A, C),
    "scaled_matmul": (slope(np.matmul), TALL, A),
    "fft": (np.fft.fft, Z),
    "ifft": (lambda z: np.fft.ifft(z, norm="ortho"), Z),
    "rfft": (np.fft.rfft, X),
    "irfft": (lambda z: np.fft.irfft(z, 7), Z),
    "solve": (np.linalg.solve, C, Z[:3]),
    "solve_triangular": (scipy.linalg.solve_triangular, C, Z[:3]),
    "solve_banded": (lambda a, b: scipy.linalg.solve_banded((1, 1), a, b), C, Z[:3]),
    "straight_through": (lambda a: scipy.linalg.inv(a), A),
    "det": (np.linalg.det, C),
    "cofactors": (slope(np.linalg.det), A),
    "slogdet": (np.linalg.slogdet, C),
    "expm": (scipy.linalg.expm, C / 3),
    "cholesky": (lambda a: np.linalg.cholesky(a @ a.conj().T), C),
    "qr": (np.linalg.qr, TALL),
    "lu": (lambda a: scipy.linalg.lu_factor(a)[0], C),
    "eigh": (lambda a: projector(np.linalg.eigh(hermitian(a))[1]), C),
    "eig": (np.linalg.eig, C),
    "complex_unless": (np.linalg.eigvals, np.array([[0.3, -1.2], [0.9, 0.1]])),
    "svd": (lambda a: np.linalg.svd(a, full_matrices=False), TALL),
    "pinv": (np.linalg.pinv, TALL),
    "lstsq": (lambda a, b: np.linalg.lstsq(a, b)[0], TALL, X),
    "if": (branch, X, Y),
    "for": (counted, Z, W),
    "while": (until_large, X, Y),
    "custom_vjp": (cube, X),
    "stack": (lambda z: over_items(z, ALIKE), Z),
    "unstack": (lambda x: over_items(x, RAGGED), X),
}

# Their results are not floats, or depend on none.
NOT_SMOOTH = {"argsort", "check", "constant", "fits", "iota", "nonzero", "raise", "search"}
NOT_SMOOTH |= {"report", "unwinding"}
# A derivative through these is refused, or stops by design. `label` is static mode's, and is tested there.
NO_DERIVATIVE = {"foreign", "foreign_effect", "undefined", "stop_gradient", "label"}
NO_DERIVATIVE |= {"warn", "library_call", "reset", "tape"}
# Its derivative is that of its callee. `tests/transforms` checks it.
NO_DERIVATIVE |= {"call"}
# These are made once the derivatives are taken, or are gone before.
LATE = {name for name, op in OPS.items() if type(op).__module__ == planning.__name__}
LATE |= {"checkpointed", "selected", "parallel", "math.erf", "math.erfc"}
LATE |= {"attempt", "reraise", "write_back", "surrogate", "needed", "unneeded", "multiply_by_ratio"}
# These are the parts of rules, or of functions with rules of their own. `tests/accuracy` checks them.
PARTS = {name for name, op in OPS.items() if isinstance(op, (Composite, Slope))} - {"stack", "unstack"}
PARTS |= {"scaled_solve", "scaled_solve_triangular", "scaled_solve_banded", "elimination"}


def gives_floats(ufunc):
    return any(loop[-1] in "dD" for loop in ufunc.types)


def on_each_dtype(ufunc):
    """One function for the real and the complex loop, and its arguments."""
    if ufunc is np.ldexp:
        return lambda x: np.ldexp(x, 3), X
    real = (X + 1 if ufunc is np.arccosh else X, Y)[: ufunc.nin]
    is_smooth_in_complex = "D" * ufunc.nin + "->" in "".join(ufunc.types) and ufunc not in ORDERING
    return (
        (lambda real, complex_: [ufunc(*args) for args in (real, complex_) if args]),
        real,
        (Z, W)[: ufunc.nin * is_smooth_in_complex],
    )


def special_case(name, op):
    function = getattr(scipy.special, name)
    if op.on_reals:
        return lambda z: function(z), Z
    if name == "polygamma":
        return lambda x: function(2, x), X
    if name in ("gammainc", "gammaincc", "betainc") or name[1] == "v":
        return lambda x: function(*(1.5, 2.5)[: op.arity - 1], x), X
    return lambda *args: function(*args), *(X, Y)[: op.arity]


ORDERING = {np.maximum, np.minimum, np.fmax, np.fmin}
ELEMENTWISE = {op.name: on_each_dtype(ufunc) for ufunc, op in UFUNCS.items() if gives_floats(ufunc)}
ELEMENTWISE |= {op.name: special_case(name, op) for name, op in SPECIAL.items()}
ELEMENTWISE |= {op.name: (getattr(math, name), 0.4) for name, op in OF_MATH.items() if not op.on_reals}
ELEMENTWISE |= {name: (getattr(scipy.special, name), X) for name in ("erf", "erfc")}
NOT_SMOOTH |= {op.name for ufunc, op in UFUNCS.items() if not gives_floats(ufunc)}


def test_every_primitive_has_a_case_or_needs_none():
    assert OPS.keys() - NOT_SMOOTH - NO_DERIVATIVE - LATE - PARTS == CASES.keys() | ELEMENTWISE.keys()


@pytest.mark.parametrize("name", CASES | ELEMENTWISE)
def test_rule(name):
    if name == "complex_unless" and np.iscomplexobj(np.linalg.eigvals([[1.0]])):
        pytest.skip("this NumPy never narrows a spectrum, so no program has the op")
    function, *args = (CASES | ELEMENTWISE)[name]
    compiled = sg.to_static(function, backend="interpreter")
    assert name in {operation.kind.name for operation in compiled.program(*args).body.walk()}
    sg.check_grads(compiled, args, order=2, modes=["fwd", "rev"])


# The rules are the same on both back ends. These make programs that stress native code in other ways.
@pytest.mark.parametrize("name", ["index_put", "solve", "while"])
def test_rule_in_native_code(name):
    function, *args = CASES[name]
    sg.check_grads(sg.to_static(function, backend="native"), args, order=2, modes=["fwd", "rev"])
