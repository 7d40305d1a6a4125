"""The functions, methods and operators that have rules, found in the registry."""

import cmath
import functools
import importlib
import inspect
import math
import operator
from inspect import Parameter
from typing import NamedTuple

import numpy as np

from ssagraph import library  # noqa: F401
from ssagraph.ir.references import lookup, name_of
from ssagraph.library.numpy.operator_ufuncs import BINARY, OTHERS
from ssagraph.library.scipy.registry import SCIPY
from ssagraph.trace.rules import FUNCTIONS, METHODS, WAITING

# They make objects, and tests/library and tests/foreign check what those objects do.
CONSTRUCTORS = """np.errstate np.printoptions np.poly1d np.ndarray np.ndindex np.ndenumerate np.finfo np.iinfo
    np.broadcast np.nditer np.recarray np.rec.recarray
    np.random.Generator np.random.RandomState np.random.default_rng np.random.PCG64 np.random.PCG64DXSM
    np.random.MT19937 np.random.Philox np.random.SFC64""".split()
# They read a file, or change the state of the process.
IMPURE = ["np.load", "np.seterr"]
# A program knows these as int64 and uint64.
SYNONYMS = ["np.longlong", "np.ulonglong"]
# On some processors, NumPy's own results are wrong.
UNRELIABLE = [
    "np.floor_divide.at",
    "np.arctan2.reduce",
    "np.power.reduce",
    "np.arctan2.reduceat",
    "np.power.reduceat",
]


class Subject(NamedTuple):
    name: str
    # What is called. If this starts with a dot, it is a method of the first argument.
    callee: str
    parameters: list[Parameter]


def _parameters(required, optional=""):
    return [Parameter(name, Parameter.POSITIONAL_ONLY) for name in required.split()] + [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in optional.split()
    ]


def _signature(function, rule):
    """The library's parameters. Where it hides them, in C or behind `**kwargs`, the rule's."""
    ours = list(inspect.signature(rule).parameters.values())
    try:
        theirs = list(inspect.signature(function).parameters.values())
    except ValueError:
        theirs = ours
    if any(one.kind is Parameter.VAR_KEYWORD for one in theirs):
        names = {one.name for one in theirs}
        extra = [one for one in ours[1:] if one.name not in names and one.default is not Parameter.empty]
        theirs = theirs + [one.replace(kind=Parameter.KEYWORD_ONLY) for one in extra]
    return [one for one in theirs if one.kind is not Parameter.VAR_KEYWORD and one.name != "like"]


_UFUNC_METHODS = {
    "reduce": _parameters("array", "axis dtype out keepdims initial where"),
    "accumulate": _parameters("array", "axis dtype out"),
    "reduceat": _parameters("array indices", "axis dtype out"),
    "outer": _parameters("a b", "out dtype"),
    "at": _parameters("a indices b"),
}


def _subject(function, rule):
    name = name_of(function).replace("numpy.", "np.").replace("random.mtrand.", "random.")
    if isinstance(function, np.ufunc):
        name = name if name.startswith("scipy.") else f"np.{function.__name__}"
        options = "out dtype axis" if function.signature else "out dtype casting order"
        # With a mask, those of SciPy may write beyond their buffers.
        options += " where" if name.startswith("np.") and not function.signature else ""
        return Subject(name, name, _parameters(" ".join(f"x{k + 1}" for k in range(function.nin)), options))
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
        name = f"np.{ufunc.__name__}.{function.__name__}"
        return Subject(name, name, _UFUNC_METHODS[function.__name__])
    for kind in (np.random.Generator, np.random.RandomState):
        if getattr(kind, function.__name__, None) is function:
            name = f"np.random.{kind.__name__}.{function.__name__}"
            return Subject(name, f".{function.__name__}", _signature(function, rule))
    if name.startswith(("np.", "scipy.")) and lookup(name_of(function)) is function:
        return Subject(name, name, _signature(function, rule))
    for module in (math, cmath):
        if getattr(module, function.__name__, None) is function:
            return Subject(name, name, _signature(function, rule))
    return None


def _operators():
    for name in [*BINARY, *(f"i{name}" for name in BINARY), *OTHERS, "matmul", "contains"]:
        function = getattr(operator, f"__{name}__")
        names = " ".join(f"x{k + 1}" for k in range(len(inspect.signature(function).parameters)))
        yield Subject(f"operator.{function.__name__}", f"operator.{function.__name__}", _parameters(names))
    yield Subject("operator.getitem", "operator.getitem", _parameters("a key"))
    yield Subject("operator.setitem", "operator.setitem", _parameters("a key b"))
    for name in ("abs", "bool", "complex", "float", "int", "round"):
        yield Subject(f"builtins.{name}", name, _parameters("x"))
    for name in ("divmod", "max", "min", "pow"):
        yield Subject(f"builtins.{name}", name, _parameters("x y"))


@functools.cache
def all_subjects():
    """By name."""
    for module in list(WAITING):
        importlib.import_module(module)
    subjects = [_subject(function, rule.function) for function, rule in FUNCTIONS.items()]
    subjects += [_subject(lookup(name), rule) for name, rule in SCIPY.items() if lookup(name)]
    subjects += [
        Subject(f"np.ndarray.{name}", f".{name}", _signature(getattr(np.ndarray, name), rule.function))
        for name, rule in METHODS.items()
    ]
    found = {subject.name: subject for subject in [*subjects, *_operators()] if subject}
    return {
        name: found[name]
        for name in sorted(found)
        if name not in CONSTRUCTORS + IMPURE + SYNONYMS + UNRELIABLE and "._" not in name
    }
