"""The kernels in other spellings, a file per family.

A name ends in `_loops` for loops over elements, in `_arrays` for array code, and in `_swapped` or an order
such as `_ikj` for the same loops in another order.
"""

from benchmarks.kernels import KERNELS
from benchmarks.kernels.kernel import Kernel
from benchmarks.twins import (
    broadcasts,
    complex_numbers,
    convolutions,
    elementwise,
    factorisations,
    gathers,
    idioms,
    masks,
    products,
    scalar_loops,
    stencils,
    sweeps,
    tiny_matrices,
)
from benchmarks.twins.twin import Twin

FAMILIES = (
    stencils,
    sweeps,
    scalar_loops,
    factorisations,
    tiny_matrices,
    broadcasts,
    elementwise,
    masks,
    gathers,
    products,
    convolutions,
    complex_numbers,
    idioms,
)
TWINS = [x for family in FAMILIES for x in vars(family).values() if isinstance(x, Twin)]
ORIGINALS = KERNELS | {x.name: x for x in vars(idioms).values() if isinstance(x, Kernel)}
# For each kernel's name, the kernel itself and then its twins, by their own names.
SPELLINGS = {
    name: {name: original} | {x.kernel.name: x.kernel for x in TWINS if x.original is original}
    for name, original in ORIGINALS.items()
}
