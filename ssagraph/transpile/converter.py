"""What the converters have in common: the function at hand, and the way to walk it."""

from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

import gast

from ssagraph.transpile.names import Names
from ssagraph.transpile.scopes import (
    LEAVES,
    Node,
    captured_names,
    child_fields,
    declared_names,
    local_names,
    suspends,
    walk,
    whole_tree,
)
from ssagraph.transpile.templates import Templates

# Builtins that are done with their iterable and their `key` by the time they return.
CONSUMERS = ("all", "any", "dict", "frozenset", "list", "max", "min", "set", "sorted", "sum", "tuple")


class Function:
    """A `def` that is being rewritten, and what is known about it."""

    def __init__(self, node: Node, names: Names, enclosing: Iterable[str] = ()) -> None:
        self.node = node
        self.names = names
        self.enclosing = set(enclosing)  # The variables of the functions around it.
        # These describe the user's code, so they are found before any converter runs.
        self.locals = local_names(node)
        own, tree = list(walk(node.body)), whole_tree(node)
        self.globals = declared_names(own, gast.Global)
        self.nonlocals = declared_names(own, gast.Nonlocal)
        self.shared = declared_names(tree, gast.Nonlocal)  # A callee may rebind these.
        self.is_generator = suspends(node.body)
        self.consumed = set(_consumed_arguments(tree, names))
        self.captured = captured_names(node.body, self.consumed)
        # These are filled in when jumps become flags.
        self.stops: dict[Node, str] = {}  # For each loop that can end early, the flag that ends it.
        self.jumped: dict[Node, str] = {}  # For each `finally` that may jump, the flag that says if it has.
        self.returns: tuple[str, str] | None = None  # The variables `returned` and `result`.

    def new_local(self, stem: str) -> str:
        """Add a variable to the function, and return its name."""
        name = self.names.new(stem)
        self.locals.add(name)
        return name


class Converter(Templates):
    """Rewrites one kind of construct in one function, with its lambdas but not its nested defs.

    It has the methods of an `ast.NodeTransformer`, but does not go into names, constants and operators.
    """

    _visitors: ClassVar[dict[type, Callable[["Converter", Node], Node]]]

    def __init_subclass__(cls) -> None:
        kinds = [name.removeprefix("visit_") for name in dir(cls) if name.startswith("visit_")]
        cls._visitors = {getattr(gast, kind): getattr(cls, f"visit_{kind}") for kind in kinds}

    def __init__(self, function: Function) -> None:
        super().__init__(function.names)
        self.function = function

    def run(self) -> None:
        self.function.node.body = self.block(self.function.node.body)

    def block(self, statements: list[Node]) -> list[Node]:
        converted = []
        for statement in statements:
            replacement = self.visit(statement)
            converted += replacement if isinstance(replacement, list) else [replacement]
        return converted

    def visit(self, node: Node) -> Node:
        if visitor := self._visitors.get(type(node)):
            return visitor(self, node)
        return node if type(node) in LEAVES else self.generic_visit(node)

    def generic_visit(self, node: Node) -> Node:
        for field in child_fields(node.__class__):
            child = getattr(node, field, None)
            if type(child) is list:
                converted = []
                for item in child:
                    new = self.visit(item) if isinstance(item, gast.AST) else item
                    converted += new if type(new) is list else [new]
                child[:] = converted
            elif type(child) not in LEAVES and isinstance(child, gast.AST):
                setattr(node, field, self.visit(child))
        return node

    def visit_If(self, node: Node) -> Node:
        node.test = self.visit(node.test)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def visit_With(self, node: Node) -> Node:
        node.items, node.body = [self.visit(item) for item in node.items], self.block(node.body)
        return node

    def visit_Try(self, node: Node) -> Node:
        for handler in node.handlers:
            handler.type, handler.body = handler.type and self.visit(handler.type), self.block(handler.body)
        node.body, node.orelse, node.finalbody = map(self.block, (node.body, node.orelse, node.finalbody))
        return node

    def visit_FunctionDef(self, node: Node) -> Node:
        # The body has its own turn. Annotations describe rather than compute, and stay as written.
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        node.args.defaults = [self.visit(default) for default in node.args.defaults]
        node.args.kw_defaults = [default and self.visit(default) for default in node.args.kw_defaults]
        return node

    def visit_ClassDef(self, node: Node) -> Node:
        # Its statements bind the variables of the class, and keep their form.
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        node.bases, node.keywords = list(map(self.visit, node.bases)), list(map(self.visit, node.keywords))
        for statement in node.body:
            if isinstance(statement, gast.FunctionDef):
                self.visit(statement)
            elif getattr(statement, "value", None):
                statement.value = self.visit(statement.value)
        return node


def _consumed_arguments(nodes: Iterable[Node], names: Names) -> Iterator[Node]:
    for node in nodes:
        if names.calls_builtin(node, *CONSUMERS):
            # Given several arguments, `min` and `max` return one of them.
            if len(node.args) == 1 or node.func.id == "sum":
                yield from node.args[:1]
            if node.func.id != "dict":
                yield from (keyword.value for keyword in node.keywords if keyword.arg == "key")
