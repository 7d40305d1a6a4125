"""How each contestant compiles and calls a function. Making one imports its library, and no other."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

from benchmarks.kernels.kernel import Arguments, Kernel, misfit

Function = Callable[..., Any]


class NumPy:
    """Runs a kernel as it is. The others override what they do differently."""

    def compile(self, function: Function) -> Function:
        return function

    def forward(self, kernel: Kernel, arguments: Arguments) -> Function:
        return self.compile(kernel.function)

    def place(self, arguments: Arguments) -> Arguments:
        """The arguments in the contestant's own kind of array. Warm times leave this out."""
        return arguments

    def forward_outputs(self, kernel: Kernel, result: Any, arguments: Arguments) -> Arguments:
        return kernel.outputs(result, arguments)

    def gradient_outputs(self, result: Any) -> Arguments:
        return result


class Numba(NumPy):
    def __init__(self, **options: bool) -> None:
        import numba.extending

        from benchmarks.peers import numba_ports

        warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)
        for helper in numba_ports.HELPERS:
            # It takes options only if it is given at least one. This one is its default.
            numba.extending.register_jitable(inline="never", **options)(helper)
        # One compilation serves every size.
        self.njit = functools.cache(numba.njit(**options))
        self.ports = vars(numba_ports)

    def compile(self, function: Function) -> Function:
        return self.njit(self.ports.get(function.__name__, function))


class Jax(NumPy):
    def __init__(self) -> None:
        import jax

        from benchmarks.peers import jax_ports

        self.jax = jax
        self.ports = vars(jax_ports)

    def compile(self, function: Function, **options: Any) -> Function:
        jitted, wait = self.jax.jit(function, **options), self.jax.block_until_ready
        return lambda *arguments: wait(jitted(*arguments))

    def forward(self, kernel: Kernel, arguments: Arguments) -> Function:
        # Donating lets XLA write in place, as the others do.
        port = self.ports[kernel.name]
        return self.compile(port, static_argnums=int_positions(arguments), donate_argnums=kernel.writes)

    def gradient(self, kernel: Kernel, arguments: Arguments) -> Function:
        port = self.ports.get(f"{kernel.name}_for_gradient", self.ports[kernel.name])

        def loss(*arguments: Any) -> Any:
            return misfit(self.jax.tree.leaves(port(*arguments)))

        return self.compile(self.jax.grad(loss, kernel.wrt), static_argnums=int_positions(arguments))

    def place(self, arguments: Arguments) -> Arguments:
        placed = [x if isinstance(x, int) else self.jax.device_put(x, may_alias=False) for x in arguments]
        return tuple(self.jax.block_until_ready(placed))

    def forward_outputs(self, kernel: Kernel, result: Any, arguments: Arguments) -> Arguments:
        return tuple(self.jax.tree.leaves(result))

    def gradient_outputs(self, result: Any) -> Arguments:
        # JAX's complex gradient is the conjugate of ours.
        return tuple(x.conj() for x in self.jax.device_get(result))


class Ssagraph(NumPy):
    def __init__(self, backend: str = "native") -> None:
        import ssagraph

        self.sg = ssagraph
        self.backend = backend
        # This imports the rest of the compiler, and LLVM. It compiles nothing.
        self.compile(misfit)

    def compile(self, function: Function) -> Function:
        return self.sg.to_static(function, backend=self.backend)

    def gradient(self, kernel: Kernel, arguments: Arguments) -> Function:
        return self.sg.grad(self.compile(kernel.loss), kernel.wrt)


def int_positions(arguments: Arguments) -> tuple[int, ...]:
    return tuple(position for position, x in enumerate(arguments) if isinstance(x, int))


# In the order in which they run: NumPy gives the expected values, and JAX the expected gradients.
# "cached" is ssagraph again, in a new process that finds the disk cache that the first one left.
CONTESTANTS: dict[str, Callable[[], Any]] = {
    "numpy": NumPy,
    "numba": Numba,
    "parallel_numba": functools.partial(Numba, parallel=True, fastmath=True),
    "jax": Jax,
    "ssagraph": Ssagraph,
    "cached": Ssagraph,
    "interpreter": functools.partial(Ssagraph, "interpreter"),
}
