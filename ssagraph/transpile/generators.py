"""A generator function gets a second form, which hands each item to a function instead of yielding it.

    def walk(x):        def walk(x):
        yield x             def pull(x):
                                yield x
                            def push(x, emit):
                                if emit(x): return
                            return generator_of(pull, push, x)

`push` has plain branches and loops, so data may decide them. A `for` statement uses it where it can.
"""

import copy

import gast

from ssagraph.transpile.converter import Converter, Function
from ssagraph.transpile.names import Names
from ssagraph.transpile.scopes import Node, parameters, suspends, walk
from ssagraph.transpile.templates import Templates, constant


def add_pushing_form(definition: Node, names: Names) -> Node | None:
    """Rewrite `definition` in place if it can have both forms. Returns the one that still yields."""
    nodes = list(walk(definition.body))
    yields = {node for node in nodes if isinstance(node, gast.Yield | gast.YieldFrom)}
    statements = {node.value for node in nodes if isinstance(node, gast.Expr)}
    is_watched = suspends(node for node in nodes if isinstance(node, gast.Try | gast.With))
    if not yields or not yields <= statements:
        return None
    templates, emit = Templates(names), names.new("emit")
    given = list(dict.fromkeys(p.id for p in definition.args.posonlyargs + parameters(definition)))

    def define(stem: str, body: list[Node], *more: str) -> Node:
        [form] = templates.statements("def NAME(): BODY", definition, NAME=names.new(stem), BODY=body)
        form.args.args = [gast.Name(name, gast.Param(), None, None) for name in (*given, *more)]
        return form

    pull, push = define("pull", definition.body), define("push", copy.deepcopy(definition.body), emit)
    _Emitting(Function(push, names), emit).run()
    arguments = [
        templates.expression("NAME", definition, NAME=name) for name in (pull.name, push.name, *given)
    ]
    helper = "catching_generator_of" if is_watched else "generator_of"
    start = templates.statements(f"return {helper}(ARGUMENTS)", definition, ARGUMENTS=arguments)
    definition.body = [pull, push, *start]
    return pull


class _Emitting(Converter):
    def __init__(self, function: Function, emit: str) -> None:
        super().__init__(function)
        self._emit = emit

    def visit_Expr(self, node: Node) -> Node:
        if isinstance(node.value, gast.Yield):
            item = node.value.value or constant(None)
            return self.statements("if EMIT(ITEM): return", node, EMIT=self._emit, ITEM=item)
        if isinstance(node.value, gast.YieldFrom):
            parts = {"EMIT": self._emit, "ITEM": self.names.new("yielded"), "SOURCE": node.value.value}
            return self.statements("for ITEM in SOURCE:\n if EMIT(ITEM): return", node, **parts)
        return node
