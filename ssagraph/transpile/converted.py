"""From a function to its rewritten code object, and from that to a new function."""

import contextlib
import inspect
import weakref
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType

import gast

from ssagraph.errors import CompileError, Location
from ssagraph.support import forks
from ssagraph.transpile.names import BUILTINS, Names, mangle
from ssagraph.transpile.operators import OPERATE, Operators
from ssagraph.transpile.remembered import Rewritten, hidden_builtins, remembered
from ssagraph.transpile.rewrite import rewrite
from ssagraph.transpile.scopes import Node, children_of, mentions, parameters
from ssagraph.transpile.source import code_objects, compile_like, find_definition
from ssagraph.transpile.templates import Templates

ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# Both are keyed by identity, because code objects from different files can compare equal.
_conversions: dict[tuple[int, bool], "Converted"] = {}
_products: weakref.WeakValueDictionary[int, CodeType] = weakref.WeakValueDictionary()
# By the id of the helper. They are shared, so that a function's cells tell it from others with its code.
_helper_cells: dict[int, CellType] = {}


def convert(function: FunctionType, *, with_operators: bool = False) -> "Converted":
    """Rewrite `function.__code__`, or return the result of having done so before.

    If it is rewritten `with_operators`, it needs one more helper, `operate`.
    """
    key = id(function.__code__), with_operators
    if key not in _conversions:
        _conversions[key] = Converted(function, with_operators)
        weakref.finalize(function.__code__, _conversions.pop, key, None)
    return _conversions[key]


def is_converted(function: FunctionType) -> bool:
    """Whether `function` already calls the helpers, as one defined by rewritten code does."""
    return id(function.__code__) in _products


def holds_helper(cell: CellType) -> bool:
    """Whether a cell of a rewritten function is none of the user's."""
    with contextlib.suppress(ValueError):
        return _helper_cells.get(id(cell.cell_contents)) is cell
    return False


def _helper_cell(helper: object) -> CellType:
    return _helper_cells.setdefault(id(helper), CellType(helper))


class Converted:
    """A rewritten function, not yet bound to helpers, globals or closure cells."""

    def __init__(self, function: FunctionType, with_operators: bool = False) -> None:
        code = function.__code__
        if code.co_flags & ASYNC:
            raise CompileError(
                f"{code.co_name} is an async function, which cannot be compiled.",
                "Write it as a plain function that returns its results.",
                Location(code.co_filename, code.co_firstlineno),
            )
        self._code, facts = remembered(function, _rewritten)
        # `refused` is what will be refused if it is reached: its line, what it is, and the way out.
        self._definition, self._helpers, self.mentions, self.refused = facts
        if with_operators:
            self._helpers[OPERATE] = "operate"
            Operators(self._helpers).visit(self._definition)
            self._code = _compile(self._definition, [*code.co_freevars, *self._helpers], code)
        _products.update({id(product): product for product in code_objects(self._code)})

    @forks.cached_property
    def code(self) -> str:
        """The source of the rewritten function."""
        from ssagraph.transpile.printer import to_source  # Few programs need astor.

        return to_source(gast.gast_to_ast(self._definition))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line of `code` that is not blank, after the number of the source line that it comes from."""
        pairs = zip(_statements(gast.parse(self.code).body[0]), _statements(self._definition), strict=False)
        origins = {printed.lineno: original.lineno for printed, original in pairs}
        origin = 0
        for number, text in enumerate(self.code.splitlines(), 1):
            origin = origins.get(number, origin)
            if text.strip():
                yield origin, text

    def instantiate(
        self, helpers: Mapping[str, object], globals_: dict[str, object], cells: Mapping[str, CellType]
    ) -> FunctionType:
        """Make the function, without defaults. `cells` has one for each free variable of the original."""
        values = {**BUILTINS, **helpers}
        closure = tuple(
            _helper_cell(values[self._helpers[name]]) if name in self._helpers else cells[name]
            for name in self._code.co_freevars
        )
        return FunctionType(self._code, globals_, closure=closure)


def _statements(node: Node) -> Iterator[Node]:
    """In the order of the text."""
    if isinstance(node, gast.stmt):
        yield node
    for child in gast.iter_child_nodes(node):
        yield from _statements(child)


def _rewritten(function: FunctionType) -> Rewritten:
    code = function.__code__
    node, class_name = find_definition(function)
    mangle(node, class_name)
    names = Names(node, code.co_freevars, hidden_builtins(function))
    definition = _bare_definition(node, names)
    mentioned = sorted(mentions(definition))
    rewrite(definition, names)
    refused = [(at.lineno, what, way_out) for at, what, way_out in names.refused]
    helpers = {spelling: helper for helper, spelling in names.helpers.items()}
    new_code = _compile(definition, [*code.co_freevars, *helpers], code)
    return new_code, (definition, helpers, mentioned, refused)


def _bare_definition(node: Node, names: Names) -> Node:
    """A `def` for `node`, without the parts that Python evaluated when it made the function."""
    if isinstance(node, gast.Lambda):
        name, body = names.new("lambda_"), [gast.copy_location(gast.Return(node.body), node.body)]
    else:
        name, body = node.name, node.body
    [definition] = Templates(names).statements("def NAME(): BODY", node, NAME=name, BODY=body)
    definition.args = node.args
    definition.args.defaults = []
    definition.args.kw_defaults = [None] * len(node.args.kwonlyargs)
    for parameter in parameters(definition):
        parameter.annotation = None
    return definition


def _locate(node: Node, position: dict[str, int | None]) -> None:
    """Give each node that has no position its parent's."""
    if node._attributes:
        own = node.__dict__
        position = {name: own.setdefault(name, position.get(name)) for name in node._attributes}
    for child in children_of(node):
        _locate(child, position)


def _compile(definition: Node, free: list[str], original: CodeType) -> CodeType:
    """Compile `definition` inside a function that is never run, but makes the names in `free` cells."""
    module = gast.parse(f"def enclosing({', '.join(free)}): pass")
    # Otherwise the `def` would turn a recursive call of a global into a read of a cell.
    own_name = [] if definition.name in free else [gast.Global([definition.name])]
    module.body[0].body = [*own_name, definition]
    _locate(module, {})
    compiled = compile_like(original, gast.gast_to_ast(module))
    _, _, code, *_ = code_objects(compiled)
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)
