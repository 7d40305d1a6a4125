"""Reading `x[i]` becomes `getitem(x, i)`, unless `i` has a slice in it.

A list or a dict would ask for the value of a key that only a run knows, and a defaultdict may gain any key.
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node


class Subscripts(Converter):
    def visit_Subscript(self, node: Node) -> Node:
        self.generic_visit(node)
        keys = node.slice.elts if isinstance(node.slice, gast.Tuple) else [node.slice]
        if not isinstance(node.ctx, gast.Load) or any(isinstance(key, gast.Slice) for key in keys):
            return node
        return self.expression("getitem(OWNER, KEY)", node, OWNER=node.value, KEY=node.slice)
