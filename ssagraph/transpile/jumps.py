"""`break`, `continue` and `return` become flags, and what they would skip runs only if those are unset."""

from itertools import pairwise
from typing import NamedTuple

import gast

from ssagraph.transpile.converter import Converter, Function
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import constant

GUARD = "if FLAG: pass\nelse: BLOCK"
# The assignment tells the tracer that this path has jumped, and needs none of the block's variables.
KNOWING_GUARD = "if FLAG: FLAG = True\nelse: BLOCK"
# What follows a jump is nested in its `else`, but for no more than this many jumps in a row.
MOST_NESTED = 12


class LoopExits(Converter):
    """Gives a stop flag to each loop that can end early, and moves its `else` after it."""

    def block(self, statements: list[Node]) -> list[Node]:
        # Dead code goes, or a `break` in it would earn its loop a flag that nothing sets.
        reachable = []
        for statement in super().block(statements):
            reachable.append(statement)
            if not _falls_through([statement]):
                break
        return reachable

    def visit_For(self, node: Node) -> list[Node]:
        node.body = self.block(node.body)
        orelse, node.orelse = self.block(node.orelse), []
        jumps = jumps_from(node.body)
        if not jumps & {gast.Break, gast.Return}:
            return [node, *orelse]
        stop = self.function.stops[node] = self.function.new_local("broke")
        if orelse and gast.Break in jumps:  # A return skips it as it skips any other statement.
            orelse = self.statements(GUARD, node, FLAG=stop, BLOCK=orelse)
        return [*self.statements("STOP = False", node, STOP=stop), node, *orelse]

    visit_While = visit_For


class LoopFlags(NamedTuple):
    stop: str | None  # Ends the loop.
    skip: str | None  # Ends the iteration. It is `stop` itself unless the loop has a `continue`.


