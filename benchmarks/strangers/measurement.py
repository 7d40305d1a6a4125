"""Checks one function's value and gradient under ssagraph against plain Python, and times them."""

from __future__ import annotations

import copy
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import ssagraph as sg
from benchmarks.agreement import WrongResultError, require_agreement
from benchmarks.strangers.scipy_use import scipy_needed
from benchmarks.timing import sample_times, timed

RIGHT, WRONG, REFUSED, CRASHED, TIMED_OUT = "right", "WRONG", "refused", "crashed", "timed out"
STEPS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
TOLERANCE = 1e-5


@dataclass
class Outcome:
    """How a value or a gradient fared. `speed` is plain Python's time for the value over a warm call's."""

    verdict: str
    cause: str = ""
    first_call: float | None = None
    speed: float | None = None


@dataclass
class Result:
    name: str
    needs: list[str]
    value: Outcome
    gradient: Outcome

    @property
    def passes(self) -> bool:
        return self.value.verdict == self.gradient.verdict == RIGHT

    @property
    def is_wrong(self) -> bool:
        return WRONG in (self.value.verdict, self.gradient.verdict)


class Reference:
    """What plain Python gives: the value, and the slopes of a weighted sum of it along each argument."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.function, self.arguments = function, arguments
        self.value = copy.deepcopy(function(*self.fresh()))
        require_agreement([function(*self.fresh())], [self.value])
        self.needs = scipy_needed(function, self.fresh())

        rng = np.random.default_rng(1)
        weights = rng.uniform(0.5, 1.5, np.shape(self.value))

        def loss(*arguments: Any) -> Any:
            return np.sum(weights * function(*arguments))

        self.loss = loss
        self.directions = [x * rng.normal(size=np.shape(x) or None) for x in arguments]
        self.slopes = [self.slope(position) for position in range(len(arguments))]

    def fresh(self) -> list[Any]:
        return [copy.copy(x) for x in self.arguments]

    def slope(self, position: int) -> float:
        """By central differences of fourth order, at the step that agrees best with the next larger one."""

        def shifted(step: float) -> float:
            arguments = self.fresh()
            arguments[position] += step * self.directions[position]
            return self.loss(*arguments)

        slopes = [
            (8 * (shifted(h / 2) - shifted(-h / 2)) - shifted(h) + shifted(-h)) / (6 * h) for h in STEPS
        ]
        gaps = np.abs(np.diff(slopes))
        slope = slopes[gaps.argmin() + 1]
        if not gaps.min() < TOLERANCE / 10 * abs(slope):
            raise ValueError(f"finite differences along argument {position} are rough or zero: {slopes}")
        return slope

    def check_value(self, value: Any) -> None:
        require_agreement([value], [self.value])

    def check_gradient(self, gradients: Sequence[Any]) -> None:
        for position, expected in enumerate(self.slopes):
            slope = np.vdot(gradients[position], self.directions[position])
            if not abs(slope - expected) <= TOLERANCE * abs(expected):
                raise WrongResultError(
                    f"the slope along argument {position} is {slope:.8g}, not {expected:.8g}"
                )

    def best_time(self, function: Callable[..., Any]) -> float:
        return min(sample_times(function, self.fresh, budget=0.1))


def attempt(compiled: Callable[..., Any], check: Callable[[Any], None], reference: Reference) -> Outcome:
    """Calls twice, since the second call takes another path, and finds what the first left behind."""
    try:
        first_call, result = timed(compiled, *reference.fresh())
        check(result)
        check(compiled(*reference.fresh()))
    except sg.CompileError as error:
        return Outcome(REFUSED, str(error))
    except WrongResultError as error:
        return Outcome(WRONG, str(error))
    except Exception as error:
        return Outcome(CRASHED, f"{type(error).__name__}: {error}\n{traceback.format_exc(limit=-6)}")
    return Outcome(RIGHT, first_call=first_call)


def measure(reference: Reference, backend: str, quick: bool) -> Iterator[Outcome]:
    """The value's outcome, and then the gradient's."""
    positions = tuple(range(len(reference.arguments)))
    value = sg.to_static(reference.function, backend=backend)
    gradient = sg.to_static(sg.grad(reference.loss, argnums=positions), backend=backend)
    for compiled, check in ((value, reference.check_value), (gradient, reference.check_gradient)):
        outcome = attempt(compiled, check, reference)
        if outcome.verdict == RIGHT and not quick:
            outcome.speed = reference.best_time(reference.function) / reference.best_time(compiled)
        yield outcome
