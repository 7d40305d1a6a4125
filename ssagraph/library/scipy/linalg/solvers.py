"""The solvers and decompositions of `scipy.linalg`.

They take the dtypes that LAPACK has, and int64. An option to overwrite an argument must be off.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ssagraph.ir import INT, Operand, Span, Type, type_of
from ssagraph.ops import factorisations, matrix_functions, sizes, solvers, spectra
from ssagraph.ops.checks import ensure
from ssagraph.ops.elementwise import add, conjugate, is_complex, less, less_equal, where
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.gathering import index_get, index_put
from ssagraph.ops.matrices import adjoint, identity, mirrored, offsets, shape_of, transposed
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.routines import scipy_linalg
from ssagraph.ops.shapes import iota, reshape, zeros
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, IntLike, Numeric, RealLike
from ssagraph.trace.state.known import known
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import as_array, condition, operand

from ...matrix_operands import for_columns, inexact, result, square
from ...numpy.linalg import norms
from ...numpy.linalg import solvers as linalg
from ...traced_numpy import xp
from ..registry import covered_if, implements_scipy
from .conditioning import is_doubtful, recomputed_if, solve_and_probe


def _operands(
    *arguments: ArrayLike,
    check: BoolLike,
    overwrite: BoolLike = False,
    stacks: bool = False,
    rejects_nan: bool = False,
) -> list[Operand]:
    """With `rejects_nan`, the routine of LAPACK does so even where SciPy does not `check`."""
    arrays = [as_array(x) for x in arguments]
    covered_if(not overwrite and len(arrays[0].sizes) >= 2 and all(x.sizes for x in arrays))
    covered_if(all(x.type.dtype.char in "fdFDlq" and (stacks or len(x.sizes) <= 2) for x in arrays))
    for x in arrays if check else ():
        ensure(condition(xp.all(xp.isfinite(x))), ValueError, "array must not contain infs or NaNs")
    if rejects_nan and not check:
        ensure(condition(~xp.any(xp.isnan(arrays[0]))), ValueError, "A has a NaN entry")
    return inexact(*arrays)


def _square(a: Operand) -> Operand:
    return square(a, ValueError)


def _divided(a: Operand, b: Operand, *, lower: BoolLike, unit: BoolLike = False) -> Operand:
    return solvers.solve_triangular.checked(a, b, lower=bool(lower), unit=bool(unit))[0]


def _flipped(a: Operand, trans: IntLike | str) -> tuple[Operand, bool]:
    """The matrix of a system, and whether it is transposed."""
    trans = known(trans, "the option `trans`")
    covered_if(trans in (0, 1, 2, "N", "T", "C"))
    return (a, False) if trans in (0, "N") else (transposed(a if trans in (1, "T") else conjugate(a)), True)


@implements_scipy("linalg.solve")
def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: BoolLike = False,
    overwrite_a: BoolLike = False,
    overwrite_b: BoolLike = False,
    check_finite: BoolLike = True,
    assume_a: str | None = None,
    transposed: BoolLike = False,
) -> Numeric:
    a, b = _operands(a, b, check=check_finite, overwrite=overwrite_a or overwrite_b)
    covered_if(not (transposed and is_complex(a)))
    a, lower, transposed = _square(a), bool(lower), bool(transposed)
    options = {"lower": lower, "transposed": transposed, **({"assume_a": assume_a} if assume_a else {})}
    is_definite = assume_a in ("pos", "positive definite")
    if is_definite or assume_a in ("sym", "symmetric", "her", "hermitian"):
        matrix = mirrored(a, lower=lower, hermitian=assume_a not in ("sym", "symmetric"))
    else:
        covered_if(assume_a in (None, "gen", "general"))
        matrix = _flipped(a, int(transposed))[0]

    def divided(b: Operand) -> Operand:
        if is_definite:
            return _over_cholesky(factorisations.cholesky.unchecked(matrix)[0], b)
        return solvers.solve.unchecked(matrix, b)[0]

    def solver(b: Operand) -> Operand:
        x, probed = solve_and_probe(divided, b)
        doubt = is_doubtful(matrix, probed)
        return recomputed_if(doubt, x, scipy_linalg().solve, a, b, check_finite=False, **options)

    return result(for_columns(solver, b, shape_of(a)[0]))


@implements_scipy("linalg.solve_triangular")
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: IntLike | str = 0,
    lower: BoolLike = False,
    unit_diagonal: BoolLike = False,
    overwrite_b: BoolLike = False,
    check_finite: BoolLike = True,
) -> Numeric:
    a, b = _operands(a, b, check=check_finite, overwrite=overwrite_b)
    a, flips = _flipped(_square(a), trans)
    options = {"lower": bool(lower) != flips, "unit": unit_diagonal}
    return result(for_columns(lambda b: _divided(a, b, **options), b, shape_of(a)[0]))


@implements_scipy("linalg.solve_banded")
def solve_banded(
    l_and_u: Sequence[IntLike],
    ab: ArrayLike,
    b: ArrayLike,
    overwrite_ab: BoolLike = False,
    overwrite_b: BoolLike = False,
    check_finite: BoolLike = True,
) -> Numeric:
    below, above = map(int, known(l_and_u, "the number of diagonals"))
    ab, b = _operands(ab, b, check=check_finite, overwrite=overwrite_ab or overwrite_b)
    (count, n), message = shape_of(ab), "invalid values for the number of lower and upper diagonals"
    ensure(sizes.is_equal(count, below + above + 1), ValueError, message)
    return result(
        for_columns(lambda b: solvers.solve_banded.checked(ab, b, below=below, above=above)[0], b, n)
    )


@implements_scipy("linalg.cholesky")
def cholesky(
    a: ArrayLike, lower: BoolLike = False, overwrite_a: BoolLike = False, check_finite: BoolLike = True
) -> Numeric:
    (a,) = _operands(a, check=check_finite, overwrite=overwrite_a, stacks=True)
    return result(operand(linalg.cholesky(wrap(_square(a)), upper=not lower)))


@implements_scipy("linalg.cho_factor")
def cho_factor(
    a: ArrayLike, lower: BoolLike = False, overwrite_a: BoolLike = False, check_finite: BoolLike = True
) -> tuple[Numeric, BoolLike]:
    a = _square(*_operands(a, check=check_finite, overwrite=overwrite_a))
    factor, offset = operand(linalg.cholesky(wrap(a), upper=not lower)), offsets(shape_of(a))
    # Versions of SciPy differ: the other triangle is kept or cleared, and the flag is a bool or an array.
    sample, flag = scipy_linalg().cho_factor(np.array([[2.0, 1.0], [1.0, 2.0]]))
    if sample.all():
        factor = where(less_equal(offset, 0) if lower else less_equal(0, offset), factor, a)
    return result(factor), xp.array(lower) if isinstance(flag, np.ndarray) else lower


@implements_scipy("linalg.cho_solve")
def cho_solve(
    c_and_lower: tuple[ArrayLike, BoolLike],
    b: ArrayLike,
    overwrite_b: BoolLike = False,
    check_finite: BoolLike = True,
) -> Numeric:
    c, lower = c_and_lower
    c, b = _operands(c, b, check=check_finite, overwrite=overwrite_b)
    factor = _square(c if lower else adjoint(c))
    return result(for_columns(lambda b: _over_cholesky(factor, b), b, shape_of(factor)[0]))


def _over_cholesky(factor: Operand, b: Operand) -> Operand:
    """SciPy raises nothing for a zero on the diagonal."""
    (half,) = solvers.solve_triangular.unchecked(factor, b, lower=True, unit=False)
    return solvers.solve_triangular.unchecked(adjoint(factor), half, lower=False, unit=False)[0]


def _square_lu(a: ArrayLike, overwrite: BoolLike, check: BoolLike) -> list[Operand]:
    (a,) = _operands(a, check=check, overwrite=overwrite)
    covered_if(shape_of(a)[0] == shape_of(a)[1])
    return factorisations.lu.unchecked(a)


@implements_scipy("linalg.lu_factor")
def lu_factor(
    a: ArrayLike, overwrite_a: BoolLike = False, check_finite: BoolLike = True
) -> tuple[Numeric, ...]:
    factors, swaps, _ = _square_lu(a, overwrite_a, check_finite)
    n = shape_of(factors)[0]
    first = operand(
        xp.min(xp.where(xp.diagonal(wrap(factors)) == 0, wrap(iota(n)), wrap(n)), initial=wrap(n))
    )
    message = "Diagonal number {} is exactly zero. Singular matrix."
    warn_if(less(first, n), scipy_linalg().LinAlgWarning, message, cast(add(first, 1), to=INT))
    return result(factors), result(astype(swaps, np.int32))


@implements_scipy("linalg.lu")
def lu(
    a: ArrayLike, permute_l: BoolLike = False, overwrite_a: BoolLike = False, check_finite: BoolLike = True
) -> tuple[Numeric, ...]:
    factors, _, order = _square_lu(a, overwrite_a, check_finite)
    lower, upper = factorisations.split_factors(factors)
    if permute_l:
        return result(_unpermuted(lower, astype(order, np.int64))), result(upper)
    # SciPy gives the permutation of a single element the dtype of the matrix.
    dtype = type_of(factors if shape_of(factors) == (1, 1) else order).dtype
    ones = identity(Type(dtype, shape_of(factors)))
    return result(_unpermuted(ones, astype(order, np.int64))), result(lower), result(upper)


def _unpermuted(x: Operand, order: Operand) -> Operand:
    return index_put(zeros(type_of(x)), (order, Span(0, shape_of(x)[1])), x, accumulate=False)


@implements_scipy("linalg.lu_solve")
def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: IntLike | str = 0,
    overwrite_b: BoolLike = False,
    check_finite: BoolLike = True,
) -> Numeric:
    factors, swaps = lu_and_piv
    _operands(xp.atleast_2d(b), check=check_finite)
    factors, b = _operands(factors, b, check=False, overwrite=overwrite_b)
    factors, flips = _flipped(_square(factors), trans)
    n = shape_of(factors)[0]
    (order,) = call_foreign(factorisations.order_after, [as_array(swaps).read()], [Type(np.dtype(int), (n,))])

    def solver(b: Operand) -> Operand:
        b = b if flips else index_get(b, (order, Span(0, shape_of(b)[1])))
        # SciPy raises nothing for a singular matrix here.
        for lower in (True, False):
            (b,) = solvers.solve_triangular.unchecked(factors, b, lower=lower, unit=lower != flips)
        return _unpermuted(b, order) if flips else b

    return result(for_columns(solver, b, n))


@implements_scipy("linalg.inv")
def inv(
    a: ArrayLike,
    overwrite_a: BoolLike = False,
    check_finite: BoolLike = True,
    *,
    assume_a: str | None = None,
    lower: BoolLike = False,
) -> Numeric:
    covered_if(assume_a is None)
    # Every dtype is covered, since SciPy 1.17 can crash on the trials that an opaque call would make.
    x = as_array(a).read()
    x = astype(x, scipy_linalg().find_best_blas_type(dtype=type_of(x).dtype)[1])
    a = _square(*_operands(wrap(x), check=check_finite, overwrite=overwrite_a, stacks=True))
    (inverse,) = solvers.solve.unchecked(a, identity(type_of(a)))
    return result(recomputed_if(is_doubtful(a, inverse), inverse, scipy_linalg().inv, a, check_finite=False))


@implements_scipy("linalg.det")
def det(a: ArrayLike, overwrite_a: BoolLike = False, check_finite: BoolLike = True) -> Numeric:
    a = _square(*_operands(a, check=check_finite, overwrite=overwrite_a, stacks=True))
    return linalg.det(wrap(astype(a, np.result_type(type_of(a).dtype, np.float64))))


@implements_scipy("linalg.expm")
def expm(A: ArrayLike) -> Numeric:
    return result(*matrix_functions.expm.unchecked(square(*_operands(A, check=False, stacks=True))))


@implements_scipy("linalg.eigh")
def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: BoolLike = True,
    eigvals_only: BoolLike = False,
    check_finite: BoolLike = True,
) -> Numeric | tuple[Numeric, ...]:
    side, vectors = "L" if lower else "U", not eigvals_only
    if b is None:
        a = _square(*_operands(a, check=check_finite))
        found = linalg.hermitian_spectrum(wrap(a), side, vectors=vectors, scipy=True)
        return tuple(found) if vectors else found[0]
    # With b = L L^H, this is the ordinary problem for inv(L) a inv(L^H), as LAPACK solves it too.
    a, b = (mirrored(_square(x), lower=bool(lower)) for x in _operands(a, b, check=check_finite))
    ensure(sizes.is_equal(shape_of(a)[0], shape_of(b)[0]), ValueError, "wrong b dimensions")
    (factor,) = factorisations.cholesky.checked(reshape(b, shape_of(a)))
    reduced = _divided(factor, adjoint(_divided(factor, a, lower=True)), lower=True)
    w, *v = linalg.hermitian_spectrum(wrap(reduced), side, vectors=vectors)
    return (w, result(_divided(adjoint(factor), operand(v[0]), lower=False))) if vectors else w


@implements_scipy("linalg.eigvalsh")
def eigvalsh(
    a: ArrayLike, b: ArrayLike | None = None, *, lower: BoolLike = True, check_finite: BoolLike = True
) -> Numeric | tuple[Numeric, ...]:
    return eigh(a, b, lower=lower, eigvals_only=True, check_finite=check_finite)


@implements_scipy("linalg.eig")
def eig(a: ArrayLike, *, check_finite: BoolLike = True) -> tuple[Numeric, ...]:
    a = _square(*_operands(a, check=check_finite, rejects_nan=True))
    w, v = linalg.complex_spectrum(a, vectors=True)
    return result(w), result(v if is_complex(a) else linalg.unless_real(v, w))


@implements_scipy("linalg.eigvals")
def eigvals(a: ArrayLike, *, check_finite: BoolLike = True) -> Numeric:
    return result(
        *linalg.complex_spectrum(_square(*_operands(a, check=check_finite, rejects_nan=True)), vectors=False)
    )


@implements_scipy("linalg.svd")
def svd(
    a: ArrayLike,
    full_matrices: BoolLike = True,
    compute_uv: BoolLike = True,
    overwrite_a: BoolLike = False,
    check_finite: BoolLike = True,
    lapack_driver: str = "gesdd",
) -> Numeric | tuple[Numeric, ...]:
    covered_if(lapack_driver in ("gesdd", "gesvd"))
    is_default = lapack_driver == "gesdd"
    # The two routines differ in what they make of a NaN.
    covered_if(is_default or check_finite)
    (a,) = _operands(a, check=check_finite, overwrite=overwrite_a, stacks=is_default, rejects_nan=True)
    if compute_uv and not is_default:
        s, u, vh = map(result, spectra.svd.checked(a, vectors=True, full=bool(full_matrices), gesvd=True))
        return u, s, vh
    found = linalg.svd(wrap(a), full_matrices, compute_uv)
    return tuple(found) if compute_uv else found


@implements_scipy("linalg.svdvals")
def svdvals(a: ArrayLike, *, check_finite: BoolLike = True) -> Numeric | tuple[Numeric, ...]:
    return svd(a, compute_uv=False, check_finite=check_finite)


@implements_scipy("linalg.qr")
def qr(a: ArrayLike, *, mode: str = "full", check_finite: BoolLike = True) -> tuple[Numeric, ...]:
    covered_if(mode in ("full", "economic", "r"))
    q, r = linalg.qr(wrap(*_operands(a, check=check_finite)), "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


@implements_scipy("linalg.pinv")
def pinv(a: ArrayLike, *, rtol: RealLike | None = None, check_finite: BoolLike = True) -> Numeric:
    if rtol is not None:
        ensure(condition(~xp.less(rtol, 0)), ValueError, "atol and rtol values must be positive.")
    return linalg.pinv(wrap(*_operands(a, check=check_finite, rejects_nan=True)), rtol=rtol)


@implements_scipy("linalg.norm")
def norm(
    a: ArrayLike,
    ord: norms.Order | None = None,
    axis: Axes | None = None,
    keepdims: BoolLike = False,
    check_finite: BoolLike = True,
) -> Numeric:
    x = as_array(a)
    if check_finite:
        ensure(condition(xp.all(xp.isfinite(x))), ValueError, "array must not contain infs or NaNs")
    order, rank = known(ord, "the order of a norm"), len(x.sizes)
    by_blas = x.type.dtype.char in "fdFD" and axis is None and not keepdims and 0 not in x.sizes
    if by_blas and rank == 1 and order in (None, 2):
        # BLAS scales the elements, so that their squares do not overflow.
        largest = xp.max(xp.abs(x), initial=0)
        scale = xp.where(xp.isfinite(largest) & (largest > 0), largest, 1)
        value = norms.norm(x / scale) * scale
    else:
        value = norms.norm(x, order, axis, keepdims)
        by_blas = by_blas and rank == 2 and order in (1, np.inf) and 1 not in x.sizes
    return wrap(cast(operand(value), to=type_of(0.0))) if by_blas else value
