"""The kernels in JAX, under the same names. Each returns what the original returns, then what it writes.

A port keeps the algorithm. Loops become `scan` or `fori_loop`, with fixed trip counts wherever a gradient
is taken. JAX has no slice whose length varies, so those become masks; an inner loop of varying length
whose iterations are independent is then vectorised too, which favours JAX. Python ints are static.

Where JAX is much faster with one form forward and another backward, it gets both: `NAME_for_gradient`.
"""

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)


def repeat(times, step, state):
    return lax.fori_loop(0, times, lambda _, state: step(*state), state)


# Stencils


def jacobi_1d(a, b, steps):
    def step(a, b):
        b = b.at[1:-1].set((a[:-2] + a[1:-1] + a[2:]) / 3)
        return a.at[1:-1].set((b[:-2] + b[1:-1] + b[2:]) / 3), b

    return repeat(steps, step, (a, b))


def fdtd_2d(ex, ey, hz, source):
    def step(fields, drive):
        ex, ey, hz = fields
        ey = ey.at[0, :].set(drive)
        ey = ey.at[1:, :].set(ey[1:, :] - 0.5 * (hz[1:, :] - hz[:-1, :]))
        ex = ex.at[:, 1:].set(ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1]))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return (ex, ey, hz.at[:-1, :-1].set(hz[:-1, :-1] - 0.7 * curl)), None

    return lax.scan(step, (ex, ey, hz), source)[0]


def heat_3d(u, rate, steps):
    def step(u):
        centre = u[1:-1, 1:-1, 1:-1]
        laplacian = (
            (u[2:, 1:-1, 1:-1] - 2 * centre + u[:-2, 1:-1, 1:-1])
            + (u[1:-1, 2:, 1:-1] - 2 * centre + u[1:-1, :-2, 1:-1])
            + (u[1:-1, 1:-1, 2:] - 2 * centre + u[1:-1, 1:-1, :-2])
        )
        return (u.at[1:-1, 1:-1, 1:-1].set(centre + rate * laplacian),)

    return repeat(steps, step, (u,))


def horizontal_diffusion(field, coefficient):
    neighbours = field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    laplacian = 4 * field[1:-1, 1:-1] - neighbours
    flux_x = laplacian[1:, 1:-1] - laplacian[:-1, 1:-1]
    flux_x = jnp.where(flux_x * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0.0, flux_x)
    flux_y = laplacian[1:-1, 1:] - laplacian[1:-1, :-1]
    flux_y = jnp.where(flux_y * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0.0, flux_y)
    return field[2:-2, 2:-2] - coefficient * (flux_x[1:] - flux_x[:-1] + flux_y[:, 1:] - flux_y[:, :-1])


# Sweeps


def seidel_2d(u, sweeps):
    def relax_element(left, partial):
        new = partial + 0.25 * left
        return new, new

    def relax_row(above, rows):
        row, below = rows
        _, inner = lax.scan(relax_element, row[0], 0.25 * (above[1:-1] + below[1:-1] + row[2:]))
        row = row.at[1:-1].set(inner)
        return row, row

    def sweep(u):
        return (u.at[1:-1].set(lax.scan(relax_row, u[0], (u[1:-1], u[2:]))[1]),)

    return repeat(sweeps, sweep, (u,))


def substitute_back(factors, offsets, last):
    """Solves `x[k] = factors[k] * x[k + 1] + offsets[k]` along the first axis."""

    def step(following, terms):
        x = terms[0] * following + terms[1]
        return x, x

    return lax.scan(step, last, (factors, offsets), reverse=True)[1]


def implicit_half_step(old, new, r):
    def eliminate(previous, column):
        pivot = 1 + 2 * r - r * previous[0]
        right = r * column[:-2] + (1 - 2 * r) * column[1:-1] + r * column[2:]
        current = r / pivot, (right + r * previous[1]) / pivot
        return current, current

    edge = new[1:-1, 0]
    _, (p, q) = lax.scan(eliminate, (jnp.zeros_like(edge), edge), old.T[1:-1])
    return new.at[1:-1, 1:-1].set(substitute_back(p, q, new[1:-1, -1]).T)


def adi(u, r, steps):
    def step(u, v):
        v = implicit_half_step(u.T, v.T, r).T
        return implicit_half_step(v, u, r), v

    return repeat(steps, step, (u, u))[0]


