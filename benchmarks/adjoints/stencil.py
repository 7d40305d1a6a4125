"""The misfit of a field after explicit steps of reaction and diffusion. Its boundary is fixed."""

from benchmarks.adjoints.problem import Problem


def make_inputs(rng, rows, columns, steps):
    start, target = rng.uniform(-1, 1, (2, rows, columns))
    return start, rng.uniform(0.5, 1.5, (rows, columns)), target, 0.02, steps


def arrays(start, diffusivity, target, dt, steps):
    u = start.copy()
    for _ in range(steps):
        centre = u[1:-1, 1:-1]
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre
        u[1:-1, 1:-1] = centre + dt * (diffusivity[1:-1, 1:-1] * laplacian + centre * (1 - centre**2))
    return ((u - target) ** 2).sum()


def loops(start, diffusivity, target, dt, steps):
    rows, columns = start.shape
    u, new = start.copy(), start.copy()
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                centre = u[i, j]
                laplacian = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * centre
                new[i, j] = centre + dt * (diffusivity[i, j] * laplacian + centre * (1 - centre**2))
        u, new = new, u
    total = 0.0
    for i in range(rows):
        for j in range(columns):
            total += (u[i, j] - target[i, j]) ** 2
    return total


PROBLEM = Problem(
    "stencil",
    arrays,
    loops,
    make_inputs,
    extents=lambda start, *others: start.shape,
    wrt=(0, 1),
    tiny=(5, 13, 3),
    full=(130, 162, 120),
)
