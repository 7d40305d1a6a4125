"""Gives the variables of comprehensions names of their own.

Python 3.12 and 3.13 inline comprehensions, and can then confuse such a variable with a closure variable
of the same name. The other converters turn most variables into closure variables.
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node, local_names, split


class Comprehensions(Converter):
    def _separate(self, node: Node) -> Node:
        self.generic_visit(node)
        scope = [generator.target for generator in node.generators] + split(node).inner
        for name in sorted(local_names(node)):
            _rename(scope, name, self.names.new(name))
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _separate


def _rename(nodes: list[Node], old: str, new: str) -> None:
    for node in nodes:
        if isinstance(node, gast.Name) and node.id == old:
            node.id = new
        outer, inner = split(node)
        _rename(outer if old in local_names(node) else outer + inner, old, new)