def vertical_advection(field, wind, dt):
    def eliminate(k, state):
        upper, right = state
        below = -0.125 * dt * (wind[1:, :, k] + wind[:-1, :, k])
        above = 0.125 * dt * (wind[1:, :, k + 1] + wind[:-1, :, k + 1])
        here = field[:, :, k]
        explicit = here - below * (field[:, :, k - 1] - here) - above * (field[:, :, k + 1] - here)
        scale = 1 / (1 - below - above - below * upper[:, :, k - 1])
        solved = (explicit - below * right[:, :, k - 1]) * scale
        return upper.at[:, :, k].set(above * scale), right.at[:, :, k].set(solved)

    def substitute(count, field):
        k = last - count
        return field.at[:, :, k].set(right[:, :, k] - upper[:, :, k] * field[:, :, k + 1])

    last, zeros = field.shape[2] - 1, jnp.zeros_like(field)
    upper, right = lax.fori_loop(1, last, eliminate, (zeros, zeros.at[:, :, 0].set(field[:, :, 0])))
    return lax.fori_loop(1, last, substitute, field)


def vertical_advection_for_gradient(field, wind, dt):
    def eliminate(previous, level):
        under, here, over, wind_here, wind_over = level
        below = -0.125 * dt * (wind_here[1:] + wind_here[:-1])
        above = 0.125 * dt * (wind_over[1:] + wind_over[:-1])
        explicit = here - below * (under - here) - above * (over - here)
        scale = 1 / (1 - below - above - below * previous[0])
        current = above * scale, (explicit - below * previous[1]) * scale
        return current, current

    f, w = jnp.moveaxis(field, 2, 0), jnp.moveaxis(wind, 2, 0)
    levels = f[:-2], f[1:-1], f[2:], w[1:-1], w[2:]
    _, (upper, right) = lax.scan(eliminate, (jnp.zeros_like(f[0]), f[0]), levels)
    return field.at[:, :, 1:-1].set(jnp.moveaxis(substitute_back(-upper, right, f[-1]), 0, 2))


# Scalar loops


def nussinov(bases):
    n = len(bases)
    k = jnp.arange(n - 1)

    def fill_row(count, table):
        i = n - 2 - count

        def fill(j, row):
            paired = table[i + 1, j - 1] + ((j - i > 1) & (bases[i] + bases[j] == 3))
            split = jnp.where((i <= k) & (k < j), row[:-1] + table[1:, j], 0).max()
            return row.at[j].set(jnp.maximum(paired, split))

        return table.at[i].set(lax.fori_loop(i + 1, n, fill, table[i]))

    return lax.fori_loop(0, n - 1, fill_row, jnp.zeros((n, n), dtype=jnp.int64))


def floyd_warshall(distance):
    return lax.fori_loop(0, len(distance), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k, :]), distance)


def time_warping(x, y):
    def fill(left, cell):
        square, above, diagonal = cell
        cost = square + jnp.minimum(jnp.minimum(above, left), diagonal)
        return cost, cost

    def fill_row(above, sample):
        _, row = lax.scan(fill, jnp.inf, ((sample - y) ** 2, above[1:], above[:-1]))
        return jnp.concatenate((jnp.array([jnp.inf]), row)), None

    return lax.scan(fill_row, jnp.full(len(y) + 1, jnp.inf).at[0].set(0.0), x)[0][-1]


def driven_pendulum(torque, damping, dt):
    def step(state, drive):
        angle, speed = state
        speed += dt * (drive - damping * speed - jnp.sin(angle))
        angle += dt * speed
        return (angle, speed), angle

    return lax.scan(step, (1.0, 0.0), torque)[1]


# Factorisations


def lu(a):
    index = jnp.arange(len(a))

    def eliminate(k, a):
        column = jnp.where(index > k, a[:, k] / a[k, k], 0.0)
        row = jnp.where(index > k, a[k], 0.0)
        a = a.at[:, k].set(jnp.where(index > k, column, a[:, k]))
        return a - jnp.outer(column, row)

    return lax.fori_loop(0, len(a) - 1, eliminate, a)


def cholesky(a, fixed_trips=False):
    index = jnp.arange(len(a))

    def factor_row(i, a):
        def solve(j, row):
            entry = (row[j] - jnp.where(index < j, row, 0.0) @ a[j]) / a[j, j]
            return row.at[j].set(jnp.where(j < i, entry, row[j]))

        row = lax.fori_loop(0, len(a) if fixed_trips else i, solve, a[i])
        left = jnp.where(index < i, row, 0.0)
        return a.at[i].set(row.at[i].set(jnp.sqrt(row[i] - left @ left)))

    return lax.fori_loop(0, len(a), factor_row, a)


