"""`from m import a as b` becomes `b = import_from('m', 'a')`."""

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import constant


class Imports(Converter):
    def visit_ImportFrom(self, node: Node) -> list[Node]:
        module = constant("." * (node.level or 0) + (node.module or ""))
        package = [self.expression("PACKAGE", node, PACKAGE="__package__")] if node.level else []
        return [
            statement
            for alias in node.names
            for statement in self.statements(
                "TARGET = import_from(ARGUMENTS)",
                node,
                TARGET=alias.asname or alias.name,
                ARGUMENTS=[module, constant(alias.name), *package],
            )
        ]
