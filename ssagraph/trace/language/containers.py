"""The methods that a subclass of dict, list, tuple or str inherits. They work on its plain items."""

from __future__ import annotations

import operator
from types import MethodDescriptorType, WrapperDescriptorType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import container_of, defines, member_of

from .classes import Call, class_attribute
from .fields import plain_items, refuse

_BY_FUNCTION: dict[str, Call] = {
    "__format__": format,
    "__hash__": hash,
    "__iter__": iter,
    "__len__": len,
    "__repr__": repr,
    "__reversed__": reversed,
    "__str__": str,
}
# Those that take another of the same type, and leave anything else to the other operand.
_BETWEEN_EQUALS = {f"__{stem}__" for stem in ("add", "eq", "ge", "gt", "le", "lt", "ne", "or", "ror")}


def is_inherited_method(function: object, kind: type) -> bool:
    """Whether it is one that a class of the user's has from such a base."""
    if not isinstance(function, (WrapperDescriptorType, MethodDescriptorType)):
        return False
    container = container_of(kind)
    return container is not None and function.__objclass__ in container.__mro__[:-1]


def call_inherited(name: str, call: Call, instance: Instance, /, *args: Any, **kwargs: object) -> object:
    items, base = plain_items(instance), container_of(instance.kind)
    if name == "__getitem__" and issubclass(instance.kind, dict) and defines(instance.kind, "__missing__"):
        if not call(operator.contains, items, *args):
            return call(class_attribute(instance.kind, "__missing__"), instance, *args)
    if name == "__init__":
        if base is list:
            call(call(getattr, items, "clear"))
            return call(call(getattr, items, "extend"), call(list, *args, **kwargs))
        if not _has_plain_setitem(instance):
            refuse(instance, "filling an OrderedDict that has its own `__setitem__`")
        return call(call(getattr, items, "update"), *args, **kwargs)
    if name.startswith("__"):
        result = apply_special(name, call, items, *args)
        return instance if name in ("__iadd__", "__imul__", "__ior__") else result
    if name in ("update", "setdefault", "pop", "copy") and not _has_plain_setitem(instance):
        refuse(instance, f"`.{name}`")
    if name == "copy" and base not in (dict, list):
        return call(instance.kind, items)
    return call(call(getattr, items, name), *args, **kwargs)


def _has_plain_setitem(instance: Instance) -> bool:
    """Unlike those of dict and list, the methods of OrderedDict go through that of a subclass."""
    base: Any = container_of(instance.kind)
    return base.__name__ != "OrderedDict" or member_of(instance.kind, "__setitem__") is base.__setitem__


def apply_special(name: str, call: Call, items: object, /, *args: object) -> object:
    """A special method of a plain container, through the operator that calls it."""
    if name in _BY_FUNCTION:
        return call(_BY_FUNCTION[name], items, *args)
    if name in _BETWEEN_EQUALS:
        args = tuple(plain_items(x) if isinstance(x, Instance) and container_of(x.kind) else x for x in args)
        if not call(isinstance, *args, call(type, items).__mro__[-2]):  # type: ignore[attr-defined]
            return NotImplemented
    if hasattr(operator, name):
        return call(getattr(operator, name), items, *args)
    if not hasattr(operator, forward := name.replace("__r", "__", 1)):
        raise CompileError(f"calling `{name}` of a built-in type is not supported", "Use the operator.")
    return call(getattr(operator, forward), *args, items)
