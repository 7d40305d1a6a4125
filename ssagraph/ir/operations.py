"""Operations and regions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ssagraph.errors import Location

from .values import Operand, Size, Type, Value

if TYPE_CHECKING:
    from ssagraph.ops.definition import Op

T = TypeVar("T")


class Span(NamedTuple):
    """`size` positions along an axis: start, start + step, and so on."""

    start: Operand
    size: Size
    step: Operand = 1


@dataclass(frozen=True)
class ResultSize:
    """In an inferred shape: the size is an earlier result of the same operation."""

    position: int


class Operation:
    """One application of an op.

    `args` holds operands, nested in tuples and spans as the op likes, and then regions.
    `attrs` holds what is fixed at compile time.

    `Operation(kind, ...)` is an instance of `kind.operation_class`, a subclass that gives these their names
    and types. Only code that treats all ops alike uses `args` and `attrs` themselves.
    """

    def __new__(cls, kind: Op | None = None, *_: object) -> Operation:
        # `pickle` and `copy` give no arguments.
        return object.__new__(cls if kind is None else kind.operation_class)

    def __init__(
        self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any], location: Location | None = None, /
    ) -> None:
        self.kind = kind
        self.args = args
        self.attrs = attrs
        self.location = location
        types = kind.infer(*args, **attrs)
        if isinstance(types, list):
            self.results: list[Value] = []
            for type_ in types:
                self.results.append(Value(self._resolve(type_), None, self))
        else:
            self.results = [Value(types, None, self)]

    def mutate(
        self, kind: Op, args: tuple[Any, ...] | None = None, attrs: dict[str, Any] | None = None
    ) -> None:
        """Apply another op from now on. The results stay, and so do the arguments unless others are given."""
        self.__class__, self.kind = kind.operation_class, kind
        self.args = self.args if args is None else args
        self.attrs = self.attrs if attrs is None else attrs

    def add_results(self) -> None:
        """Define the further results that its op now has."""
        for type_ in self.kind.infer(*self.args, **self.attrs)[len(self.results) :]:
            self.results.append(Value(self._resolve(type_), None, self))

    def _resolve(self, type_: Type) -> Type:
        sizes: Sequence[Any] = type_.shape
        if ResultSize not in map(type, sizes):
            return type_
        return type_.with_shape(self.results[s.position] if isinstance(s, ResultSize) else s for s in sizes)

    def expected_types(self) -> list[Type]:
        """The types that the op's rule gives for the present arguments."""
        types = self.kind.infer(*self.args, **self.attrs)
        return list(map(self._resolve, types)) if isinstance(types, list) else [types]

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def regions(self) -> list[Region]:
        args = self.args
        return [arg for arg in args if type(arg) is Region] if args and type(args[-1]) is Region else []

    @property
    def operands(self) -> list[Value]:
        """The values among the arguments, outside regions."""
        return values_in(self.args)

    @property
    def inputs(self) -> list[Value]:
        """Every outside value that this operation needs: operands, their sizes, and what regions capture."""
        found = _with_sizes(self.operands)
        for region in self.regions:
            found += region.captures()
        return found

    def __repr__(self) -> str:
        return f"<{self.results} = {self.kind.name}>"


class Arg(Generic[T]):
    """In a subclass of `Operation`: names one of `args`."""

    def __init__(self, position: int) -> None:
        self._position = position

    def __get__(self, operation: Operation, owner: type) -> T:
        arg: T = operation.args[self._position]
        return arg

    def __set__(self, operation: Operation, arg: T) -> None:
        args = list(operation.args)
        args[self._position] = arg
        operation.args = tuple(args)


class Attr(Generic[T]):
    """In a subclass of `Operation`: the entry of `attrs` that has this name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, operation: Operation, owner: type) -> T:
        attr: T = operation.attrs[self._name]
        return attr


@dataclass(eq=False)
class Region:
    """Straight-line code. It may use any value that is in scope where it stands."""

    params: list[Value] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    results: list[Operand] = field(default_factory=list)

    def walk(self) -> Iterator[Operation]:
        """Every operation, nested ones after the one that holds them."""
        # Nested generators would hand each operation up through every level.
        pending: list[Iterator[Operation]] = [iter(self.operations)]
        while pending:
            for operation in pending[-1]:
                yield operation
                if regions := operation.regions:
                    pending.append(chain.from_iterable(region.operations for region in regions))
                    break
            else:
                pending.pop()

    def tree(self) -> list[Region]:
        """This region and all within it, outer ones first."""
        return [self, *(nested for operation in self.walk() for nested in operation.regions)]

    def defined(self) -> list[Value]:
        """The values defined directly in this region."""
        return [*self.params, *(result for op in self.operations for result in op.results)]

    def captures(self) -> list[Value]:
        """The values that this region uses and does not define, each once."""
        used = _with_sizes([*self.params, *values_in(self.results)])
        for operation in self.operations:
            used += operation.inputs
        defined = set(self.defined())
        return [value for value in dict.fromkeys(used) if value not in defined]


def values_in(arg: object) -> list[Value]:
    """The values in an argument, however it is nested."""
    if isinstance(arg, Value):
        return [arg]
    found = []
    if isinstance(arg, (tuple, list)):
        for item in arg:
            if isinstance(item, Value):
                found.append(item)
            elif isinstance(item, (tuple, list)):
                found += values_in(item)
    return found


_NESTS = (tuple, list, Span)


def map_values(function: Callable[[Value], Any], arg: Any) -> Any:
    """An argument with each value in it replaced."""
    if isinstance(arg, Value):
        return function(arg)
    kind = type(arg)
    if kind not in _NESTS:
        return arg
    items = [function(item) if type(item) is Value else map_values(function, item) for item in arg]
    return Span(*items) if kind is Span else kind(items)


def _with_sizes(values: list[Value]) -> list[Value]:
    return values + [size for value in values for size in value.type.shape if isinstance(size, Value)]
