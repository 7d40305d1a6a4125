"""The operators that a class cannot overload, or only to give a bool, become calls.

a and b          logical_and(a, lambda: b)
not a            logical_not(a)
a if c else b    choose(c, lambda: a, lambda: b)
a < b < c        logical_and(a < b, lambda: b < c)
a is b           identical(a, b)
a in b           is_in(a, b)
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node, bound_names, suspends
from ssagraph.transpile.unsupported import refuse

COMPARISONS = {
    gast.Is: "identical(A, B)",
    gast.IsNot: "logical_not(identical(A, B))",
    gast.In: "is_in(A, B)",
    gast.NotIn: "logical_not(is_in(A, B))",
}


class Logic(Converter):
    """`as_test` says that only an expression's truth matters, so its operands need not share a type."""

    def visit_If(self, node: Node) -> Node:
        node.test = self._test(node.test)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    visit_While = visit_If

    def visit_comprehension(self, node: Node) -> Node:
        node.iter = self.visit(node.iter)
        node.ifs = [self._test(test) for test in node.ifs]
        return node

    def visit_Call(self, node: Node) -> Node:
        if isinstance(node.func, gast.Name) and node.func.id == self.names.helpers["only_if"]:
            node.args = [self._test(node.args[0]), self.visit(node.args[1])]
            return node
        return self.generic_visit(node)

    def visit_UnaryOp(self, node: Node) -> Node:
        if not isinstance(node.op, gast.Not):
            return self.generic_visit(node)
        return self.expression("logical_not(A)", node, A=self._test(node.operand))

    def visit_BoolOp(self, node: Node, as_test: bool = False) -> Node:
        snippet = "logical_and(A, B)" if isinstance(node.op, gast.And) else "logical_or(A, B)"
        *operands, result = (self._operand(value, as_test) for value in node.values)
        for operand in reversed(operands):
            result = self.expression(snippet, node, A=operand, B=self._deferred(result))
        return result

    def visit_IfExp(self, node: Node, as_test: bool = False) -> Node:
        a, b = (self._deferred(self._operand(branch, as_test)) for branch in (node.body, node.orelse))
        return self.expression("choose(TEST, A, B)", node, TEST=self._test(node.test), A=a, B=b)

    def visit_Compare(self, node: Node, as_test: bool = False) -> Node:
        self.generic_visit(node)
        if len(node.ops) == 1:
            return self._compare(node, node.left, node.ops[0], node.comparators[0])
        return self._chain(node, [node.left, *node.comparators], node.ops, as_test)

    def _chain(self, at: Node, operands: list[Node], ops: list[Node], as_test: bool) -> Node:
        left, right, *others = operands
        if others and not isinstance(right, gast.Name | gast.Constant):
            # `right` is needed twice. Binding `left` with it keeps the two in order.
            names = {"L": self.names.new("left"), "R": self.names.new("right")}
            bound = [self.expression(placeholder, at, **names) for placeholder in names]
            chain = self._chain(at, bound + others, ops, as_test)
            return self.expression("(lambda L, R: CHAIN)(BOTH)", at, CHAIN=chain, BOTH=[left, right], **names)
        first = self._compare(at, left, ops[0], right)
        if as_test:
            first = self.expression("truth(A)", at, A=first)
        if not others:
            return first
        rest = self._deferred(self._chain(at, [right, *others], ops[1:], as_test))
        return self.expression("logical_and(A, B)", at, A=first, B=rest)

    def _compare(self, at: Node, left: Node, op: Node, right: Node) -> Node:
        if type(op) not in COMPARISONS:
            return gast.copy_location(gast.Compare(left, [op], [right]), at)
        return self.expression(COMPARISONS[type(op)], at, A=left, B=right)

    def _test(self, node: Node) -> Node:
        """Convert an expression whose consumer will take its truth."""
        if _short_circuits(node):
            return getattr(self, f"visit_{type(node).__name__}")(node, as_test=True)
        return self.visit(node)

    def _operand(self, node: Node, as_test: bool) -> Node:
        if not as_test:
            return self.visit(node)
        if _short_circuits(node):
            return self._test(node)
        return self.expression("truth(A)", node, A=self.visit(node))

    def _deferred(self, node: Node) -> Node:
        if bound_names([node]):  # In a lambda, it would bind a variable of the lambda.
            node = refuse(self, node, "a := that is evaluated conditionally", "Use an if statement.")
        if suspends([node]):
            node = refuse(self, node, "a yield that is evaluated conditionally", "Use an if statement.")
        return self.expression("lambda: VALUE", node, VALUE=node)


def _short_circuits(node: Node) -> bool:
    return isinstance(node, gast.BoolOp | gast.IfExp) or (
        isinstance(node, gast.Compare) and len(node.ops) > 1
    )
