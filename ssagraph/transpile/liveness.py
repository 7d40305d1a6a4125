"""Backward dataflow over a function without jumps: which variables each `if` and loop must hand on."""

import functools

import gast

from ssagraph.transpile.converter import Function
from ssagraph.transpile.scopes import Node, bound_names, read_names


class Liveness:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._live: dict[
            Node, set[str]
        ] = {}  # After each `if`, `try` and `with`, and at the head of each loop.
        self._after_loop: dict[Node, set[str]] = {}
        self._on_error: set[str] = set()  # What is live wherever an exception may lead.
        # A statement in a loop is visited many times, but need only be searched once.
        self._reads = functools.cache(lambda node: read_names([node]))
        # A walrus in a comprehension may never run, so it does not end the life of the old value.
        self._kills = functools.cache(lambda node: bound_names([node], comprehensions=False))
        self.assigned = functools.cache(self._assigned)
        self._block(function.node.body, set())

    def live(self, node: Node) -> set[str]:
        """The variables that an `if` or a loop assigns, and whose values may be read later."""
        return self.assigned(node) & (self._live[node] | self._function.captured)

    def internal(self, loop: Node) -> set[str]:
        """The live variables of a loop that nothing reads once it has ended."""
        return self.live(loop) - self._after_loop[loop] - self._function.captured

    def _assigned(self, node: Node) -> set[str]:
        """The locals bound by the parts of an `if` or a loop that will become functions."""
        if isinstance(node, gast.If):
            return bound_names(node.body + node.orelse) & self._function.locals
        if isinstance(node, gast.With):
            return (
                bound_names([*filter(None, [node.items[0].optional_vars]), *node.body])
                & self._function.locals
            )
        if isinstance(node, gast.Try):
            return bound_names([node]) & self._function.locals
        head = node.target if isinstance(node, gast.For) else node.test
        return bound_names([head, *node.body]) & self._function.locals | self._stop(node)

    def _block(self, statements: list[Node], live: set[str]) -> set[str]:
        """The variables that are live before `statements`, given those that are `live` after them."""
        for statement in reversed(statements):
            live = live | self._on_error
            match statement:
                case gast.If():
                    live = self._step(statement.test, self._branches(statement, live))
                case gast.For():
                    self._after_loop[statement] = live
                    live = self._step(statement.iter, self._loop(statement, [statement.target], live))
                case gast.While():
                    self._after_loop[statement] = live
                    # What a walrus in the test binds passes to the body, so it counts as carried.
                    live = self._loop(statement, [], live | self._reads(statement.test))
                case gast.With():
                    # The manager may swallow an exception.
                    [item], live = statement.items, self._joined(statement, live)
                    live = self._step(item, self._protected(statement.body, live, live))
                case gast.Try():
                    live = self._try(statement, live)
                case gast.Raise():
                    live = self._reads(statement)
                case _:
                    live = self._step(statement, live)
        return live | self._on_error

    def _try(self, node: Node, live: set[str]) -> set[str]:
        live = self._joined(node, live)
        if node.finalbody:
            live = self._block(node.finalbody, live)
            return self._protected(node.body, live, live)
        on_error: set[str] = set()
        for handler in node.handlers:
            head = [part for part in (handler.type, handler.name) if part]
            on_error |= self._block(head + handler.body, live)
        return self._protected(node.body, self._block(node.orelse, live), on_error)

    def _protected(self, body: list[Node], live: set[str], on_error: set[str]) -> set[str]:
        outer, self._on_error = self._on_error, self._on_error | on_error
        live = self._block(body, live)
        self._on_error = outer
        return live

    def _step(self, node: Node, live: set[str]) -> set[str]:
        return (live - self._kills(node)) | self._reads(node)

    def _branches(self, node: Node, live: set[str]) -> set[str]:
        live = self._joined(node, live)
        return self._block(node.body, live) | self._block(node.orelse, live)

    def _joined(self, node: Node, live: set[str]) -> set[str]:
        """Note what is live where the paths through an `if` or a `try` meet."""
        self._live[node] = live
        if self._function.returns:
            # `returned` tells `run_if` on which path the other variables have no meaning.
            returned, result = self._function.returns
            if returned in self.assigned(node) and self.live(node) - {result}:
                live = self._live[node] = live | {returned}
        return live

    def _loop(self, node: Node, targets: list[Node], live: set[str]) -> set[str]:
        # Resuming from the last visit keeps the cost of nested loops from multiplying.
        head = self._live.get(node, set()) | live | self._stop(node)
        while not (entry := self._block(targets + node.body, head)) <= head:
            head = head | entry
        self._live[node] = head
        return head

    def _stop(self, loop: Node) -> set[str]:
        return {self._function.stops[loop]} if loop in self._function.stops else set()
