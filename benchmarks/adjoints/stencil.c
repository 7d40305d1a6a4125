/* Each step writes its field straight to the tape. The reverse sweep gathers from its neighbours, as the
   forward sweep does, so it vectorises too. */

#include "common.h"

/* Rows lie `pitch` apart, and a field starts MARGIN into its memory, so each row's interior is aligned. */
#define MARGIN (LANES - 1)

typedef struct {
    int64_t rows, columns, pitch;
} grid;

static void copy_rows(grid g, const double *from, int64_t from_pitch, double *to, int64_t to_pitch) {
    for (int64_t i = 0; i < g.rows; i++)
        memcpy(to + i * to_pitch, from + i * from_pitch, g.columns * sizeof(double));
}

static inline double laplacian(grid g, const double *u, int64_t at) {
    return u[at - g.pitch] + u[at + g.pitch] + u[at - 1] + u[at + 1] - 4 * u[at];
}

static void step(grid g, const double *u, const double *diffusivity, double dt, double *next) {
    const int64_t last = (g.rows - 1) * g.pitch;
    memcpy(next, u, g.columns * sizeof(double));
    for (int64_t row = g.pitch; row < last; row += g.pitch) {
        next[row] = u[row];
#pragma omp simd
        for (int64_t at = row + 1; at < row + g.columns - 1; at++)
            next[at] = u[at] + dt * (diffusivity[at] * laplacian(g, u, at) + u[at] * (1 - u[at] * u[at]));
        next[row + g.columns - 1] = u[row + g.columns - 1];
    }
    memcpy(next + last, u + last, g.columns * sizeof(double));
}

/* `flux` is the gradient of this step's Laplacian, and zero on the boundary. `earlier_flux` becomes that of
   the step before. */
static void step_adjoint(grid g, const double *u, const double *diffusivity, double dt, const double *flux,
                         double *earlier_flux, double *d_u, double *d_diffusivity) {
    const int64_t last = (g.rows - 1) * g.pitch;
    for (int64_t row = g.pitch; row < last; row += g.pitch) {
#pragma omp simd
        for (int64_t at = row + 1; at < row + g.columns - 1; at++) {
            const double d_change = dt * d_u[at];
            const double d_centre = d_u[at] + d_change * (1 - 3 * u[at] * u[at]) + laplacian(g, flux, at);
            const double d_laplacian = dt * diffusivity[at] * d_centre;
            d_diffusivity[at] += d_change * laplacian(g, u, at);
            d_u[at] = d_centre;
            earlier_flux[at] = d_laplacian;
        }
        d_u[row] += flux[row + 1];
        d_u[row + g.columns - 1] += flux[row + g.columns - 2];
    }
    for (int64_t j = 1; j < g.columns - 1; j++) {
        d_u[j] += flux[g.pitch + j];
        d_u[last + j] += flux[last - g.pitch + j];
    }
}

double stencil(int64_t rows, int64_t columns, const double *start, const double *diffusivity,
               const double *target, double dt, int64_t steps, double *d_start, double *d_diffusivity) {
    const grid g = {rows, columns, round_up(columns, LANES)};
    const int64_t size = rows * g.pitch;
    double *tape = empty(MARGIN + (steps + 1) * size), *scratch = zeros(MARGIN + 5 * size);
    double *u = tape + MARGIN, *padded = scratch + MARGIN, *d_padded = padded + size, *d_u = d_padded + size;
    double *fluxes[2] = {d_u + size, d_u + 2 * size};
    copy_rows(g, start, columns, u, g.pitch);
    copy_rows(g, diffusivity, columns, padded, g.pitch);
    for (int64_t t = 0; t < steps; t++) step(g, u + t * size, padded, dt, u + (t + 1) * size);

    double total = 0;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) {
            const double error = u[steps * size + i * g.pitch + j] - target[i * columns + j];
            total += error * error;
            d_u[i * g.pitch + j] = 2 * error;
        }
    for (int64_t row = g.pitch; row < size - g.pitch; row += g.pitch)
        for (int64_t at = row + 1; at < row + columns - 1; at++)
            fluxes[steps % 2][at] = dt * padded[at] * d_u[at];
    for (int64_t t = steps - 1; t >= 0; t--)
        step_adjoint(g, u + t * size, padded, dt, fluxes[(t + 1) % 2], fluxes[t % 2], d_u, d_padded);

    copy_rows(g, d_u, g.pitch, d_start, columns);
    copy_rows(g, d_padded, g.pitch, d_diffusivity, columns);
    free(tape), free(scratch);
    return total;
}
