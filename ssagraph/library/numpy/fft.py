"""`numpy.fft`. A transform over several axes is one transform after another."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import fourier, sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.limits import require_size
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import iota, reshape
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, IntLike, NDArray, Numeric, Out, RealLike
from ssagraph.trace.rules import implements, require_default
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axes, integer, integers, is_integer

from ..traced_numpy import xp
from .ufuncs import like_copy, output_array, store


def _norm(norm: str | None) -> str:
    if norm is not None and norm not in fourier.OPPOSITE_NORM:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return norm or "backward"


def _transform(op: fourier.Transform, x: Operand, n: Operand | None, axis: int, norm: str) -> Operand:
    dtype, shape, _ = type_of(x)
    if n is None:
        n = sizes.times(sizes.minus(shape[axis], 1), 2) if op is fourier.irfft else shape[axis]
    ensure(sizes.is_at_most(1, n), ValueError, "Invalid number of FFT data points ({}) specified.", n)
    # NumPy itself says which dtype comes out, or that this one cannot go in.
    wanted = getattr(np.fft, op.name)(np.zeros(2, dtype)).dtype
    working = np.result_type(wanted, np.complex64)
    half = sizes.plus(ew.floor_divide(n, 2), 1)
    axis %= len(shape)
    x = fourier.resized(x, axis, half if op is fourier.irfft else n)
    x = astype(x, np.finfo(working).dtype if op is fourier.rfft else working)
    return astype(op(x, n, half if op is fourier.rfft else n, axis=axis, norm=norm), wanted)


def _deliver(x: Operand, source: ArrayLike, out: Out) -> Numeric:
    if out is None:
        return like_copy(x, source)
    target, message = output_array(out), "output array has wrong shape."
    ensure(len(target.sizes) == type_of(x).rank, ValueError, message)
    for size, wanted in zip(type_of(x).shape, target.sizes, strict=True):
        ensure(sizes.is_equal(size, wanted), ValueError, message)
    return store(reshape(x, target.sizes), target, name="fft")


def _effective_out(function: Callable[..., NDArray], out: Out) -> Out:
    """`out`, unless this NumPy ignores it for this function, as it may for `hfft`, `ifft2` and `irfft2`."""
    if out is None:
        return None
    sample = function(np.ones((2, 2)))
    return out if function(np.ones((2, 2)), out=sample) is sample else None


def _register_single(
    function: Callable[..., NDArray], op: fourier.Transform, *, hermitian: bool = False
) -> None:
    """`hfft` and `ihfft` are the real transforms, with the conjugate for a spectrum."""

    @implements(function)
    def transform(
        a: ArrayLike, n: IntLike | None = None, axis: IntLike = -1, norm: str | None = None, out: Out = None
    ) -> Numeric:
        x, scaling = as_array(a).read(), fourier.OPPOSITE_NORM[_norm(norm)] if hermitian else _norm(norm)
        x = ew.conjugate(x) if hermitian and op is fourier.irfft else x
        x = _transform(op, x, None if n is None else integer(n), known(axis, "an axis"), scaling)
        return _deliver(
            ew.conjugate(x) if hermitian and op is fourier.rfft else x, a, _effective_out(function, out)
        )


def _register_multiple(
    function: Callable[..., NDArray],
    last: fourier.Transform,
    others: fourier.Transform,
    default: Sequence[int] | None,
) -> None:
    @implements(function)
    def transform(
        a: ArrayLike,
        s: Sequence[IntLike] | None = None,
        axes: Sequence[IntLike] | None = default,
        norm: str | None = None,
        out: Out = None,
    ) -> Numeric:
        x = as_array(a).read()
        shape = type_of(x).shape
        axes = range(-len(shape if s is None else s), 0) if axes is None else known(axes, "an axis")
        lengths: list[Operand | None] = [None] * len(axes) if s is None else integers(s)
        if len(lengths) != len(axes):
            raise ValueError("Shape and axes have different lengths.")
        steps = [
            (others, n if n is None else ew.where(ew.equal(n, -1), shape[axis], n), axis)
            for n, axis in zip(lengths, axes, strict=True)
        ]
        if not steps and last is others:
            return as_array(a)
        steps[-1] = (last, *steps[-1][1:])
        for op, n, axis in steps if last is fourier.irfft else reversed(steps):
            x = _transform(op, x, n, axis, _norm(norm))
        return _deliver(x, a, _effective_out(function, out))


for _op, _others in [
    (fourier.fft, fourier.fft),
    (fourier.ifft, fourier.ifft),
    (fourier.rfft, fourier.fft),
    (fourier.irfft, fourier.ifft),
]:
    _register_single(getattr(np.fft, _op.name), _op)
    _register_multiple(getattr(np.fft, f"{_op.name}2"), _op, _others, (-2, -1))
    _register_multiple(getattr(np.fft, f"{_op.name}n"), _op, _others, None)
_register_single(np.fft.hfft, fourier.irfft, hermitian=True)
_register_single(np.fft.ihfft, fourier.rfft, hermitian=True)


def _shifted(x: ArrayLike, axes: Axes | None, direction: int) -> Numeric:
    x = as_array(x)
    chosen = as_axes(axes, len(x.sizes))
    for axis in chosen:
        x = xp.roll(x, wrap(x.sizes[axis]) // 2 * direction, axis)
    return x if chosen else like_copy(x.read(), x)


implements(np.fft.fftshift)(lambda x, axes=None: _shifted(x, axes, 1))
implements(np.fft.ifftshift)(lambda x, axes=None: _shifted(x, axes, -1))


def _points(n: IntLike, device: str | None) -> Numeric:
    require_default("device", device, None, "cpu")
    if not is_integer(n):
        raise ValueError("n should be an integer")
    ensure(sizes.is_at_most(0, integer(n)), ValueError, "negative dimensions are not allowed")
    require_size((integer(n),))
    return wrap(integer(n))


@implements(np.fft.fftfreq)
def fftfreq(n: IntLike, d: RealLike = 1.0, device: str | None = None) -> Numeric:
    count = _points(n, device)
    k = wrap(iota(integer(count)))
    return xp.where(2 * k < count, k, k - count) * (1.0 / (n * d))


@implements(np.fft.rfftfreq)
def rfftfreq(n: IntLike, d: RealLike = 1.0, device: str | None = None) -> Numeric:
    return wrap(iota(integer(_points(n, device) // 2 + 1))) * (1.0 / (n * d))
