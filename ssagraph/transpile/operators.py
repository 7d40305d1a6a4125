"""For code whose operators are not Python's. They become calls, so that those on constants are seen too.

    f(a * b) + c      operate('add', False, call(f, operate('mul', True, a, b)), c)

The flag says whether the result goes straight into another operator or a call. An expression of literals
alone stays, since Python folds it before any other compiler sees it.
"""

import gast

from ssagraph.transpile.assignments import INPLACE
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import constant

_NAMES = {
    **{op: name.removeprefix("i") for op, name in INPLACE.items()},
    **{gast.Lt: "lt", gast.LtE: "le", gast.Gt: "gt", gast.GtE: "ge", gast.Eq: "eq", gast.NotEq: "ne"},
    **{gast.USub: "neg", gast.UAdd: "pos", gast.Invert: "invert"},
}
OPERATE = "__operate__"


class Operators(gast.NodeTransformer):  # type: ignore[misc]
    """Comes after the converters. `helpers` has the helper that each of their names stands for."""

    def __init__(self, helpers: dict[str, str]) -> None:
        self._helpers = helpers

    def visit_BinOp(self, node: Node) -> Node:
        return self._operate(node, _NAMES[type(node.op)], [node.left, node.right])

    def visit_UnaryOp(self, node: Node) -> Node:
        if type(node.op) not in _NAMES:
            return self.generic_visit(node)
        return self._operate(node, _NAMES[type(node.op)], [node.operand])

    def visit_Compare(self, node: Node) -> Node:
        if len(node.ops) > 1 or type(node.ops[0]) not in _NAMES:
            return self.generic_visit(node)
        return self._operate(node, _NAMES[type(node.ops[0])], [node.left, *node.comparators])

    def visit_Call(self, node: Node) -> Node:
        helper = self._helper_of(node)
        if helper == "modulo":
            return self._operate(node, "mod", node.args)
        if helper == "combine":
            return self._operate(node, node.args[0].value, node.args[1:])
        self.generic_visit(node)
        if helper == "call":
            self._mark_inner(node.args)
        return node

    def _operate(self, node: Node, name: str, operands: list[Node]) -> Node:
        operands = list(map(self.visit, operands))
        if all(isinstance(x, gast.Constant | gast.BinOp | gast.UnaryOp) for x in operands):
            return node
        self._mark_inner(operands)
        helper = gast.Name(OPERATE, gast.Load(), None, None)
        return gast.copy_location(gast.Call(helper, [constant(name), constant(False), *operands], []), node)

    def _mark_inner(self, operands: list[Node]) -> None:
        for operand in operands:
            if self._helper_of(operand) == "operate":
                operand.args[1] = constant(True)

    def _helper_of(self, node: Node) -> str | None:
        is_named = isinstance(node, gast.Call) and isinstance(node.func, gast.Name)
        return self._helpers.get(node.func.id) if is_named else None
