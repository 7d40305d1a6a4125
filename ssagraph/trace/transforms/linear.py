"""The derivative as a linear map: applied to a tangent, applied to a cotangent, or written out whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ssagraph.ir import Operand, Value, type_of
from ssagraph.ops.pointwise import astype, conformed
from ssagraph.trace.arrays.handles import unboxed
from ssagraph.trace.language.calls import python_type
from ssagraph.trace.objects.typing import Axes
from ssagraph.trace.values.operands import operand
from ssagraph.transforms.autodiff.forward import push_forward
from ssagraph.transforms.autodiff.jacobians import jacobian_of
from ssagraph.transforms.autodiff.reverse import Sweeps
from ssagraph.transforms.regions import retyped

from .staging import Differentiated, filled, matched, transform


@transform
def trace_jvp(
    function: Callable[..., object],
    primals: Sequence[object],
    tangents: Sequence[object],
    has_aux: bool = False,
) -> tuple[object, ...]:
    for name, given in (("primals", primals), ("tangents", tangents)):
        if not isinstance(given, (tuple, list)):
            raise TypeError(
                f"{name} must be a tuple with an item per argument, not a {python_type(given).__name__}"
            )
    staged = Differentiated(function, tuple(range(len(primals))), has_aux, primals, {}, may_go_forward=True)
    leaves = staged.wrt.leaves_in(tangents, "the tangents", "the primals")
    directions = [
        matched(leaf, type_of(x), "a tangent") for leaf, x in zip(leaves, staged.primals, strict=True)
    ]
    results, pushed = push_forward(staged.region, staged.primals, directions, staged.positions)
    value, aux = staged.finish(results)
    return (value, filled(staged.value, pushed), aux)[: 3 if has_aux else 2]


class Transposed:
    """The backward sweep of a staged call. It may run in a later trace, so it takes all that it needs."""

    def __init__(self, staged: Differentiated) -> None:
        self._staged = staged
        self.sweeps = Sweeps.of_results(staged.region, staged.positions)
        self.saved = self.sweeps.saved()
        self.box = staged.wrt.box

    def __call__(self, *args: object) -> object:
        """Takes the values of `saved`, and a cotangent."""
        if len(args) != len(self.saved) + 1:
            raise TypeError("a pullback takes one argument: a cotangent with the structure of the result")
        known: dict[Value, Operand] = {}
        for value, given in zip(self.saved, args, strict=False):
            known[value] = conformed(operand(unboxed(given)), retyped(value.type, known))
        leaves = self._staged.value.leaves_in(args[-1], "the cotangent", "the result")
        cotangents = [
            matched(leaf, retyped(g.type, known), "a cotangent")
            for leaf, g in zip(leaves, self.sweeps.cotangents, strict=True)
        ]
        return self._staged.like_arguments(self.sweeps.pull(known, cotangents))


def linearised(
    function: Callable[..., object], primals: Sequence[object], has_aux: bool
) -> tuple[object, object, Transposed, list[Operand]]:
    """The value and the aux of a call, its backward sweep, and the values that the sweep takes."""
    staged = Differentiated(function, tuple(range(len(primals))), has_aux, primals, {})
    transposed = Transposed(staged)
    results, known = transposed.sweeps.forward(dict(zip(staged.region.params, staged.primals, strict=True)))
    value, aux = staged.finish(results)
    # As NumPy's scalars they are inputs of a later trace, whatever their values.
    saved = [astype(known.get(x, x), x.type.dtype) for x in transposed.saved]
    return value, aux, transposed, saved


@transform
def trace_jacobian(
    function: Callable[..., object],
    argnums: Axes,
    has_aux: bool,
    holomorphic: bool,
    /,
    *args: object,
    **kwargs: object,
) -> object:
    staged = Differentiated(function, argnums, has_aux, args, kwargs, may_go_forward=True)
    outputs = [staged.region.results[position] for position in staged.positions]
    _require_one_meaning(staged.primals, outputs, holomorphic)
    results, blocks = jacobian_of(staged.region, staged.primals, staged.positions, holomorphic=holomorphic)
    _, aux = staged.finish(results)
    jacobian = staged.value.with_leaves(map(staged.like_arguments, blocks))
    return (jacobian, aux) if has_aux else jacobian


def _require_one_meaning(inputs: Sequence[Operand], outputs: Sequence[Operand], holomorphic: bool) -> None:
    are_complex = [[type_of(x).dtype.kind == "c" for x in side] for side in (inputs, outputs)]
    if holomorphic and not all(map(all, are_complex)):
        raise TypeError("holomorphic=True needs arguments and results that are all complex")
    if not holomorphic and all(map(any, are_complex)):
        raise TypeError(
            "a complex result has no single derivative by a complex argument. Pass holomorphic=True if the "
            "function is holomorphic, or else take real and imaginary parts apart, or use jvp or vjp."
        )
