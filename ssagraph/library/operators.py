"""Gives handles their operators, and the attributes and conversions that arrays and numbers have."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.ir import Operand, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays.handles import Array, Boxed, Handle, Scalar, Variant, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.choices import for_each_choice, without_choices
from ssagraph.trace.flow.iteration import indexed
from ssagraph.trace.flow.mixed import for_each_type, is_mixed, without_branches
from ssagraph.trace.flow.traps import is_foreseen
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.float_checks import obeying_modes
from ssagraph.trace.objects.signatures import is_value
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.rules import PROPERTIES, implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import get_item, set_item
from ssagraph.trace.values.operands import as_array, condition, operand, wrap_shape
from ssagraph.trace.values.python_scalars import RETYPING_POWER, has_complex_power, python_arithmetic
from ssagraph.trace.values.subclasses import as_operands

from .numpy.creation import full_like
from .numpy.operator_ufuncs import BINARY, OTHERS
from .numpy.overrides import is_array_like, is_deferred_to
from .numpy.products import matmul
from .numpy.reductions import any_
from .numpy.ufuncs import apply
from .stdlib.values import operate_on_value


def operate(ufunc: np.ufunc, *args: Any) -> Any:
    """A Python operator, of which `ufunc` is NumPy's version."""
    op, args = ew.UFUNCS[ufunc], tuple(as_operands(args))
    if not all(isinstance(x, (Handle, list, tuple, range, np.ndarray)) or is_literal(x) for x in args):
        arrays = [x for x in args if isinstance(x, Array)]
        if not arrays or not any(x is None or isinstance(x, str) for x in args):
            return NotImplemented
        if ufunc not in (np.equal, np.not_equal):
            return apply(ufunc, *args)
        # An array compares with None or a string element by element, and no number equals either.
        answers = full_like(arrays[0], ufunc is np.not_equal, bool)
        return answers if answers.sizes else answers[()]
    if not any(isinstance(x, Array) for x in args) and any(isinstance(x, (list, tuple)) for x in args):
        if ufunc is np.multiply or any(isinstance(x, Scalar) and all(t.weak for t in x.types) for x in args):
            return NotImplemented  # `n * [0.0]` is the list's business.
    if any(map(is_mixed, args)):
        shortcut = without_branches(op, args)
        if shortcut is None:
            return for_each_type(lambda *plain: operate(ufunc, *plain), args)
        return shortcut[1](apply(ufunc, *shortcut[0]))
    if all(isinstance(x, Scalar) or is_literal(x) for x in args):
        operands = [operand(x) for x in args]
        # np.float64 is a subclass of float, which Python's complex accepts without asking it.
        if type_of(operands[0]) == type_of(0j) and type_of(operands[-1]).dtype == np.float64:
            operands[-1] = cast(operands[-1], to=type_of(0.0))
        if all(type_of(x).weak for x in operands):
            if ufunc is np.power and is_foreseen(RETYPING_POWER):
                return _power_of_any_type(*operands)
            return wrap(python_arithmetic(op, *operands))
    if ufunc is np.power and isinstance(args[0], Array) and type(args[1]) is int and args[1] == 2:
        return apply(np.square, args[0])  # As in NumPy. For bools the dtype differs.
    return apply(ufunc, *args)


def _power_of_any_type(base: Operand, exponent: Operand) -> object:
    """Python's power of two ints may be a float, and that of two real numbers complex."""
    kinds = {type_of(x).dtype.kind for x in (base, exponent)}
    if "f" in kinds:
        is_wider, wider = "c" not in kinds and has_complex_power(base, exponent), type_of(0j)
    else:
        is_wider, wider = "c" not in kinds and ew.less(exponent, 0), type_of(0.0)
    return choose(
        wrap(is_wider),
        lambda: wrap(python_arithmetic(ew.power, cast(base, to=wider), exponent)),
        lambda: wrap(python_arithmetic(ew.power, base, exponent)),
    )


def _method(name: str, ufunc: np.ufunc, *, reflected: bool = False) -> Callable[..., object]:
    python = getattr(operator, f"__{name}__")

    def method(self: Handle, *others: object) -> object:
        args = (*others, self) if reflected else (self, *others)
        if any(map(is_value, others)):
            return operate_on_value(name, *args)
        if _calls_ufunc(self, *others):
            return call(ufunc, *args)
        return obeying_modes(partial(operate, ufunc, *args), python, *args)

    return method


