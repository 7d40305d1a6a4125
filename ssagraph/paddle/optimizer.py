"""Optimizers. A rule is plain arithmetic: on arrays in dynamic mode, on Variables in static mode."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ssagraph.trace.objects.typing import NDArray

from .static.backward import append_backward
from .static.program import Program, default_main_program
from .static.variable import Variable
from .tensor.core import Tensor, constant_tensor
from .tensor.modes import MODE

__all__ = ["SGD", "Adam"]


class Optimizer:
    def __init__(
        self, learning_rate: float, parameters: Iterable[Tensor] | None, weight_decay: float | None
    ) -> None:
        if isinstance(parameters, Tensor) or (parameters is None and MODE.graph is None):
            raise TypeError(
                "in dynamic mode an optimizer needs parameters=, a list such as layer.parameters()"
            )
        given = list(parameters or ())
        if not all(isinstance(parameter, Tensor) for parameter in given):
            raise TypeError("parameters must be Tensors. For parameter groups, make an optimizer for each.")
        self._parameters = None if parameters is None else list(dict.fromkeys(given))
        self._rate = constant_tensor(np.array(float(learning_rate)))
        self._weight_decay = float(weight_decay or 0)
        self._states: dict[Tensor, Sequence[Any]] = {}

    def get_lr(self) -> float:
        """The learning rate."""
        return float(self._rate._data())

    def set_lr(self, value: float) -> None:
        """Change the learning rate, also for a Program that is built already."""
        self._rate.set_value(float(value))

    @np.errstate(all="ignore")
    def step(self) -> None:
        """Move each parameter that has a gradient."""
        if MODE.graph is not None or self._parameters is None:
            raise RuntimeError("step() belongs to dynamic mode. In static mode, use minimize(loss).")
        rate = self.get_lr()
        for parameter in self._parameters:
            cell = parameter._cell("step()")
            if cell.accumulator is None or not (cell.accumulator.has_gradient and cell.needs_gradient):
                continue
            if parameter.handle.is_whole:
                cell.assign(self._moved(parameter, cell.read().data, cell.accumulator.total(), rate))
            else:
                parameter.set_value(self._moved(parameter, parameter.numpy(), np.array(parameter.grad), rate))

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """`clear_grad` of each of its parameters."""
        for parameter in self._parameters or ():
            parameter.clear_grad(set_to_zero)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Iterable[Tensor | str] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[None, Sequence[tuple[Tensor, Tensor]]]:
        """In static mode, make each run of the program take one step. In dynamic mode, `step()`."""
        if not isinstance(loss, Variable):
            self.step()
            return None, [(p, p.grad) for p in self._parameters or () if p.grad is not None]
        program = default_main_program()
        if MODE.graph is None or loss not in program:
            raise RuntimeError("minimize must be called in static mode, inside the program_guard of its loss")
        pairs = append_backward(loss, parameters or self._parameters, no_grad_set)
        updates = {}
        for parameter, gradient in pairs:
            if isinstance(parameter, Variable):
                raise TypeError(f"{parameter.name} is not a parameter, so it cannot be updated")
            state = [constant_tensor(np.array(part)) for part in self._initial_state(parameter.numpy())]
            for part in state:
                MODE.graph.adopt(part, startup_program)
            moved = self._update(parameter, gradient, self._rate, state)
            for tensor, new in zip((parameter, *state), moved, strict=True):
                updates[tensor] = new.astype(tensor.dtype)
        program.add_updates(updates)
        return None, pairs

    def _moved(self, parameter: Tensor, old: Any, gradient: Any, rate: float) -> Any:
        state = self._states.get(parameter)
        if state is None:
            state = self._initial_state(old)
        new, *self._states[parameter] = self._update(old, gradient, rate, state)
        return new

    def _update(self, parameter: Any, gradient: Any, rate: Any, state: Sequence[Any]) -> Sequence[Any]:
        if self._weight_decay:
            gradient = gradient + self._weight_decay * parameter
        return self._rule(parameter, gradient, rate, *state)

    def _initial_state(self, parameter: NDArray) -> Sequence[Any]:
        return ()

    def _rule(self, *args: Any, **kwargs: Any) -> Sequence[Any]:
        """From a parameter, its gradient, the rate and the state: the new parameter and state."""
        raise NotImplementedError


class SGD(Optimizer):
    """Gradient descent. `weight_decay` times a parameter is added to its gradient."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay)

    def _rule(self, parameter: Any, gradient: Any, rate: Any) -> Sequence[Any]:
        return (parameter - rate * gradient,)


class Adam(Optimizer):
    """Adam, with bias correction. `weight_decay` times a parameter is added to its gradient."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Tensor] | None = None,
        weight_decay: float | None = None,
    ) -> None:
        if not (0 <= beta1 < 1 and 0 <= beta2 < 1 and epsilon >= 0):
            raise ValueError("beta1 and beta2 must be in [0, 1), and epsilon must not be negative")
        super().__init__(learning_rate, parameters, weight_decay)
        self._beta1, self._beta2, self._epsilon = float(beta1), float(beta2), float(epsilon)

    def _initial_state(self, parameter: NDArray) -> Sequence[Any]:
        return np.zeros_like(parameter), np.zeros_like(parameter.real), 1.0, 1.0

    def _rule(
        self, parameter: Any, gradient: Any, rate: Any, total: Any, square: Any, decay1: Any, decay2: Any
    ) -> Sequence[Any]:
        # The mean is `(1 - beta1) * total`. That factor joins the other scalars, to save a pass.
        total = self._beta1 * total + gradient
        square = self._beta2 * square + (1 - self._beta2) * abs(gradient) ** 2
        decay1, decay2 = decay1 * self._beta1, decay2 * self._beta2
        correction = (1 - decay2) ** 0.5
        size = rate * correction * (1 - self._beta1) / (1 - decay1)
        change = size * total / (square**0.5 + self._epsilon * correction)
        return parameter - change, total, square, decay1, decay2
