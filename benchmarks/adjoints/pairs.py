"""The Lennard-Jones energy of all pairs of particles, in reduced units."""

import numpy as np

from benchmarks.adjoints.problem import Problem


def make_inputs(rng, side):
    """A shaken lattice, so that no close pair outweighs all others."""
    lattice = np.array(list(np.ndindex(side, side, side)))
    return (1.1 * lattice + rng.uniform(-0.1, 0.1, lattice.shape),)


def arrays(positions):
    total = 0.0
    for i in range(len(positions) - 1):
        r2 = ((positions[i + 1 :] - positions[i]) ** 2).sum(axis=1)
        attraction = 1 / r2**3
        total += 4 * (attraction**2 - attraction).sum()
    return total


def loops(positions):
    total = 0.0
    for i in range(len(positions) - 1):
        for j in range(i + 1, len(positions)):
            r2 = 0.0
            for k in range(3):
                r2 += (positions[j, k] - positions[i, k]) ** 2
            attraction = 1 / r2**3
            total += 4 * (attraction**2 - attraction)
    return total


PROBLEM = Problem(
    "pairs",
    arrays,
    loops,
    make_inputs,
    extents=lambda positions: (len(positions),),
    wrt=(0,),
    tiny=(3,),
    full=(14,),
)
