"""`match` becomes a chain of `if`, in which each pattern is a test and some assignments.

match p:              subject = p
    case (0, y):      if is_sequence(subject, 2, False) and subject[0] == 0:
        ...               y = subject[1]
                          ...
"""

import copy
from typing import NamedTuple

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import constant


class Lowered(NamedTuple):
    tests: list[Node]
    captures: dict[str, Node]


class Matches(Converter):
    def visit_Match(self, node: Node) -> list[Node]:
        name = self.function.new_local("subject")
        subject = self.expression("NAME", node, NAME=name)
        chain: list[Node] = []
        for case in reversed(node.cases):
            chain = self._case(case, subject, chain)
        return self.statements("NAME = VALUE", node, NAME=name, VALUE=node.subject) + chain

    def _case(self, case: Node, subject: Node, otherwise: list[Node]) -> list[Node]:
        at, body = case.pattern, self.block(case.body)
        tests, captures = self._lower(at, subject)
        binding = [
            statement
            for name, value in captures.items()
            for statement in self.statements("NAME = VALUE", at, NAME=name, VALUE=value)
        ]
        if not case.guard:
            return self._if(tests, binding + body, otherwise, at)
        if not tests or not binding:
            return binding + self._if([*tests, case.guard], body, otherwise, at)
        # The guard sees the captures, which stay bound even if it fails.
        name = self.function.new_local("matched")
        return [
            *self.statements("NAME = True if TEST else False", at, NAME=name, TEST=_all(tests, at)),
            *self._if([self.expression("NAME", at, NAME=name)], binding, [], at),
            *self._if([self.expression("NAME", at, NAME=name), case.guard], body, otherwise, at),
        ]

    def _if(self, tests: list[Node], body: list[Node], otherwise: list[Node], at: Node) -> list[Node]:
        return [gast.copy_location(gast.If(_all(tests, at), body, otherwise), at)] if tests else body

    def _lower(self, pattern: Node, subject: Node) -> Lowered:
        def of(snippet: str, **parts: Node) -> Node:
            # Later converters change nodes in place, so none may be shared.
            return self.expression(snippet, pattern, **copy.deepcopy({"S": subject, **parts}))

        tests: list[Node] = []
        captures: dict[str, Node] = {}
        parts: list[tuple[Node, Node]] = []
        match pattern:
            case gast.MatchValue():
                tests = [of("S == VALUE", VALUE=pattern.value)]
            case gast.MatchSingleton():
                tests = [of("S is VALUE", VALUE=constant(pattern.value))]
            case gast.MatchAs() | gast.MatchStar():
                parts = [(pattern.pattern, subject)] if getattr(pattern, "pattern", None) else []
                captures = {pattern.name: of("S")} if pattern.name else {}
            case gast.MatchOr():
                return self._either([self._lower(option, subject) for option in pattern.patterns], pattern)
            case gast.MatchSequence():
                count = len(pattern.patterns)
                stars = [k for k, item in enumerate(pattern.patterns) if isinstance(item, gast.MatchStar)]
                tests = [of(f"is_sequence(S, {count - len(stars)}, {bool(stars)})")]
                for k, item in enumerate(pattern.patterns):
                    index = k - count if stars and k > stars[0] else k
                    snippet = f"[*S[{k}:{k + 1 - count or ''}]]" if k in stars else f"S[{index}]"
                    parts.append((item, of(snippet)))
            case gast.MatchMapping():
                tests = [of("has_keys(S, KEYS)", KEYS=pattern.keys)]
                values = [of("S[KEY]", KEY=key) for key in pattern.keys]
                parts = list(zip(pattern.patterns, values, strict=True))
                if pattern.rest:
                    captures = {pattern.rest: of("without_keys(S, KEYS)", KEYS=pattern.keys)}
            case gast.MatchClass():
                keys = [constant(key) for key in (*range(len(pattern.patterns)), *pattern.kwd_attrs)]
                tests = [of("has_fields(S, CLASS, KEYS)", CLASS=pattern.cls, KEYS=keys)]
                values = [of("field(S, CLASS, KEY)", CLASS=pattern.cls, KEY=key) for key in keys]
                parts = list(zip(pattern.patterns + pattern.kwd_patterns, values, strict=True))
        for part in parts:
            inner = self._lower(*part)
            tests, captures = tests + inner.tests, captures | inner.captures
        return Lowered(tests, captures)

    def _either(self, options: list[Lowered], at: Node) -> Lowered:
        captures = options[-1].captures
        for option in reversed(options[:-1]):
            captures = {
                name: gast.copy_location(
                    gast.IfExp(_all(copy.deepcopy(option.tests), at), option.captures[name], later), at
                )
                for name, later in captures.items()
            }
        test = gast.BoolOp(gast.Or(), [_all(option.tests, at) for option in options])
        return Lowered([gast.copy_location(test, at)], captures)


def _all(tests: list[Node], at: Node) -> Node:
    if len(tests) == 1:
        return tests[0]
    return gast.copy_location(gast.BoolOp(gast.And(), tests) if tests else constant(True), at)
