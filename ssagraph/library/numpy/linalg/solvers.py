"""The solvers and decompositions of `numpy.linalg`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError, _linalg

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Operand, Shape, Span, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import factorisations, matrix_functions, sizes, solvers, spectra
from ssagraph.ops import least_squares as fitting
from ssagraph.ops.checks import ensure
from ssagraph.ops.matrices import adjoint, any_of, identity, mirrored, product, shape_of
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.slicing import slice_
from ssagraph.trace.arrays.cells import Immediate
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.traps import as_trap, expect, is_foreseen, speculate
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, IntLike, Numeric, RealLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.state.leniency import outcomes_met
from ssagraph.trace.values.operands import as_array, condition, operand

from ...matrix_operands import for_columns, gufunc_result, inexact, matrices, on_one_stack, result, square
from ...opaque import opaque
from ...traced_numpy import xp


class _Default(Enum):
    ABSENT = auto()


def _flag(x: BoolLike) -> bool:
    return bool(known(x, "an option of linear algebra"))


def _square(a: ArrayLike) -> Operand:
    """`a` as square float or complex matrices. As in NumPy, the shape is checked before the dtype."""
    return inexact(wrap(square(as_array(a).read())))[0]


@implements(np.linalg.solve)
def solve(a: ArrayLike, b: ArrayLike) -> Numeric:
    a, b = inexact(wrap(_square(a)), b)
    return result(for_columns(lambda b: solvers.solve.checked(*on_one_stack(a, b))[0], b, shape_of(a)[-1]))


@implements(np.linalg.inv)
def inv(a: ArrayLike) -> Numeric:
    a = _square(a)
    return gufunc_result(*solvers.solve.checked(a, identity(type_of(a))))


@implements(np.linalg.det)
def det(a: ArrayLike) -> Numeric:
    return result(*matrix_functions.det.unchecked(_square(a)))


@implements(np.linalg.slogdet)
def slogdet(a: ArrayLike) -> tuple[Numeric, ...]:
    return _linalg.SlogdetResult(*map(result, matrix_functions.slogdet.unchecked(_square(a))))


@implements(np.linalg.cholesky)
def cholesky(a: ArrayLike, /, *, upper: BoolLike = False) -> Numeric:
    (factor,) = factorisations.cholesky.checked(mirrored(_square(a), lower=not _flag(upper)))
    return gufunc_result(adjoint(factor) if _flag(upper) else factor)


@implements(np.linalg.qr)
def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    if mode in ("raw", "full", "f", "economic", "e"):
        return opaque(np.linalg.qr, a, mode)
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    q, r = map(result, factorisations.qr.checked(matrices(*inexact(a)), complete=mode == "complete"))
    return r if mode == "r" else _linalg.QRResult._make((q, r))


def hermitian_spectrum(a: ArrayLike, triangle: str, **options: bool) -> list[Numeric]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    lower = triangle.upper() == "L"
    found = spectra.eigh.checked(mirrored(_square(a), lower=lower), lower=lower, **options)
    return list(map(result, found))


@implements(np.linalg.eigh)
def eigh(a: ArrayLike, UPLO: str = "L") -> tuple[object, object]:
    return _linalg.EighResult._make(hermitian_spectrum(a, UPLO, vectors=True))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Numeric:
    return hermitian_spectrum(a, UPLO, vectors=False)[0]


def complex_spectrum(a: Operand, *, vectors: bool) -> list[Operand]:
    z = astype(a, np.result_type(type_of(a).dtype, 1j))
    return spectra.eig.checked(z, vectors=vectors, real=not ew.is_complex(a))


def unless_real(z: Operand, eigenvalues: Operand) -> Operand:
    error = CompileError(
        "data decides whether the eigenvalues are all real, and so whether this result is real or complex",
        "Use only np.abs of it, or a copy of its .real or .imag; or pass a complex matrix; or use eigh.",
    )
    is_real = ew.logical_not(any_of(ew.not_equal(ew.imag(eigenvalues), 0)))
    if isinstance(builder := current_builder(), Immediate):
        return ew.real(z) if builder.value_of(is_real) else z
    if is_foreseen("real") or outcomes_met("real"):
        return ew.real(z) if speculate(cast(is_real, to=BOOL), error, "real", usually=True) else z
    expect("real")
    return spectra.complex_unless(z, is_real, error=as_trap(error, "real"))


def _spectrum(a: ArrayLike, *, vectors: bool) -> list[Numeric]:
    a = square(as_array(a).read())
    ensure(condition(xp.all(xp.isfinite(wrap(a)))), LinAlgError, "Array must not contain infs or NaNs")
    (a,) = inexact(wrap(a))
    found = complex_spectrum(a, vectors=vectors)
    # Not every version of NumPy narrows a real spectrum.
    narrows = not ew.is_complex(a) and np.linalg.eigvals([[1.0]]).dtype.kind == "f"
    return [result(unless_real(z, found[0]) if narrows else z) for z in found]


@implements(np.linalg.eig)
def eig(a: ArrayLike) -> tuple[object, object]:
    return _linalg.EigResult._make(_spectrum(a, vectors=True))


@implements(np.linalg.eigvals)
def eigvals(a: ArrayLike) -> Numeric:
    return _spectrum(a, vectors=False)[0]


def _completed(a: ArrayLike, hermitian: BoolLike) -> Operand:
    (a,) = inexact(a)
    return mirrored(square(a), lower=True) if _flag(hermitian) else matrices(a)


def _singular_values(a: ArrayLike, hermitian: BoolLike = False) -> Numeric:
    return result(*spectra.svd.checked(_completed(a, hermitian), vectors=False))


@implements(np.linalg.svd)
def svd(
    a: ArrayLike, full_matrices: BoolLike = True, compute_uv: BoolLike = True, hermitian: BoolLike = False
) -> Any:
    if not _flag(compute_uv):
        return _singular_values(a, hermitian)
    if _flag(hermitian):
        return opaque(np.linalg.svd, a, hermitian=True)
    found = spectra.svd.checked(matrices(*inexact(a)), vectors=True, full=_flag(full_matrices))
    s, u, vh = map(result, found)
    return _linalg.SVDResult._make((u, s, vh))


@implements(np.linalg.svdvals)
def svdvals(x: ArrayLike, /) -> Numeric:
    return _singular_values(x)


def rounding_level(a: Operand) -> Numeric:
    """The singular value, relative to the largest, that rounding alone may give."""
    return wrap(sizes.larger(*shape_of(a)[-2:])) * float(np.finfo(type_of(a).dtype).eps)


@implements(np.linalg.pinv)
def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: BoolLike = False,
    *,
    rtol: ArrayLike | _Default | None = _Default.ABSENT,
) -> Numeric:
    if rcond is not None and rtol is not _Default.ABSENT:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if 0 in (given := as_array(a)).sizes[-2:] and len(given.sizes) >= 2:
        return xp.zeros_like(xp.matrix_transpose(given), order="C")
    a = _completed(a, hermitian)
    if rcond is None:
        rcond = 1e-15 if rtol is _Default.ABSENT else rounding_level(a) if rtol is None else rtol
    if as_array(rcond).sizes:
        return as_array(opaque(np.linalg.pinv, wrap(a), rcond))
    return result(*fitting.pinv.checked(a, operand(rcond)))


def least_squares(a: Operand, b: Operand, cutoff: ArrayLike) -> tuple[Numeric, Array, Operand]:
    """The solution, the squared residual of each column of `b`, and the rank of `a`."""
    ensure(type_of(a).rank == 2 and type_of(b).rank <= 2, LinAlgError, "Array must be two-dimensional")
    found: list[Operand] = []

    def solver(b: Operand) -> Operand:
        x, rank = fitting.lstsq.checked(a, b, operand(cutoff))
        found.extend([xp.sum(xp.abs(wrap(ew.subtract(b, product(a, x)))) ** 2, 0), cast(rank, to=INT)])
        return x

    return result(for_columns(solver, b, shape_of(a)[0], LinAlgError)), found[0], found[1]


@implements(np.linalg.lstsq)
def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: ArrayLike | None = None
) -> tuple[Numeric, Numeric, Numeric, Numeric]:
    a, b = inexact(a, b)
    m, n = shape_of(matrices(a))[-2:]
    x, residuals, rank = least_squares(a, b, rounding_level(astype(a, float)) if rcond is None else rcond)
    has_residuals = ew.logical_and(sizes.is_at_most(sizes.plus(n, 1), m), ew.equal(rank, n))
    kept = slice_(residuals.read(), (Span(0, ew.where(has_residuals, residuals.sizes[0], 0)),))
    return x, wrap(kept), wrap(astype(rank, np.int32)), svdvals(wrap(a))


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: ArrayLike, tol: ArrayLike | None = None, hermitian: BoolLike = False, *, rtol: RealLike | None = None
) -> Numeric:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if len(as_array(A).sizes) < 2:
        return wrap(cast(operand(xp.any(A)), to=INT))
    a = _completed(A, hermitian)
    s = svdvals(wrap(a))
    if tol is None:
        tol = xp.multiply(xp.max(s, -1, initial=0), rounding_level(a) if rtol is None else rtol)
    return xp.count_nonzero(s > xp.expand_dims(tol, -1), -1)


@implements(np.linalg.matrix_power)
def matrix_power(a: ArrayLike, n: IntLike) -> Numeric:
    base = square(as_array(a).read())
    try:
        exponent = operator.index(known(n, "the exponent of matrix_power"))
    except TypeError:
        raise TypeError("exponent must be an integer") from None
    if exponent == 1:
        return as_array(a)
    if exponent < 0:
        base, exponent = operand(inv(a)), -exponent
    if exponent == 3:  # NumPy's order, which shows where elements are not finite.
        return result(product(base, base, base))
    factors = []
    while exponent:
        exponent, is_odd = divmod(exponent, 2)
        factors += [base] * is_odd
        base = product(base, base)
    return result(product(*factors) if factors else identity(type_of(base)))


def _elements(sizes_: Shape) -> Numeric:
    return wrap(sizes.product(sizes_))


@implements(np.linalg.tensorinv)
def tensorinv(a: ArrayLike, ind: IntLike = 2) -> Numeric:
    x, split = as_array(a), known(ind, "a number of axes")
    if split <= 0:
        raise ValueError("Invalid ind argument.")
    first, last = x.sizes[:split], x.sizes[split:]
    inverse = inv(xp.reshape(x, (_elements(last), -1)))
    return xp.reshape(inverse, tuple(map(wrap, last + first)))


@implements(np.linalg.tensorsolve)
def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[IntLike] | None = None) -> Numeric:
    x, b = as_array(a), as_array(b)
    if axes is not None:
        order = list(range(len(x.sizes)))
        for axis in known(axes, "the axes of tensorsolve"):
            order.append(order.pop(order.index(axis)))
        x = xp.transpose(x, order)
    shape = x.sizes[len(b.sizes) - len(x.sizes) :]
    count = sizes.product(shape)
    message = "Input arrays must satisfy the requirement prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])"
    ensure(sizes.is_equal(sizes.product(x.sizes), sizes.times(count, count)), LinAlgError, message)
    return xp.reshape(solve(xp.reshape(x, (wrap(count),) * 2), xp.ravel(b)), tuple(map(wrap, shape)))
