/* Each step writes its field straight to the tape. The reverse sweep gathers from its neighbours, as the forward
   sweep does, so it vectorises too. */

#include "common.h"

static inline double laplacian(const double *u, int64_t at, int64_t columns) {
    return u[at - columns] + u[at + columns] + u[at - 1] + u[at + 1] - 4 * u[at];
}

static void step(int64_t rows, int64_t columns, const double *u, const double *diffusivity, double dt,
                 double *restrict next) {
    const int64_t last = (rows - 1) * columns;
    memcpy(next, u, columns * sizeof(double));
    for (int64_t row = columns; row < last; row += columns) {
        next[row] = u[row];
        for (int64_t at = row + 1; at < row + columns - 1; at++)
            next[at] = u[at] + dt * (diffusivity[at] * laplacian(u, at, columns) + u[at] * (1 - u[at] * u[at]));
        next[row + columns - 1] = u[row + columns - 1];
    }
    memcpy(next + last, u + last, columns * sizeof(double));
}

/* `flux` is the gradient of this step's Laplacian, and zero on the boundary. `earlier_flux` becomes that of the
   step before. */
static void step_adjoint(int64_t rows, int64_t columns, const double *u, const double *diffusivity, double dt,
                         const double *flux, double *restrict earlier_flux, double *restrict d_u,
                         double *restrict d_diffusivity) {
    const int64_t last = (rows - 1) * columns;
    for (int64_t row = columns; row < last; row += columns) {
        for (int64_t at = row + 1; at < row + columns - 1; at++) {
            const double d_change = dt * d_u[at];
            d_diffusivity[at] += d_change * laplacian(u, at, columns);
            d_u[at] += d_change * (1 - 3 * u[at] * u[at]) + laplacian(flux, at, columns);
            earlier_flux[at] = dt * diffusivity[at] * d_u[at];
        }
        d_u[row] += flux[row + 1];
        d_u[row + columns - 1] += flux[row + columns - 2];
    }
    for (int64_t j = 1; j < columns - 1; j++) {
        d_u[j] += flux[columns + j];
        d_u[last + j] += flux[last - columns + j];
    }
}

double stencil(int64_t rows, int64_t columns, const double *start, const double *diffusivity, const double *target,
               double dt, int64_t steps, double *restrict d_u, double *restrict d_diffusivity) {
    const int64_t size = rows * columns;
    double *tape = empty((steps + 1) * size), *fluxes[2] = {zeros(size), zeros(size)};
    memcpy(tape, start, size * sizeof(double));
    for (int64_t t = 0; t < steps; t++) step(rows, columns, tape + t * size, diffusivity, dt, tape + (t + 1) * size);

    double total = 0;
    for (int64_t at = 0; at < size; at++) {
        const double error = tape[steps * size + at] - target[at];
        total += error * error;
        d_u[at] = 2 * error;
    }
    for (int64_t row = columns; row < size - columns; row += columns)
        for (int64_t at = row + 1; at < row + columns - 1; at++)
            fluxes[steps % 2][at] = dt * diffusivity[at] * d_u[at];
    for (int64_t t = steps - 1; t >= 0; t--)
        step_adjoint(rows, columns, tape + t * size, diffusivity, dt, fluxes[(t + 1) % 2], fluxes[t % 2], d_u,
                     d_diffusivity);
    free(tape), free(fluxes[0]), free(fluxes[1]);
    return total;
}
