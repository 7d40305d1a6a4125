"""The blocks of `if`, `for` and `while` become functions, which a helper runs.

    if c:           def then_branch():
        y = x           nonlocal y
                        y = x
                    def else_branch():
                        pass
                    run_if(c, then_branch, else_branch, assigned=('y',), live=('y',))

Every variable stays a variable of the user's function, so the helper can reach it in a closure cell.
"""

import gast

from ssagraph.transpile.converter import Converter, Function
from ssagraph.transpile.liveness import Liveness
from ssagraph.transpile.scopes import Node, bound_names
from ssagraph.transpile.templates import constant


class ControlFlow(Converter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.liveness = Liveness(function)

    def visit_If(self, node: Node) -> list[Node]:
        then = self._define("then_branch", node, node.body)
        orelse = self._define("else_branch", node, node.orelse)
        snippet = "run_if(TEST, THEN, ELSE)"
        [run] = self.statements(snippet, node, TEST=node.test, THEN=then.name, ELSE=orelse.name)
        returns = self.function.returns
        may_return = returns and self.liveness.assigned(node).issuperset(returns)
        run.value.keywords = self._keywords(node, returns=returns if may_return else None)
        return [then, orelse, run]

    def visit_For(self, node: Node) -> list[Node]:
        item = self.names.shared("item")
        bind = self.statements("TARGET = ITEM", node.target, TARGET=node.target, ITEM=item)
        body = self._define("loop_body", node, bind + node.body)
        body.args.args = [gast.Name(item, gast.Param(), None, None)]
        [run] = self.statements("run_for(ITERABLE, BODY)", node, ITERABLE=node.iter, BODY=body.name)
        run.value.keywords = self._keywords(node, stop=self.function.stops.get(node))
        return [body, run]

    def visit_While(self, node: Node) -> list[Node]:
        test = self._define("loop_test", node, self.statements("return TEST", node.test, TEST=node.test))
        body = self._define("loop_body", node, node.body)
        [run] = self.statements("run_while(TEST, BODY)", node, TEST=test.name, BODY=body.name)
        run.value.keywords = self._keywords(node, stop=self.function.stops.get(node))
        return [test, body, run]

    def _define(self, stem: str, at: Node, block: list[Node]) -> Node:
        bound = bound_names(block)
        declaration = [gast.Nonlocal(sorted(bound))] if bound else []
        body = declaration + self.block(block)
        [definition] = self.statements("def NAME(): BODY", at, NAME=self.names.shared(stem), BODY=body)
        return definition

    def _keywords(self, node: Node, **others: object) -> list[Node]:
        assigned, live = self.liveness.assigned(node), self.liveness.live(node)
        values = {"assigned": tuple(sorted(assigned)), "live": tuple(sorted(live)), **others}
        return [gast.keyword(name, constant(value)) for name, value in values.items() if value]