def _calls_ufunc(x: Handle, other: object = None) -> bool:
    """Whether an operator of NumPy's calls its ufunc on another kind of array, or else defers to it."""
    if not is_array_like(other) or (isinstance(x, Scalar) and any(type_.weak for type_ in x.types)):
        return False
    return not issubclass(other.kind, np.ndarray) and not is_deferred_to(other)


def _in_place(ufunc: np.ufunc) -> Callable[[Array, object], object]:
    return lambda self, other: _as_numpy_calls(ufunc, partial(apply, ufunc), self, other, out=self)


def _as_numpy_calls(ufunc: np.ufunc, rule: Callable[..., object], *args: object, **kwargs: object) -> object:
    """An operator of an ndarray calls its ufunc, which a Tensor among the operands takes over."""
    if any(isinstance(x, Variant) for x in args):
        return for_each_choice(partial(_as_numpy_calls, ufunc, rule, **kwargs), args)
    if any(map(is_array_like, args)):
        is_left = "out" not in kwargs and not _calls_ufunc(*args)  # type: ignore[arg-type]
        return NotImplemented if is_left else call(ufunc, *args, **kwargs)
    boxed = next((x for x in args if isinstance(x, Boxed)), None)
    if boxed is not None:
        return boxed.apply_numpy(ufunc, args, kwargs)
    return obeying_modes(partial(rule, *args, **kwargs), ufunc, *args, **kwargs)


def _constant(convert: Callable[..., object], use: str) -> Callable[..., object]:
    return lambda self, *args: convert(known(self, use), *args)


def _unhashable(array: Array) -> int:
    raise TypeError("unhashable type: 'numpy.ndarray'")


for _name, _ufunc in BINARY.items():
    setattr(Handle, f"__{_name}__", _method(_name, _ufunc))
    setattr(Handle, f"__r{_name}__", _method(_name, _ufunc, reflected=True))
    setattr(Array, f"__i{_name}__", _in_place(_ufunc))
for _name, _ufunc in OTHERS.items():
    setattr(Handle, f"__{_name}__", _method(_name, _ufunc))

_HANDLE_METHODS: dict[str, Callable[..., object]] = {
    "__matmul__": lambda self, other: _as_numpy_calls(np.matmul, matmul, self, other),
    "__rmatmul__": lambda self, other: matmul(other, self),
    "__getitem__": lambda self, key: without_choices(key, lambda case: get_item(as_array(self), case)),
    "__iter__": lambda self: iter(indexed(as_array(self))),
    "__bool__": lambda self: known(
        wrap(condition(self)), "this test, which is not that of an `if` or a `while`,"
    ),
    "__index__": _constant(operator.index, "an index into a Python sequence, or a count of repeats,"),
    "__int__": _constant(int, "this conversion to int"),
    "__float__": _constant(float, "this conversion to float"),
    "__complex__": _constant(complex, "this conversion to complex"),
    "__hash__": _constant(hash, "a key of a dict or a set"),
    "__format__": _constant(format, "formatting"),
    "__str__": _constant(str, "formatting"),
    "__repr__": _constant(repr, "formatting"),
}
_ARRAY_METHODS: dict[str, Callable[..., object]] = {
    "__imatmul__": lambda self, other: _as_numpy_calls(np.matmul, matmul, self, other, out=self),
    "__setitem__": set_item,
    "__contains__": lambda self, item: bool(any_(apply(np.equal, self, item))),
    "__hash__": _unhashable,
}
for _kind, _methods in ((Handle, _HANDLE_METHODS), (Array, _ARRAY_METHODS)):
    for _name, _function in _methods.items():
        setattr(_kind, _name, _function)


@implements(np.shape)
def shape(a: ArrayLike) -> tuple[Numeric, ...]:
    return wrap_shape(as_array(a).sizes)


@implements(np.ndim)
def ndim(a: ArrayLike) -> int:
    return len(as_array(a).sizes)


@implements(np.size)
def size(a: ArrayLike) -> Numeric:
    return wrap(sizes.product(as_array(a).sizes))


PROPERTIES.update(
    shape=shape,
    ndim=ndim,
    size=size,
    dtype=lambda a: as_array(a).type.dtype,
    itemsize=lambda a: as_array(a).type.dtype.itemsize,
    nbytes=lambda a: size(a) * as_array(a).type.dtype.itemsize,
)
