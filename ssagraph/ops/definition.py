"""What an op is, and `bind`, the one way to apply one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeGuard, TypeVar

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Arg, Data, IRError, Operand, Operation, Shape, Value, active_builder, type_of

OPS: dict[str, Op] = {}
# Prices. A transform makes several passes over its array, and a call leaves native code.
DIVISION, TRANSCENDENTAL, TRANSFORM, CALL = 6, 24, 200, 2000

# An entry per axis: a span, a position, or in advanced indexing an array of positions.
Index: TypeAlias = tuple[Any, ...]
# Takes the arguments of an operation as data, and gives its result or a list of them.
Kernel: TypeAlias = Callable[..., Any]
OperationT_co = TypeVar("OperationT_co", bound=Operation, covariant=True)


class Pullback(Protocol):
    """What a derivative rule works with. The operands that it passes in are those of the forward op."""

    @property
    def result(self) -> Operand:
        """The result of the forward op."""

    def value(self, arg: Any) -> Any:
        """An argument of the forward op, usable here. Only what a rule asks for has to be kept."""

    def shape(self, x: Operand) -> Shape: ...

    def wants(self, x: Operand) -> bool: ...

    def add(self, x: Operand, contribution: Operand) -> None:
        """Add to the adjoint of `x`, if it has one. The contribution is summed and cast to fit."""

    def update(self, x: Operand, change: Callable[[Operand], Operand]) -> None:
        """Replace the adjoint of `x` by `change(adjoint)`, so that a small read costs little."""


class Derivative(Protocol):
    """The derivative of an elementwise op, in both modes."""

    def vjp(self, back: Pullback, g: Operand, operands: tuple[Operand, ...]) -> None: ...

    def push(
        self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand
    ) -> Operand | None:
        """What the tangent `t` of one operand adds to that of the result, or None."""


class Op:
    """One primitive: its traits, shape rule, kernel, rewrites and derivative.

    A pass asks for a trait, so that it also handles the ops that are added later.
    """

    # The class of its operations, which names their operands.
    operation_class: type[Operation] = Operation
    # Keeps its place in the order, and is never dropped.
    has_effect = False
    # Its only effect is to warn. Its results can be computed again, or early, with the warnings turned off.
    only_warns = False
    # Its effect is the same whether it happens once or several times, as that of raising an error is.
    is_idempotent = False
    # It may raise, even if every check before it has passed.
    may_fail = False
    # An earlier equal operation can serve for a later one.
    merges = True
    # The result only rearranges the elements of the first argument.
    is_view = False
    # Each element of the result is a copy of one in the arguments: it does no arithmetic.
    only_copies = False
    # Each element of the result is a function of the operands' elements at the same position.
    is_elementwise = False
    # Each element of the result can be computed on demand, from a few elements of the operands.
    is_by_element = False
    # The time of one step, in simple operations on one element.
    price = 1
    # Forward mode applies the op to the tangents of the arguments that it is jointly linear in, or uses
    # its table of partials. An op with neither gets its tangent by transposing `vjp`.
    linear_in: tuple[int, ...] = ()
    derivative: Derivative | None = None
    # A NaN in one of these real arguments makes a NaN of each element that depends on it, and the sign of a
    # zero there decides only the sign of a zero. That goes without saying for those in `linear_in`.
    passes_nan_in: tuple[int, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name
        OPS[name] = self

    @property
    def is_costly(self) -> bool:
        """Whether it is so slow per result that storing a scalar result beats computing it twice."""
        return self.price >= TRANSCENDENTAL

    def __call__(self, *args: Any, **attrs: Any) -> Any:
        return bind(self, *args, **attrs)

    def for_attributes(self, attrs: Mapping[str, object]) -> Op:
        """The op of this name for an operation with these attributes, if its traits depend on them."""
        return self

    def infer(self, *args: Any, **attrs: Any) -> Any:
        """The result's type, or a list of types."""
        raise NotImplementedError

    def run(self, *args: Any, **attrs: Any) -> Any:
        """The NumPy kernel. It changes no argument."""
        raise NotImplementedError

    def kernel(self, operation: Operation) -> Kernel:
        """`run` for the arguments of one operation. Knowing their types, an op may give something leaner."""
        return partial(self.run, **operation.attrs)

    def is_speculatable(self, *args: Any, **attrs: Any) -> bool:
        """Whether it may run where the program would not run it: it relies on no check, and cannot fail."""
        return False

    def simplify(self, *args: Any, **attrs: Any) -> Any:
        """A cheaper way to the very same results, or None."""
        return None

    def vjp(self, *args: Any, **attrs: Any) -> None:
        """Called as `vjp(pullback, cotangent, *args, **attrs)`: pass the cotangent on to the operands."""
        raise CompileError(f"{self.name} has no derivative", "Compute this from differentiable operations.")

    def __repr__(self) -> str:
        return self.name


class UnaryOperation(Operation):
    """Converts or marks `x`, element for element."""

    x = Arg[Operand](0)


class ArrayOperation(Operation):
    """Views, reads, reduces or updates one array."""

    array = Arg[Operand](0)


class IndexedOperation(ArrayOperation):
    """Reads or writes the part of an array that an index selects."""

    index = Arg[Index](1)


class UpdateOperation(ArrayOperation):
    kind: Update


class WriteOperation(UpdateOperation, IndexedOperation):
    kind: Write
    value = Arg[Operand](2)

    @property
    def window(self) -> Shape:
        """The shape of what it writes to."""
        return self.kind.window(self.index)


class Update(Op):
    """An op that changes part of its first argument, and so can run in that argument's buffer."""

    operation_class = UpdateOperation

    def run(self, x: Data, *args: Any, **attrs: Any) -> Any:
        return self.run_in_place(np.array(x, order="C"), *args, **attrs)

    def run_in_place(self, *args: Any, **attrs: Any) -> Any:
        raise NotImplementedError


class Write(Update):
    """An update `(x, index, value)` that can be undone, given the elements that it overwrote."""

    operation_class = WriteOperation

    def window(self, index: Index) -> Shape:
        """The shape of what `index` selects."""
        raise NotImplementedError

    def overwritten(self, x: Operand, index: Index) -> Operand:
        raise NotImplementedError

    def undo(self, result: Operand, index: Index, overwritten: Operand) -> Operand:
        raise NotImplementedError


def bind(op: Op, *args: Any, **attrs: Any) -> Any:
    """Apply `op`: emit it if a program is being built, and otherwise run its kernel."""
    builder = active_builder()
    if builder is None:
        return op.run(*args, **attrs)
    simpler = op.simplify(*args, **attrs)
    return builder.apply(op, args, attrs) if simpler is None else simpler


class OpOf(Protocol[OperationT_co]):
    """An op whose operations have this class."""

    @property
    def operation_class(self) -> type[OperationT_co]: ...


def applies(operation: Operation, *ops: OpOf[OperationT_co]) -> TypeGuard[OperationT_co]:
    """Whether `operation` applies one of `ops`. If so, its operands have their names."""
    kind: object = operation.kind
    return kind in ops


def made_by(x: object, *ops: OpOf[OperationT_co]) -> OperationT_co | None:
    """The operation that defines `x`, if it applies one of `ops`."""
    operation = x.operation if isinstance(x, Value) else None
    return operation if operation is not None and applies(operation, *ops) else None


def require(condition: object, message: str) -> None:
    """A premise of a shape rule."""
    if not condition:
        raise IRError(message)


def require_ints(*operands: Operand) -> None:
    require(all(type_of(x) == INT for x in operands), "sizes and positions must be ints")
