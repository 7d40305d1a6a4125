"""Builds trees from snippets of Python."""

import ast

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
        module = gast.parse(snippet)
        for node in gast.walk(module):
            gast.copy_location(node, at)
        return list(_Substitute(self.names.helpers | parts).visit(module).body)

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


class _Substitute(ast.NodeTransformer):
    def __init__(self, parts: dict[str, Node]) -> None:
        self.parts = parts

    def visit_Name(self, node: Node) -> Node:
        part = self.parts[node.id]
        if not isinstance(part, str):
            return part
        node.id = part
        return node

    def visit_Expr(self, node: Node) -> Node:
        if isinstance(node.value, gast.Name):  # Alone on its line, a placeholder stands for a block.
            return self.parts[node.value.id] or gast.copy_location(gast.Pass(), node)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: Node) -> Node:
        node.name = self.parts[node.name]
        return self.generic_visit(node)
