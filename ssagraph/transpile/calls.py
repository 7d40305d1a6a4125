"""`f(a, k=b)` becomes `call(f, a, k=b)`, and decorators are applied through `call` too."""

import gast

from ssagraph.transpile.converter import Converter, Function
from ssagraph.transpile.scopes import Node
from ssagraph.transpile.templates import at_attribute_name


class Calls(Converter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.signature = function.node.args  # That of the innermost def or lambda.

    def visit_Call(self, node: Node) -> Node:
        if isinstance(node.func, gast.Name) and node.func.id in self.names.helpers.values():
            return self.generic_visit(node)
        if self.names.calls_builtin(node, "super") and not node.args and not node.keywords:
            # `super()` finds its arguments in the calling frame, which would be the helper's.
            positional = self.signature.posonlyargs + self.signature.args
            if positional and "__class__" in self.names.free:
                snippet = "call(SUPER, CLASS, SELF)"
                return self.expression(
                    snippet, node, SUPER=node.func, CLASS="__class__", SELF=positional[0].id
                )
        at = at_attribute_name(node, node.func) if isinstance(node.func, gast.Attribute) else node
        self.generic_visit(node)
        call = self.expression("call(CALLEE, ARGUMENTS)", at, CALLEE=node.func, ARGUMENTS=node.args)
        call.keywords = node.keywords
        return call

    def visit_Lambda(self, node: Node) -> Node:
        self.visit(node.args)
        outer, self.signature = self.signature, node.args
        node.body = self.visit(node.body)
        self.signature = outer
        return node

    def visit_FunctionDef(self, node: Node) -> Node:
        return self._decorated(super().visit_FunctionDef(node))

    def visit_ClassDef(self, node: Node) -> Node:
        return self._decorated(super().visit_ClassDef(node))

    def _decorated(self, node: Node) -> Node:
        # Still a decorator, so that it is evaluated before the defaults and the name is bound only once.
        snippet = "(lambda D: lambda F: call(D, F))(DECORATOR)"
        shared = {"D": self.names.shared("decorator"), "F": self.names.shared("function")}
        node.decorator_list = [
            self.expression(snippet, decorator, DECORATOR=decorator, **shared)
            for decorator in node.decorator_list
        ]
        return node
