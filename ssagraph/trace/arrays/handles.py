"""What the user's code holds in place of arrays and of numbers that are known only at run time.

Their operators and methods are NumPy's business, and are attached by the `library` package.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

import numpy as np

from ssagraph.errors import Case, CompileError, trap_for
from ssagraph.ir import Operand, Shape, Type, Value, is_literal, type_of
from ssagraph.ir.values import DTYPE_NAMES, WEAK_TYPES
from ssagraph.ops.checks import check, ensure
from ssagraph.ops.elementwise import equal, not_equal
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import astype
from ssagraph.support.graphs import nested_items
from ssagraph.trace.objects.signatures import Described, is_masked_constant
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY
from ssagraph.trace.objects.typing import NDArray, Numeric

from . import layout
from .cells import Assignment, Cell, new_cell
from .layout import Strides
from .views import View

# A tag is a position in this list.
SCALAR_TYPES = [*WEAK_TYPES.values(), *map(Type, DTYPE_NAMES)]
_NO_VALUE = "cannot access a local variable that has no value"
# Among the labels of a `Choice`, this stands for a variable that has no value.
NO_LABEL = object()
NONE_IS_PASSED = Case((), "a library function is given a choice that is None")


class Handle(Numeric):
    # Makes NumPy's scalars leave mixed arithmetic to us.
    __array_ufunc__ = None

    # False at run time if the variable that holds this handle was never assigned.
    bound: Operand = True

    def require_bound(self) -> None:
        if self.bound is not True:
            ensure(self.bound, UnboundLocalError, _NO_VALUE)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise CompileError(
            "a traced value reached NumPy code that cannot be compiled",
            "Call the NumPy function directly, or move this step out of the compiled function.",
        )


class Scalar(Handle):
    """A Python or NumPy scalar.

    After a branch or in a loop it may be of one of several `types`, as `total = 0; total += x[i]` makes it.
    Then `tag` says which at run time, and the operand has a type that holds them all.
    """

    def __init__(self, operand: Operand, types: frozenset[Type] | None = None, tag: Operand = None) -> None:
        self.stored = operand
        self.types = types or frozenset([type_of(operand)])
        self.tag = SCALAR_TYPES.index(type_of(operand)) if tag is None else tag

    @property
    def is_mixed(self) -> bool:
        return len(self.types) > 1

    def read(self) -> Operand:
        self.require_bound()
        return self.stored

    def adopt_name(self, name: str) -> None:
        _name(self.stored, name)


class Array(Handle):
    """An ndarray: a view of a cell."""

    # For an item of a container that holds inputs too: whether this one may be among those.
    may_be_input: Operand | None = None

    def __init__(self, cell: Cell, view: View | None = None, *, writable: bool | None = True) -> None:
        self._cell = cell
        self.view = view or cell.whole
        self.is_whole = view is None or view == cell.whole
        # Whether it is a second array object with all the elements of another, as `x[:]` is.
        self.is_twin, cell.has_handle = self.is_whole and cell.has_handle, True
        # None where that depends on a branch taken.
        self.writable = writable

    @staticmethod
    def new(operand: Operand, strides: Strides | str = "C") -> Array:
        operand = astype(operand, type_of(operand).dtype)
        return Array(
            new_cell(operand, layout.dense(type_of(operand).shape) if isinstance(strides, str) else strides)
        )

    @property
    def cell(self) -> Cell:
        self.require_bound()
        return self._cell

    @property
    def sizes(self) -> Shape:
        self.require_bound()
        return self.view.shape

    @property
    def type(self) -> Type:
        dtype = self._cell.type.dtype
        return Type(np.finfo(dtype).dtype if self.view.part else dtype, self.view.shape)

    @property
    def layout(self) -> Strides:
        return (
            self._cell.strides
            if self.is_whole
            else layout.through(self.view, self._cell.type.shape, self._cell.strides)
        )

    def viewed(self, view: View) -> Array:
        return Array(self.cell, view, writable=self.writable)

    def read(self) -> Operand:
        cell = self.cell
        return cell.read() if self.is_whole and not cell.sources else cell.read_through(self.view)

    def require_writable(self, message: str = "assignment destination is read-only") -> None:
        if self.writable is None:
            if self._cell.before_refusing_write:
                self._cell.before_refusing_write()
            raise CompileError("whether this array is read-only depends on data", "Write to a copy of it.")
        ensure(self.writable, ValueError, message)

    def write(self, value: Operand) -> None:
        """Assign a value that broadcasts to this array, and has its dtype unless it is scattered."""
        self.require_writable()
        self.cell.change(Assignment(self.view, value))

    def assign_shape(self, reshaped: Array) -> None:
        """`x.shape = ...`, given `x.reshape(...)`. Other views of the same cell keep their shapes."""
        if reshaped.cell is not self.cell:
            if self.layout is not None and self.type.is_static:
                raise AttributeError("Incompatible shape for in-place modification. Use `.reshape()`.")
        if reshaped.cell is not self.cell or self.cell.is_shared or not self.cell.is_local:
            cause = "`.shape` can be assigned only in the function, branch or loop that made the array"
            raise CompileError(cause, "Write x = x.reshape(...).")
        self.view, self.is_whole = reshaped.view, reshaped.is_whole

    def adopt_name(self, name: str) -> None:
        if self.is_whole:
            _name(self._cell.latest, name)

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, key: slice | None, /) -> Array: ...
        @overload
        def __getitem__(self, key: object, /) -> Numeric: ...
        def __getitem__(self, key: object, /) -> Numeric: ...


class Choice:
    """One of some constants, such as None or strings, or else a `value`. Its `tag` says which at run time.

    `choices` attaches its operators.
    """

    __array_ufunc__ = None

    def __init__(self, tag: Operand, labels: Mapping[int, object], *value: object) -> None:
        self.tag = tag
        # By tag. The tag of the value, if there may be one, is 0.
        self.labels = labels
        self.value = value
        # The tag that says that the variable was never assigned, if it may not have been.
        self.unbound = next((tag for tag, label in labels.items() if label is NO_LABEL), None)

    def cases(self) -> dict[int, object]:
        """What it may be, given that the variable which holds it has a value."""
        cases = {**dict(enumerate(self.value)), **self.labels}
        if self.unbound is not None:
            ensure(not_equal(self.tag, self.unbound), UnboundLocalError, _NO_VALUE)
            del cases[self.unbound]
        return cases

    def unless_none(self, error: type[Exception]) -> Any:
        """The value, after a check, if the only other case is None or `masked`. Otherwise the choice."""
        if self.value and all(map(is_masked_constant, self.labels.values())):
            cause = "computing with np.ma.masked is not supported. Test `is np.ma.masked`, or use .filled()."
            ensure(equal(self.tag, 0), CompileError, cause)
            return self.value[0]
        if not self.value or any(label is not None for label in self.labels.values()):
            return self
        message = "a value is needed here, but this is None. Test for None first."
        if error is CompileError:
            check(equal(self.tag, 0), error=trap_for(NONE_IS_PASSED, CompileError(message)))
        else:
            ensure(equal(self.tag, 0), error, message)
        return self.value[0]


class Variant(Choice):
    """A number or an array whose dtype or rank depends on data. Its `labels` are what it is in each case."""


class TracedSequence:
    """A sequence whose length may be known only at run time."""

    # What it is in plain Python.
    kind: type
    length: Operand
    # What answers `in`, unless that goes through the items.
    contains: Any = None

    @property
    def box(self) -> type[Boxed] | None:
        """The class of the boxed arrays among its items, if there are any."""
        return None

    def with_boxes_open(self) -> Self:
        """The same sequence, with each boxed array in it as the array that it holds."""
        return self

    def as_array(self, *, has_dtype: bool = False) -> Array:
        """If it `has_dtype` the array is about to be cast, so that of an empty list may have any."""
        raise NotImplementedError

    def as_index(self) -> Array:
        """Unlike the array of an empty list, this holds integers or bools."""
        raise NotImplementedError


class Boxed(Described):
    """A wrapper that gives an array another interface than NumPy's, such as a Tensor."""

    handle: Array
    # For what `detach()` gives in a trace: the tensor whose memory it shares.
    detached_from: Boxed | None = None

    @classmethod
    def box(cls, handle: Array) -> Self:
        boxed = object.__new__(cls)
        boxed.handle = handle
        return boxed

    @classmethod
    def holding(cls, array: NDArray) -> Boxed:
        """Box a real array without copying it, outside any trace."""
        raise NotImplementedError

    @classmethod
    def apply_numpy(
        cls, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        """Call a function of NumPy's or SciPy's on arguments of which some are boxed."""
        raise NotImplementedError

    def signature(self) -> object:
        return type(self), None if self.handle.is_whole else self.handle.view, self.handle.writable


def box_of(x: object) -> type[Boxed] | None:
    """The class of the first boxed array in `x`, which may be nested sequences."""
    if isinstance(x, (list, tuple)):
        return next(
            filter(None, map(box_of, nested_items(x, lambda part: isinstance(part, (list, tuple))))), None
        )
    return x.box if isinstance(x, TracedSequence) else type(x) if isinstance(x, Boxed) else None


def unboxed(x: object) -> Any:
    """The array inside a box, or the value inside an optional choice. Anything else is returned as it is."""
    x = x.unless_none(CompileError) if isinstance(x, Choice) else x
    return x.handle if isinstance(x, Boxed) else base_array(x)


def base_array(x: object) -> Any:
    """The plain array in an instance of a subclass of ndarray. Anything else is returned as it is."""
    return x.attributes.get(ARRAY, x) if isinstance(x, Instance) else x


def as_plain(x: object) -> object:
    """What Python or NumPy gets on converting `x`: of a Tensor, the values without their gradient."""
    x = x.unless_none(CompileError) if isinstance(x, Choice) else x
    if not isinstance(x, Boxed):
        return base_array(x)
    value = x.handle.read()
    copy = Array.new(stop_gradient(value) if type_of(value).dtype.kind in "fc" else value)
    return Array(copy.cell, writable=False)


def as_number(x: object) -> object:
    """`x` where one number is wanted, for which a Tensor with one element serves at any rank."""
    x = x.unless_none(CompileError) if isinstance(x, Choice) else x
    if isinstance(x, Boxed) and all(size == 1 for size in x.handle.sizes):
        x = x.box(x.handle.viewed(x.handle.view.reshaped(())))
    return x


def wrap(operand: Operand, strides: Strides | str = "C") -> Numeric:
    """A result as the user's code sees it: a scalar at rank 0, and a plain one if it is known."""
    if is_literal(operand):
        literal: Numeric = operand
        return literal
    return Array.new(operand, strides) if type_of(operand).shape else Scalar(operand)


def _name(operand: Operand, name: str) -> None:
    if isinstance(operand, Value) and operand.name is None:
        operand.name = name
