/* A block of members lies across the vector lanes and runs both sweeps before the next starts, so its tape
   stays in the cache. The tape holds the states, and the reverse sweep recomputes the stages. */

#include "common.h"

/* Independent vectors, which hide the latency of each other's steps. */
#define VECTORS 4
#define BLOCK (VECTORS * LANES)

typedef struct {
    vector x, y, z;
} state;

typedef struct {
    double sigma, rho, beta;
} parameters;

typedef struct {
    vector sigma, rho, beta;
} parameter_sums;

static inline state times(double h, state a) { return (state){h * a.x, h * a.y, h * a.z}; }

/* a + h b */
static inline state shifted(state a, double h, state b) {
    return (state){a.x + h * b.x, a.y + h * b.y, a.z + h * b.z};
}

static inline state lorenz(state s, parameters p) {
    return (state){p.sigma * (s.y - s.x), s.x * (p.rho - s.z) - s.y, s.x * s.y - p.beta * s.z};
}

/* Takes the gradient of the tendency at s to that of s. */
static inline state lorenz_adjoint(state s, parameters p, state d, parameter_sums *d_p) {
    d_p->sigma += d.x * (s.y - s.x);
    d_p->rho += d.y * s.x;
    d_p->beta -= d.z * s.z;
    return (state){d.y * (p.rho - s.z) + d.z * s.y - p.sigma * d.x, p.sigma * d.x - d.y + d.z * s.x,
                   -d.y * s.x - p.beta * d.z};
}

static inline state step(state s, parameters p, double dt) {
    const state k1 = lorenz(s, p), k2 = lorenz(shifted(s, dt / 2, k1), p),
                k3 = lorenz(shifted(s, dt / 2, k2), p), k4 = lorenz(shifted(s, dt, k3), p);
    return shifted(shifted(shifted(shifted(s, dt / 6, k1), dt / 3, k2), dt / 3, k3), dt / 6, k4);
}

static inline state step_adjoint(state s1, parameters p, double dt, state d, parameter_sums *d_p) {
    const state s2 = shifted(s1, dt / 2, lorenz(s1, p)), s3 = shifted(s1, dt / 2, lorenz(s2, p)),
                s4 = shifted(s1, dt, lorenz(s3, p));
    const state outer = times(dt / 6, d), inner = times(dt / 3, d);
    const state d4 = lorenz_adjoint(s4, p, outer, d_p),
                d3 = lorenz_adjoint(s3, p, shifted(inner, dt, d4), d_p),
                d2 = lorenz_adjoint(s2, p, shifted(inner, dt / 2, d3), d_p),
                d1 = lorenz_adjoint(s1, p, shifted(outer, dt / 2, d2), d_p);
    return shifted(shifted(shifted(shifted(d, 1, d4), 1, d3), 1, d2), 1, d1);
}

/* Lanes past `count` are zero. That is a fixed point, so they add nothing to any sum. */
static void load_block(const double *rows, int64_t n, int64_t count, state *block) {
    memset(block, 0, VECTORS * sizeof(state));
    for (int64_t b = 0; b < count; b++) {
        state *s = block + b / LANES;
        s->x[b % LANES] = rows[b], s->y[b % LANES] = rows[n + b], s->z[b % LANES] = rows[2 * n + b];
    }
}

static void store_block(const state *block, int64_t n, int64_t count, double *rows) {
    for (int64_t b = 0; b < count; b++) {
        const state *s = block + b / LANES;
        rows[b] = s->x[b % LANES], rows[n + b] = s->y[b % LANES], rows[2 * n + b] = s->z[b % LANES];
    }
}

double rk4(int64_t n, const double *start, const parameters *given, const double *target, double dt,
           int64_t steps, double *d_start, parameters *d_parameters) {
    const parameters p = *given;
    state(*tape)[VECTORS] = empty((steps + 1) * 3 * BLOCK);
    parameter_sums d_p = {0};
    vector total = {0};
    for (int64_t first = 0; first < n; first += BLOCK) {
        const int64_t count = smaller(BLOCK, n - first);
        load_block(start + first, n, count, tape[0]);
        for (int64_t t = 0; t < steps; t++)
            for (int v = 0; v < VECTORS; v++) tape[t + 1][v] = step(tape[t][v], p, dt);

        state wanted[VECTORS], d[VECTORS];
        load_block(target + first, n, count, wanted);
        for (int v = 0; v < VECTORS; v++) {
            const state error = shifted(tape[steps][v], -1, wanted[v]);
            total += error.x * error.x + error.y * error.y + error.z * error.z;
            d[v] = times(2, error);
        }
        for (int64_t t = steps - 1; t >= 0; t--)
            for (int v = 0; v < VECTORS; v++) d[v] = step_adjoint(tape[t][v], p, dt, d[v], &d_p);
        store_block(d, n, count, d_start + first);
    }
    *d_parameters = (parameters){sum_lanes(d_p.sigma), sum_lanes(d_p.rho), sum_lanes(d_p.beta)};
    free(tape);
    return sum_lanes(total);
}
