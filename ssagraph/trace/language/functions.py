"""Functions as objects: their attributes, and how one that traced code made leaves the program."""

from __future__ import annotations

import functools
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.makers import Maker, Once, Run
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.objects.places import MISSING, Entry, Nonlocal
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.objects.storage import defines, names_in
from ssagraph.trace.rules import EXPORTS
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import Namespace
from ssagraph.transpile import is_converted
from ssagraph.transpile.source import code_objects

from .mappings import Globals

# What `functools.wraps` copies, and a function holds apart from its `__dict__`.
DESCRIPTION = "__module__", "__name__", "__qualname__", "__doc__"


def function_attribute(function: Function | FunctionType, name: str) -> object:
    if name in ("__call__", "__class__"):
        return functools.partial(function) if name == "__call__" else FunctionType
    if name == "__get__":
        return Function(lambda: lambda x, _=None: function if x is None else MethodType(function, x))
    if name == "__dict__":
        snapshot = {key: function_attribute(function, key) for key in own_names(function)}
        current_trace().freeze(snapshot)
        return snapshot
    if name in ("__closure__", "__builtins__"):
        _refuse(name)
    if isinstance(function, FunctionType):
        return _of_local(function, name)
    if function.read is None:
        _refuse(name)
    outside = CURRENT_OUTSIDE.get()
    original = current_trace().guards.examples[function.read]
    if name == "__globals__":
        return Globals(outside.namespace(original.__globals__))
    if any(name in assigned for assigned in outside.assigned.values()):
        assigned = outside.assigned.get(id(function.pin()), {})
        if name in assigned:
            return assigned[name]
    return outside.fetch(function.read, getattr, name)


def _of_local(function: FunctionType, name: str) -> Any:
    """Its name and its defaults are as the user wrote them, but its code is not."""
    if name == "__globals__" and isinstance(function.__globals__, Namespace):
        return Globals(function.__globals__)
    if name in ("__code__", "__qualname__", "__name__") and "__wrapped__" not in vars(function):
        if name != "__name__" or function.__name__ == function.__code__.co_name:
            original = original_code(function)
            return (
                _from_outside(original) if name == "__code__" else getattr(original, f"co_{name.strip('_')}")
            )
    if name == "__module__":
        return function.__module__ or _of_local(function, "__globals__").get("__name__")
    if defines(FunctionType, name) and name not in (*DESCRIPTION, "__defaults__", "__kwdefaults__"):
        _refuse(name)
    return getattr(function, name)


def own_names(function: Function | FunctionType) -> list[str]:
    """The keys of its `__dict__`."""
    if isinstance(function, FunctionType):
        return list(vars(function))
    if function.read is None:
        return []
    guards = current_trace().guards
    names: str = guards.examples[guards.read(function.read, names_in, None, "the set of attributes")]
    assigned = CURRENT_OUTSIDE.get().assigned.get(id(guards.examples[function.read]), ())
    return [name for name in (*names.split("\0"), *assigned) if name]


def _from_outside(thing: object) -> object:
    return CURRENT_OUTSIDE.get().bring(current_trace().guards.root(thing))


def set_function_attribute(function: Function | FunctionType, name: str, value: object) -> None:
    trace = current_trace()
    if defines(FunctionType, name) and (isinstance(function, Function) or name not in DESCRIPTION):
        cause = f"assigning `.{name}` of this function is not supported"
        raise CompileError(cause, "Assign it before the compiled function is called.")
    if isinstance(function, FunctionType):
        if name in DESCRIPTION:
            trace.allow_change(function, "a function")
        else:
            trace.record(Entry(vars(function), name), "a function")
        setattr(function, name, value)
        return
    original = function.pin()
    assigned = CURRENT_OUTSIDE.get().assigned_to(original)
    if name not in assigned and len(trace.open) > 1 and hasattr(original, name):
        assigned[name] = function_attribute(function, name)  # The paths that do not assign it need that.
    trace.record(Entry(assigned, name), "an attribute of a function")
    assigned[name] = value


def original_code(function: FunctionType) -> CodeType:
    """The code that Python would have made this function from."""

    def place(code: CodeType) -> tuple[object, ...]:
        return code.co_filename, code.co_firstlineno, code.co_name, code.co_varnames[: code.co_argcount]

    nested = (code for outer in CURRENT_OUTSIDE.get().codes for code in code_objects(outer))
    found = {code for code in nested if place(code) == place(function.__code__)}
    if len(found) != 1:
        raise CompileError("this function cannot be told from others on its line", "Define it with def.")
    return found.pop()


def _export(function: Any, exporter: Exporter) -> Maker:
    """Plain Python again, over the values that its variables have at the end."""
    if not is_converted(function):
        return lambda run: function
    code = original_code(function)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if not cells.keys() >= set(code.co_freevars):
        _refuse("__closure__")
    described = {name: getattr(function, name) for name in DESCRIPTION if "__wrapped__" in vars(function)}
    closure = tuple(cells[name] for name in code.co_freevars)
    defaults = {"__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
    parts = exporter.maker((function.__globals__, closure, {**described, **defaults, **vars(function)}))

    def make(run: Run) -> object:
        scope, closure, attributes = parts(run)
        made = FunctionType(code, scope, closure=closure)
        for name, value in attributes.items():
            setattr(made, name, value)
        return made

    return make


def _export_cell(cell: CellType, exporter: Exporter) -> Maker:
    if (contents := Nonlocal(cell).get()) is MISSING:
        return Once(lambda run: CellType())
    make = exporter.maker(contents)
    return lambda run: CellType(make(run))


def _export_method(method: MethodType, exporter: Exporter) -> Maker:
    parts = exporter.maker((method.__func__, method.__self__))
    return lambda run: MethodType(*parts(run))


def _export_partial(partial: functools.partial[object], exporter: Exporter) -> Maker:
    parts = exporter.maker(((partial.func, *partial.args), partial.keywords))
    return lambda run: functools.partial(*parts(run)[0], **parts(run)[1])


def _refuse(name: str) -> NoReturn:
    raise CompileError(f"`.{name}` of this function is not supported", "Pass the value in instead.")


EXPORTS.update({FunctionType: _export, CellType: _export_cell, MethodType: _export_method})
EXPORTS.update({functools.partial: _export_partial})
