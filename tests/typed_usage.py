"""What a user's type checker sees. mypy checks this file; it is never run."""

from typing import assert_type

import ssagraph as sg


@sg.to_static
def plain(x: float) -> float:
    return x


@sg.to_static(backend="interpreter")
def with_options(x: float) -> float:
    return x


@sg.custom_vjp
def with_rule(x: float) -> float:
    return x


@sg.no_grad()
def off_tape(x: float) -> float:
    return x


class Model:
    @sg.to_static
    def method(self, x: float) -> float:
        return x


assert_type(plain(1.0), float)
assert_type(with_options(1.0), float)
assert_type(with_rule(1.0), float)
assert_type(off_tape(1.0), float)
assert_type(Model().method(1.0), float)
assert_type(sg.grad(plain).code, str)
assert_type(sg.to_static(sg.nn.Linear(1, 1)), sg.nn.Linear)
assert_type(-(2 * sg.ones([2]) + 1) @ sg.static.data("x", [2]), sg.Tensor)

# Strict mypy reports an `ignore` that is not needed, so each of these must be an error.
plain("text")  # type: ignore[arg-type]
sg.value_and_grad(plain)()  # type: ignore[call-arg]
sg.absent()  # type: ignore[attr-defined]
