"""The names that generated code uses, chosen so that none is also the user's."""

import itertools
from collections.abc import Iterable

import gast

from ssagraph.transpile.scopes import Node, names_bound_by

HELPERS = (
    "UNSET",
    "attr",
    "call",
    "choose",
    "fresh",
    "identical",
    "inplace",
    "logical_and",
    "logical_not",
    "logical_or",
    "run_for",
    "run_if",
    "run_while",
    "set_attr",
    "setitem",
    "slice",
    "truth",
    "unsupported",
)

# Reached in the same way as helpers, because the user may shadow them.
BUILTINS = {"AssertionError": AssertionError}


class Names:
    """The identifiers of a function and of everything nested in it."""

    def __init__(self, function: Node, free: Iterable[str], globals_: Iterable[str]) -> None:
        nodes = list(gast.walk(function))
        self.free = set(free)
        bound = self.free.union(*map(names_bound_by, nodes))
        self._shadowed = bound.union(globals_)
        self._taken = bound | {node.id for node in nodes if isinstance(node, gast.Name)}
        self._shared: dict[str, str] = {}
        self.helpers = {helper: self.new(helper) for helper in (*HELPERS, *BUILTINS)}

    def new(self, stem: str) -> str:
        """A name that nothing else has: `stem` itself if it is free."""
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        name = next(name for name in itertools.chain([stem], numbered) if name not in self._taken)
        self._taken.add(name)
        return name

    def shared(self, stem: str) -> str:
        """The same name at every request, for values that are used as soon as they are bound."""
        if stem not in self._shared:
            self._shared[stem] = self.new(stem)
        return self._shared[stem]

    def calls_builtin(self, node: Node, *builtins: str) -> bool:
        """Whether `node` calls one of `builtins`, by a name that the user has not rebound."""
        match node:
            case gast.Call(func=gast.Name(id=name)):
                return name in builtins and name not in self._shadowed
        return False


def mangle(function: Node, class_name: str) -> None:
    """Spell out private names as Python does in a class, since the function is compiled outside it."""
    prefix = class_name.lstrip("_")
    if not prefix:
        return
    fields = {
        gast.Name: ["id"],
        gast.Attribute: ["attr"],
        gast.FunctionDef: ["name"],
        gast.alias: ["name", "asname"],
    }
    for node in gast.walk(function):
        for field in fields.get(type(node), []):
            name = getattr(node, field) or ""
            if name.startswith("__") and not name.endswith("__") and "." not in name:
                setattr(node, field, f"_{prefix}{name}")
