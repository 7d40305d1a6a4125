"""What NumPy does with an argument that is no plain array: its protocols, in NumPy's order.

A class may take a call over by `__array_ufunc__` or `__array_function__`, as our models of arrays do.
Otherwise a ufunc converts its inputs and has its result wrapped, and another function is traced
from its source, which asks the argument whatever NumPy would.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from functools import partial
from types import BuiltinFunctionType
from typing import Any, TypeGuard

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir.references import name_of
from ssagraph.support.graphs import nested_items
from ssagraph.trace.arrays.handles import Array, base_array
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.instances import is_of_arrays
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines, member_of
from ssagraph.trace.rules import OBJECTS, OVERRIDES, RESOLVERS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array

from ..sources import call_source, source_of
from .subclasses import is_base_array, is_subclass, view_as

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# NumPy prefers these to `__array__`.
_OTHER_SOURCES = ("__array_interface__", "__array_struct__", "__buffer__")
CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)
# These ask about an object as it is, or hand it to a function of the user's.
_LEAVING = re.compile(
    r"numpy\.(isscalar|iterable|piecewise|fromfunction|fromiter|vectorize|frompyfunc|polynomial\..*"
    r"|(poly1d|matrix)\..*|lib\..*(poly1d|mixins).*|matrixlib\..*|ma\..*)"
)
_PRIVATE = re.compile(r".*\._\w+|scipy.*\._.*|.*\._multiarray_umath\..*")
# These give plain arrays, whatever they are given.
_PLAIN = re.compile(
    r"numpy\.(where|vdot|einsum|bincount|copyto|putmask|result_type|can_cast|shares_memory|may_share_memory|lexsort"
    r"|interp|convolve|correlate|ndenumerate|nditer|broadcast|(u?int|float|complex)\d+|random\..*|fft\..*"
    r"|linalg\.(det|slogdet|eigvalsh?|norm|cond|matrix_rank|svdvals))|scipy\..*"
)
# These end in C. The results at some positions get the class of an argument.
_WRAPPING = {
    **dict.fromkeys([np.dot, np.inner, np.concatenate], (0,)),
    **dict.fromkeys([np.linalg.inv, np.linalg.pinv, np.linalg.cholesky, np.linalg.solve], (0,)),
    **dict.fromkeys([np.linalg.eig, np.linalg.eigh], (1,)),
    **dict.fromkeys([np.linalg.qr, np.linalg.lstsq], (0, 1)),
    np.linalg.svd: (0, 2),
}
_DROPPING = (np.broadcast_to, np.broadcast_arrays)
_REDUCTION_PARAMETERS = ("axis", "dtype", "out", "keepdims", "initial", "where")


def is_array_like(x: object) -> TypeGuard[Instance]:
    if not isinstance(x, Instance) or issubclass(x.kind, (int, float, complex, str, bytes)):
        return False
    if _member(x, "__array_ufunc__") or _member(x, "__array_function__"):
        return True
    return defines(x.kind, "__array__") and (
        x.kind in OBJECTS or not any(_member(x, name) for name in _OTHER_SOURCES)
    )


def is_deferred_to(x: Instance) -> bool:
    """Whether an operator of a plain array leaves the work to the reflected one of `x`."""
    if x.kind in OBJECTS:
        return True
    return not _member(x, "__array_ufunc__") if defines(x.kind, "__array_ufunc__") else priority(x) > 0


def dispatch(function: Any, args: Arguments, kwargs: Keywords) -> object:
    others = list(_array_likes([*args, *kwargs.values()]))
    if not others or is_of_arrays(getattr(function, "__self__", function)):
        return _plain_method(function, args, kwargs) if others else NotImplemented
    if isinstance(function, np.ufunc):
        return _call_ufunc(function, "__call__", args, kwargs)
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        return _call_ufunc(function.__self__, function.__name__, args, kwargs)
    name = name_of(function)
    # A private function is traced from its source, like the public one that calls it.
    if not name.startswith(("numpy.", "scipy.")) or _PRIVATE.fullmatch(name) or _LEAVING.fullmatch(name):
        return NotImplemented
    takers = _takers(others, "__array_function__")
    if not hasattr(function, "_implementation"):
        takers = [x for x in takers if x.kind in OBJECTS]
    if not takers or (any(map(is_subclass, others)) and all(map(is_base_array, takers))):
        return call_function(function, args, kwargs)
    kinds = tuple(dict.fromkeys(x.kind for x in others))
    return _first_result(takers, "__array_function__", function, kinds, args, kwargs)


def _plain_method(method: Any, args: Arguments, kwargs: Keywords) -> object:
    """Of the methods of a plain array, only `dot` minds the class of an argument."""
    is_dot = method is np.ndarray.dot and not isinstance(args[0], Instance)
    return call(np.dot, *args, **kwargs) if is_dot else NotImplemented


def call_function(function: Any, args: Arguments, kwargs: Keywords) -> object:
    """A function of NumPy's or SciPy's that no argument has taken over."""
    others, name = list(_array_likes([*args, *kwargs.values()])), name_of(function)
    if function in (*CONVERSIONS, np.empty_like) and args:
        return _convert(function, args, kwargs)
    drops_class = _drops_class(function, args, kwargs)
    may_ask = function not in _WRAPPING and not gives_plain_arrays(function) and not drops_class
    if may_ask and any(_wraps(x) or call(hasattr, x, function.__name__) for x in others):
        if source_of(function):
            return call_source(function, *args, **kwargs)
        raise CompileError(
            f"{name} of a {others[0].kind.__name__} is not supported", "Convert it first, with np.asarray."
        )
    result = call(function, *plain(args), **plain(kwargs))
    if function not in _WRAPPING:
        return result
    if function.__module__ == "numpy.linalg":
        return _as_linalg_wraps(function, result, args[function in (np.linalg.solve, np.linalg.lstsq)])
    is_joined = function is np.concatenate
    asked = max(args[0] if is_joined else args[:2], key=lambda x: priority(x) if is_subclass(x) else 0)
    if not isinstance(result, Array) or not is_subclass(asked) or (is_joined and priority(asked) <= 0):
        return result
    return view_as(asked.kind, result, None if is_joined else asked)


def _drops_class(function: Any, args: Arguments, kwargs: Keywords) -> bool:
    """Whether the options of this call have it convert a subclass to a plain array."""
    if function is np.unique and args:
        return kwargs.get("axis") is not None and call(np.ndim, args[0]) > 1
    return function in _DROPPING and not kwargs.get("subok") and len(args) < 3


def _as_linalg_wraps(function: Any, result: object, asked: object) -> object:
    if isinstance(result, tuple):
        parts = [wrapped(x, asked) if k in _WRAPPING[function] else x for k, x in enumerate(result)]
        return getattr(result, "_make", tuple)(parts)
    return wrapped(result, asked) if function is not np.linalg.svd else result


def gives_plain_arrays(function: object) -> bool:
    return bool(_PLAIN.fullmatch(name_of(function)))


def _convert(function: Any, args: Arguments, kwargs: Keywords) -> object:
    first, *rest = args
    dtype = rest[0] if rest else kwargs.get("dtype")
    given = _converted(first, dtype) if is_array_like(first) else plain(first)
    result = call(function, given, *rest, **kwargs)
    if not is_subclass(first) or not kwargs.get("subok", function in (np.asanyarray, np.empty_like)):
        return result
    return first if result is given else view_as(first.kind, result, first)


def plain(x: Any) -> Any:
    """`x` with a plain array for each array-like in it."""
    if type(x) is dict:
        return {key: plain(item) for key, item in x.items()}
    if type(x) in (tuple, list):
        return type(x)(map(plain, x))
    return _converted(x) if is_array_like(x) else x


def _converted(x: Instance, dtype: object = None) -> Any:
    array = base_array(x)
    if array is x and not is_base_array(x):
        array = base_array(call(attr(x, "__array__"), *([] if dtype is None else [call(np.dtype, dtype)])))
    if not is_base_array(array):
        raise CompileError(f"this {x.kind.__name__} is not supported here", "Pass an array of numbers.")
    return array


def _call_ufunc(ufunc: np.ufunc, method: str, args: Arguments, kwargs: Keywords) -> object:
    count = {"__call__": ufunc.nin, "outer": 2, "reduceat": 2, "at": 3}.get(method, 1)
    inputs, rest = args[:count], args[count:]
    named = (
        ({"out": rest} if rest else {})
        if method == "__call__"
        else dict(zip(_REDUCTION_PARAMETERS, rest, strict=False))
    )
    kwargs = {key: x for key, x in (named | kwargs).items() if x is not np._NoValue}
    out = kwargs.pop("out", None)
    outputs = out if isinstance(out, tuple) else (out,)
    outputs = () if all(x is None or x is ... for x in outputs) else outputs
    kwargs |= {"out": outputs} if outputs else {}
    takers = _takers([x for x in (*inputs, *outputs) if is_array_like(x)], "__array_ufunc__")
    # In NumPy, an array of objects has no more say than one of numbers.
    has_subclass = any(map(is_subclass, (*inputs, *outputs)))
    if takers := [x for x in takers if not (has_subclass and is_base_array(x))]:
        return _first_result(takers, "__array_ufunc__", ufunc, method, *inputs, **kwargs)
    function = ufunc if method == "__call__" else getattr(ufunc, method)
    result = call(function, *plain(inputs), **plain(kwargs))
    if outputs:
        return outputs[0] if len(outputs) == 1 else outputs
    if method == "at" or not kwargs.get("subok", True):
        return result
    # At equal priority, a subclass wins over a plain array.
    rivals = [x for x in inputs if is_base_array(x) or (is_array_like(x) and _wraps(x))]
    asked = max(rivals, key=lambda x: (0, False) if is_base_array(x) else (priority(x), True), default=None)
    parts = [
        wrapped(part, asked, (ufunc, inputs, k) if method == "__call__" else None)
        for k, part in enumerate(result if isinstance(result, tuple) else [result])
    ]
    return tuple(parts) if isinstance(result, tuple) else parts[0]


def wrapped(result: object, asked: object, context: object = None) -> object:
    if is_base_array(asked) or not is_array_like(asked) or not _wraps(asked):
        return result
    # A method that was written for NumPy 1 has no parameter `return_scalar`.
    code = getattr(_member(asked, "__array_wrap__"), "__code__", None)
    count = 3 if code is None or code.co_flags & inspect.CO_VARARGS else code.co_argcount - 1
    array = result if is_base_array(result) else as_array(result)
    return call(attr(asked, "__array_wrap__"), *(array, context, array is not result)[:count])


def _takers(others: list[Instance], hook: str) -> list[Instance]:
    """Those that have their own `hook`: one of each class, with a subclass before its bases."""
    takers: list[Instance] = []
    for x in others:
        is_own = x.kind in OBJECTS or (_member(x, hook) and not is_of_arrays(_member(x, hook)))
        if is_own and all(x.kind is not other.kind for other in takers):
            bases = (k for k, other in enumerate(takers) if issubclass(x.kind, other.kind))
            takers.insert(next(bases, len(takers)), x)
    return takers


def _first_result(
    takers: list[Instance], hook: str, function: Any, /, *args: object, **kwargs: object
) -> object:
    for x in takers:
        if (result := call(attr(x, hook), function, *args, **kwargs)) is not NotImplemented:
            return result
    raise TypeError(f"no implementation found for '{function.__name__}' on types that implement {hook}")


def _array_likes(things: Any) -> Iterator[Instance]:
    return filter(is_array_like, nested_items(things, lambda x: type(x) in (tuple, list)))


def _wraps(x: Instance) -> bool:
    return bool(_member(x, "__array_wrap__"))


def priority(x: Instance) -> float:
    guards, member = current_trace().guards, _member(x, "__array_priority__")
    if member is None or is_of_arrays(member):
        return 0.0
    if not isinstance(member, (int, float)):
        raise CompileError("an `__array_priority__` that is computed is not supported", "Make it a number.")
    guards.require(guards.read(guards.root(x.kind), member_of, "__array_priority__"), float)
    return member


def _member(x: Instance, name: str) -> Any:
    """What the class of `x` has under this name, or None."""
    guards = current_trace().guards
    member = guards.examples[guards.read(guards.root(x.kind), member_of, name, f"`{name}` of the class")]
    return None if member is MISSING else member


def _resolve(function: Any) -> Rule | None:
    """For other names of what has a rule: a ufunc's `__call__`, and the C function behind a public one."""
    public = (
        vars(np).get(getattr(function, "__name__", "")) if isinstance(function, BuiltinFunctionType) else None
    )
    if getattr(public, "_implementation", None) is function:
        return Rule(name_of(public), partial(call, public), takes_mixed=True)
    is_call = isinstance(getattr(function, "__self__", None), np.ufunc) and function.__name__ == "__call__"
    return Rule("ufunc.__call__", partial(call, function.__self__), takes_mixed=True) if is_call else None


Instance.array = property(_converted)
OVERRIDES.append(dispatch)
RESOLVERS.append(_resolve)
