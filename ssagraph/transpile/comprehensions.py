"""Comprehensions and generator expressions become clauses, which a helper may run as a loop.

    [e for x in xs if c]       collect(each(xs, lambda x: only_if(c, lambda: (e,))))
    sum(e for x in xs)         sum(generator(each(xs, lambda x: (e,)), sum))

The variables of all comprehensions get names of their own. Python 3.12 and 3.13 inline comprehensions,
and can then confuse such a variable with a closure variable of the same name.
"""

import copy

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node, bound_names, captured_names, local_names, split, whole_tree

# What a function that reduces its first argument is called, and how many positional arguments it then takes.
REDUCERS = {"all": 1, "any": 1, "max": 1, "min": 1, "next": 2, "prod": 1, "sum": 2}
REDUCERS |= {"Counter": 1, "dict": 1, "list": 1, "set": 1, "sorted": 1}
_HELPERS = {
    gast.ListComp: "collect",
    gast.GeneratorExp: "generator",
    gast.SetComp: "set_of",
    gast.DictComp: "dict_of",
}


class Comprehensions(Converter):
    def visit_Call(self, node: Node) -> Node:
        if not _may_reduce(node):
            return self.generic_visit(node)
        first, *others = node.args
        node.args = [self.visit_ListComp(first, copy.deepcopy(node.func)), *map(self.visit, others)]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit_ListComp(self, node: Node, *consumer: Node) -> Node:
        needs_scope = self._needs_its_scope(node)
        self._separate(node)
        if needs_scope:
            return node
        if isinstance(node, gast.DictComp):
            clauses = self.expression("((KEY, VALUE),)", node.key, KEY=node.key, VALUE=node.value)
        else:
            clauses = self.expression("(ELEMENT,)", node.elt, ELEMENT=node.elt)
        for generator in reversed(node.generators):
            for test in reversed(generator.ifs):
                clauses = self.expression("only_if(TEST, lambda: REST)", test, TEST=test, REST=clauses)
            clauses = self._each(generator, clauses, node)
        return self.expression(f"{_HELPERS[type(node)]}(ARGUMENTS)", node, ARGUMENTS=[clauses, *consumer])

    visit_GeneratorExp = visit_SetComp = visit_DictComp = visit_ListComp

    def _each(self, generator: Node, rest: Node, at: Node) -> Node:
        target, parts = generator.target, {"ITERABLE": generator.iter, "REST": rest}
        if isinstance(target, gast.Name):
            return self.expression("each(ITERABLE, lambda X: REST)", at, X=target.id, **parts)
        snippet = "each(ITERABLE, lambda X: [REST for TARGET in (X,)][0])"
        return self.expression(snippet, at, X=self.names.new("items"), TARGET=target, **parts)

    def _needs_its_scope(self, node: Node) -> bool:
        """Whether it would matter that each item has variables of its own, in a lambda."""
        captured = captured_names(split(node).inner, self.function.consumed) & local_names(node)
        uses_frame = any(self.names.calls_builtin(part, "super") for part in whole_tree(node))
        return bool(captured or bound_names([node]) or uses_frame)

    def _separate(self, node: Node) -> Node:
        self.generic_visit(node)
        scope = [generator.target for generator in node.generators] + split(node).inner
        for name in sorted(local_names(node)):
            _rename(scope, name, self.names.new(name))
        return node


def _may_reduce(call: Node) -> bool:
    """Whether `call` looks like a reduction of a comprehension. The helper sees what is really called."""
    match call:
        case gast.Call(
            func=gast.Name(id=name) | gast.Attribute(value=gast.Name(), attr=name),
            args=[gast.ListComp() | gast.GeneratorExp(), *others],
        ) if len(others) < REDUCERS.get(name, 0):
            # The other arguments will be evaluated before the items of a list.
            arguments = [*others, *(keyword.value for keyword in call.keywords)]
            is_inert = all(isinstance(x, gast.Name | gast.Constant | gast.Lambda) for x in arguments)
            return is_inert or isinstance(call.args[0], gast.GeneratorExp)
    return False


def _rename(nodes: list[Node], old: str, new: str) -> None:
    for node in nodes:
        if isinstance(node, gast.Name) and node.id == old:
            node.id = new
        outer, inner = split(node)
        _rename(outer if old in local_names(node) else outer + inner, old, new)
