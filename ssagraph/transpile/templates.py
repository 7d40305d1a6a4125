"""Builds trees from snippets of Python."""

import ast
import functools
from typing import NamedTuple

import gast

from ssagraph.transpile.names import Names
from ssagraph.transpile.scopes import Node


class Templates:
    """Fills in snippets, and gives every new node the position of the user's node `at`.

    A name in a snippet is a helper, or a placeholder given by keyword. A placeholder stands for an
    identifier (a string), a node, or a list of nodes.
    """

    def __init__(self, names: Names) -> None:
        self.names = names

    def statements(self, snippet: str, at: Node, **parts: Node) -> list[Node]:
        position = {name: getattr(at, name) for name in gast.stmt._attributes if hasattr(at, name)}
        return _Filler(self.names.helpers | parts, position).copies(_parsed(snippet))

    def expression(self, snippet: str, at: Node, **parts: Node) -> Node:
        [statement] = self.statements(f"return {snippet}", at, **parts)
        return statement.value


def constant(value: object) -> Node:
    return gast.Constant(value, None)


def at_attribute_name(node: Node, attribute: Node) -> Node:
    """The position of `node` as Python reports it: in a chain over several lines, that of the name."""
    position = gast.copy_location(gast.Pass(), node)
    if node.lineno != attribute.end_lineno:
        position.lineno = attribute.end_lineno
        position.col_offset = max(attribute.end_col_offset - len(attribute.attr), 0)
    return position


@functools.lru_cache(maxsize=256)
def _parsed(snippet: str) -> list[Node]:
    return list(gast.parse(snippet).body)


class _Filler(NamedTuple):
    """Copies a snippet's tree, with the parts in place of its names."""

    parts: dict[str, Node]
    position: dict[str, int]

    def copies(self, nodes: list[Node]) -> list[Node]:
        found = []
        for new in map(self.copy, nodes):
            found += new if isinstance(new, list) else [new]
        return found

    def copy(self, node: Node) -> Node:
        if not isinstance(node, ast.AST):
            return self.copies(node) if isinstance(node, list) else node
        # Alone on its line, a placeholder stands for a block.
        if isinstance(node, gast.Expr) and isinstance(node.value, gast.Name):
            return self.parts[node.value.id] or gast.Pass(**self.position)
        if isinstance(node, gast.Name) and not isinstance(self.parts[node.id], str):
            return self.parts[node.id]
        fields = {field: self.copy(child) for field, child in ast.iter_fields(node)}
        if naming := {gast.Name: "id", gast.FunctionDef: "name"}.get(type(node)):
            fields[naming] = self.parts[fields[naming]]
        return type(node)(**fields, **(self.position if node._attributes else {}))
