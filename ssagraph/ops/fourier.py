"""Discrete Fourier transforms along one axis. `norm` is NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Array, Operand, Shape, Size, Span, Type, type_of

from . import elementwise as ew
from . import sizes
from .definition import TRANSFORM, ArrayOperation, Op, Pullback, require, require_ints
from .matrices import each
from .shapes import iota, reshape, zeros
from .slicing import set_slice, slice_, whole

# The adjoint of a transform is the opposite transform, with the scaling at the other end.
OPPOSITE_NORM = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


class Transform(Op):
    """From a signal of `n` points, or to one. `size` is the length of the result."""

    operation_class = ArrayOperation
    price = TRANSFORM
    linear_in = (0,)

    def __init__(self, name: str, *, takes: str = "c", gives: str = "c") -> None:
        super().__init__(name)
        self._takes, self._gives = takes, gives

    def infer(self, x: Operand, n: Size, size: Size, *, axis: int, norm: str) -> Type:
        dtype, shape, _ = type_of(x)
        require_ints(n, size)
        require(dtype.kind == self._takes and dtype != np.float16, "the dtype does not fit")
        require(0 <= axis < len(shape) and norm in OPPOSITE_NORM, "bad axis or norm")
        dtype = np.result_type(dtype, 1j) if self._gives == "c" else np.finfo(dtype).dtype
        return Type(dtype, _with_size(shape, axis, size))

    def run(self, x: Array, n: int, size: int, *, axis: int, norm: str) -> Any:
        return getattr(np.fft, self.name)(x, n, axis, norm)

    def vjp(
        self, back: Pullback, g: Operand, x: Operand, n: Size, size: Size, *, axis: int, norm: str
    ) -> None:
        n, shape = back.value(n), back.shape(x)
        options = {"axis": axis, "norm": OPPOSITE_NORM[norm]}
        if self is not irfft:
            back.add(x, (fft if self is ifft else ifft)(resized(g, axis, n), n, shape[axis], **options))
            return
        # Every frequency but the lowest and the one at n / 2 stands for its mirror image too.
        spectrum, k = rfft(g, n, shape[axis], **options), iota(shape[axis])
        is_alone = ew.logical_or(ew.equal(k, 0), ew.equal(ew.multiply(k, 2), n))
        is_alone = reshape(is_alone, _with_size((1,) * len(shape), axis, shape[axis]))
        back.add(x, each(ew.where, is_alone, spectrum, ew.multiply(spectrum, 2)))


fft = Transform("fft")
ifft = Transform("ifft")
rfft = Transform("rfft", takes="f")
irfft = Transform("irfft", gives="f")


def resized(x: Operand, axis: int, size: Size) -> Operand:
    """`x` cut, or padded with zeros, to this size along an axis."""
    shape = type_of(x).shape
    index = list(whole(shape))
    index[axis] = Span(0, sizes.smaller(size, shape[axis]))
    padded = zeros(type_of(x).with_shape(_with_size(shape, axis, size)))
    return set_slice(padded, tuple(index), slice_(x, tuple(index)))


def _with_size(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
