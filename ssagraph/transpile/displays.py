"""`[a, b]` becomes `fresh([a, b])`, so that a tracer knows which containers the function made.

A sum, a product or a slice may make a list too. Most are arithmetic, so only the likely ones are marked:

[0] * n              combine('mul', fresh([0]), n)
row[:]               getitem(row, slice(None, None, None))
b = a[1:]; b.pop()   b = getitem(a, slice(1, None, None))
f(a, *rest)          spread(f, a, rest)
[a, *b]              spliced((a,), b)
a, *b = c            a, b = starred(c, 1, 0)
"""

import gast

from ssagraph.support import forks
from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node, walk, whole_tree
from ssagraph.transpile.templates import constant

_OPERATORS = {gast.Add: "add", gast.Mult: "mul"}
_CHANGING_METHODS = {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"}


class Lists(Converter):
    def visit_BinOp(self, node: Node) -> Node:
        is_list = _looks_like_list(node)
        self.generic_visit(node)
        return self._marked(node) if is_list else node

    visit_Subscript = visit_BinOp

    def visit_Call(self, node: Node) -> Node:
        match self.generic_visit(node):
            case gast.Call(func=gast.Name(id=name), args=[*fixed, gast.Starred(value=rest)]) if (
                name == self.names.helpers.get("call") and not _has_star(fixed)
            ):
                # Python goes through the rest before it evaluates keywords, which must not be able to tell.
                if all(x.arg and not _may_have_effects(x.value) for x in node.keywords):
                    spread = self.expression("spread(FIXED, REST)", node, FIXED=fixed, REST=rest)
                    spread.keywords = node.keywords
                    return spread
        return node

    def visit_Assign(self, node: Node) -> list[Node]:
        self.generic_visit(node)
        if any(isinstance(target, gast.Name) and target.id in self._changed for target in node.targets):
            node.value = self._marked(node.value)
        match node.targets:
            case [gast.Tuple(elts=elts) | gast.List(elts=elts)] if _has_star(elts):
                at = next(k for k, x in enumerate(elts) if isinstance(x, gast.Starred))
                counts, elts[at] = [constant(at), constant(len(elts) - at - 1)], elts[at].value
                node.value = self.expression("starred(VALUE, COUNTS)", node, VALUE=node.value, COUNTS=counts)
        # Python itself makes the list for any other star.
        starred = [part.value for part in walk(node.targets) if isinstance(part, gast.Starred)]
        names = [part.id for part in starred if isinstance(part, gast.Name) and part.id in self._changed]
        return [node, *(line for name in names for line in self.statements("X = fresh(X)", node, X=name))]

    @forks.cached_property
    def _changed(self) -> set[str]:
        """The names through which the function may change a list."""
        owners = [
            node.value
            for node in whole_tree(self.function.node)
            if (isinstance(node, gast.Subscript) and not isinstance(node.ctx, gast.Load))
            or (isinstance(node, gast.Attribute) and node.attr in _CHANGING_METHODS)
        ]
        return {owner.id for owner in owners if isinstance(owner, gast.Name)}

    def _marked(self, node: Node) -> Node:
        match node:
            case gast.BinOp() if type(node.op) in _OPERATORS:
                name = constant(_OPERATORS[type(node.op)])
                return self.expression("combine(OP, A, B)", node, OP=name, A=node.left, B=node.right)
            case gast.Subscript(slice=gast.Slice() as key):
                bounds = [bound or constant(None) for bound in (key.lower, key.upper, key.step)]
                return self.expression("getitem(X, slice(BOUNDS))", node, X=node.value, BOUNDS=bounds)
        return node


def _looks_like_list(node: Node) -> bool:
    match node:
        case gast.BinOp(op=gast.Add() | gast.Mult()):
            return _looks_like_list(node.left) or _looks_like_list(node.right)
        case gast.Subscript(slice=gast.Slice(lower=None, upper=None, step=None), ctx=gast.Load()):
            return True
    return isinstance(node, gast.List | gast.ListComp)


def _has_star(nodes: list[Node]) -> bool:
    return any(isinstance(node, gast.Starred) for node in nodes)


def _has_names(nodes: list[Node]) -> bool:
    return any(isinstance(node, gast.Name) for node in walk(nodes))


def _may_have_effects(node: Node) -> bool:
    return any(isinstance(part, gast.Call | gast.NamedExpr) for part in walk([node]))


class Displays(Converter):
    def _fresh(self, node: Node) -> Node:
        return self.expression("fresh(DISPLAY)", node, DISPLAY=self.generic_visit(node))

    visit_ListComp = visit_DictComp = visit_SetComp = visit_GeneratorExp = _fresh

    def visit_Set(self, node: Node) -> Node:
        """Python would hash a member that only a run knows. It adds three or more constants all at once."""
        if _has_star(node.elts) or (node.elts[2:] and not _has_names(node.elts)):
            return self._fresh(node)
        return self.expression("set_of((ITEMS,))", node, ITEMS=list(map(self.visit, node.elts)))

    def visit_Dict(self, node: Node) -> Node:
        if None in node.keys or not _has_names(node.keys):
            return self._fresh(node)
        pairs = zip(map(self.visit, node.keys), map(self.visit, node.values), strict=True)
        items = [self.expression("(KEY, VALUE)", node, KEY=key, VALUE=value) for key, value in pairs]
        return self.expression("dict_of((ITEMS,))", node, ITEMS=items)

    def visit_List(self, node: Node) -> Node:
        # In `[a, b] = pair` no list is made.
        if not isinstance(node.ctx, gast.Load):
            return self.generic_visit(node)
        # An item after a star is evaluated once that has been gone through, so it must not be able to tell.
        later = node.elts[1 + next((k for k, x in enumerate(node.elts) if _has_star([x])), len(node.elts)) :]
        if not _has_star(node.elts) or any(_may_have_effects(x) for x in later):
            return self._fresh(node)
        pieces = [
            x.value if isinstance(x, gast.Starred) else self.expression("(ITEM,)", x, ITEM=x)
            for x in map(self.visit, node.elts)
        ]
        return self.expression("spliced(PIECES)", node, PIECES=pieces)
