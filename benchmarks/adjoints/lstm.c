/* The forward sweep keeps the gates and the states. The reverse sweep overwrites the gates with their
   gradients, so that the gradient of each weight matrix is one product over all steps. */

#include "common.h"

/* A tile of a product fills half of the vector registers. */
#define TILE_ROWS 4
#define TILE_VECTORS (LANES == 8 ? 4 : 2)
#define TILE_COLUMNS (TILE_VECTORS * LANES)
/* So many rows of a tile's width stay in the first-level cache. */
#define PANEL_DEPTH 64

/* A matrix with any strides, so that a transpose costs nothing. */
typedef struct {
    const double *data;
    int64_t row, column;
} strided;

static inline void add_tile(int64_t depth, strided a, const double *panel, double *c, int64_t columns) {
    vector sums[TILE_ROWS][TILE_VECTORS];
    for (int i = 0; i < TILE_ROWS; i++)
        for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] = ((vector *)(c + i * columns))[v];
    for (int64_t k = 0; k < depth; k++)
        for (int i = 0; i < TILE_ROWS; i++)
            for (int v = 0; v < TILE_VECTORS; v++)
                sums[i][v] +=
                    a.data[i * a.row + k * a.column] * ((const vector *)panel)[k * TILE_VECTORS + v];
    for (int i = 0; i < TILE_ROWS; i++)
        for (int v = 0; v < TILE_VECTORS; v++) ((vector *)(c + i * columns))[v] = sums[i][v];
}

/* Lays a matrix out in panels of a tile's width, each contiguous. The last is padded with zeros. */
static void pack(int64_t depth, int64_t columns, strided b, double *restrict packed) {
    for (int64_t j = 0; j < columns; j += TILE_COLUMNS) {
        const int64_t count = smaller(TILE_COLUMNS, columns - j);
        for (int64_t k = 0; k < depth; k++, packed += TILE_COLUMNS)
            for (int l = 0; l < TILE_COLUMNS; l++)
                packed[l] = l < count ? b.data[k * b.row + (j + l) * b.column] : 0;
    }
}

static double *packed_copy(int64_t depth, int64_t columns, strided b) {
    double *packed = empty(depth * round_up(columns, TILE_COLUMNS));
    pack(depth, columns, b, packed);
    return packed;
}

/* c += a b, where b is packed. */
static void add_product(int64_t rows, int64_t columns, int64_t depth, strided a, const double *b,
                        double *restrict c) {
    for (int64_t j = 0; j < columns; j += TILE_COLUMNS) {
        const int64_t count = smaller(TILE_COLUMNS, columns - j);
        const double *panel = b + j * depth;
        int64_t i = 0;
        for (; count == TILE_COLUMNS && i + TILE_ROWS <= rows; i += TILE_ROWS)
            add_tile(depth, (strided){a.data + i * a.row, a.row, a.column}, panel, c + i * columns + j,
                     columns);
        for (; i < rows; i++)
            for (int64_t k = 0; k < depth; k++)
                for (int64_t l = 0; l < count; l++)
                    c[i * columns + j + l] += a.data[i * a.row + k * a.column] * panel[k * TILE_COLUMNS + l];
    }
}

static inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

/* One step of one sequence. It activates the gates in place, and returns the squared error. */
static double advance(int64_t width, double *restrict gates, const double *old_cell, const double *target,
                      double *restrict cell, double *restrict squashed, double *restrict hidden) {
    const double *admit = gates, *keep = admit + width, *emit = keep + width, *candidate = emit + width;
    for (int64_t j = 0; j < 3 * width; j++) gates[j] = sigmoid(gates[j]);
    for (int64_t j = 3 * width; j < 4 * width; j++) gates[j] = tanh(gates[j]);
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t j = 0; j < width; j++) {
        cell[j] = keep[j] * old_cell[j] + admit[j] * candidate[j];
        squashed[j] = tanh(cell[j]);
        hidden[j] = emit[j] * squashed[j];
        total += (hidden[j] - target[j]) * (hidden[j] - target[j]);
    }
    return total;
}

