"""Splits compound `with` and `try` statements into nested simple ones.

A `with` then has one item, and a `try` either handlers or a `finally`. A handler ends by unbinding its name.
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node


class Contexts(Converter):
    def visit_With(self, node: Node) -> Node:
        if len(node.items) > 1:
            node.body = [gast.copy_location(gast.With(node.items[1:], node.body, None), node)]
            del node.items[1:]
        return self.generic_visit(node)

    def visit_ExceptHandler(self, node: Node) -> Node:
        if node.name:
            node.body += self.statements("NAME = None; del NAME", node, NAME=node.name.id)
        return self.generic_visit(node)

    def visit_Try(self, node: Node) -> Node:
        if node.handlers and node.finalbody:
            node.body = [gast.copy_location(gast.Try(node.body, node.handlers, node.orelse, []), node)]
            node.handlers, node.orelse = [], []
        return self.generic_visit(node)
