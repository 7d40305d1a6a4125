"""A function of NumPy or SciPy that has no rule is called at run time, if all it does is compute."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value, is_literal, map_values, values_in
from ssagraph.ir.references import lookup, name_of
from ssagraph.ops.definition import made_by
from ssagraph.ops.foreign import LIST, call_foreign, leaves_of
from ssagraph.ops.shapes import constant
from ssagraph.ops.warning import library_call
from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Array, Handle, TracedSequence, wrap
from ssagraph.trace.rules import FALLBACKS, Rule
from ssagraph.trace.state.trials import UNCHECKED_INDEXING
from ssagraph.trace.state.warning import call_site
from ssagraph.trace.values.forms import rebuild
from ssagraph.trace.values.operands import assemble, operand
from ssagraph.trace.values.subclasses import base_number

from .probing import VARIED, ZEROS, UnsupportedCall, hidden_effects, probe, try_out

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


def opaque(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """`function(*args, **kwargs)`, with no derivative."""

    def invoke(*values: object) -> object:
        return function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))

    try:
        _require_harmless(function, args, kwargs)
        given = as_argument((*args, *kwargs.values()))
        if all(made_by(x, constant) for x in values_in(given)):
            with hidden_effects() as effects:
                sample = try_out(invoke, map_values(_copy_of_constant, given))
            if not effects.warns and not effects.draws:
                results = [assemble(x) if isinstance(x, np.ndarray) else x for x in leaves_of(sample)]
                return _shaped_like(sample, iter(results))
        with hidden_effects() as effects:
            sample, types = probe(invoke, given, ZEROS if name_of(function) in UNCHECKED_INDEXING else VARIED)
    except UnsupportedCall as reason:
        raise CompileError(
            f"this call of {name_of(function)} is not supported: {reason}",
            "Write it with the functions in docs/supported.md, or call it outside the compiled function.",
        ) from None
    results = call_foreign(
        call_site().calling(function),
        given[: len(args)],
        types,
        kwargs=dict(zip(kwargs, given[len(args) :], strict=True)),
        effect=effects.draws,
        op=library_call,
    )
    return _shaped_like(sample, iter(results))


def as_argument(x: object) -> Any:
    """What traced code passes, as an argument of a foreign call."""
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
            raise UnsupportedCall(reason)
    try:
        signature = signatures.signature(function)
    except ValueError:
        named = kwargs
    else:
        named = {**signature.bind(*args, **kwargs).arguments, **kwargs}
        if _RANDOM_PARAMETERS & signature.parameters.keys():
            raise UnsupportedCall("it draws random numbers")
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
    if not is_public or isinstance(function, type) or lookup(name) is not function:
        return None
    return Rule(name, functools.partial(opaque, function))


FALLBACKS.append(_resolve)
