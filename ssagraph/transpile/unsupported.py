"""Replaces what no converter handles by `unsupported(what, way_out)`, which raises when reached.

To support a construct, take it out of here and add its converter to `rewrite.py`. If it holds blocks,
`jumps.py` and `liveness.py` must also learn how control passes through them.
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import COMPREHENSIONS, Node, bound_names, split, walk
from ssagraph.transpile.templates import Templates, constant

STATEMENTS = {
    gast.Try: ("a try statement", "Test for the condition with if, or catch the error in the caller."),
    gast.TryStar: ("a try statement", "Catch the errors in the caller."),
    gast.With: ("a with statement", "Put it around the call of the compiled function."),
    gast.Match: ("a match statement", "Use if and elif."),
    gast.Delete: ("a del statement", "Remove it, or build the container without that item."),
    gast.ClassDef: ("a class definition", "Define the class outside the compiled function."),
    gast.TypeAlias: ("a type statement", "Define the alias outside the compiled function."),
    gast.ImportFrom: ("a from-import", "Move it to the top of the module."),
    gast.AsyncFunctionDef: ("an async function", "Use a plain function."),
}

# These change the meaning of the whole function, so it is refused on entry.
FUNCTION_WIDE = {
    gast.Global: ("a global statement", "Pass the value in and return the new one."),
    gast.Nonlocal: ("a nonlocal statement", "Pass the value in and return the new one."),
    gast.Yield: ("a generator function", "Return a list."),
    gast.YieldFrom: ("a generator function", "Return a list."),
}


def refuse(templates: Templates, at: Node, what: str, way_out: str) -> Node:
    """The expression that stands in for unsupported code."""
    snippet = "unsupported(WHAT, WAY_OUT)"
    return templates.expression(snippet, at, WHAT=constant(what), WAY_OUT=constant(way_out))


class Unsupported(Converter):
    def run(self) -> None:
        if refusal := self._on_entry(self.function.node):
            self.function.node.body = [_statement(refusal)]
        else:
            super().run()

    def visit(self, node: Node) -> Node:
        if type(node) in STATEMENTS:
            return _statement(refuse(self, node, *STATEMENTS[type(node)]))
        if isinstance(node, COMPREHENSIONS) and (reason := self._against_comprehension(node)):
            return refuse(self, node, *reason)
        return super().visit(node)

    def visit_Lambda(self, node: Node) -> Node:
        node.body = self._on_entry(node) or node.body
        return self.generic_visit(node)

    def visit_Call(self, node: Node) -> Node:
        # These look at their caller's frame, which is no longer the user's.
        lists = self.names.calls_builtin(node, "dir", "globals", "locals", "vars") and not node.args
        evaluates = self.names.calls_builtin(node, "eval", "exec") and len(node.args) < 2
        if lists or evaluates:
            return refuse(self, node, f"a call of {node.func.id}()", "Use the variables by their names.")
        return self.generic_visit(node)

    def _on_entry(self, function: Node) -> Node | None:
        for node in walk(split(function).inner):
            if type(node) in FUNCTION_WIDE:
                return refuse(self, node, *FUNCTION_WIDE[type(node)])
        return None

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


def _statement(expression: Node) -> Node:
    return gast.copy_location(gast.Expr(expression), expression)
