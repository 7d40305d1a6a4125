"""Recover the conductivity of a plate from noisy temperature readings.

The plate's edges are held cold. In each of several experiments one heater warms it, and a grid of sensors
records the temperature. `simulate` and `loss` are plain NumPy; ssagraph supplies the gradient for L-BFGS.

    python examples/conductivity.py [--size N] [--iterations N] [--output FILE]
"""

import argparse
import statistics
import time

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import ssagraph as sg

DURATION = 0.04
READINGS = 8  # by each sensor in each experiment
SENSORS = 8  # along each side
NOISE = 0.01  # as a share of the readings' root mean square
SMOOTHING = 30.0
LOWEST, HIGHEST = 0.25, 3.0  # bounds on the conductivity; the upper one sets the stable time step


def simulate(conductivity, heaters, rows, columns):
    """The readings by experiment, time and sensor, from explicit steps of du/dt = div(k grad u) + heater."""
    size = len(conductivity)
    spacing = 1 / (size - 1)
    steps = int(4 * HIGHEST * DURATION / READINGS / spacing**2) + 1
    dt = DURATION / READINGS / steps
    # How readily heat crosses the face between two cells.
    vertical = (conductivity[1:, 1:-1] + conductivity[:-1, 1:-1]) * (dt / spacing**2 / 2)
    horizontal = (conductivity[1:-1, 1:] + conductivity[1:-1, :-1]) * (dt / spacing**2 / 2)

    readings = np.zeros((len(heaters), READINGS, len(rows)))
    for experiment in range(len(heaters)):
        heat = dt * heaters[experiment, 1:-1, 1:-1]
        u = np.zeros((size, size))
        for reading in range(READINGS):
            for _ in range(steps):
                down = vertical * (u[1:, 1:-1] - u[:-1, 1:-1])
                across = horizontal * (u[1:-1, 1:] - u[1:-1, :-1])
                u[1:-1, 1:-1] += down[1:] - down[:-1] + across[:, 1:] - across[:, :-1] + heat
            readings[experiment, reading] = u[rows, columns]
    return readings


def loss(log_conductivity, setup, observed, noise):
    """The misfit in units of the noise, plus a penalty on roughness for what the sensors cannot see."""
    residuals = (simulate(np.exp(log_conductivity), *setup) - observed) / noise
    down = log_conductivity[1:] - log_conductivity[:-1]
    across = log_conductivity[:, 1:] - log_conductivity[:, :-1]
    return (np.sum(residuals**2) + SMOOTHING * (np.sum(down**2) + np.sum(across**2))) / residuals.size


def bump(size, x, y, width, height):
    ys, xs = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    return np.exp(-(((xs - x) / width) ** 2) - ((ys - y) / height) ** 2)


def make_problem(size):
    """The true conductivity, and the arguments of `loss` after the first."""
    truth = np.exp(
        0.9 * bump(size, 0.32, 0.68, 0.15, 0.15)
        + 0.6 * bump(size, 0.72, 0.28, 0.12, 0.12)
        - 0.9 * bump(size, 0.68, 0.66, 0.10, 0.19)
        - 0.7 * bump(size, 0.30, 0.29, 0.17, 0.09)
    )
    places = [(0.22, 0.22), (0.22, 0.78), (0.5, 0.5), (0.78, 0.22), (0.78, 0.78)]
    heaters = np.array([100 * bump(size, x, y, 0.1, 0.1) for x, y in places])
    ticks = np.rint(np.linspace(0.1, 0.9, SENSORS) * (size - 1)).astype(int)
    setup = heaters, np.repeat(ticks, SENSORS), np.tile(ticks, SENSORS)
    exact = simulate(truth, *setup)
    noise = NOISE * np.sqrt(np.mean(exact**2))
    return truth, (setup, np.random.default_rng(0).normal(exact, noise), noise)


def relative_error(field, truth):
    return np.linalg.norm(field - truth) / np.linalg.norm(truth)