def cholesky_for_gradient(a):
    return cholesky(a, fixed_trips=True)


def triangular_solve(lower, loads):
    # What is not solved yet is zero, so the products need no mask.
    def substitute(x, equation):
        i, row, load = equation
        return x.at[:, i].set((load - x @ row) / row[i]), None

    return lax.scan(substitute, jnp.zeros_like(loads), (jnp.arange(len(lower)), lower, loads.T))[0]


def gram_schmidt(a):
    index = jnp.arange(a.shape[1])

    def orthogonalise(a, k):
        norm = jnp.linalg.norm(a[:, k])
        q = a[:, k] / norm
        r = jnp.where(index > k, q @ a, 0.0)
        return a - jnp.outer(q, r), (q, r.at[k].set(norm))

    a, (q, r) = lax.scan(orthogonalise, a, index)
    return q.T, r, a


def syrk(c, a, alpha, beta):
    index = jnp.arange(len(c))

    def update_row(rows):
        i, old, factors = rows

        def add_term(row, term):
            return row + alpha * term[0] * term[1], None

        return jnp.where(index <= i, lax.scan(add_term, beta * old, (factors, a.T))[0], old)

    return lax.map(update_row, (index, c, a))


# Tiny matrices


def kalman_filter(observations, transition, sensor, process_noise, sensor_noise):
    def step(belief, observation):
        state, covariance = belief
        state = transition @ state
        covariance = transition @ covariance @ transition.T + process_noise
        gain = covariance @ sensor.T @ jnp.linalg.inv(sensor @ covariance @ sensor.T + sensor_noise)
        state = state + gain @ (observation - sensor @ state)
        return (state, covariance - gain @ sensor @ covariance), state

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), observations)[1]


def kinematic_chain(angles, lengths):
    def step(pose, link):
        (frame, position), (angle, length) = pose, link
        c, s = jnp.cos(angle[0]), jnp.sin(angle[0])
        bend = jnp.array([[c, -s, 0.0], [s, c, 0.0], [0.0, 0.0, 1.0]])
        c, s = jnp.cos(angle[1]), jnp.sin(angle[1])
        twist = jnp.array([[1.0, 0.0, 0.0], [0.0, c, -s], [0.0, s, c]])
        frame = frame @ bend @ twist
        position += length * frame[:, 0]
        return (frame, position), position

    return lax.scan(step, (jnp.eye(3), jnp.zeros(3)), (angles, lengths))[1]


# Broadcasts


def n_body(position, velocity, mass, dt, steps):
    def step(position, velocity):
        offset = position[None, :, :] - position[:, None, :]
        inverse_cube = (jnp.sum(offset**2, axis=2) + 0.01) ** -1.5
        velocity += dt * jnp.sum(offset * (mass * inverse_cube)[:, :, None], axis=1)
        return position + dt * velocity, velocity

    return repeat(steps, step, (position, velocity))


def pairwise_distances(x, y):
    return jnp.sqrt(jnp.sum((x[:, None, :] - y[None, :, :]) ** 2, axis=-1))


def softmax(scores):
    weights = jnp.exp(scores - jnp.max(scores, axis=-1, keepdims=True))
    return weights / jnp.sum(weights, axis=-1, keepdims=True)


# Elementwise chains


