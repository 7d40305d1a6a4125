"""Calls of Python functions at run time.

The arguments are operands and hashable constants, nested in tuples. A tuple that starts with `LIST` stands
for a list of its other items, and `(NO_AXES, x)` for an array of `x`. The function sees arrays read-only.
What it returns is flattened, through tuples and lists, and must match the declared types, one for one.

A declared size is an int, a run-time int, or a name such as "n" if it depends on the data. Each name becomes
a leading result of the operation, and sizes that share a name must come out equal.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import Case, CompileError
from ssagraph.ir import INT, Operand, Operation, Size, Type, Value, is_supported, type_of, values_in
from ssagraph.ir.operations import ResultSize
from ssagraph.ir.references import name_of

from .definition import CALL, Kernel, Op, Pullback, require, require_ints
from .shapes import zeros

Shapes = tuple[tuple[Any, ...], ...]
LIST = "<list>"
NO_AXES = "<array>"


class Foreign(Op):
    """Calls a pure `function`. The last of `args` go by the names in `keywords`."""

    may_fail = True
    price = CALL

    def infer(
        self,
        args: tuple[object, ...],
        shapes: Shapes,
        *,
        function: Callable[..., object],
        elements: tuple[Type, ...],
        keywords: tuple[str, ...] = (),
    ) -> list[Type]:
        require(callable(function), "the function must be callable")
        require(len(shapes) == len(elements), "each result needs a shape and an element type")
        require_ints(*(size for shape in shapes for size in shape if not isinstance(size, str)))
        found: dict[Any, Any] = {name: ResultSize(k) for k, name in enumerate(_size_names(shapes))}
        return [INT] * len(found) + [
            element.with_shape(found[size] if isinstance(size, str) else size for size in shape)
            if shape
            else element
            for element, shape in zip(elements, shapes, strict=True)
        ]

    def run(
        self,
        args: tuple[object, ...],
        shapes: Shapes,
        *,
        function: Callable[..., object],
        elements: tuple[Type, ...],
        keywords: tuple[str, ...] = (),
    ) -> Any:
        args, count = with_lists(tuple(map(self._protected, args))), len(args) - len(keywords)
        returned = function(*args[:count], **dict(zip(keywords, args[count:], strict=True)))
        return _results(returned, function, elements, shapes)

    def kernel(self, operation: Operation) -> Kernel:
        """Most calls in a loop take scalars and give one result, and need little of `run`."""
        function, elements = operation.attrs["function"], operation.attrs["elements"]
        keywords = operation.attrs.get("keywords", ())
        given, _ = operation.args
        if len(elements) > 1 or not all(map(_passes_as_it_is, given)):
            return super().kernel(operation)
        count, element = len(given) - len(keywords), elements[0] if elements else None
        scalar = element and type(element.scalar(0))

        def run(args: tuple[object, ...], shapes: Shapes) -> Any:
            if keywords:
                x: Any = function(*args[:count], **dict(zip(keywords, args[count:], strict=False)))
            else:
                x = function(*args)
            if element is None:
                return []
            if not shapes[0]:
                if type(x) is scalar and (scalar is not int or x.bit_length() < 64):
                    return x
            elif type(x) is np.ndarray and x.shape == shapes[0] and x.dtype == element.dtype:
                return x.copy()
            return _results(x, function, elements, shapes)

        return run

    def vjp(
        self, back: Pullback, g: Operand, *args: object, function: Callable[..., object], **_: object
    ) -> None:
        usual = "Compute this from differentiable operations, or keep it off the path of the gradient."
        way_out = getattr(function, "way_out", usual)
        refusal = CompileError(f"{name_of(function)} has no derivative here", way_out)
        if not hasattr(function, "on_derivative"):
            raise refusal
        # If this returns, the program will be made again. The sweep goes on only to meet other such calls.
        function.on_derivative(refusal)
        for x in filter(back.wants, values_in(args)):
            back.add(x, zeros(x.type.with_shape(back.shape(x))))

    def _protected(self, arg: object) -> object:
        if isinstance(arg, tuple):
            return tuple(map(self._protected, arg))
        if isinstance(arg, np.ndarray):
            # An effect may keep what it is given, while the buffer goes on to hold other values.
            arg = arg.copy() if self.has_effect and not self.only_warns else arg.view()
            arg.flags.writeable = False
        return arg


class ForeignEffect(Foreign):
    """Calls `function` exactly once, in its place among the other effects."""

    has_effect = True
    merges = False


foreign = Foreign("foreign")
foreign_effect = ForeignEffect("foreign_effect")


def call_foreign(
    function: Callable[..., object],
    args: Sequence[object],
    results: Sequence[Type],
    *,
    kwargs: Mapping[str, object] | None = None,
    effect: bool = False,
    op: Foreign = foreign,
) -> list[Operand]:
    """`function(*args, **kwargs)` at run time: an operand for each type in `results`."""
    kwargs = kwargs or {}
    shapes = tuple(tuple(type_.shape) for type_ in results)
    values = (foreign_effect if effect else op)(
        (*args, *kwargs.values()),
        shapes,
        function=function,
        elements=tuple(type_.element for type_ in results),
        **({"keywords": tuple(kwargs)} if kwargs else {}),
    )
    return (values if isinstance(values, list) else [values])[len(_size_names(shapes)) :]


def _passes_as_it_is(arg: object) -> bool:
    """Whether it holds no array, and nothing that stands for one or for a list."""
    if isinstance(arg, tuple):
        return not (arg and isinstance(arg[0], str)) and all(map(_passes_as_it_is, arg))
    return not (isinstance(arg, np.ndarray) or (isinstance(arg, Value) and arg.type.shape))


def _results(
    returned: object, function: Callable[..., object], elements: tuple[Type, ...], shapes: Shapes
) -> Any:
    """Those of the operation, from what its function has returned."""
    leaves = list(leaves_of(returned)) if elements else []
    sizes: dict[str, int] = {}
    if len(leaves) != len(elements) or not all(map(_fits, leaves, elements, shapes, [sizes] * len(leaves))):
        raise _mismatch(function, leaves, elements, shapes)
    # A result may be written in place later, so it must not share memory with anything.
    owned = [np.array(x, order="C")[()] if isinstance(x, np.ndarray) else x for x in leaves]
    results = [*sizes.values(), *owned]
    return results[0] if len(results) == 1 else results


def with_lists(args: tuple[object, ...]) -> tuple[Any, ...]:
    """The arguments of a call, with a list or an array for each tuple that stands for one."""
    return tuple([_restored(arg) if isinstance(arg, tuple) else arg for arg in args])


def _restored(arg: tuple[object, ...]) -> object:
    tag = arg[0] if arg and isinstance(arg[0], str) else None
    if tag == NO_AXES:
        return np.array(arg[1])
    return list(with_lists(arg[1:])) if tag == LIST else with_lists(arg)


def leaves_of(returned: object) -> Iterator[Any]:
    if isinstance(returned, (tuple, list)):
        for item in returned:
            yield from leaves_of(item)
    else:
        yield returned


def is_numeric(x: object) -> bool:
    """Whether `x` is a number or a plain array that a program can hold."""
    if type(x) is np.ndarray or isinstance(x, np.generic):
        return is_supported(x.dtype)
    return type(x) in (bool, float, complex) or (type(x) is int and -(2**63) <= x < 2**63)


def _size_names(shapes: Shapes) -> list[str]:
    return list(dict.fromkeys(size for shape in shapes for size in shape if isinstance(size, str)))


def _fits(x: object, element: Type, shape: tuple[Size | str, ...], sizes: dict[str, int]) -> bool:
    """Whether `x` has this type. Named sizes are entered in `sizes` as they are met."""
    if not is_numeric(x) or (actual := type_of(x)).element != element or actual.rank != len(shape):
        return False
    found: Any = actual.shape
    return all(
        size == (sizes.setdefault(wanted, size) if isinstance(wanted, str) else wanted)
        for size, wanted in zip(found, shape, strict=True)
    )


def _mismatch(
    function: Callable[..., object], leaves: Sequence[object], elements: tuple[Type, ...], shapes: Shapes
) -> CompileError:
    function = inspect.unwrap(function, stop=lambda inner: hasattr(inner, "site"))
    actual = ", ".join(str(type_of(x)) if is_numeric(x) else type(x).__name__ for x in leaves)
    wanted = ", ".join(str(e._replace(shape=shape)) for e, shape in zip(elements, shapes, strict=True))
    error = CompileError(
        f"{name_of(function)} returned ({actual}), but the program was compiled for ({wanted})",
        "The type of its result depends on the data. Call it outside the compiled function.",
    )
    found = tuple(type_of(x).element for x in leaves if is_numeric(x))
    if hasattr(function, "site") and len(found) == len(elements) and found != elements:
        error.case = Case(function.site, found)
    return error
