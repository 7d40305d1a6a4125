"""The members of `ndarray` as functions, as a subclass inherits them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.ops.sizes import is_equal, product
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Scalar, base_array
from ssagraph.trace.flow.branches import truth
from ssagraph.trace.flow.iteration import indexed
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.instances import is_of_arrays
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import member_of
from ssagraph.trace.objects.typing import DTypeLike, IntLike, ShapeLike
from ssagraph.trace.rules import METHODS, OBJECTS, RESOLVERS, Rule, implements
from ssagraph.trace.values.operands import as_array, as_axis, as_shape, is_integer, wrap_shape

from ..sources import call_source
from .objects import Objects, is_objects
from .operator_ufuncs import BINARY, OPERATORS
from .overrides import call_function, is_array_like, is_deferred_to, plain
from .rearranging import ravel, reshape
from .reinterpreting import reinterpreted
from .subclasses import assign_attribute, is_base_array, is_subclass, view_as

# These call the Python functions of the same names in `numpy._core._methods`, which call ufuncs.
_THROUGH_UFUNCS = {name: f"_{name}" for name in ("sum", "prod", "any", "all", "mean", "var", "std", "clip")}
_THROUGH_UFUNCS |= {"max": "_amax", "min": "_amin"}
# These give no instance of a subclass.
_PLAIN = ("nonzero", "searchsorted", "tolist", "item")
_COPIES = ("__copy__", "__deepcopy__")
_ON_PLAIN_ARRAY: dict[str, Callable[..., object]] = {
    "__len__": len,
    "__bool__": truth,
    "__float__": float,
    "__int__": int,
    "__complex__": complex,
    "__index__": operator.index,
    "__contains__": operator.contains,
    "__array__": lambda x, dtype=None, copy=None: call(np.asarray, x[...], dtype, copy=copy),
    "__array_finalize__": lambda x, parent: None,
}


@implements(method="view")
def view(a: Any, dtype: Any = None, type: Any = None) -> object:
    if _is_array_class(dtype):
        dtype, type = None, dtype
    if isinstance(base_array(a), Instance):
        other = call(attr(base_array(a), "view"), *[dtype][: dtype is not None])
        return view_as(type or a.kind, other, a)
    x = as_array(a)
    result = x if dtype is None or np.dtype(dtype) == x.type.dtype else reinterpreted(x, np.dtype(dtype))
    if not isinstance(result, Array):
        return result if type is None else call(attr(result, "view"), type)
    if not isinstance(a, (Array, Instance)):
        return result[()]
    return view_as(type or (a.kind if isinstance(a, Instance) else np.ndarray), result, a)


def _is_array_class(x: object) -> bool:
    return isinstance(x, type) and issubclass(x, np.ndarray)


@implements(np.ndarray.__new__)
def allocate(
    kind: type, shape: ShapeLike, dtype: DTypeLike = float, buffer: Any = None, *, order: str | None = None
) -> object:
    if buffer is None:
        return view_as(kind, call(np.empty, shape, dtype, *[order][: order is not None]), None)
    memory = as_array(view(ravel(buffer, "K"), dtype))
    return view_as(kind, reshape(memory, shape, order or "C"), None)


def _method(name: str, x: Any, /, *args: Any, **kwargs: object) -> object:
    stem = name.strip("_")
    if isinstance(x, Instance) and x.kind in OBJECTS:
        return call(attr(x, name), *args, **kwargs)
    if name in _ON_PLAIN_ARRAY:
        function = _ON_PLAIN_ARRAY[name]
        if function in (len, float, int, complex):
            function = partial(call, function)
        return function(base_array(x), *args, **kwargs)
    if name.startswith("__") and (stem in OPERATORS or stem[1:] in OPERATORS):
        return _operate(stem, x, *args) if isinstance(x, Instance) else getattr(x, name)(*args)
    if name == "__setitem__":
        _assign(x, *args)
        return None
    if name == "__iter__":
        return iter(indexed(x))
    if name == "__array_wrap__":
        return view_as(x.kind if isinstance(x, Instance) else np.ndarray, base_array(args[0]), x)
    if name == "__array_function__":
        return call_function(args[0], args[2], args[3])
    if name == "__array_ufunc__":
        ufunc, method, *inputs = args
        if any(is_array_like(one) and _has_own(one, name) for one in (*inputs, *kwargs.get("out", ()))):  # type: ignore[misc]
            return NotImplemented
        return call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)
    if name == "view":
        return view(x, *args, **kwargs)
    if name not in (*METHODS, "__getitem__", *_COPIES):
        raise CompileError(
            f"`.{name}` of an array is not supported yet", "Write it with the functions in docs/supported.md."
        )
    if is_subclass(x) and (_has_own(x, "__array_ufunc__") or _has_own(x, "__array_wrap__")):
        if name in _THROUGH_UFUNCS:
            return call_source(getattr(np._core._methods, _THROUGH_UFUNCS[name]), x, *args, **kwargs)  # type: ignore[attr-defined]
        if name in ("cumsum", "cumprod", "round", "conj", "conjugate", "trace"):
            raise CompileError(f"`.{name}` of a {x.kind.__name__} is not supported", "Call the ufunc itself.")
    return _inherited(name, x, args, kwargs)


def _inherited(name: str, x: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    array = base_array(x)
    if name == "__getitem__":
        result = array[args[0]]
    elif name in _COPIES:
        result = call(np.copy, array)
    else:
        result = call(attr(array, name), *plain(args), **plain(kwargs))
    if not is_subclass(x) or name in _PLAIN or not kwargs.get("subok", True):
        return result
    if is_objects(array) and (not is_objects(result) or Objects(array).holds(result)):
        return result
    if is_base_array(result):
        # It may be `out`, or the array itself.
        given = [one for one in (x, *args, *kwargs.values()) if base_array(one) is result]
        return given[0] if given else view_as(x.kind, result, x)
    if result is None or name == "__getitem__":
        return result
    # A number is first an instance without axes, to which `__array_finalize__` may give some.
    instance = view_as(x.kind, as_array(result), x)
    return instance if name in _THROUGH_UFUNCS or base_array(instance).sizes else result


def _assign(x: Any, key: object, value: object) -> None:
    """NumPy asks a subclass for the view that a key selects, which for a matrix has two axes."""
    items = key if isinstance(key, tuple) else (key,)
    is_basic = all(
        item is None or item is ... or isinstance(item, slice) or _is_position(item) for item in items
    )
    is_element = all(map(_is_position, items)) and len(items) == attr(x, "ndim")
    if is_subclass(x) and _has_own(x, "__getitem__") and is_basic and not is_element and key is not ...:
        x, key = call(attr(x, "__getitem__"), key), ...
    base_array(x)[key] = value


def _is_position(item: object) -> bool:
    return is_integer(item) and call(type, item) is not bool


def _operate(stem: str, x: Instance, *others: Any) -> object:
    if stem not in OPERATORS:
        ufunc = OPERATORS[stem[1:]]
        return call(ufunc, *others, x) if stem[0] == "r" else call(ufunc, x, *others, out=x)
    for other in others:
        is_foreign = isinstance(other, Instance) and not issubclass(other.kind, np.ndarray)
        if is_foreign and (not is_array_like(other) or is_deferred_to(other)):
            return NotImplemented
        if isinstance(other, Instance) and other.kind is not x.kind and issubclass(other.kind, x.kind):
            # Python asks a subclass first, if it has a reflected method of its own.
            if member_of(other.kind, f"__r{stem}__") is not member_of(x.kind, f"__r{stem}__"):
                return NotImplemented
    return call(OPERATORS[stem], x, *others)


def _has_own(x: Instance, name: str) -> bool:
    return x.kind in OBJECTS or (hasattr(x.kind, name) and not is_of_arrays(member_of(x.kind, name)))


def _attribute(name: str, x: Any, _: object = None) -> object:
    value = attr(base_array(x), name)
    if not isinstance(x, Instance) or not is_base_array(value):
        return value
    return x if value is base_array(x) else view_as(x.kind, value, x)


def _resolve(function: Any) -> Rule | None:
    if is_of_arrays(function):
        return Rule(f"ndarray.{function.__name__}", partial(_method, function.__name__), takes_mixed=True)
    member: Any = getattr(function, "__self__", None)
    if is_of_arrays(member):
        access = _attribute if function.__name__ == "__get__" else assign_attribute
        return Rule(f"ndarray.{member.__name__}", partial(access, member.__name__))
    return None


@implements(method="resize")
def resize(a: Array, *shape: Any, refcheck: bool = True) -> None:
    sizes = as_shape(shape[0] if len(shape) == 1 else shape)
    cause = "`.resize` to another number of elements is not supported. Use np.resize or np.pad."
    ensure(is_equal(product(sizes), product(a.sizes)), CompileError, cause)
    if not layout.is_contiguous(a.sizes, a.layout):
        raise CompileError("`.resize` needs an array in C order", "Use np.reshape.")
    assign_attribute("shape", a, wrap_shape(sizes))


@implements(np.lib.array_utils.normalize_axis_index)
def normalize_axis_index(axis: IntLike, ndim: int, msg_prefix: str | None = None) -> int:
    return as_axis(axis, ndim)


def _after_scalar(stem: str, reflected: Callable[..., object]) -> Callable[..., object]:
    """A scalar of NumPy's defers to any stand-in, where for most array-likes it would call a ufunc."""

    def method(x: Instance, other: object) -> object:
        is_numpys = isinstance(other, np.generic) or (
            isinstance(other, Scalar) and not any(t.weak for t in other.types)
        )
        if is_numpys and is_array_like(x) and (issubclass(x.kind, np.ndarray) or not is_deferred_to(x)):
            return call(BINARY[stem], other, x)
        return reflected(x, other)

    return method


for _stem in BINARY:
    setattr(Instance, f"__r{_stem}__", _after_scalar(_stem, getattr(Instance, f"__r{_stem}__")))
RESOLVERS.append(_resolve)
