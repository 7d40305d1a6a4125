"""Helpers that do the plain Python thing, and the means to compare a function with its conversion."""

import ast
import contextlib
import importlib
import itertools
import linecache
import operator
import textwrap
import traceback

from ssagraph.errors import CompileError
from ssagraph.transpile import convert

UNSET = object()


def setitem(x, index, value):
    x[index] = value
    return x


def call(function, /, *args, **kwargs):
    return function(*args, **kwargs)


def unsupported(what, way_out):
    raise CompileError(what, way_out)


def cells_of(*functions):
    return {name: cell for f in functions for name, cell in zip(f.__code__.co_freevars, f.__closure__ or ())}


def forget_dead(cells, assigned, live):
    """Unbind what is said to be dead, so that every test also tests liveness."""
    assert set(live) <= set(assigned) <= set(cells)
    for name in set(assigned) - set(live):
        with contextlib.suppress(ValueError):
            del cells[name].cell_contents


def run_if(test, then, orelse, assigned=(), live=(), returns=None):
    cells = cells_of(then, orelse)
    (then if test else orelse)()
    if returns and set(live) - {returns[1]}:
        assert returns[0] in live
        assert isinstance(cells[returns[0]].cell_contents, bool)
    forget_dead(cells, assigned, live)


def run_for(iterable, body, assigned=(), live=(), stop=None, internal=()):
    cells = cells_of(body)
    forget_dead(cells, assigned, live)
    for item in iterable:
        body(item)
        forget_dead(cells, assigned, live)
        if stop and cells[stop].cell_contents:
            break
    forget_dead(cells, internal, ())


def run_while(test, body, assigned=(), live=(), stop=None, internal=()):
    cells = cells_of(test, body)
    forget_dead(cells, assigned, live)
    while not (stop and cells[stop].cell_contents) and test():
        body()
        forget_dead(cells, assigned, live)
    forget_dead(cells, internal, ())


def run_try(body, orelse, *clauses, assigned=(), live=(), returns=None):
    handle(body, orelse, clauses)
    forget_dead(cells_of(body, orelse, *(handler for _, handler in clauses)), assigned, live)


def handle(body, orelse, clauses):
    try:
        body()
    except Exception as error:
        for kinds, handler in clauses:
            if isinstance(error, kinds()):
                return handler(error)
        raise
    orelse()


def run_finally(body, final, jumped=bool, **_):
    try:
        body()
    except BaseException:
        final()
        if not jumped():
            raise
    else:
        final()


def run_with(manager, body, **_):
    with manager as entered:
        body(entered)


def each(iterable, rest):
    return (element for item in iterable for element in rest(item))


def formatted(value, conversion, spec):
    return format({None: lambda x: x, "s": str, "r": repr, "a": ascii}[conversion](value), spec)


# Patterns need the tracer's idea of types, so `match` is tested with it.
UNTESTED = {"field", "has_fields", "has_keys", "is_sequence", "without_keys"}
PLAIN = {
    "class_maker": lambda metaclass=type: metaclass,
    "collect": lambda clauses, consumer=None: list(clauses),
    "concatenate": lambda *parts: "".join(parts),
    "decided": bool,
    "del_attr": delattr,
    "delitem": operator.delitem,
    "each": each,
    "formatted": formatted,
    "generator": lambda clauses, consumer=None: clauses,
    "import_from": lambda module, name: getattr(importlib.import_module(module), name),
    "is_in": lambda item, container: item in container,
    "modulo": operator.mod,
    "only_if": lambda test, rest: rest() if test else (),
    "rebind_global": lambda name: None,
    "rebind_nonlocal": lambda reader: None,
    "run_finally": run_finally,
    "run_try": run_try,
    "run_with": run_with,
    "text_method": getattr,
    "unrolled": lambda iterable=None: itertools.repeat(None) if iterable is None else iterable,
    "UNSET": UNSET,
    "attr": getattr,
    "call": call,
    "catching_generator_of": lambda pull, push, *args: pull(*args),
    "choose": lambda test, a, b: a() if test else b(),
    "combine": lambda name, a, b: getattr(operator, name)(a, b),
    "dict_of": dict,
    "set_of": set,
    "spliced": lambda *pieces: [item for piece in pieces for item in piece],
    "starred": lambda value, before, after: _starred(list(value), before, after),
    "spread": lambda function, /, *args, **kwargs: function(*args[:-1], *args[-1], **kwargs),
    "fresh": lambda value: value,
    "generator_of": lambda pull, push, *args: pull(*args),
    "getitem": operator.getitem,
    "identical": operator.is_,
    "inplace": lambda name, a, b: getattr(operator, name)(a, b),
    "logical_and": lambda a, b: a and b(),
    "logical_not": operator.not_,
    "logical_or": lambda a, b: a or b(),
    "run_for": run_for,
    "run_if": run_if,
    "run_while": run_while,
    "set_attr": setattr,
    "setitem": setitem,
    "slice": slice,
    "truth": bool,
    "unsupported": unsupported,
    "variables": lambda **readers: {name: read() for name, read in readers.items()},
}


def converted(function, **helpers):
    result = convert(function).instantiate(PLAIN | helpers, function.__globals__, cells_of(function))
    result.__defaults__, result.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return result


_numbers = itertools.count()


def register(source):
    """Make `source` known to linecache, as IPython does a cell, and return its file name."""
    filename = f"<cell {next(_numbers)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    return filename


def _starred(items, before, after):
    if len(items) < before + after:
        raise ValueError("not enough values to unpack")
    return *items[:before], items[before : len(items) - after], *items[len(items) - after :]


def define(source):
    """The function `f` that `source` defines. It may call `note(value)`, which logs and returns it."""
    source = textwrap.dedent(source)
    log = []
    namespace = {"log": log, "note": lambda value: (log.append(repr(value)), value)[1]}
    exec(compile(source, register(source), "exec"), namespace)
    return namespace["f"]


def outcome(function, args):
    """What a call returns or raises (with the user's line), and what it logged."""
    try:
        result = repr(function(*args))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = [frame.lineno for frame in frames if frame.filename == function.__code__.co_filename][-1]
        # Read from a nested function, an unbound local gives the base class of UnboundLocalError.
        result = NameError if isinstance(error, NameError) else type(error), line
    return result, function.__globals__["log"]


def check(source, *calls):
    for args in calls or [()]:
        assert outcome(converted(define(source)), args) == outcome(define(source), args)
    ast.parse(convert(define(source)).code)
