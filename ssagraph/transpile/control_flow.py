"""The blocks of `if`, `for`, `while`, `try` and `with` become functions, which a helper runs.

    if c:           def then_branch():
        y = x           nonlocal y
                        y = x
                    def else_branch():
                        pass
                    run_if(c, then_branch, else_branch, assigned=('y',), live=('y',))

Every variable stays a variable of the user's function, so the helper can reach it in a closure cell.
A block that yields cannot move, so its statement stays, and must be `decided` or `unrolled` while tracing.
"""

import gast

from ssagraph.transpile.converter import Converter, Function
from ssagraph.transpile.liveness import Liveness
from ssagraph.transpile.scopes import Node, bound_names, suspends, walk
from ssagraph.transpile.templates import constant


class ControlFlow(Converter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.liveness = Liveness(function)
        # A `finally` reads variables even on a path that has returned.
        finals = [node for node in walk(function.node.body) if isinstance(node, gast.Try) and node.finalbody]
        self.returns = None if finals else function.returns

    def run(self) -> None:
        node = self.function.node
        if not self.function.is_generator:
            node.body = self._declare(set()) + self.block(node.body)
            return
        # It stays a generator even if all its yields were dead code.
        marker = [] if suspends(node.body) else self.statements("yield from ()", node)
        body = self._define("generate", node, marker + node.body)
        start = self.statements("return fresh(BODY())", node, BODY=body.name)
        node.body = [*self._declare(set()), body, *start]

    def block(self, statements: list[Node]) -> list[Node]:
        return [part for converted in super().block(statements) for part in self._announce(converted)]

    def visit_Global(self, node: Node) -> list[Node]:
        return self.statements("pass", node)

    visit_Nonlocal = visit_Global

    def visit_If(self, node: Node) -> list[Node]:
        if self._yields(node.body + node.orelse):
            node.test = self.expression("decided(TEST)", node.test, TEST=node.test)
            return [super().visit_If(node)]
        then = self._define("then_branch", node, node.body)
        orelse = self._define("else_branch", node, node.orelse)
        snippet = "run_if(TEST, THEN, ELSE)"
        [run] = self.statements(snippet, node, TEST=node.test, THEN=then.name, ELSE=orelse.name)
        run.value.keywords = self._branch_keywords(node)
        return [then, orelse, run]

    def visit_For(self, node: Node) -> list[Node]:
        if self._yields(node.body):
            node.iter = self.expression("unrolled(ITERABLE)", node.iter, ITERABLE=node.iter)
            return self._keep_loop(node, [])
        body = self._define_taking(node.target, "loop_body", node, node.body)
        [run] = self.statements("run_for(ITERABLE, BODY)", node, ITERABLE=node.iter, BODY=body.name)
        run.value.keywords = self._loop_keywords(node)
        return [body, run]

    def visit_While(self, node: Node) -> list[Node]:
        if self._yields([node]):
            [loop] = self.statements("for _ in unrolled(): pass", node, _=self.names.shared("item"))
            loop.body = node.body
            test = self.statements("if not decided(TEST): break", node.test, TEST=node.test)
            return self._keep_loop(loop, test, like=node)
        test = self._define("loop_test", node, self.statements("return TEST", node.test, TEST=node.test))
        body = self._define("loop_body", node, node.body)
        [run] = self.statements("run_while(TEST, BODY)", node, TEST=test.name, BODY=body.name)
        run.value.keywords = self._loop_keywords(node)
        return [test, body, run]

    def visit_With(self, node: Node) -> list[Node]:
        [item], keywords = node.items, self._branch_keywords(node)
        body = self._define_taking(item.optional_vars, "with_body", node, node.body)
        [run] = self.statements("run_with(MANAGER, BODY)", node, MANAGER=item.context_expr, BODY=body.name)
        run.value.keywords = keywords
        return [body, run]

    def visit_Try(self, node: Node) -> list[Node]:
        keywords = self._branch_keywords(node)
        body = self._define("try_body", node, node.body)
        if node.finalbody:
            final = self._define("final_body", node, node.finalbody)
            [run] = self.statements("run_finally(BODY, FINAL)", node, BODY=body.name, FINAL=final.name)
            run.value.keywords = keywords
            if jumped := self.function.jumped.get(node):
                keywords.append(gast.keyword("jumped", self.expression("lambda: FLAG", node, FLAG=jumped)))
            return [body, final, run]
        orelse = self._define("else_branch", node, node.orelse)
        definitions, clauses = [body, orelse], []
        for number, handler in enumerate(node.handlers):
            definition = self._define_taking(handler.name, f"handler_{number}", handler, handler.body)
            parts = {"KINDS": handler.type or self.names.helpers["BaseException"], "HANDLER": definition.name}
            definitions.append(definition)
            clauses.append(self.expression("(lambda: KINDS, HANDLER)", handler, **parts))
        parts = {"BODY": body.name, "ELSE": orelse.name, "CLAUSES": clauses}
        [run] = self.statements("run_try(BODY, ELSE, CLAUSES)", node, **parts)
        run.value.keywords = keywords
        return [*definitions, run]

    def _yields(self, nodes: list[Node]) -> bool:
        return self.function.is_generator and suspends(nodes)

    def _keep_loop(self, loop: Node, test: list[Node], like: Node = None) -> list[Node]:
        stop = self.function.stops.get(like or loop)
        leave = self.statements("if decided(STOP): break", loop, STOP=stop) if stop else []
        loop.body = test + self.block(loop.body) + leave
        return [loop]

    def _announce(self, statement: Node) -> list[Node]:
        """`statement`, after a call of a helper for each variable of another scope that it binds."""
        calls = []
        bound = bound_names([statement]) if self.function.globals or self.function.nonlocals else set()
        for name in sorted(bound & self.function.globals):
            calls += self.statements("rebind_global(NAME)", statement, NAME=constant(name))
        for name in sorted(bound & self.function.nonlocals):
            calls += self.statements("rebind_nonlocal(lambda: NAME)", statement, NAME=name)
        return [*calls, statement]

    def _declare(self, bound: set[str]) -> list[Node]:
        globals_ = self.function.globals
        nonlocals = (bound - globals_) | self.function.nonlocals
        kinds = ((gast.Global, globals_), (gast.Nonlocal, nonlocals))
        return [kind(sorted(names)) for kind, names in kinds if names]

    def _define_taking(self, target: Node | None, stem: str, at: Node, block: list[Node]) -> Node:
        """A function that assigns its argument to `target`, and runs `block`."""
        item = self.names.shared("item")
        bind = self.statements("TARGET = ITEM", target, TARGET=target, ITEM=item) if target else []
        definition = self._define(stem, at, bind + block)
        definition.args.args = [gast.Name(item, gast.Param(), None, None)]
        return definition

    def _define(self, stem: str, at: Node, block: list[Node]) -> Node:
        body = self._declare(bound_names(block)) + self.block(block)
        [definition] = self.statements("def NAME(): BODY", at, NAME=self.names.shared(stem), BODY=body)
        return definition

    def _branch_keywords(self, node: Node) -> list[Node]:
        may_return = self.returns and self.liveness.assigned(node).issuperset(self.returns)
        return self._keywords(node, returns=self.returns if may_return else None)

    def _loop_keywords(self, node: Node) -> list[Node]:
        stop = self.function.stops.get(node)
        return self._keywords(node, stop=stop, internal=tuple(sorted(self.liveness.internal(node) - {stop})))

    def _keywords(self, node: Node, **others: object) -> list[Node]:
        assigned, live = self.liveness.assigned(node), self.liveness.live(node)
        values = {"assigned": tuple(sorted(assigned)), "live": tuple(sorted(live)), **others}
        return [gast.keyword(name, constant(value)) for name, value in values.items() if value]
