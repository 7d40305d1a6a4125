"""The ops that a file may use, and the arguments of each. Saved files rely on these, so none may change.

They are the ops of a traced program, before any planning, so a file says nothing about how it is to run.
"""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.analysis.calls import expanded_size
from ssagraph.errors import CompileError
from ssagraph.ir import (
    INT,
    Function,
    Operation,
    Program,
    Region,
    Span,
    Type,
    Value,
    functions_in,
    is_literal,
    type_of,
)
from ssagraph.ir.references import lookup, name_of
from ssagraph.ir.vocabulary import EXCEPTIONS, FUNCTIONS, NUMBER_TYPES, WARNINGS
from ssagraph.ops.definition import applies
from ssagraph.ops.fourier import OPPOSITE_NORM
from ssagraph.ops.markers import CustomVjpOperation, custom_vjp
from ssagraph.transforms.regions import retyped

_UNARY = """absolute arccos arccosh arcsin arcsinh arctan arctanh bitwise_count cbrt ceil conjugate cos cosh
    deg2rad degrees erf erfc exp exp2 expm1 fabs floor imag invert isfinite isinf isnan log log10 log1p log2
    logical_not negative positive rad2deg radians real reciprocal rint sign signbit sin sinh spacing sqrt
    square tan tanh trunc"""
_BINARY = """add arctan2 bitwise_and bitwise_or bitwise_xor copysign divide equal float_power floor_divide
    fmax fmin fmod gcd greater greater_equal heaviside hypot lcm ldexp left_shift less less_equal logaddexp
    logaddexp2 logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal power
    remainder right_shift subtract"""
_SPECIAL_UNARY = """dawsn entr erf erfc erfcinv erfcx erfi erfinv exp1 expi gamma gammaln i0 i0e i1 i1e j0 j1
    k0 k0e k1 k1e log_ndtr loggamma logit ndtr ndtri psi y0 y1"""
_SPECIAL_BINARY = "beta betaln gammainc gammaincc iv ive jv kl_div kv kve polygamma rel_entr xlog1py xlogy yv"

# The kinds of the arguments, then of the attributes. `*` repeats one, and `?` marks one that may be left out.
_FAMILIES = {
    f"{_UNARY} label stop_gradient tape": "operand",
    f"{_BINARY} complex scale matmul straight_through": "operand operand",
    " ".join(f"special.{name}" for name in _SPECIAL_UNARY.split()): "operand",
    " ".join(f"special.{name}" for name in _SPECIAL_BINARY.split()): "operand operand",
    "expit flat_at_zero gaussian sech_squared cos_arcsin slope.inverse_mills_ratio": "operand",
    "direction_cosine slope.gamma_density": "operand operand",
    "slope.erfcx_ratio": "order operand",
    "slope.polygamma_step slope.hankel_series": "order operand operand",
    "where special.betainc scale_by_ratio": "operand operand operand",
    "cast": "operand to=type",
    "constant": "value=array",
    "iota": "int",
    "broadcast reshape": "operand ints",
    "transpose sum prod max min softmax log_softmax logsumexp": "operand axes=counts",
    "slice index_get": "operand index",
    "set_slice add_slice": "operand index operand",
    "append": "operand operand int",
    "truncate nonzero": "operand int",
    "index_put": "operand index operand accumulate=flag",
    "index_combine": "operand index operand of=ufunc",
    "index_put_grad": "operand index ints value_type=type accumulate=flag",
    "scan": "operand of=ufunc axis=count",
    "recurrence": "operand operand axis=count transposed=flag",
    "product_tangent product_gradient": "operand operand operand operand* axis=count",
    "scaled_matmul": "operand operand left=flag right=flag",
    "sort argsort": "operand stable=flag",
    "partition": "operand kth=numbers",
    "search": "operand operand right=flag",
    "fft ifft rfft irfft": "operand int int axis=count norm=norm",
    "solve scaled_solve det cofactors elimination slogdet expm cholesky lu pinv lstsq": "operands shapes int",
    "solve_triangular scaled_solve_triangular": "operands shapes int lower=flag unit=flag",
    "solve_banded scaled_solve_banded": "operands shapes int below=count above=count",
    "qr": "operands shapes int complete=flag",
    "eigh": "operands shapes int vectors=flag lower=flag scipy=flag?",
    "eig": "operands shapes int vectors=flag real=flag",
    "svd": "operands shapes int vectors=flag full=flag?",
    "complex_unless": "operand operand error=error",
    "reset": "operand operands",
    "custom_vjp": "operand groups operands rule=text",
    "call": "operand* callee=callee",
    "if": "operand region region",
    "for while": "operand operands region",
    "fits": "int int of=word",
    "check": "operand int* error=error",
    "raise": "error=error",
    "warn": "operand int* category=category message=word module=word? filters=filters? error=error?",
    "foreign library_call": "data declared function=function elements=types keywords=words?",
}
SIGNATURES = {name: signature.split() for names, signature in _FAMILIES.items() for name in names.split()}
# A few lines of calls can stand for any number of operations, and a pass may have to inline them.
_MOST_OPERATIONS = 2**22
# Of a derivative. A kernel takes that many steps.
_HIGHEST_ORDER = 30


