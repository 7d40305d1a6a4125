"""Runs the loop IR one statement at a time, as the oracle for analyses and transformations."""

from typing import NamedTuple

import numpy as np

from ssagraph.ir.nests import Allocate, Buffer, Compute, If, Index, Load, Loop, Store, Var


class Touch(NamedTuple):
    statement: Load | Store
    # The values of the counters around it, outermost first.
    iteration: tuple[int, ...]
    element: tuple[object, int]


class Run:
    """Arrays start with small whole numbers, so that sums are exact in any order."""

    def __init__(self, program, **sizes):
        self._values = {x: sizes[x.name] for x in program.inputs if isinstance(x, Var)}
        self._memory, self.touches, rng = {}, [], np.random.default_rng(0)
        arrays = [x for x in program.inputs if isinstance(x, Buffer)]
        for array in arrays:
            self._memory[array.storage] = rng.integers(1, 9, self._value(array.size)).astype(array.dtype)
        self._block(program.body, ())
        self.results = [self._memory[x.storage].tolist() for x in arrays]

    def _value(self, x):
        if isinstance(x, Index):
            return int(x.evaluate(self._values.__getitem__))
        return self._values[x] if isinstance(x, Var) else x

    def _block(self, block, iteration):
        for statement in block:
            match statement:
                case Compute(result, op, arguments):
                    self._values[result] = getattr(np, op)(*map(self._value, arguments))
                case Allocate(buffer):
                    self._memory[buffer.storage] = np.full(self._value(buffer.size), 77, buffer.dtype)
                case If(condition, then, otherwise):
                    self._block(then if self._value(condition) else otherwise, iteration)
                case Loop(counter, count, body):
                    for self._values[counter] in range(self._value(count)):
                        self._block(body, (*iteration, self._values[counter]))
                case _:
                    self._access(statement, iteration)

    def _access(self, access, iteration):
        buffer, subscripts = access.buffer, access.subscripts
        assert all(0 <= self._value(x) < self._value(n) for x, n in zip(subscripts, buffer.shape))
        memory = self._memory[buffer.storage].view(buffer.dtype)
        offset = self._value(buffer.offset(subscripts))
        self.touches.append(Touch(access, iteration, (buffer.storage, offset)))
        if isinstance(access, Load):
            self._values[access.result] = memory[offset]
        else:
            value = self._value(access.value)
            memory[offset] = getattr(np, access.combine)(memory[offset], value) if access.combine else value
