"""How a manifest spells constants, containers and signatures."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

from ssagraph.errors import CompileError

# Part of a manifest: it says how an argument or a result is made up.
Node: TypeAlias = dict[str, Any]

PARAMETER_KINDS = {
    name: getattr(inspect.Parameter, name.upper())
    for name in ("positional_only", "positional_or_keyword", "var_positional", "keyword_only", "var_keyword")
}


def constant_node(x: object) -> Node | None:
    if type(x) is tuple:
        items = list(map(constant_node, x))
        return None if None in items else {"tuple": items}
    if type(x) is float:
        return {"float": repr(x)}
    return {"constant": x} if x is None or type(x) in (bool, int, str) else None


def constant_of(node: Node) -> Hashable:
    """The value of a node that needs no program: a default, or a key."""
    if "tuple" in node:
        return tuple(map(constant_of, node["tuple"]))
    return float(node["float"]) if "float" in node else node["constant"]


def container_node(kind: type, items: Mapping[Hashable, Node]) -> Node:
    if kind in (tuple, list):
        return {kind.__name__: list(items.values())}
    if kind is dict:
        keys = list(map(constant_node, items))
        if None in keys:
            raise CompileError("a dict with such keys cannot be saved", "Use strings or numbers as its keys.")
        return {"dict": list(map(list, zip(keys, items.values(), strict=True)))}
    if (fields := getattr(kind, "_fields", None)) is not None:
        return {"namedtuple": kind.__name__, "fields": dict(zip(fields, items.values(), strict=True))}
    return {"dataclass": kind.__name__, "fields": items}


def parts_of(node: Node) -> dict[Hashable, Node] | None:
    """The items of a node that stands for a container, by position, key or field."""
    match node:
        case {"tuple": [*items]} | {"list": [*items]}:
            return dict(enumerate(items))
        case {"dict": [*pairs]}:
            return {constant_of(key): item for key, item in pairs}
        case {"fields": dict(fields)}:
            return fields
    return None


def parameter_node(parameter: inspect.Parameter) -> Node:
    default = {} if parameter.default is parameter.empty else {"default": constant_node(parameter.default)}
    return {"name": parameter.name, "kind": parameter.kind.name.lower(), **default}


def signature_of(parameters: Sequence[Node]) -> inspect.Signature:
    """A default that could not be saved shows as `...`."""

    def default(parameter: Node) -> object:
        if "default" not in parameter:
            return inspect.Parameter.empty
        return ... if parameter["default"] is None else constant_of(parameter["default"])

    return inspect.Signature(
        [inspect.Parameter(x["name"], PARAMETER_KINDS[x["kind"]], default=default(x)) for x in parameters]
    )
