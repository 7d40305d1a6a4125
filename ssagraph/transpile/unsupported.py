"""Replaces what no converter handles by `unsupported(what, way_out)`, which raises when reached.

To support a construct, take it out of here and add its converter to `rewrite.py`. If it holds blocks,
`jumps.py` and `liveness.py` must also learn how control passes through them.
"""

import gast

from ssagraph.transpile.classes import is_simple
from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import COMPREHENSIONS, Node, bound_names, suspends, walk
from ssagraph.transpile.templates import Templates, constant

STATEMENTS = {
    gast.TryStar: ("an except* clause", "Catch the errors in the caller."),
    gast.TypeAlias: ("a type statement", "Define the alias outside the compiled function."),
    gast.AsyncFunctionDef: ("an async function", "Use a plain function."),
}


def refuse(templates: Templates, at: Node, what: str, way_out: str) -> Node:
    """The expression that stands in for unsupported code."""
    templates.names.refused.append((at, what, way_out))
    snippet = "unsupported(WHAT, WAY_OUT)"
    return templates.expression(snippet, at, WHAT=constant(what), WAY_OUT=constant(way_out))


class Unsupported(Converter):
    def visit(self, node: Node) -> Node:
        if reason := STATEMENTS.get(type(node)) or _against_statement(node):
            refusal = refuse(self, node, *reason)
            if isinstance(node, gast.Try | gast.With):
                self.names.refused.pop()  # Most uses take the generator's other form, so it is not listed.
            return _statement(refusal)
        if isinstance(node, COMPREHENSIONS) and (reason := self._against_comprehension(node)):
            return refuse(self, node, *reason)
        return super().visit(node)

    def visit_Lambda(self, node: Node) -> Node:
        if suspends([node.body]):
            node.body = refuse(self, node.body, "a lambda that yields", "Use a def.")
        return self.generic_visit(node)

    def _against_comprehension(self, node: Node) -> tuple[str, str] | None:
        targets = walk(generator.target for generator in node.generators)
        if any(isinstance(target, gast.Subscript | gast.Attribute) for target in targets):
            return "an item or attribute as the variable of a comprehension", "Use a for statement."
        awaits = any(isinstance(part, gast.Await) for part in walk([node]))
        if awaits or any(generator.is_async for generator in node.generators):
            return "an async comprehension", "Use a plain comprehension."
        # It would assign wherever the generator is advanced, unseen by the branch or loop there.
        if isinstance(node, gast.GeneratorExp) and node not in self.function.consumed and bound_names([node]):
            return "a := in a generator expression that may run later", "Use a list comprehension."
        return None


def _against_statement(node: Node) -> tuple[str, str] | None:
    match node:
        case gast.Try() | gast.With() if suspends([node]):
            return "taking items one by one from a yield inside a try or a with", "Make a list of them first."
        case gast.ClassDef() if not is_simple(node):
            return "a class whose body does more than bind names", "Define it outside the compiled function."
    return None


def _statement(expression: Node) -> Node:
    return gast.copy_location(gast.Expr(expression), expression)
