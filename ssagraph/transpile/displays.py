"""`[a, b]` becomes `fresh([a, b])`, so that a tracer knows which containers the function made."""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node


class Displays(Converter):
    def _fresh(self, node: Node) -> Node:
        return self.expression("fresh(DISPLAY)", node, DISPLAY=self.generic_visit(node))

    visit_Dict = visit_Set = visit_ListComp = visit_DictComp = visit_SetComp = visit_GeneratorExp = _fresh

    def visit_List(self, node: Node) -> Node:
        # In `[a, b] = pair` no list is made.
        return self._fresh(node) if isinstance(node.ctx, gast.Load) else self.generic_visit(node)
