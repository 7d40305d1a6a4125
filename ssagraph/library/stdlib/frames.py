"""`globals`, and `eval` and `exec` of text that is known while tracing. The transpiler sees to `locals`."""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import symtable
import zlib
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mappings import Globals, ReadOnlyDict
from ssagraph.trace.language.operators import setitem
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.rules import Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import Namespace, user_frames

# The globals of a text that is given a dict of its own.
_NO_GLOBALS: dict[str, object] = {}
_UNMODELLED = ast.Global, ast.Del


@implements(globals)
def globals_() -> Globals:
    namespace = next(user_frames()).f_globals
    assert isinstance(namespace, Namespace)
    return Globals(namespace)


@implements(eval, takes_mixed=True)
def eval_(source: object, globals: Any = None, locals: Any = None, /) -> object:
    tree = ast.parse(str(source).strip(), "<string>", "eval")
    if any(isinstance(node, (ast.NamedExpr, ast.Yield, ast.YieldFrom)) for node in ast.walk(tree)):
        raise CompileError("eval of an assignment is not supported", "Assign its result.")
    return _run([ast.Return(tree.body)], globals, locals, {}, ())


@implements(exec, takes_mixed=True)
def exec_(source: object, globals: Any = None, locals: Any = None, /) -> None:
    text, target = str(source), globals if locals is None else locals
    compile(text, "<string>", "exec")  # For its errors, such as a `return`.
    tree, table = ast.parse(text), symtable.symtable(text, "<string>", "exec")
    assigned = [symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()]
    captured = _globals_in(table)
    if any(isinstance(x, _UNMODELLED) or getattr(x, "name", None) == "*" for x in ast.walk(tree)):
        raise CompileError("exec of `global`, `del` or `import *` is not supported", "Leave that out.")
    is_one_dict = type(target) is dict and target is globals
    if not is_one_dict and not captured.isdisjoint([*assigned, *(locals or ())]):
        cause = "exec of functions that read the variables beside them is not supported"
        raise CompileError(cause, "Give it one new dict.")
    if type(globals) is dict and "__builtins__" not in globals:
        setitem(globals, "__builtins__", ReadOnlyDict(current_trace().guards.root(vars(builtins))))
    # Until the text assigns them, these show through.
    hidden = {name: vars(builtins)[name] for name in assigned if name in vars(builtins)}

    def keep(variables: dict[str, object]) -> None:
        for name in assigned:
            if name in variables and variables[name] is not hidden.get(name, MISSING):
                setitem(target, name, variables[name])

    block: Any = ast.parse("try: pass\nfinally: __keep__(locals())").body[0]
    block.body += tree.body
    _run([block], globals, locals, {"__keep__": Rule("exec", keep), **hidden}, assigned)
    if captured and type(globals) is dict:
        current_trace().freeze(globals)  # The functions that it has defined would miss a later change.


def _run(
    body: list[ast.stmt], globals: Any, locals: Any, defaults: dict[str, object], assigned: Sequence[str]
) -> object:
    """The statements become a function, of the variables that it is given and mentions."""
    if globals is None and locals is None:
        raise CompileError("this call of eval or exec is not supported", "Give it a dict of variables.")
    outside, guards = CURRENT_OUTSIDE.get(), current_trace().guards
    globals = globals_() if globals is None else globals
    names = sorted({node.id for part in body for node in ast.walk(part) if isinstance(node, ast.Name)})
    is_module = isinstance(globals, Globals)
    scope = guards.examples[outside.origins[id(globals.namespace)]] if is_module else _NO_GLOBALS
    passed = [name for name in names if name in assigned or not is_module]
    values = defaults | {name: globals[name] for name in passed if name in globals}
    values |= {name: locals[name] for name in names if locals is not None and name in locals}
    definition: Any = ast.parse(f"def text({', '.join(values)}): pass").body[0]
    definition.body = body
    function = FunctionType(_compiled(ast.unparse(definition)), scope)
    return call(outside.bring(guards.root(function)), *values.values())


def _globals_in(table: symtable.SymbolTable) -> set[str]:
    """The globals that the functions in a text read."""
    inner = table.get_children()
    own = {symbol.get_name() for child in inner for symbol in child.get_symbols() if symbol.is_global()}
    return own.union(*map(_globals_in, inner))


@functools.cache
def _compiled(definition: str) -> CodeType:
    file = f"<eval {zlib.crc32(definition.encode()):08x}>"
    linecache.cache[file] = len(definition), None, definition.splitlines(keepends=True), file
    return next(
        x for x in compile(definition, file, "exec", dont_inherit=True).co_consts if type(x) is CodeType
    )
