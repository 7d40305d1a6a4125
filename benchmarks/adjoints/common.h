/* Vectors of the machine's width, and scratch memory. In every adjoint, d_x is the gradient for x. */

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 8
#if !defined(__clang__)
/* On many processors GCC would use only half of each register. */
#pragma GCC target("prefer-vector-width=512")
#endif
#elif defined(__AVX__)
#define LANES 4
#else
#define LANES 2
#endif

#define CACHE_LINE 64

/* It may be loaded from any array of doubles. */
typedef double vector
    __attribute__((vector_size(LANES * sizeof(double)), aligned(sizeof(double)), may_alias));

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t round_up(int64_t n, int64_t unit) { return (n + unit - 1) / unit * unit; }

static inline double sum_lanes(vector v) {
    double total = 0;
    for (int lane = 0; lane < LANES; lane++) total += v[lane];
    return total;
}

/* Room for `count` doubles, from the start of a cache line. */
static inline void *empty(int64_t count) {
    void *memory = aligned_alloc(CACHE_LINE, round_up(count * sizeof(double), CACHE_LINE));
    if (!memory) abort();
    return memory;
}

static inline void *zeros(int64_t count) { return memset(empty(count), 0, count * sizeof(double)); }
