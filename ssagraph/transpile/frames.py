"""The builtins that look at their caller's frame, which is no longer the user's, are given its variables.

locals()      variables(a=lambda: a, b=lambda: b)
eval(text)    eval(text, None, variables(a=lambda: a, b=lambda: b)), and so for exec
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import COMPREHENSIONS, Node, parameters, read_names, walk
from ssagraph.transpile.templates import constant
from ssagraph.transpile.unsupported import refuse


class Frames(Converter):
    def run(self) -> None:
        self._is_nested = self.function.is_generator
        super().run()

    def visit(self, node: Node) -> Node:
        outer = self._is_nested
        self._is_nested |= isinstance(node, (gast.Lambda, gast.ClassDef, *COMPREHENSIONS))
        converted = super().visit(node)
        self._is_nested = outer
        return converted

    def visit_Call(self, node: Node) -> Node:
        self.generic_visit(node)
        lists = self.names.calls_builtin(node, "dir", "locals", "vars") and not node.args
        has_text_alone = len(node.args) == 1 and not node.keywords
        evaluates = has_text_alone and self.names.calls_builtin(node, "eval", "exec")
        if not (lists or evaluates):
            return node
        if self._is_nested:
            what = f"{node.func.id}() in a lambda, a comprehension, a generator or a class"
            return refuse(self, node, what, "Use the variables by their names.")
        variables = self._variables(node)
        if evaluates:
            node.args += [constant(None), variables]
        elif node.func.id == "dir":
            return self.expression("call(sorted, VARIABLES)", node, VARIABLES=variables)
        return node if evaluates else variables

    def _variables(self, at: Node) -> Node:
        """In Python's order: the parameters, the other variables, and those of enclosing functions."""
        definition = self.function.node
        mentioned = [node.id for node in walk(definition.body) if isinstance(node, gast.Name)]
        free = sorted(
            self.function.enclosing & read_names(definition.body) - self.function.globals - {"__class__"}
        )
        own = [name for name in (*mentioned, *sorted(self.function.locals)) if name in self.function.locals]
        names = dict.fromkeys([*(parameter.id for parameter in parameters(definition)), *own, *free])
        call = self.expression("variables()", at)
        call.keywords = [
            gast.copy_location(gast.keyword(name, self.expression("lambda: NAME", at, NAME=name)), at)
            for name in names
        ]
        return call
