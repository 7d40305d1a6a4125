/* A block of points lies across the vector lanes. Each block adds to the components' moments, weighted by
   responsibility, and the gradient follows from those at the end. So nothing is taped. */

#include "common.h"

#define VECTORS 8
#define BLOCK (VECTORS * LANES)

/* One number for each point of a block. */
typedef union {
    double at[BLOCK];
    vector vectors[VECTORS];
} row;

static void centre(int64_t d, const row *restrict points, const double *restrict mean,
                   row *restrict centred) {
    for (int64_t r = 0; r < d; r++)
        for (int v = 0; v < VECTORS; v++) centred[r].vectors[v] = points[r].vectors[v] - mean[r];
}

static void score(int64_t d, const row *centred, const double *factor, double offset, row *restrict scores) {
    vector distance[VECTORS] = {0};
    for (int64_t r = 0; r < d; r++) {
        vector whitened[VECTORS] = {0};
        for (int64_t c = 0; c <= r; c++)
            for (int v = 0; v < VECTORS; v++) whitened[v] += factor[r * d + c] * centred[c].vectors[v];
        for (int v = 0; v < VECTORS; v++) distance[v] += whitened[v] * whitened[v];
    }
    for (int v = 0; v < VECTORS; v++) scores->vectors[v] = offset - 0.5 * distance[v];
}

/* Turns scores into responsibilities, which are zero past `count` points. Returns the log-likelihood. */
static double normalise(int64_t components, int64_t count, row *scores) {
    row top = scores[0], density = {0}, scale = {0};
    for (int64_t k = 1; k < components; k++)
        for (int b = 0; b < BLOCK; b++) top.at[b] = fmax(top.at[b], scores[k].at[b]);
    for (int64_t k = 0; k < components; k++)
        for (int b = 0; b < BLOCK; b++) {
            scores[k].at[b] = exp(scores[k].at[b] - top.at[b]);
            density.at[b] += scores[k].at[b];
        }
    double total = 0;
    for (int64_t b = 0; b < count; b++) {
        total += top.at[b] + log(density.at[b]);
        scale.at[b] = 1 / density.at[b];
    }
    for (int64_t k = 0; k < components; k++)
        for (int v = 0; v < VECTORS; v++) scores[k].vectors[v] *= scale.vectors[v];
    return total;
}

/* Moments keep a sum for each lane. `second` is a packed lower triangle. */
static void add_moments(int64_t d, const row *centred, const row *weights, vector *restrict mass,
                        vector *restrict first, vector *restrict second) {
    for (int v = 0; v < VECTORS; v++) *mass += weights->vectors[v];
    for (int64_t r = 0; r < d; r++) {
        vector weighted[VECTORS];
        for (int v = 0; v < VECTORS; v++) {
            weighted[v] = weights->vectors[v] * centred[r].vectors[v];
            first[r] += weighted[v];
        }
        for (int64_t c = 0; c <= r; c++, second++)
            for (int v = 0; v < VECTORS; v++) *second += weighted[v] * centred[c].vectors[v];
    }
}

/* d_mean = Q' Q first, and d_factor = mass / diagonal(Q) - lower(Q second). */
static void component_gradient(int64_t d, const double *factor, double mass, const vector *first,
                               const vector *second, double *restrict d_mean, double *restrict d_factor) {
    double shift[d], scatter[d][d];
    for (int64_t r = 0; r < d; r++) {
        shift[r] = sum_lanes(first[r]);
        for (int64_t c = 0; c <= r; c++) scatter[r][c] = scatter[c][r] = sum_lanes(*second++);
    }
    for (int64_t r = 0; r < d; r++) {
        double whitened = 0;
        for (int64_t j = 0; j <= r; j++) {
            whitened += factor[r * d + j] * shift[j];
            for (int64_t c = 0; c <= r; c++) d_factor[r * d + c] -= factor[r * d + j] * scatter[j][c];
        }
        for (int64_t c = 0; c <= r; c++) d_mean[c] += factor[r * d + c] * whitened;
        d_factor[r * d + r] += mass / factor[r * d + r];
    }
}

double mixture(int64_t n, int64_t components, int64_t d, const double *x, const double *logits,
               const double *means, const double *factors, double *d_logits, double *d_means,
               double *d_factors) {
    const int64_t triangle = d * (d + 1) / 2;
    row *points = zeros(d * BLOCK), *centred = empty(d * BLOCK), *scores = empty(components * BLOCK);
    vector *masses = zeros(components * LANES), *firsts = zeros(components * d * LANES),
           *seconds = zeros(components * triangle * LANES);

    double normaliser = 0, offsets[components], total = 0;
    for (int64_t k = 0; k < components; k++) normaliser += exp(logits[k]);
    for (int64_t k = 0; k < components; k++) {
        offsets[k] = logits[k] - log(normaliser);
        for (int64_t r = 0; r < d; r++) offsets[k] += log(factors[(k * d + r) * d + r]);
    }

    for (int64_t start = 0; start < n; start += BLOCK) {
        const int64_t count = smaller(BLOCK, n - start);
        for (int64_t b = 0; b < count; b++)
            for (int64_t r = 0; r < d; r++) points[r].at[b] = x[(start + b) * d + r];
        for (int64_t k = 0; k < components; k++) {
            centre(d, points, means + k * d, centred);
            score(d, centred, factors + k * d * d, offsets[k], scores + k);
        }
        total += normalise(components, count, scores);
        for (int64_t k = 0; k < components; k++) {
            centre(d, points, means + k * d, centred);
            add_moments(d, centred, scores + k, masses + k, firsts + k * d, seconds + k * triangle);
        }
    }

    for (int64_t k = 0; k < components; k++) {
        const double mass = sum_lanes(masses[k]);
        d_logits[k] = mass - n * exp(logits[k]) / normaliser;
        component_gradient(d, factors + k * d * d, mass, firsts + k * d, seconds + k * triangle,
                           d_means + k * d, d_factors + k * d * d);
    }
    free(points), free(centred), free(scores), free(masses), free(firsts), free(seconds);
    return total;
}
