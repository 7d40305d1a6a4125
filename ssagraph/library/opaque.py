"""A function of NumPy or SciPy that has no rule is called at run time, if all it does is compute.

Where that will not do, or a derivative is wanted, its Python source is traced instead.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from ssagraph.errors import Case, CompileError
from ssagraph.ir import Operand, Type, Value, is_literal, map_values, values_in
from ssagraph.ir.references import lookup, name_of
from ssagraph.ops.definition import made_by
from ssagraph.ops.foreign import LIST, NO_AXES, call_foreign, leaves_of
from ssagraph.ops.shapes import constant
from ssagraph.ops.warning import library_call
from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Array, Handle, TracedSequence, wrap
from ssagraph.trace.flow.traps import foreseen_within
from ssagraph.trace.rules import FALLBACKS, Rule
from ssagraph.trace.state.context import current_trace, is_tracing
from ssagraph.trace.state.trials import UNCHECKED_INDEXING
from ssagraph.trace.state.warning import call_site
from ssagraph.trace.values.operands import assemble, operand
from ssagraph.trace.values.parts import rebuild
from ssagraph.trace.values.subclasses import base_number
from ssagraph.trace.values.text import text

from .probing import VARIED, ZEROS, MakesText, UnsupportedCall, hidden_effects, probe, try_out
from .sources import call_source, source_of

_COMPUTING_MODULES = re.compile(
    r"numpy(\.(linalg|fft|lib\.scimath|polynomial\.\w+))?"
    r"|scipy\.(special|linalg|fft|fftpack|signal|signal\.windows|ndimage|stats|integrate|interpolate"
    r"|spatial|spatial\.distance|optimize)"
)
# What no trial can show, or may even be harmed by.
_UNFIT_NAMES = {
    "it uses files or the screen": r"(load|save|from[fsrb]|genfrom|show_|print).*|info|test|.*_plot_.*",
    "it uses global state": r"(set|get)(_(?!window)|err|buf).*|.*_backend",
    "it asks where an array lies in memory": r".*shares?_memory|isfortran|isscalar|from_dlpack",
    "it writes to an argument": r"put.*|place|copyto|fill_diagonal",
    "it leaves memory unset": r"empty.*",
}
_RANDOM_PARAMETERS = {"rng", "seed", "random_state"}
_WRITING_PARAMETERS = re.compile(r"out|output|inplace|overwrite.*")


class _Impure(UnsupportedCall):
    """The function has an effect, which its source would show too."""


def opaque(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """`function(*args, **kwargs)`, for a function that has no rule."""
    if is_tracing() and getattr(np.emath, getattr(function, "__name__", ""), None) is function:
        return call_source(function, *args, **kwargs)  # Its source shows how data decides its dtype.
    site = function, current_trace().site()
    if hint := current_trace().hints.unrolled.get(site):
        return _traced(hint.reason, function, args, kwargs)
    try:
        return _at_run_time(function, args, kwargs, site)
    except MakesText:
        return text(function, *args, **kwargs)
    except UnsupportedCall as reason:
        refusal = CompileError(
            f"this call of {name_of(function)} is not supported: {reason}",
            "Write it with the functions in docs/supported.md, or call it outside the compiled function.",
        )
        if isinstance(reason, _Impure) or not source_of(function):
            raise refusal from None
    return _traced(refusal, function, args, kwargs)


def evaluated(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """The result of a call on constants that has no effect, made now. For any other, NotImplemented."""
    try:
        given = as_argument((*args, *kwargs.values()))
        if not all(made_by(x, constant) for x in values_in(given)):
            return NotImplemented
        with hidden_effects() as effects:
            sample = try_out(_by_position(function, kwargs), map_values(_copy_of_constant, given))
    except UnsupportedCall:
        return NotImplemented
    if effects.warns or effects.draws:
        return NotImplemented
    return _shaped_like(sample, (assemble(x) if isinstance(x, np.ndarray) else x for x in leaves_of(sample)))


def _by_position(function: Callable[..., object], kwargs: dict[str, object]) -> Callable[..., object]:
    """`function`, taking the values of these keywords as its last arguments."""

    def invoke(*values: object) -> object:
        count = len(values) - len(kwargs)
        return function(*values[:count], **dict(zip(kwargs, values[count:], strict=True)))

    return invoke


def _traced(
    refusal: CompileError,
    function: Callable[..., object],
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> object:
    try:
        return call_source(function, *args, **kwargs)
    except CompileError as error:
        cause = f"{refusal.cause}, and its source cannot be compiled: {error.cause}"
        raise CompileError(cause, refusal.way_out) from None


def _trace_again_from_source(site: Hashable, refusal: CompileError) -> None:
    if not is_tracing():
        raise refusal
    current_trace().unroll_later(site, refusal)


def _at_run_time(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object], site: Hashable
) -> object:
    _require_harmless(function, args, kwargs)
    if (result := evaluated(function, args, kwargs)) is not NotImplemented:
        return result
    given, name = as_argument((*args, *kwargs.values())), name_of(function)
    with hidden_effects() as effects:
        sample, types = probe(
            _by_position(function, kwargs), given, ZEROS if name in UNCHECKED_INDEXING else VARIED
        )
    types = _as_runs_have_found(name, types)
    called = call_site().calling(function)
    vars(called)["site"] = current_trace().site()
    if _may_turn_real(name, given, types):
        vars(called)["case"] = Case(current_trace().site(), "a real result")
    if source_of(function):
        vars(called)["on_derivative"] = functools.partial(_trace_again_from_source, site)
    results = call_foreign(
        called,
        given[: len(args)],
        types,
        kwargs=dict(zip(kwargs, given[len(args) :], strict=True)),
        effect=effects.draws,
        op=library_call,
    )
    return _shaped_like(sample, iter(results))


def _as_runs_have_found(name: str, types: list[Type]) -> list[Type]:
    """The types of the results of a call whose dtypes may depend on data, as that of `np.emath.sqrt` does."""
    site = current_trace().site()
    found: list[Any] = [
        case.what for case in foreseen_within() if case.site == site and _are_types(case.what)
    ]
    if len(found) > 1:
        current_trace().traps.is_refused = True
        raise CompileError(f"data decides the dtype of what {name} returns", "Give it complex arguments.")
    return (
        [
            element.with_shape(t.shape) if t.shape else element
            for element, t in zip(found[0], types, strict=True)
        ]
        if found
        else types
    )


def _may_turn_real(name: str, given: object, types: list[Type]) -> bool:
    """Whether a call counts as a trap. Roots and the like are complex for some real arguments only."""
    is_real = all(x.type.dtype.kind != "c" for x in values_in(given))
    return is_real and "fft" not in name and any(type_.dtype.kind == "c" for type_ in types)


def _are_types(x: object) -> bool:
    return type(x) is tuple and all(isinstance(item, Type) for item in x)


def as_argument(x: object) -> Any:
    """What traced code passes, as an argument of a foreign call."""
    if isinstance(x, Array) and not x.sizes:
        return NO_AXES, operand(x)
    if isinstance(x, (Handle, TracedSequence, np.ndarray)) or base_number(x) is not x:
        return operand(x)
    if isinstance(x, tuple):
        return tuple(map(as_argument, x))
    if isinstance(x, (list, range)):
        return (LIST, *map(as_argument, x))
    if isinstance(x, np.dtype):
        return x.str
    is_dtype = isinstance(x, type) and (x in (bool, int, float, complex) or issubclass(x, np.generic))
    if x is None or type(x) is str or is_literal(x) or is_dtype:
        return x
    raise UnsupportedCall("it is given a function or an object, and not only arrays, numbers and strings")


def _copy_of_constant(x: Value) -> object:
    operation = made_by(x, constant)
    assert operation is not None
    return operation.value.copy()


def _require_harmless(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> None:
    for reason, names in _UNFIT_NAMES.items():
        if re.fullmatch(names, function.__name__):
            raise _Impure(reason)
    try:
        signature = signatures.signature(function)
    except ValueError:
        named = kwargs
    else:
        named = {**signature.bind(*args, **kwargs).arguments, **kwargs}
        if _RANDOM_PARAMETERS & signature.parameters.keys():
            raise _Impure("it draws random numbers")
    for name, value in named.items():
        is_given = value is not None and value is not False
        if is_given if _WRITING_PARAMETERS.fullmatch(name) else name == "copy" and value is not True:
            if not isinstance(value, str):
                raise UnsupportedCall(f"`{name}` lets it write to an argument, or return a view")
        if name == "order" and isinstance(value, str) and value.upper() in ("A", "K"):
            raise UnsupportedCall("it asks where an array lies in memory")


def _shaped_like(sample: object, results: Iterator[Operand]) -> object:
    if isinstance(sample, (tuple, list)):
        return rebuild(type(sample), {k: _shaped_like(item, results) for k, item in enumerate(sample)})
    if isinstance(sample, np.ndarray):
        return Array.new(next(results), "C" if sample.ndim < 2 else None)
    return wrap(next(results))


def _resolve(function: Callable[..., object]) -> Rule | None:
    name = name_of(function)
    module, _, short = name.rpartition(".")
    is_public = _COMPUTING_MODULES.fullmatch(module) and not short.startswith("_")
    if is_public and not isinstance(function, type) and lookup(name) is function:
        return Rule(name, functools.partial(opaque, function))
    return (
        Rule(name, functools.partial(call_source, function), takes_mixed=True)
        if source_of(function)
        else None
    )


FALLBACKS.append(_resolve)
