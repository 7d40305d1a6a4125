"""How elementwise ops work: promotion, casts and folding."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ssagraph.ir import (
    INT,
    Arg,
    Attr,
    Data,
    DType,
    IRError,
    Operand,
    Operation,
    Type,
    Value,
    is_literal,
    type_of,
)
from ssagraph.ir.values import PYTHON_TYPES

from .definition import Kernel, Op, Pullback, UnaryOperation, bind, made_by, require
from .shapes import broadcast, filler, reshape

DTypes: TypeAlias = tuple[DType, ...]


class PointwiseOperation(Operation):
    """A function of one operand has `x`, and a function of two has `lhs` and `rhs`."""

    kind: Pointwise
    x = lhs = Arg[Operand](0)
    rhs = Arg[Operand](1)


class Pointwise(Op):
    """Maps a function over arrays of one shape. A scalar operand stands for every element.

    Operands have the dtypes of the op's loop, except Python scalars, which are weak as in NumPy.
    Calling the op inserts the casts; `bind` does not.
    """

    operation_class = PointwiseOperation
    is_elementwise = is_by_element = True

    def __init__(self, name: str, kernel: Kernel, loop: Callable[..., DTypes]) -> None:
        super().__init__(name)
        self._kernel = kernel
        self._loop = loop
        self.rewrite: Callable[..., Operand | None] = lambda *_: None

    def __call__(self, *operands: Operand) -> Operand:
        pairs = zip(operands, self.dtypes(*operands), strict=False)
        return bind(self, *[x if type_of(x).weak else astype(x, dtype) for x, dtype in pairs])

    def dtypes(self, *operands: Operand) -> DTypes:
        """The dtypes of the loop that these operands select: one for each, then the result's."""
        return self._dtypes(*[type_of(x).element for x in operands])

    @functools.cache  # noqa: B019 - ops live for good
    def _dtypes(self, *types: Type) -> DTypes:
        # Python scalars are weak only beside an operand that is not.
        alone = all(type_.weak for type_ in types)
        weak = [type_.weak and not alone and type_.dtype.kind != "b" for type_ in types]
        return self._loop(
            *[PYTHON_TYPES[t.dtype.kind] if w else t.dtype for t, w in zip(types, weak, strict=True)]
        )

    def infer(self, *operands: Operand) -> Type:
        types = list(map(type_of, operands))
        shapes = {type_.shape for type_ in types if type_.shape}
        require(len(shapes) <= 1, "operands differ in shape")
        element = self._element(*[type_.element for type_ in types])
        return element.with_shape(*shapes) if shapes else element

    @functools.cache  # noqa: B019
    def _element(self, *types: Type) -> Type:
        try:
            *inputs, output = self._dtypes(*types)
        except TypeError as error:
            raise IRError(str(error)) from None
        require(all(t.weak or t.dtype == d for t, d in zip(types, inputs, strict=True)), "a cast is missing")
        return Type(output, (), all(type_.weak for type_ in types))

    def run(self, *operands: Data) -> Any:
        result = self._kernel(*operands)
        for x in operands:
            if isinstance(x, (np.ndarray, np.generic)):
                return result
        return np.asarray(result).item()

    def kernel(self, operation: Operation) -> Kernel:
        return self.run if operation.result.type.weak else self._kernel

    def is_speculatable(self, *operands: Operand) -> bool:
        """A negative power of an integer raises, and so does a Python int that is too large for its dtype."""
        dtypes = self.dtypes(*operands)
        if self.name == "power" and dtypes[-1].kind in "iu":
            return False
        return not any(
            isinstance(x, Value) and x.type == INT and dtype.kind in "iu" and dtype != INT.dtype
            for x, dtype in zip(operands, dtypes, strict=False)
        )

    def simplify(self, *operands: Operand) -> Operand | None:
        if all(map(is_literal, operands)):
            with np.errstate(all="ignore"):
                return self.run(*operands)
        scalars = list(map(_repeated_scalar, operands))
        if any(map(operator.is_not, scalars, operands)):
            return broadcast(bind(self, *scalars), self.infer(*operands).shape)
        simpler = self.rewrite(*operands)
        return simpler if simpler is not None and type_of(simpler) == self.infer(*operands) else None

    def vjp(self, back: Pullback, g: Operand, *operands: Operand) -> None:
        if self.derivative is None:
            return super().vjp()
        return self.derivative.vjp(back, g, operands)


class CastOperation(UnaryOperation):
    to = Attr[Type]()


class Cast(Op):
    """Converts to another dtype or kind of scalar, like `astype`."""

    operation_class = CastOperation
    linear_in = (0,)
    is_elementwise = is_by_element = True

    def infer(self, x: Operand, *, to: Type) -> Type:
        shape = type_of(x).shape
        require(not (to.weak and shape), "an array cannot be a Python scalar")
        return Type(to.dtype, shape, to.weak)

    def run(self, x: Data, *, to: Type) -> Data:
        array = np.asarray(x)
        if array.dtype.kind == "c" and to.dtype.kind not in "cb":
            array = array.real
        converted = array.astype(to.dtype)[()]
        return converted.item() if to.weak else converted

    def kernel(self, operation: Operation) -> Kernel:
        (source,), to = map(type_of, operation.args), operation.attrs["to"]
        if source.shape and source.dtype.kind != "c":
            return methodcaller("astype", to.dtype)
        if not source.shape and np.can_cast(source.dtype, to.dtype):
            return PYTHON_TYPES[to.dtype.kind] if to.weak else to.dtype.type
        return super().kernel(operation)

    def is_speculatable(self, x: Operand, *, to: Type) -> bool:
        return True

    def simplify(self, x: Operand, *, to: Type) -> Operand | None:
        type_ = type_of(x)
        if type_.element == to:
            return x
        if is_literal(x):
            with np.errstate(all="ignore"):
                return self.run(x, to=to)
        if (scalar := _repeated_scalar(x)) is not x:
            return broadcast(self(scalar, to=to), type_.shape)
        if (inner := made_by(x, self)) and type_of(inner.x).dtype == type_.dtype:
            return self(inner.x, to=to)
        return None

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, to: Type) -> None:
        back.add(x, g)


cast = Cast("cast")


def astype(x: Operand, dtype: DTypeLike) -> Operand:
    """`x` as a NumPy scalar or array of this dtype."""
    to = Type(np.dtype(dtype))
    return x if type_of(x).element == to else cast(x, to=to)


def conformed(x: Operand, type_: Type) -> Operand:
    """`x`, which is known to have the elements of this type, cast to it and with its very sizes."""
    return cast(reshape(x, type_.shape) if type_of(x).shape != type_.shape else x, to=type_.element)


def _repeated_scalar(x: Operand) -> Operand:
    """The scalar that fills `x`, or else `x`."""
    scalar = filler(x)
    return x if scalar is None else astype(scalar, type_of(x).dtype)
