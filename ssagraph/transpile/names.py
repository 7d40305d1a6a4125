"""The names that generated code uses, chosen so that none is also the user's."""

import itertools
from collections.abc import Iterable

import gast

from ssagraph.transpile.scopes import Node, names_bound_by, whole_tree

HELPERS = (
    "UNSET",
    "attr",
    "call",
    "catching_generator_of",
    "choose",
    "class_maker",
    "collect",
    "combine",
    "concatenate",
    "decided",
    "del_attr",
    "delitem",
    "dict_of",
    "each",
    "field",
    "formatted",
    "fresh",
    "getitem",
    "generator",
    "generator_of",
    "has_fields",
    "has_keys",
    "identical",
    "import_from",
    "inplace",
    "is_in",
    "is_sequence",
    "logical_and",
    "logical_not",
    "logical_or",
    "modulo",
    "only_if",
    "rebind_global",
    "rebind_nonlocal",
    "run_finally",
    "run_for",
    "run_if",
    "run_try",
    "run_while",
    "run_with",
    "set_attr",
    "set_of",
    "setitem",
    "spliced",
    "spread",
    "starred",
    "slice",
    "text_method",
    "truth",
    "unrolled",
    "unsupported",
    "variables",
    "without_keys",
)

# Reached in the same way as helpers, because the user may shadow them.
BUILTINS = {"AssertionError": AssertionError, "BaseException": BaseException, "sorted": sorted}


class Names:
    """The identifiers of a function and of everything nested in it."""

    def __init__(self, function: Node, free: Iterable[str], globals_: Iterable[str]) -> None:
        nodes = whole_tree(function)
        self.free = set(free)
        bound = self.free.union(*map(names_bound_by, nodes))
        self._shadowed = bound.union(globals_)
        self._taken = bound | {node.id for node in nodes if isinstance(node, gast.Name)}
        self._shared: dict[str, str] = {}
        # What the converters could not handle: its node, what it is, and the way out.
        self.refused: list[tuple[Node, str, str]] = []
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
        gast.Global: ["names"],
        gast.Nonlocal: ["names"],
        gast.MatchAs: ["name"],
        gast.MatchStar: ["name"],
        gast.MatchMapping: ["rest"],
    }

    def spell(name: str | list[str] | None) -> object:
        if isinstance(name, list):
            return list(map(spell, name))
        is_private = name and name.startswith("__") and not name.endswith("__") and "." not in name
        return f"_{prefix}{name}" if is_private else name

    for node in whole_tree(function):
        for field in fields.get(type(node), []):
            setattr(node, field, spell(getattr(node, field)))
