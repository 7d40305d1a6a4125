"""Finds a function's definition, and checks that it is the one that Python is running."""

import __future__

import ast
import dis
import functools
import inspect
import itertools
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType

import gast

from ssagraph.errors import CompileError, Location
from ssagraph.support.interception import intercepted_warnings
from ssagraph.transpile.scopes import Node

Definition = ast.FunctionDef | ast.Lambda

# The texts that came with pickled functions, oldest first. Not by file, whose name a pickler may drop.
_received: dict[str, None] = {}


def known_sources(file: str, scope: dict[str, object] | None = None) -> list[str]:
    """The texts that a function from this file may have been compiled from."""
    if file.startswith("<frozen ") and scope:
        file = str(scope.get("__file__"))  # Python keeps a few of its own modules compiled in.
    texts = ["".join(linecache.getlines(file, scope)), *reversed(list(_received))]
    return [text for text in dict.fromkeys(texts) if text]


def receive_sources(texts: list[str]) -> None:
    _received.update(dict.fromkeys(texts))


def find_definition(function: FunctionType) -> tuple[Node, str]:
    """A new tree of the function's `def` or lambda, and the name of the class around it, or ""."""
    code = function.__code__
    found = _search_all(function)
    if not found:
        # The module may have been reloaded since linecache read it.
        linecache.checkcache(code.co_filename)
        found = _search_all(function)
    if found:
        node, class_name = found
        return gast.ast_to_gast(node), class_name

    location = Location(code.co_filename, code.co_firstlineno)
    if not linecache.getlines(code.co_filename):
        cause = f"The source of {code.co_name} cannot be found."
        raise CompileError(cause, "Define it in a file or a notebook cell.", location)
    cause = f"The source of {code.co_name} does not match the code that is running."
    raise CompileError(cause, "If the file was edited, reload its module or restart Python.", location)


def compile_like(code: CodeType, module: ast.Module) -> CodeType:
    """Compile `module` with the file name and the future imports that `code` had."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | (code.co_flags & __future__.annotations.compiler_flag)
    with intercepted_warnings("ignore"):  # The user saw them at import.
        compiled: CodeType = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    return compiled


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """`code` and all that is nested in it, outermost first."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def _search_all(function: FunctionType) -> tuple[Definition, str] | None:
    code = function.__code__
    texts = itertools.chain(known_sources(code.co_filename, function.__globals__), _kept_texts(function))
    return next(filter(None, (_search(code, text) for text in texts)), None)


def _kept_texts(function: FunctionType) -> Iterator[str]:
    """For a function from `exec` or `eval`: the strings in it or its module that may define it."""
    code = function.__code__
    word = "lambda" if code.co_name == "<lambda>" else f"def {code.co_name}"
    if code.co_filename.startswith("<"):
        held = [*vars(function).values(), *function.__globals__.values()]
        yield from (text for text in held if type(text) is str and word in text)


def _search(code: CodeType, text: str) -> tuple[Definition, str] | None:
    """Compile the source again, and see which definition gives this code."""
    try:
        module = _parse(text)
        for statement in module.body:
            if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
                candidates = dict(_definitions(statement, code.co_firstlineno))
                # Imports change the bytecode of their whole unit: a file, or in IPython one statement.
                for unit in (ast.Module([statement], []), module):
                    for position in _creations(compile_like(code, unit), code):
                        nodes = [node for node in candidates if _is_at(node, position)]
                        if len(nodes) == 1:
                            return nodes[0], candidates[nodes[0]]
    except SyntaxError:
        pass  # The file was edited, which the caller reports.
    return None


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    with intercepted_warnings("ignore"):
        return ast.parse(text)


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def _definitions(node: ast.AST, line: int, class_name: str = "") -> Iterator[tuple[Definition, str]]:
    """The functions that start on `line`, each with the name of the innermost class around it."""
    if isinstance(node, Definition) and _first_line(node) == line:
        yield node, class_name
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not _first_line(child) <= line <= (child.end_lineno or line):
            continue
        if isinstance(node, ast.ClassDef) and child in node.body:
            yield from _definitions(child, line, node.name)
        else:
            yield from _definitions(child, line, class_name)


def _creations(compiled: CodeType, running: CodeType) -> Iterator[dis.Positions]:
    """Where `compiled` makes a function of code like `running`. This tells apart the lambdas of a line."""
    for parent in code_objects(compiled):
        if any(_matches(constant, running) for constant in parent.co_consts):
            for instruction in dis.get_instructions(parent):
                if instruction.positions and _matches(instruction.argval, running):
                    yield instruction.positions


def _is_at(node: Definition, position: dis.Positions) -> bool:
    # There are no columns under `-X no_debug_ranges`.
    return position.lineno == node.lineno and position.col_offset in (node.col_offset, None)


def _matches(constant: object, running: CodeType) -> bool:
    if not isinstance(constant, CodeType) or constant.co_firstlineno != running.co_firstlineno:
        return False
    if any("@pytest_ar" in code.co_names for code in code_objects(running)):
        # pytest rewrote its asserts, so only the names can be compared.
        return constant.co_name == running.co_name and _names(constant) <= _names(running)
    # Numba clears this flag when it runs under a profiler.
    return constant == running.replace(co_flags=running.co_flags | inspect.CO_OPTIMIZED)


def _names(code: CodeType) -> set[str]:
    return {*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars}
