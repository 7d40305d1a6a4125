/* Each coordinate has an array of its own. One pass over the pairs gives the energy and both particles'
   gradients, with one division a pair and no tape. */

#include "common.h"

double pairs(int64_t n, const double *positions, double *d_positions) {
    double *x = empty(n), *y = empty(n), *z = empty(n), *d_x = zeros(n), *d_y = zeros(n), *d_z = zeros(n);
    for (int64_t i = 0; i < n; i++)
        x[i] = positions[3 * i], y[i] = positions[3 * i + 1], z[i] = positions[3 * i + 2];

    /* Taking j below i starts every inner loop on a cache line. */
    double total = 0;
    for (int64_t i = 1; i < n; i++) {
        const double xi = x[i], yi = y[i], zi = z[i];
        double d_xi = 0, d_yi = 0, d_zi = 0;
#pragma omp simd reduction(+ : total, d_xi, d_yi, d_zi)
        for (int64_t j = 0; j < i; j++) {
            const double dx = xi - x[j], dy = yi - y[j], dz = zi - z[j];
            const double inverse = 1 / (dx * dx + dy * dy + dz * dz),
                         attraction = inverse * inverse * inverse;
            total += attraction * (attraction - 1);
            const double slope = (24 - 48 * attraction) * attraction * inverse;
            d_xi += slope * dx, d_yi += slope * dy, d_zi += slope * dz;
            d_x[j] -= slope * dx, d_y[j] -= slope * dy, d_z[j] -= slope * dz;
        }
        d_x[i] = d_xi, d_y[i] = d_yi, d_z[i] = d_zi;
    }

    for (int64_t i = 0; i < n; i++)
        d_positions[3 * i] = d_x[i], d_positions[3 * i + 1] = d_y[i], d_positions[3 * i + 2] = d_z[i];
    free(x), free(y), free(z), free(d_x), free(d_y), free(d_z);
    return 4 * total;
}