class Unstorable(CompileError):
    """A program has something that is not part of the format."""


def require_storable(program: Program) -> None:
    for body in (*(function.body for function in functions_in(program.body)), program.body):
        for region in body.tree():
            if not all(map(_is_operand, region.results)):
                raise Unstorable("a region gives something other than values and numbers")
        for operation in body.walk():
            if cause := _foreign_code(operation) or _misfit(operation):
                raise Unstorable(cause, location=operation.location)
            if applies(operation, custom_vjp) and operation.rule is not None:
                _require_fit(operation, operation.rule)
        if expanded_size(body) > _MOST_OPERATIONS:
            raise Unstorable(f"with its calls inlined it has more than {_MOST_OPERATIONS:,} operations")


def _require_fit(operation: CustomVjpOperation, rule: Function) -> None:
    """A rule must fit the place where a gradient will run it."""
    x, (arguments, _), saved = operation.args
    params, given = rule.body.params, [*saved, x]
    sizes = dict(zip(params, given, strict=False))
    types = [retyped(type_of(part), sizes) for part in (*params, *rule.body.results)]
    if len(params) != len(given) or types != list(map(type_of, (*given, *arguments))):
        raise Unstorable("the rule of a custom_vjp does not fit its arguments", location=operation.location)


def _foreign_code(operation: Operation) -> str | None:
    error, function = operation.attrs.get("error"), operation.attrs.get("function")
    if isinstance(error, BaseException) and type(error) not in EXCEPTIONS.values():
        return f"the program raises {type(error).__name__}, which is not one of the standard exceptions"
    if callable(function) and operation.kind.has_effect and not operation.kind.only_warns:
        return f"the program prints, draws random numbers or has some other effect ({name_of(function)})"
    if callable(function) and not _is_function(function):
        return f"the program calls {name_of(function)}, which is not among the functions that a file may name"
    return None


def _misfit(operation: Operation) -> str | None:
    name, args, attrs = operation.kind.name, operation.args, operation.attrs
    if name not in SIGNATURES:
        return f"the op {name} is not part of the file format"
    kinds = [kind for kind in SIGNATURES[name] if "=" not in kind]
    named = dict(kind.split("=") for kind in SIGNATURES[name] if "=" in kind)
    if kinds and kinds[-1].endswith("*"):
        kinds[-1:] = kinds[-1:] * (len(args) - len(kinds) + 1)
    required = {key for key, kind in named.items() if not kind.endswith("?")}
    given = [*zip(kinds, args, strict=False), *((named.get(key, ""), attr) for key, attr in attrs.items())]
    is_complete = len(kinds) == len(args) and required <= attrs.keys() <= named.keys()
    if not is_complete or not all(_KINDS[kind.rstrip("*?")](arg) for kind, arg in given):
        return f"{name} takes ({', '.join(SIGNATURES[name])})"
    if name in _FURTHER and not _FURTHER[name](*args, **attrs):
        return f"the arguments of {name} do not go together"
    return None


def _is_operand(x: Any) -> bool:
    return isinstance(x, Value) or is_literal(x)


def _is_number(x: Any) -> bool:
    return type(x) is int and -(2**63) <= x < 2**63


def _is_int(x: Any) -> bool:
    return _is_number(x) or (isinstance(x, Value) and x.type == INT)


def _is_count(x: Any) -> bool:
    return _is_number(x) and x >= 0


def _is_entry(x: Any) -> bool:
    return all(map(_is_int, x)) if isinstance(x, Span) else _is_operand(x)


def _is_element(x: Any) -> bool:
    return isinstance(x, Type) and not x.shape


def _is_function(x: Any) -> bool:
    return callable(x) and name_of(x) in FUNCTIONS and lookup(name_of(x)) is x


def _is_category(x: Any) -> bool:
    return isinstance(x, type) and name_of(x) in WARNINGS and lookup(name_of(x)) is x


