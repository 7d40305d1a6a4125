"""Writes become calls, which leaves names as the only targets.

x[i] = v     x = setitem(x, i, v)
o.a = v      set_attr(o, 'a', v)
x += v       x = inplace('iadd', x, v)
del x[i]     delitem(x, i)
del o.a      del_attr(o, 'a')
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node, bound_names, walk
from ssagraph.transpile.templates import at_attribute_name, constant

INPLACE = {
    gast.Add: "iadd",
    gast.Sub: "isub",
    gast.Mult: "imul",
    gast.MatMult: "imatmul",
    gast.Div: "itruediv",
    gast.FloorDiv: "ifloordiv",
    gast.Mod: "imod",
    gast.Pow: "ipow",
    gast.LShift: "ilshift",
    gast.RShift: "irshift",
    gast.BitAnd: "iand",
    gast.BitOr: "ior",
    gast.BitXor: "ixor",
}


class Assignments(Converter):
    def visit_Assign(self, node: Node) -> list[Node]:
        if not any(map(_writes_object, node.targets)):
            return [node]
        if len(node.targets) == 1:
            return self._assign(node.targets[0], node.value)
        statements: list[Node] = []
        value = self._save(node.value, "value", statements)
        return statements + [part for target in node.targets for part in self._assign(target, value)]

    def visit_AnnAssign(self, node: Node) -> list[Node]:
        # A function does not evaluate these annotations, and an annotated name cannot be nonlocal.
        if node.value:
            return self._assign(node.target, node.value)
        if isinstance(node.target, gast.Name):
            return self.statements("pass", node)
        return self.statements("(OPERANDS,)", node, OPERANDS=self._operands(node.target))

    def visit_For(self, node: Node) -> Node:
        self.generic_visit(node)
        if _writes_object(node.target):
            target = node.target
            node.target, item = self._temporary("item", target)
            node.body = self._assign(target, item) + node.body
        return node

    def visit_With(self, node: Node) -> Node:
        super().visit_With(node)
        [item] = node.items
        if (target := item.optional_vars) and _writes_object(target):
            item.optional_vars, entered = self._temporary("item", target)
            node.body = self._assign(target, entered) + node.body
        return node

    def visit_Delete(self, node: Node) -> list[Node]:
        return [statement for target in node.targets for statement in self._delete(target)]

    def _delete(self, target: Node) -> list[Node]:
        if isinstance(target, gast.Tuple | gast.List):
            return [statement for element in target.elts for statement in self._delete(element)]
        if isinstance(target, gast.Name):
            return self.statements("del NAME", target, NAME=target.id)
        snippet = "delitem(OPERANDS)" if isinstance(target, gast.Subscript) else "del_attr(OPERANDS)"
        return self.statements(snippet, target, OPERANDS=self._operands(target))

    def visit_AugAssign(self, node: Node) -> list[Node]:
        target = node.target
        parts = {"OP": constant(INPLACE[type(node.op)]), "VALUE": node.value}
        if isinstance(target, gast.Name):
            return self.statements("X = inplace(OP, X, VALUE)", node, X=target.id, **parts)

        # The owner and the key serve both the read and the write, but are evaluated once.
        statements: list[Node] = []
        stable = self._stable_names(target, node.value)
        owner, key = self._operands(target)
        if not _is_inert(owner, stable):
            owner = self._save(owner, "owner", statements)
        if isinstance(target, gast.Subscript) and not _is_inert(target.slice, stable):
            key = self._save(key, "index", statements)
        read = "OWNER[KEY]" if isinstance(target, gast.Subscript) else "attr(OWNER, KEY)"
        value = self.expression(f"inplace(OP, {read}, VALUE)", node, OWNER=owner, KEY=key, **parts)
        return statements + self._write(target, owner, key, value, stable)

    def _assign(self, target: Node, value: Node) -> list[Node]:
        if not _writes_object(target):
            return self.statements("TARGET = VALUE", target, TARGET=target, VALUE=value)
        if isinstance(target, gast.Tuple | gast.List):
            return self._unpack(target, value)

        # Python evaluates the value first, and a call would evaluate it last.
        statements: list[Node] = []
        stable = self._stable_names(target, value)
        if not _is_inert(target, stable) and not _is_inert(value, stable):
            value = self._save(value, "value", statements)
        owner, key = self._operands(target)
        return statements + self._write(target, owner, key, value, stable)

    def _unpack(self, target: Node, value: Node) -> list[Node]:
        """Unpack into temporaries, then assign those from left to right."""
        assignments = []
        for position, element in enumerate(target.elts):
            store, load = self._temporary("item", element)
            if isinstance(element, gast.Starred):
                assignments += self._assign(element.value, load)
                element.value = store
            else:
                assignments += self._assign(element, load)
                target.elts[position] = store
        return self._assign(target, value) + assignments

    def _write(self, target: Node, owner: Node, key: Node, value: Node, stable: set[str]) -> list[Node]:
        parts = {"OWNER": owner, "KEY": key, "VALUE": value}
        if isinstance(target, gast.Attribute):
            return self.statements("set_attr(OWNER, KEY, VALUE)", at_attribute_name(target, target), **parts)
        if isinstance(target.value, gast.Name) and target.value.id in stable:
            return self.statements("X = setitem(OWNER, KEY, VALUE)", target, X=target.value.id, **parts)
        return self.statements("setitem(OWNER, KEY, VALUE)", target, **parts)

    def _operands(self, target: Node) -> list[Node]:
        """The object that `target` writes to, and the index or the attribute's name."""
        key = constant(target.attr) if isinstance(target, gast.Attribute) else self._index(target.slice)
        return [target.value, key]

    def _index(self, node: Node) -> Node:
        """`node` as an expression that is also valid outside square brackets."""
        if isinstance(node, gast.Tuple):
            return self.expression("(ITEMS,)", node, ITEMS=[self._index(item) for item in node.elts])
        if isinstance(node, gast.Slice):
            bounds = [bound or constant(None) for bound in (node.lower, node.upper, node.step)]
            return self.expression("slice(BOUNDS)", node, BOUNDS=bounds)
        return node

    def _stable_names(self, target: Node, value: Node) -> set[str]:
        """The names that keep their value throughout the statement."""
        return self.function.locals - self.function.shared - bound_names([target, value])

    def _temporary(self, stem: str, at: Node) -> tuple[Node, Node]:
        """A new variable, as a target and as an expression."""
        [assignment] = self.statements("NAME = NAME", at, NAME=self.function.new_local(stem))
        return assignment.targets[0], assignment.value

    def _save(self, value: Node, stem: str, statements: list[Node]) -> Node:
        """Add to `statements` one that evaluates `value`, and return the variable that then holds it."""
        store, load = self._temporary(stem, value)
        statements += self._assign(store, value)
        return load


def _writes_object(target: Node) -> bool:
    return any(isinstance(node, gast.Subscript | gast.Attribute) for node in walk([target]))


def _is_inert(node: Node | None, stable: set[str]) -> bool:
    """Whether evaluating `node` has no effect, and gives the same at any point of its statement."""
    match node:
        case None | gast.Constant() | gast.UnaryOp(op=gast.USub(), operand=gast.Constant(value=int())):
            return True
        case gast.Name():
            return node.id in stable
        case gast.Tuple():
            parts = node.elts
        case gast.Slice():
            parts = [node.lower, node.upper, node.step]
        case gast.Subscript(ctx=gast.Store()):
            parts = [node.value, node.slice]
        case gast.Attribute(ctx=gast.Store()):
            parts = [node.value]
        case _:
            return False
    return all(_is_inert(part, stable) for part in parts)