class Jumps(Converter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.loops: list[LoopFlags] = []  # Those around the current statement, outermost first.
        self.returned = self.result = ""

    def run(self) -> None:
        node = self.function.node
        last = node.body[-1]
        ending = [last] if isinstance(last, gast.Return) else []
        before = node.body[:-1] if ending else node.body
        if gast.Return not in jumps_from(before):
            node.body = self.block(before) + ending
            return
        self.returned, self.result = self.function.new_local("returned"), self.function.new_local("result")
        self.function.returns = self.returned, self.result
        node.body = [
            *self.statements("RESULT = UNSET", node, RESULT=self.result),
            *self._set([self.returned], False, node),
            *self.block(before + (ending or self.statements("return", last))),
            *self.statements("return RESULT", last, RESULT=self.result),
        ]

    def block(self, statements: list[Node]) -> list[Node]:
        jumping = [position for position, statement in enumerate(statements) if jumps_from([statement])]
        if not jumping:
            return super().block(statements)
        if len(jumping) > MOST_NESTED:
            return self._in_parts(statements, jumping[MOST_NESTED::MOST_NESTED])
        before, (first, *after) = statements[: jumping[0]], statements[jumping[0] :]
        return super().block(before) + self._jump_over(first, after)

    def _in_parts(self, statements: list[Node], cuts: list[int]) -> list[Node]:
        """Convert a block as parts that follow one another, each skipped after a jump."""
        flag = self.loops[-1].skip if self.loops else self.returned
        converted = self.block(statements[: cuts[0]])
        for start, end in pairwise([*cuts, len(statements)]):
            part = self.block(statements[start:end])
            converted += self.statements(KNOWING_GUARD, statements[start], FLAG=flag, BLOCK=part)
        return converted

    def _jump_over(self, statement: Node, rest: list[Node]) -> list[Node]:
        """Convert a statement that may jump, and the `rest` of its block."""
        if not rest or not _falls_through([statement]):
            return super().block([statement])
        # A branch is better than a flag: it shows which variables the rest can rely on.
        if isinstance(statement, gast.If):
            for jumping, other in (statement.body, statement.orelse), (statement.orelse, statement.body):
                if not _falls_through(jumping):
                    other += rest
                    return super().block([statement])
        flag = self.loops[-1].skip if self.loops else self.returned
        converted = super().block([statement])
        return converted + self.statements(GUARD, statement, FLAG=flag, BLOCK=self.block(rest))

    def visit_For(self, node: Node) -> Node:
        stop = self.function.stops.get(node)
        skip = self.function.new_local("skipped") if gast.Continue in jumps_from(node.body) else None
        self.loops.append(LoopFlags(stop, skip or stop))
        node.body = self._set([skip], False, node) + self.block(node.body)
        self.loops.pop()
        return node

    visit_While = visit_For

    def visit_Try(self, node: Node) -> Node:
        if jumps_from(node.finalbody):
            return self._jump_from_finally(node)
        if not jumps_from(node.body):
            return super().visit_Try(node)
        skip = self.loops[-1].skip if self.loops else self.returned
        super().visit_Try(node)
        if node.orelse:
            node.orelse = self.statements(GUARD, node, FLAG=skip, BLOCK=node.orelse)
        for handler in node.handlers:
            # An exception cancels a jump that is under way.
            handler.body = self._set(self._flags(), False, handler) + handler.body
        return node

    def _jump_from_finally(self, node: Node) -> Node:
        """A jump that is under way waits, and gives way to one out of the `finally`."""
        flags = list(filter(None, dict.fromkeys(self._flags())))
        pairs = [{"FLAG": flag, "SAVED": self.function.new_local("pending")} for flag in flags]
        save = [
            part for pair in pairs for part in self.statements("SAVED = FLAG\nFLAG = False", node, **pair)
        ]
        restore = [part for pair in pairs for part in self.statements("FLAG = SAVED", node, **pair)]
        jumped = self.function.jumped[node] = self.function.new_local("jumped")
        skip = self.loops[-1].skip if self.loops else self.returned
        node.body = self.block(node.body)
        node.finalbody = [
            *save,
            *self.block(node.finalbody),
            *self.statements("JUMPED = FLAG", node, JUMPED=jumped, FLAG=skip),
            *self.statements(GUARD, node, FLAG=skip, BLOCK=restore),
        ]
        return node

    def visit_Continue(self, node: Node) -> list[Node]:
        return self._set([self.loops[-1].skip], True, node)

    def visit_Break(self, node: Node) -> list[Node]:
        return self._set(list(self.loops[-1]), True, node)

    def visit_Return(self, node: Node) -> list[Node]:
        result = self.statements(
            "RESULT = VALUE", node, RESULT=self.result, VALUE=node.value or constant(None)
        )
        return result + self._set(self._flags(), True, node)

    def _flags(self) -> list[str | None]:
        return [self.returned, *(flag for loop in self.loops for flag in loop)]

    def _set(self, flags: list[str | None], value: bool, at: Node) -> list[Node]:
        distinct = filter(None, dict.fromkeys(flags))
        return [part for flag in distinct for part in self.statements(f"FLAG = {value}", at, FLAG=flag)]


def jumps_from(block: list[Node]) -> set[type]:
    """The kinds of jump that may leave `block`."""
    kinds = set()
    for statement in block:
        match statement:
            case gast.Break() | gast.Continue() | gast.Return():
                kinds.add(type(statement))
            case gast.If():
                kinds |= jumps_from(statement.body + statement.orelse)
            case gast.For() | gast.While():
                kinds |= jumps_from(statement.body) & {gast.Return} | jumps_from(statement.orelse)
            case gast.With() | gast.ExceptHandler() | gast.match_case():
                kinds |= jumps_from(statement.body)
            case gast.Match():
                kinds |= jumps_from(statement.cases)
            case gast.Try():
                kinds |= jumps_from(
                    statement.body + statement.handlers + statement.orelse + statement.finalbody
                )
    return kinds


def _falls_through(block: list[Node]) -> bool:
    """Whether control may reach the end of `block`."""
    for statement in block:
        match statement:
            case gast.Break() | gast.Continue() | gast.Return() | gast.Raise():
                return False
            case gast.If() if not (_falls_through(statement.body) or _falls_through(statement.orelse)):
                return False
            case gast.Try() if not _falls_through(statement.finalbody):
                return False
            case gast.Try() if not _falls_through(statement.body + statement.orelse) and not any(
                _falls_through(handler.body) for handler in statement.handlers
            ):
                return False
            case gast.While(test=gast.Constant(value=test)) if test and gast.Break not in jumps_from(
                statement.body
            ):
                return False
    return True
