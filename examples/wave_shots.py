"""Recover the speed of sound in a plate from the echoes of many shots, on a Dask cluster.

Each shot sends a pulse from one place on a ring of sensors. `simulate` and `misfit` are plain NumPy. Workers
run the gradient of one shot at a time, and L-BFGS gets the sum.

    python examples/wave_shots.py [SCHEDULER] [--size N] [--shots N] [--iterations N] [--output FILE]
"""

import argparse
import contextlib

import numpy as np
from dask.distributed import Client, LocalCluster, WorkerPlugin, get_worker
from scipy.optimize import minimize

import ssagraph as sg

SLOWEST, FASTEST = 0.4, 0.7  # in cells per step; the scheme is stable up to 1 / sqrt(2)
BACKGROUND = 0.5
SENSORS = 32


def simulate(speed, source, sensors, pulse):
    """The readings by step and sensor, from leapfrog steps of d2u/dt2 = speed**2 laplacian(u) + pulse."""
    stiffness = speed[1:-1, 1:-1] ** 2
    before, now = np.zeros_like(speed), np.zeros_like(speed)
    readings = np.empty((len(pulse), len(sensors)))
    for step in range(len(pulse)):
        inner = now[1:-1, 1:-1]
        laplacian = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inner
        before[1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1] + stiffness * laplacian
        before[source[0], source[1]] += pulse[step]
        before, now = now, before
        readings[step] = now[sensors[:, 0], sensors[:, 1]]
    return readings


def misfit(speed, shot):
    setup, observed = shot
    return np.sum((simulate(speed, *setup) - observed) ** 2)


def ring(size, count):
    """The rows and columns of `count` cells on a circle."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.rint((size - 1) * (0.5 + 0.42 * np.column_stack([np.sin(angles), np.cos(angles)]))).astype(int)


def make_problem(size, count):
    """The true speeds, with a fast and a slow patch, and `count` shots through them."""
    ys, xs = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    fast, slow = (np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / 0.12**2) for x, y in [(0.38, 0.6), (0.62, 0.4)])
    truth = BACKGROUND * (1 + 0.15 * fast - 0.1 * slow)
    phase = np.arange(4 * size) / (0.2 * size) - 3
    pulse = (1 - 2 * phase**2) * np.exp(-(phase**2))
    setups = [(source, ring(size, SENSORS), pulse) for source in ring(size, count)]
    return truth, [(setup, simulate(truth, *setup)) for setup in setups]


class Resident(WorkerPlugin):
    """Keeps one copy of a function on each worker, which therefore compiles it once.

    Sent with each task, the function would arrive as a new copy, and be traced again every time.
    """

    def __init__(self, function):
        self.function = function


def call_resident(shot, name, speed):
    return get_worker().plugins[name].function(speed, shot)


@contextlib.contextmanager
def spread(client, function, shots):
    """Gives a function from the speeds to the list of `function(speed, shot)`, which the workers compute."""
    # Other clients may be using the same workers.
    name = f"shots-{client.id}"
    client.register_plugin(Resident(function), name)
    try:
        yield lambda speed: client.gather(
            [client.submit(call_resident, shot, name, speed, pure=False) for shot in shots]
        )
    finally:
        client.unregister_worker_plugin(name)


def fit(evaluate_shots, size, iterations):
    """Fit the speeds, given a function from them to the misfit and the gradient of each shot."""

    def objective(flat):
        # Summed in the order of the shots, so the result does not depend on which worker finishes first.
        values, gradients = zip(*evaluate_shots(flat.reshape(size, size)), strict=True)
        return sum(values), sum(gradients).ravel()

    result = minimize(
        objective,
        np.full(size * size, BACKGROUND),
        jac=True,
        method="L-BFGS-B",
        bounds=[(SLOWEST, FASTEST)] * size**2,
        callback=lambda intermediate_result: print(f"  misfit {intermediate_result.fun:.3e}", flush=True),
        options={"maxiter": iterations},
    )
    return result.x.reshape(size, size)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scheduler", nargs="?", help="its address (default: start a cluster on this machine)")
    parser.add_argument("--size", type=int, default=64, help="cells along each side (default: 64)")
    parser.add_argument("--shots", type=int, default=16, help="how many (default: 16)")
    parser.add_argument("--iterations", type=int, default=30, help="most L-BFGS iterations (default: 30)")
    parser.add_argument("--output", help="a .npy file for the recovered speeds")
    options = parser.parse_args(argv)
    if options.size < 16 or options.shots < 1:
        parser.error("--size must be at least 16, and --shots at least 1")

    truth, shots = make_problem(options.size, options.shots)
    with contextlib.ExitStack() as stack:
        cluster = options.scheduler or stack.enter_context(
            LocalCluster(host="127.0.0.1", dashboard_address=None)
        )
        client = stack.enter_context(Client(cluster))
        print(f"Fitting {truth.size:,} speeds to {len(shots)} shots on {len(client.nthreads())} workers.")
        with spread(client, sg.value_and_grad(misfit), shots) as evaluate_shots:
            speed = fit(evaluate_shots, options.size, options.iterations)

    left = np.linalg.norm(speed - truth) / np.linalg.norm(BACKGROUND - truth)
    print(f"The error is {left:.1%} of that of the first guess.")
    if options.output:
        np.save(options.output, speed)


if __name__ == "__main__":
    main()