def _is_filter(x: Any) -> bool:
    if type(x) is not tuple or len(x) != 4:
        return False
    action, message, category, module = x
    return type(action) is type(message) is type(module) is str and _is_category(category)


def _is_plain(x: Any, *, or_values: bool = False) -> bool:
    if type(x) is tuple:
        return all(_is_plain(item, or_values=or_values) for item in x)
    if isinstance(x, (Value, type)):
        return or_values and (isinstance(x, Value) or x in NUMBER_TYPES.values())
    return x is None or type(x) is str or is_literal(x)


def _is_error(x: Any) -> bool:
    if isinstance(x, CompileError):
        return type(x.cause) is type(x.way_out) is str and (x.location is None or hasattr(x.location, "line"))
    return isinstance(x, Exception) and _is_plain(x.args)


def _each(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda items: type(items) is tuple and all(map(test, items))


_KINDS: dict[str, Callable[[Any], bool]] = {
    "operand": _is_operand,
    "operands": _each(_is_operand),
    "groups": _each(_each(_is_operand)),
    # Version 1 has the text of a rule, which is a function once it is read.
    "text": lambda x: x is None or isinstance(x, Function),
    "callee": lambda x: isinstance(x, Function),
    "int": _is_int,
    "ints": _each(_is_int),
    "shapes": _each(_each(_is_int)),
    "index": _each(_is_entry),
    "region": lambda x: isinstance(x, Region),
    "flag": lambda x: type(x) is bool,
    "count": _is_count,
    "order": lambda x: _is_count(x) and x <= _HIGHEST_ORDER,
    "counts": _each(_is_count),
    "numbers": _each(_is_number),
    "word": lambda x: type(x) is str,
    "words": _each(lambda x: type(x) is str),
    "ufunc": lambda x: type(x) is str and x in _BINARY.split(),
    "norm": lambda x: type(x) is str and x in OPPOSITE_NORM,
    "type": _is_element,
    "types": _each(_is_element),
    "array": lambda x: isinstance(x, (np.ndarray, np.generic)),
    "error": _is_error,
    "function": _is_function,
    "category": _is_category,
    "filters": _each(_is_filter),
    "data": _each(lambda x: _is_plain(x, or_values=True)),
    "declared": _each(_each(lambda size: type(size) is str or _is_int(size))),
}


def _keeps_dtype(x: Any, of: str) -> bool:
    """Whether the ufunc has a loop that stays in the dtype of `x`."""
    return f"{type_of(x).dtype.char * 2}->{type_of(x).dtype.char}" in getattr(np, of).types


def _is_template(message: Any, values: tuple[Any, ...]) -> bool:
    """Whether the message has only plain `{}`, which can look at nothing but the values."""
    if type(message) is not str:
        return False
    try:
        fields = [rest for _, *rest in string.Formatter().parse(message) if rest[0] is not None]
    except ValueError:
        return False
    return len(fields) <= len(values) and all(field == ["", "", None] for field in fields)


def _takes(*, matrices: int, scalars: int = 0) -> Callable[..., bool]:
    """For a routine of LAPACK."""

    def test(operands: Any, *_: Any, **__: Any) -> bool:
        types = list(map(type_of, operands))
        is_alike = all(type_.rank >= 2 and type_.dtype == types[0].dtype for type_ in types[:matrices])
        return is_alike and len(types) == matrices + scalars

    return test


_OF_ONE_MATRIX = "det elimination slogdet cholesky lu qr eigh eig svd"
_SOLVERS = "solve solve_triangular solve_banded scaled_solve scaled_solve_triangular scaled_solve_banded"
# What the shape rules take for granted.
_FURTHER: dict[str, Callable[..., bool]] = {
    "check": lambda _, *values, error: len(error.args) == 1 and _is_template(error.args[0], values),
    "warn": lambda count, *values, message, **_: _is_template(message, values),
    "scan": lambda x, *, of, axis: _keeps_dtype(x, of),
    "index_combine": lambda x, index, value, *, of: _keeps_dtype(value, of),
    "recurrence": lambda factors, terms, **_: type_of(terms).dtype.kind in "fc",
    **dict.fromkeys(_OF_ONE_MATRIX.split(), _takes(matrices=1)),
    **dict.fromkeys(_SOLVERS.split(), _takes(matrices=2)),
    **dict.fromkeys(
        ("cofactors", "expm"), lambda operands, *_: _takes(matrices=len(operands) or 1)(operands)
    ),
    "pinv": _takes(matrices=1, scalars=1),
    "lstsq": _takes(matrices=2, scalars=1),
}
