"""`globals`, and `eval` of text that is known while tracing. The transpiler sees to `locals`."""

from __future__ import annotations

import ast
import functools
import linecache
import zlib
from types import CodeType, FunctionType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mappings import Globals
from ssagraph.trace.rules import implements
from ssagraph.trace.state.context import Namespace, current_trace, user_frames

# The globals of an expression that is given a dict of its own.
_NO_GLOBALS: dict[str, object] = {}


@implements(globals)
def globals_() -> Globals:
    namespace = next(user_frames()).f_globals
    assert isinstance(namespace, Namespace)
    return Globals(namespace)


@implements(eval, takes_mixed=True)
def eval_(source: object, globals: Any = None, locals: Any = None, /) -> object:
    """The expression becomes a function, of the variables that it is given and reads."""
    if globals is None and locals is None:
        raise CompileError("this call of eval is not supported", "Give it a dict of variables.")
    outside, guards, text = CURRENT_OUTSIDE.get(), current_trace().guards, str(source).strip()
    globals = globals_() if globals is None else globals
    if isinstance(globals, Globals):
        scope, given = guards.examples[outside.origins[id(globals.namespace)]], [locals or {}]
    else:
        scope, given = _NO_GLOBALS, [globals, locals or {}]
    nodes = list(ast.walk(ast.parse(text, "<string>", "eval")))
    if any(isinstance(node, (ast.NamedExpr, ast.Yield, ast.YieldFrom)) for node in nodes):
        raise CompileError("eval of an assignment is not supported", "Assign its result.")
    names = sorted({node.id for node in nodes if isinstance(node, ast.Name)})
    values = {name: mapping[name] for mapping in given for name in names if name in mapping}
    function = FunctionType(
        _compiled(f"def expression({', '.join(values)}):\n    return ({text}\n)\n"), scope
    )
    return call(outside.bring(guards.root(function)), *values.values())


@functools.cache
def _compiled(definition: str) -> CodeType:
    file = f"<eval {zlib.crc32(definition.encode()):08x}>"
    linecache.cache[file] = len(definition), None, definition.splitlines(keepends=True), file
    return next(
        x for x in compile(definition, file, "exec", dont_inherit=True).co_consts if type(x) is CodeType
    )
