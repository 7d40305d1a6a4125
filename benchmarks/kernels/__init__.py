"""Programs written as scientists write NumPy, a file per family. They need nothing but NumPy."""

from benchmarks.kernels import (
    broadcasts,
    complex_numbers,
    convolutions,
    elementwise,
    factorisations,
    gathers,
    masks,
    products,
    scalar_loops,
    stencils,
    sweeps,
    tiny_matrices,
)
from benchmarks.kernels.kernel import Kernel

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
)
KERNELS = {x.name: x for family in FAMILIES for x in vars(family).values() if isinstance(x, Kernel)}
