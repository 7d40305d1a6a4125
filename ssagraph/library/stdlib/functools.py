"""`operator` and `functools`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.branches import logical_not, truth
from ssagraph.trace.language import operators
from ssagraph.trace.language.attributes import attr, set_attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.classes import function_in
from ssagraph.trace.language.functions import DESCRIPTION, own_names
from ssagraph.trace.language.identity import identical
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.patterns import has_attribute, is_in, type_in_python
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.rules import DESCRIPTORS, RESOLVERS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import integer

from .printing import modulo

_ARITHMETIC = "add and_ floordiv lshift matmul mul or_ pow rshift sub truediv xor"
_GENERIC = functools.singledispatch(repr).__code__  # type: ignore[attr-defined]
_OTHERS = "abs concat eq ge gt inv invert le lt ne neg pos"


def _register_plain(function: Callable[..., object]) -> None:
    implements(function, takes_mixed=True)(lambda *args: fresh(function(*args)))


for _name in (*_ARITHMETIC.split(), *_OTHERS.split()):
    _register_plain(getattr(operator, _name))
for _name in (*_ARITHMETIC.replace("_", "").split(), "mod", "concat"):
    implements(getattr(operator, f"i{_name}"), takes_mixed=True)(
        functools.partial(operators.inplace, f"i{_name}")
    )
_HELPED: dict[str, Callable[..., object]] = {
    "delitem": operators.delitem,
    "is_": identical,
    "mod": modulo,
    "not_": logical_not,
    "truth": truth,
}
for _name, _helper in _HELPED.items():
    implements(getattr(operator, _name), takes_mixed=True)(_helper)
implements(operator.getitem, takes_mixed=True)(operators.getitem)
implements(operator.is_not, takes_mixed=True)(lambda a, b: logical_not(identical(a, b)))
implements(operator.contains, takes_mixed=True)(lambda container, x: is_in(x, container))
implements(operator.index)(lambda x: wrap(integer(x)))
implements(operator.call, takes_mixed=True)(call)
implements(operator.itemgetter, takes_mixed=True)(lambda *keys: operator.itemgetter(*keys))
implements(operator.attrgetter)(lambda *names: operator.attrgetter(*map(str, names)))


@implements(operator.setitem, takes_mixed=True)
def setitem(x: object, key: object, value: object) -> None:
    operators.setitem(x, key, value)


@implements(operator.methodcaller, takes_mixed=True)
def methodcaller(name: str, /, *args: object, **kwargs: object) -> Rule:
    return Rule("methodcaller", lambda thing: call(attr(thing, name), *args, **kwargs))


def _getter(function: object) -> Rule | None:
    if isinstance(function, operator.itemgetter):
        return Rule("itemgetter", lambda thing: function(thing))
    if not isinstance(function, operator.attrgetter):
        return None
    paths: Any = function.__reduce__()[1]

    def get(thing: object) -> object:
        values = tuple(functools.reduce(attr, path.split("."), thing) for path in paths)
        return values if len(values) > 1 else values[0]

    return Rule("attrgetter", get)


@implements(functools.wraps)
def wraps(wrapped: Callable[..., object]) -> Rule:
    return Rule("functools.wraps", lambda wrapper: update_wrapper(wrapper, wrapped))


@implements(functools.update_wrapper)
def update_wrapper(wrapper: object, wrapped: object) -> object:
    for name in DESCRIPTION:
        if has_attribute(wrapped, name):
            set_attr(wrapper, name, attr(wrapped, name))
    if isinstance(wrapped, (Function, FunctionType)):
        for name in own_names(wrapped):
            set_attr(wrapper, name, attr(wrapped, name))
    set_attr(wrapper, "__wrapped__", wrapped)
    return wrapper


def _generic_function(function: Any) -> Rule | None:
    if not (isinstance(function, FunctionType) and function.__code__ is _GENERIC):
        return None
    return Rule(
        "singledispatch", lambda x, /, *args, **kwargs: call(_chosen(function, x), x, *args, **kwargs)
    )


def _chosen(generic: object, x: object) -> Any:
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(generic), _dispatch, type_in_python(x))


def _dispatch(generic: Any, kind: type) -> object:
    return generic.dispatch(kind)


def _generic_method(instance: Instance, owner: type, name: str) -> Rule:
    generic = function_in(owner, name, "dispatcher")
    return Rule(name, lambda x, /, *args, **kwargs: call(_chosen(generic, x), instance, x, *args, **kwargs))


def _partial_method(instance: Instance, owner: type, name: str) -> object:
    function, args, keywords = (function_in(owner, name, part) for part in ("func", "args", "keywords"))
    return functools.partial(function, instance, *args, **keywords)


DESCRIPTORS[functools.singledispatchmethod] = _generic_method
DESCRIPTORS[functools.partialmethod] = _partial_method
RESOLVERS.append(_generic_function)
RESOLVERS.append(_getter)
