"""Makes a call of NumPy obey `np.errstate`, and a filter that turns its warnings into errors.

    y = np.log(x)    ->    y = log(x)
                           if not all(isfinite(y)): call np.log(x) in Python, under those modes

So NumPy itself says whether there was an error, and words it. A quiet program has none of this.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from types import MethodDescriptorType
from typing import Any, TypeVar

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Type, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.foreign import call_foreign, leaves_of
from ssagraph.ops.matrices import any_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.warning import CallSite, library_call
from ssagraph.support.interception import intercepted_warnings
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.catching import innermost_path
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.float_errors import HAS_STRICT_FILTER, MODES, QUIET, guard_all_modes
from ssagraph.trace.state.frames import is_user_frame
from ssagraph.trace.state.warning import FILTERS, call_site
from ssagraph.trace.values.text import Deferred

T = TypeVar("T")

# What these call is their own business: a rule may divide by zero where its library does not.
_COMPOSING = "ssagraph.library.numpy.", "ssagraph.library.scipy.", "ssagraph.paddle."
_DIVISIONS = {
    "floordiv",
    "ifloordiv",
    "floor_divide",
    "mod",
    "imod",
    "remainder",
    "fmod",
    "divmod",
    "reciprocal",
}
# NumPy's scalars report an overflow of integers, which its arrays do not.
_SCALAR_ARITHMETIC = {operator.add: ew.add, operator.sub: ew.subtract, operator.mul: ew.multiply}


def obeying_modes(
    trace_call: Callable[[], T], function: Callable[..., object], /, *args: object, **kwargs: object
) -> T:
    """`trace_call()`, which stands for `function(*args, **kwargs)`."""
    modes = _loud_modes()
    if not modes or not _is_users_call():
        return trace_call()
    try:
        # Now, since the call may write to its arguments.
        again = Deferred(functools.partial(_repeat, function, modes, call_site()), *args, **kwargs)
    except CompileError:
        return trace_call()  # It takes a function or an object, whose own code is checked.
    cells = {x.cell: x.cell.latest for x in args if isinstance(x, Array)}
    inputs = list(_numbers([args, list(kwargs.values())]))
    result = trace_call()
    made = [
        x
        for x in leaves_of(args[:1] if result is None else result)
        if not (isinstance(x, Array) and cells.get(x.cell) is x.cell.latest)
    ]
    suspects = [any_of(mask) for x in _numbers(made) for mask in _suspects(x, inputs, function, modes)]
    again.run.__module__, again.run.__qualname__ = "numpy", "errstate"

    def repeat() -> None:
        call_foreign(again.run, again.operands, [], op=library_call)

    choose(wrap(functools.reduce(ew.logical_or, suspects, False)), repeat, lambda: None)
    return result


def _loud_modes() -> dict[str, str]:
    """The modes that a program has to obey. A "warn" among them meets a filter that may make it an error."""
    if not MODES.get():
        return {}
    filters = (entry for entries in FILTERS.get() for entry in entries)
    is_strict = any(entry[0] == "error" and issubclass(RuntimeWarning, entry[2]) for entry in filters)
    # A handler for the warning shows that a filter outside may make it an error.
    path = innermost_path()
    is_strict |= HAS_STRICT_FILTER.get() or not {Warning, RuntimeWarning}.isdisjoint(
        leaves_of(path.classes() if path else ())
    )
    if is_strict:
        guard_all_modes(current_trace().guards)
    modes = {kind: mode if type(mode) is str else str(mode) for kind, mode in MODES.get()[-1].items()}
    return {kind: mode for kind, mode in modes.items() if mode not in QUIET or (is_strict and mode == "warn")}


def _is_users_call() -> bool:
    frame = inspect.currentframe()
    while frame is not None and not is_user_frame(frame):
        if frame.f_globals.get("__name__", "").startswith(_COMPOSING):
            return False
        frame = frame.f_back
    return True


def _numbers(things: object) -> Iterator[Operand]:
    for x in leaves_of(things):
        if isinstance(x, (Array, Scalar)):
            yield x.read()
        elif is_literal(x):
            yield x


def _suspects(x: Operand, inputs: list[Operand], function: Any, modes: dict[str, str]) -> Iterator[Operand]:
    """Masks, of which one holds somewhere if making the result `x` was an error."""
    type_ = type_of(x)
    if type_.weak:
        return
    if type_.dtype.kind in "fc":
        yield ew.logical_not(ew.UFUNCS[np.isfinite](x))
        if "under" in modes:
            yield ew.less(ew.absolute(x), np.finfo(type_.dtype).tiny)
    elif type_.dtype.kind in "iu":
        limits = np.iinfo(type_.dtype)
        if inputs and getattr(function, "__name__", "") in _DIVISIONS:
            yield ew.equal(inputs[-1], 0)
        exact = [y for y in inputs if type_of(y).dtype.kind == "f"]
        if function in _SCALAR_ARITHMETIC and not type_.shape:
            exact = [_SCALAR_ARITHMETIC[function](*[cast(y, to=Type(np.dtype(float))) for y in inputs])]
        for y in exact:
            lowest, highest = np.float64(limits.min), np.float64(limits.max)
            yield ew.logical_not(ew.logical_and(ew.less_equal(lowest, y), ew.less(y, highest)))


def call_on_data(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Call the library's function that a rule stands for."""
    if isinstance(function, MethodDescriptorType):
        # The rule for a method of arrays serves scalars too.
        function, args = getattr(args[0], function.__name__), args[1:]
    return function(*args, **kwargs)


def _repeat(
    function: Callable[..., object], modes: dict[str, Any], site: CallSite, /, *args: object, **kwargs: object
) -> None:
    """Its own warnings have been given already."""
    strict: dict[str, Any] = {kind: "raise" if mode == "warn" else mode for kind, mode in modes.items()}
    try:
        with intercepted_warnings("ignore"), np.errstate(**strict):
            call_on_data(function, args, kwargs)
    except FloatingPointError as error:
        kind = next(kind for kind in ("divide", "over", "under", "invalid") if str(error).startswith(kind))
        if modes[kind] != "warn":
            raise
        site.warn(str(error), RuntimeWarning)
