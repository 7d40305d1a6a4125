"""`operator` and `functools`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.flow.branches import logical_not, truth
from ssagraph.trace.language import operators
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.patterns import is_in
from ssagraph.trace.rules import RESOLVERS, Rule, implements
from ssagraph.trace.values.operands import integer

from .printing import modulo

_ARITHMETIC = "add and_ floordiv lshift matmul mul or_ pow rshift sub truediv xor"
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
    "is_": operators.identical,
    "mod": modulo,
    "not_": logical_not,
    "truth": truth,
}
for _name, _helper in _HELPED.items():
    implements(getattr(operator, _name), takes_mixed=True)(_helper)
implements(operator.getitem, takes_mixed=True)(operators.getitem)
implements(operator.is_not, takes_mixed=True)(lambda a, b: not operators.identical(a, b))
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
    def update(wrapper: object) -> object:
        if not isinstance(wrapper, FunctionType):
            raise CompileError("changing a function from outside is not supported", "Wrap it in a new one.")
        return functools.update_wrapper(wrapper, wrapped)

    return Rule("functools.wraps", update)


RESOLVERS.append(_getter)