def recover(loss_and_gradient, data, truth, iterations):
    """Fit the conductivity, starting from 1 everywhere. `truth` serves only to report progress."""
    done = 0

    def objective(flat):
        value, gradient = loss_and_gradient(flat.reshape(truth.shape), *data)
        return value, gradient.ravel()

    def report(intermediate_result):
        nonlocal done
        done += 1
        if done == 1 or done % 10 == 0:
            error = relative_error(np.exp(intermediate_result.x), truth.ravel())
            print(
                f"  iteration {done:3}   loss {intermediate_result.fun:8.3f}   error {error:5.1%}", flush=True
            )

    result = minimize(
        objective,
        np.zeros(truth.size),
        jac=True,
        method="L-BFGS-B",
        bounds=[np.log([LOWEST, HIGHEST])] * truth.size,
        callback=report,
        options={"maxiter": iterations},
    )
    return np.exp(result.x).reshape(truth.shape)


def median_times(functions, *args, rounds=5):
    """The functions take turns, so that a busy moment hits them all alike. The first round only warms up."""
    times = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, taken in zip(functions, times, strict=True):
            began = time.perf_counter()
            function(*args)
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken[1:]) for taken in times]


def draw(truth, recovered, setup, path):
    heaters, rows, columns = setup
    last = len(truth) - 1
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    titles = "True conductivity", f"Recovered (error {relative_error(recovered, truth):.1%})"
    for panel, field, title in zip(axes, (truth, recovered), titles, strict=True):
        image = panel.imshow(
            field,
            "RdBu_r",
            "log",
            vmin=0.4,
            vmax=2.5,
            origin="lower",
            extent=(0, 1, 0, 1),
            interpolation="bicubic",
        )
        panel.set_title(title)
    ys, xs = np.unravel_index([heater.argmax() for heater in heaters], truth.shape)
    axes[1].plot(columns / last, rows / last, "k.", markersize=3, label="sensors")
    axes[1].plot(xs / last, ys / last, "k*", markersize=12, markerfacecolor="gold", label="heaters")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.colorbar(image, ax=axes, ticks=[0.4, 0.6, 1, 1.6, 2.5], format="%g").minorticks_off()
    figure.savefig(path, dpi=120)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=48, help="cells along each side (default: 48)")
    parser.add_argument("--iterations", type=int, default=60, help="most L-BFGS iterations (default: 60)")
    parser.add_argument("--output", default="conductivity.png", help="where to save the picture")
    options = parser.parse_args(argv)
    if options.size < 12:
        parser.error("--size must be at least 12, so that each sensor has a cell of its own")

    truth, data = make_problem(options.size)
    setup, observed, _ = data
    print(f"Recovering {truth.size:,} conductivities from {observed.size:,} readings with {NOISE:.0%} noise.")
    print("A loss of about 1 is a fit to within the noise.", flush=True)
    loss_and_gradient = sg.value_and_grad(loss)
    began = time.perf_counter()
    recovered = recover(loss_and_gradient, data, truth, options.iterations)
    print(f"Solved in {time.perf_counter() - began:.1f} s, compilation included.")
    before, after = relative_error(1, truth), relative_error(recovered, truth)
    print(f"Error of the recovered field: {after:.1%} (of the first guess: {before:.1%})", flush=True)

    functions = [loss, sg.to_static(loss), loss_and_gradient]
    plain, native, gradient = median_times(functions, np.log(recovered), *data)
    print(f"Loss in NumPy:     {plain * 1e3:7.1f} ms")
    print(f"Loss compiled:     {native * 1e3:7.1f} ms, a speed-up of {plain / native:.1f}")
    print(f"Loss and gradient: {gradient * 1e3:7.1f} ms, {gradient / native:.1f} times the compiled loss")

    draw(truth, recovered, setup, options.output)
    print(f"Saved {options.output}")


if __name__ == "__main__":
    main()
