"""Reading `x[i]` becomes `getitem(x, i)`, unless `i` is a constant slice, or a tuple with a slice in it.

A list or a dict would ask for the value of a key that only a run knows, and a defaultdict may gain any key.
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node, whole_tree
from ssagraph.transpile.templates import constant


class Subscripts(Converter):
    def visit_Subscript(self, node: Node) -> Node:
        self.generic_visit(node)
        key = node.slice
        if isinstance(node.ctx, gast.Load) and isinstance(key, gast.Slice):
            if any(isinstance(part, gast.Name) for part in whole_tree(key)):
                bounds = [bound or constant(None) for bound in (key.lower, key.upper, key.step)]
                return self.expression("getitem(X, slice(BOUNDS))", node, X=node.value, BOUNDS=bounds)
        keys = node.slice.elts if isinstance(node.slice, gast.Tuple) else [node.slice]
        if not isinstance(node.ctx, gast.Load) or any(isinstance(key, gast.Slice) for key in keys):
            return node
        return self.expression("getitem(OWNER, KEY)", node, OWNER=node.value, KEY=node.slice)
