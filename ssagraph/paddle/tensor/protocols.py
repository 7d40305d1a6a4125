"""NumPy's functions on Tensors. A call stays on the tape just if NumPy hands it over to a Tensor."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.library.numpy.operator_ufuncs import BINARY, OTHERS
from ssagraph.trace.arrays.handles import Array, Scalar, TracedSequence
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.values.operands import is_integer

from . import arithmetic
from .core import Tensor, numpy_rule, run
from .writes import run_write

_WRITE_THEIR_FIRST = {np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal}
_DISPATCHER: type = type(np.sum)
_OPERATORS = set((BINARY | OTHERS).values())


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: object) -> object:
    return _take_over(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)


def array_function(
    self: Tensor,
    function: Callable[..., object],
    types: Collection[type],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    return _take_over(function, args, kwargs)


def apply_in_trace(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> object:
    """Do with the Tensors among the arguments what NumPy does in dynamic mode."""
    if _is_handed_over(function, args, kwargs):
        return _take_over(function, args, kwargs)
    copies: list[Array] = []

    def converted(x: object) -> Any:
        if type(x) is list or type(x) is tuple:
            return type(x)(map(converted, x))
        # A Tensor of shape [1] may be meant as a count, which its ndarray is not.
        if not isinstance(x, Tensor) or (x.ndim and is_integer(x)):
            return x
        copies.append(x.numpy())
        return copies[-1]

    result = numpy_rule(function)(*converted(list(args)), **{k: converted(x) for k, x in kwargs.items()})
    if any(copy.cell.is_written for copy in copies):
        raise CompileError(f"{name_of(function)} cannot write to a Tensor", "Assign to it with t[...] = v.")
    return result


def _take_over(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> object:
    rule = numpy_rule(function)
    if isinstance(function, np.ufunc) and len(args) > function.nin:
        args, kwargs = args[: function.nin], {**kwargs, "out": tuple(args[function.nin :])}
    writes_first = function in _WRITE_THEIR_FIRST or getattr(function, "__name__", "") == "at"
    out = kwargs.get("out")
    targets = list(args[:1]) if writes_first else list(out) if isinstance(out, tuple) else [out]
    if any(isinstance(target, (np.ndarray, Array)) for target in targets):
        raise TypeError("a Tensor cannot be written into an ndarray. Call .numpy() on it first.")
    if len(targets) == 1 and isinstance(targets[0], Tensor):
        run_write(targets[0], rule, *args, **kwargs)
        return None if writes_first else targets[0]
    if function in _OPERATORS and len(args) == 2 and not kwargs and isinstance(args[0], (np.generic, Scalar)):
        # This is how `np.sqrt(2) * x` arrives.
        return run(arithmetic.elementwise, function, *args)
    return run(rule, *args, **kwargs)


def _is_handed_over(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> bool:
    """Each function has its own choice of arguments to ask: `np.stack` asks a list's items, `np.sum` not."""
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        out = kwargs.get("out")
        asked = (*args, *(out if isinstance(out, tuple) else [out]), kwargs.get("where"))
        return any(isinstance(x, Tensor) for x in asked)
    if type(function) is not _DISPATCHER:
        return False
    return bool(function(*map(_probe, args), **{key: _probe(x) for key, x in kwargs.items()}))


class _Probe:
    """Stands for an argument. It takes the call over, only to tell whether a Tensor was asked to."""

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Collection[type],
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> bool:
        return _TensorProbe in types

    def __iter__(self) -> Iterator[_Probe]:
        yield self


class _TensorProbe(_Probe):
    pass


class _SequenceProbe(list[_Probe], _Probe):
    pass


def _probe(x: object) -> _Probe:
    if isinstance(x, (list, tuple)):
        return _SequenceProbe(map(_probe, x))
    if isinstance(x, TracedSequence) and x.box:
        return _SequenceProbe([_TensorProbe()])
    return _TensorProbe() if isinstance(x, Tensor) else _Probe()