def normal_cdf(x):
    k = 1 / (1 + 0.2316419 * jnp.abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = jnp.exp(-0.5 * x**2) / jnp.sqrt(2 * jnp.pi) * series
    return jnp.where(x > 0, 1 - tail, tail)


def black_scholes(spot, strike, years, rate, volatility):
    spread = volatility * jnp.sqrt(years)
    d1 = (jnp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * jnp.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


def arc_distance(latitude1, longitude1, latitude2, longitude2):
    haversine = (
        jnp.sin((latitude2 - latitude1) / 2) ** 2
        + jnp.cos(latitude1) * jnp.cos(latitude2) * jnp.sin((longitude2 - longitude1) / 2) ** 2
    )
    return 2 * jnp.arctan2(jnp.sqrt(haversine), jnp.sqrt(1 - haversine))


# Masks


def mandelbrot(c, limit):
    def step(z, counts):
        bounded = jnp.abs(z) < 2
        return jnp.where(bounded, z**2 + c, z), counts + bounded

    return repeat(limit, step, (jnp.zeros_like(c), jnp.zeros(c.shape, dtype=jnp.int64)))[1]


def condensation(temperature, vapour, steps):
    def step(rain, temperature, vapour):
        temperature -= 0.5
        saturation = 0.0038 * jnp.exp(17.27 * (temperature - 273.15) / (temperature - 35.85))
        condensed = jnp.where(vapour > saturation, 0.2 * (vapour - saturation), 0.0)
        return rain + condensed, temperature + 2490 * condensed, vapour - condensed

    return repeat(steps, step, (jnp.zeros_like(vapour), temperature, vapour))


# Gathers


def spmv(starts, columns, values, x):
    rows = jnp.repeat(jnp.arange(len(starts) - 1), jnp.diff(starts), total_repeat_length=len(values))
    return jax.ops.segment_sum(values * x[columns], rows, len(starts) - 1, indices_are_sorted=True)


def radial_profile(radius, intensity, bins):
    # `jnp.histogram` searches for each bin, even among equal ones. NumPy computes it, and so does this.
    ring = jnp.minimum((radius * bins).astype(jnp.int64), bins - 1)
    return jnp.bincount(ring, intensity, length=bins) / jnp.maximum(jnp.bincount(ring, length=bins), 1)


def particle_in_cell(position, charge, cells):
    left = jnp.floor(position).astype(jnp.int64)
    right = (left + 1) % cells
    share = position - left
    density = jnp.zeros(cells).at[left].add(charge * (1 - share)).at[right].add(charge * share)
    field = jnp.cumsum(density - density.mean())
    return charge * (field[left] * (1 - share) + field[right] * share)


# Products


def gemver(a, u1, v1, u2, v2, y, z, alpha, beta):
    a += jnp.outer(u1, v1) + jnp.outer(u2, v2)
    x = beta * (y @ a) + z
    return alpha * (a @ x), a


def perceptron(x, w1, b1, w2, b2, w3, b3):
    hidden = jnp.tanh(x @ w1 + b1)
    hidden = jnp.maximum(hidden @ w2 + b2, 0)
    logits = hidden @ w3 + b3
    return logits - jnp.log(jnp.sum(jnp.exp(logits), axis=1, keepdims=True))


# Convolutions


def convolution_layer(images, weights):
    batch, height, width, channels = images.shape
    k = weights.shape[0]

    def pixel(i, j):
        window = lax.dynamic_slice(images, (0, i, j, 0), (batch, k, k, channels))
        return jnp.sum(window[..., None] * weights, axis=(1, 2, 3))

    def row(i):
        return lax.map(lambda j: pixel(i, j), jnp.arange(width - k + 1))

    return jnp.moveaxis(lax.map(row, jnp.arange(height - k + 1)), 2, 0)


def blur(image, taps):
    # Unrolled, so that XLA fuses the taps into one pass.
    height, width = image.shape
    k = taps.shape[0]
    padded = jnp.pad(image, k // 2, mode="edge")
    return sum(taps[i, j] * padded[i : i + height, j : j + width] for i in range(k) for j in range(k))


def blur_for_gradient(image, taps):
    k = taps.shape[0]
    padded = jnp.pad(image, k // 2, mode="edge")

    def add_tap(count, output):
        corner = divmod(count, k)
        return output + taps[corner] * lax.dynamic_slice(padded, corner, image.shape)

    return lax.fori_loop(0, k * k, add_tap, jnp.zeros_like(image))


# Complex numbers


def structure_factor(positions, strengths, wave_vectors):
    return jnp.sum(strengths * jnp.exp(1j * (wave_vectors @ positions.T)), axis=1)


def thin_films(indices, thicknesses, wavelengths):
    def add_layer(reflection, layer):
        inner, outer, thickness = layer
        fresnel = (outer - inner) / (outer + inner)
        delayed = reflection * jnp.exp(4j * jnp.pi * inner * thickness / wavelengths)
        return (fresnel + delayed) / (1 + fresnel * delayed), None

    bare = jnp.zeros(len(wavelengths), dtype=jnp.complex128)
    return lax.scan(add_layer, bare, (indices[:-1], indices[1:], thicknesses))[0]
