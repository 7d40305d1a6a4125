"""The ways to make text become calls, because `str` wants the values that it formats at once.

f'x={x!r:>8}'    concatenate('x=', formatted(x, 'r', '>8'))
a % b            modulo(a, b)
a.format         text_method(a, 'format')
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import at_attribute_name, constant


class Formatting(Converter):
    def visit_JoinedStr(self, node: Node) -> Node:
        self.generic_visit(node)
        parts = node.values
        return parts[0] if len(parts) == 1 else self.expression("concatenate(PARTS)", node, PARTS=parts)

    def visit_FormattedValue(self, node: Node) -> Node:
        self.generic_visit(node)
        conversion = constant(chr(node.conversion) if node.conversion >= 0 else None)
        arguments = [node.value, conversion, node.format_spec or constant("")]
        return self.expression("formatted(ARGUMENTS)", node, ARGUMENTS=arguments)

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if not isinstance(node.op, gast.Mod):
            return node
        return self.expression("modulo(A, B)", node, A=node.left, B=node.right)

    def visit_Attribute(self, node: Node) -> Node:
        self.generic_visit(node)
        if not isinstance(node.ctx, gast.Load) or node.attr not in ("format", "join"):
            return node
        at = at_attribute_name(node, node)
        return self.expression("text_method(OWNER, NAME)", at, OWNER=node.value, NAME=constant(node.attr))
