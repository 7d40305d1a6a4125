"""Reading `x[i]` becomes `getitem(x, i)` where `i` may be a number that only a run knows.

A list would ask such a number for its value. Slices, tuples and constants stay as they are.
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node


class Subscripts(Converter):
    def visit_Subscript(self, node: Node) -> Node:
        self.generic_visit(node)
        key = node.slice.operand if isinstance(node.slice, gast.UnaryOp) else node.slice
        if not isinstance(node.ctx, gast.Load) or isinstance(key, gast.Slice | gast.Tuple | gast.Constant):
            return node
        return self.expression("getitem(OWNER, KEY)", node, OWNER=node.value, KEY=node.slice)
