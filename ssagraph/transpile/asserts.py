"""`assert t, m` becomes `if not t: raise AssertionError(m)`."""

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node


class Asserts(Converter):
    def visit_Assert(self, node: Node) -> list[Node]:
        if not __debug__:
            return self.statements("pass", node)
        snippet = "if not TEST: raise AssertionError(MESSAGE)"
        return self.statements(snippet, node, TEST=node.test, MESSAGE=[node.msg] if node.msg else [])