/* The adjoint of `advance`. It replaces the gates by their gradients, and leaves d_hidden zero. */
static void retreat(int64_t width, double *gates, const double *old_cell, const double *target,
                    const double *squashed, double *d_cell, double *d_hidden) {
#pragma omp simd
    for (int64_t j = 0; j < width; j++) {
        const double admit = gates[j], keep = gates[width + j], emit = gates[2 * width + j],
                     candidate = gates[3 * width + j];
        const double d_output = d_hidden[j] + 2 * (emit * squashed[j] - target[j]);
        const double d_state = d_cell[j] + d_output * emit * (1 - squashed[j] * squashed[j]);
        gates[j] = d_state * candidate * admit * (1 - admit);
        gates[width + j] = d_state * old_cell[j] * keep * (1 - keep);
        gates[2 * width + j] = d_output * squashed[j] * emit * (1 - emit);
        gates[3 * width + j] = d_state * admit * (1 - candidate * candidate);
        d_cell[j] = d_state * keep;
        d_hidden[j] = 0;
    }
}

double lstm(int64_t steps, int64_t batch, int64_t features, int64_t width, const double *x,
            const double *targets, const double *input_weights, const double *hidden_weights,
            const double *bias, double *d_input_weights, double *d_hidden_weights, double *restrict d_bias) {
    const int64_t rows = steps * batch, columns = 4 * width, state = batch * width;
    double *from_input = packed_copy(features, columns, (strided){input_weights, columns, 1}),
           *from_hidden = packed_copy(width, columns, (strided){hidden_weights, columns, 1}),
           *to_hidden = packed_copy(columns, width, (strided){hidden_weights, 1, columns});
    /* Row i of `cells` and `hiddens` is the state before row i of x, and row i + batch the one after. */
    double *cells = empty((steps + 1) * state), *hiddens = empty((steps + 1) * state);
    double *gates = empty(rows * columns), *squashed = empty(steps * state);
    double *d_cell = zeros(state), *d_hidden = zeros(state);
    double *panels = empty(PANEL_DEPTH * round_up(columns, TILE_COLUMNS));
    memset(cells, 0, state * sizeof(double));
    memset(hiddens, 0, state * sizeof(double));

    double total = 0;
    for (int64_t first = 0; first < rows; first += batch) {
        double *step = gates + first * columns;
        for (int64_t b = 0; b < batch; b++) memcpy(step + b * columns, bias, columns * sizeof(double));
        add_product(batch, columns, features, (strided){x + first * features, features, 1}, from_input, step);
        add_product(batch, columns, width, (strided){hiddens + first * width, width, 1}, from_hidden, step);
        for (int64_t i = first; i < first + batch; i++)
            total += advance(width, gates + i * columns, cells + i * width, targets + i * width,
                             cells + i * width + state, squashed + i * width, hiddens + i * width + state);
    }

    for (int64_t first = rows - batch; first >= 0; first -= batch) {
        for (int64_t b = 0, i = first; b < batch; b++, i++) {
            retreat(width, gates + i * columns, cells + i * width, targets + i * width, squashed + i * width,
                    d_cell + b * width, d_hidden + b * width);
            for (int64_t j = 0; j < columns; j++) d_bias[j] += gates[i * columns + j];
        }
        add_product(batch, width, columns, (strided){gates + first * columns, columns, 1}, to_hidden,
                    d_hidden);
    }

    for (int64_t first = 0; first < rows; first += PANEL_DEPTH) {
        const int64_t depth = smaller(PANEL_DEPTH, rows - first);
        pack(depth, columns, (strided){gates + first * columns, columns, 1}, panels);
        add_product(features, columns, depth, (strided){x + first * features, 1, features}, panels,
                    d_input_weights);
        add_product(width, columns, depth, (strided){hiddens + first * width, 1, width}, panels,
                    d_hidden_weights);
    }
    free(from_input), free(from_hidden), free(to_hidden), free(cells), free(hiddens), free(gates);
    free(squashed), free(d_cell), free(d_hidden), free(panels);
    return total;
}
