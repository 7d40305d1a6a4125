"""Reading `o.a` becomes `attr(o, 'a')`. Writing it is left to `assignments.py`."""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import at_attribute_name, constant


class Attributes(Converter):
    def visit_Attribute(self, node: Node) -> Node:
        self.generic_visit(node)
        if not isinstance(node.ctx, gast.Load):
            return node
        at = at_attribute_name(node, node)
        return self.expression("attr(OWNER, NAME)", at, OWNER=node.value, NAME=constant(node.attr))
