"""The ops in the body of a recursive function. `transforms/recursion.py` replaces them as it is traced."""

from __future__ import annotations

from ssagraph.ir import Arg, Attr, Operand, Operation, Type, Variable

from .definition import Op


class _Transient(Op):
    has_effect = True
    merges = False

    def __init__(self, name: str) -> None:
        # No finished program has it, so it is not entered in `OPS`.
        self.name = name


class RecurseOperation(Operation):
    """`args` has an operand for each parameter of the body."""

    # Tells the calls of one function from those of another that it is nested in.
    target = Attr[object]()


class Recurse(_Transient):
    """Runs the body that it stands in."""

    operation_class = RecurseOperation

    def infer(self, *args: Operand, target: object, types: tuple[Type, ...]) -> list[Type]:
        return list(types)


class AccessOperation(Operation):
    variable = Attr[Variable]()
    # Of a `store`.
    value = Arg[Operand](0)


class Load(_Transient):
    """What a variable holds now. All the calls of the function share it."""

    operation_class = AccessOperation

    def infer(self, *, variable: Variable, type_: Type) -> Type:
        return type_


class Store(_Transient):
    operation_class = AccessOperation

    def infer(self, value: Operand, *, variable: Variable) -> list[Type]:
        return []


recurse = Recurse("recurse")
load = Load("load")
store = Store("store")
