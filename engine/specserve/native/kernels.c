// The arithmetic, written once for every instruction set.
//
// One rule holds throughout: the order in which a result is summed depends on the model's shape
// alone, and never on which other tokens, rows or threads are there. That is why a token gets
// the same bits with any drafter. The build forbids the compiler to reorder or fuse operations.
#include "kernels.h"

#include <math.h>
#include <stdbool.h>

#include "simd.h"

// A loop that the compiler writes out in full
#define UNROLL(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)

// Calls `tile` with `count` as a constant, so that its loops unroll and its sums stay in registers.
#define CASE(n, tile, ...) \
    case n: \
        if (n <= TILE_TOKENS) tile(n <= TILE_TOKENS ? n : 1, __VA_ARGS__); \
        break;
#define WITH_CONSTANT(count, ...) \
    switch (count) { \
        CASE(1, __VA_ARGS__) \
        CASE(2, __VA_ARGS__) \
        CASE(3, __VA_ARGS__) \
        CASE(4, __VA_ARGS__) \
        CASE(5, __VA_ARGS__) \
        CASE(6, __VA_ARGS__) \
    }
#define WITH_FORMAT(format, function, ...) \
    switch (format) { \
        case FP32: \
            function(FP32, __VA_ARGS__); \
            break; \
        case FP16: \
            function(FP16, __VA_ARGS__); \
            break; \
        case BF16: \
            function(BF16, __VA_ARGS__); \
            break; \
        case INT8: \
            function(INT8, __VA_ARGS__); \
            break; \
    }

enum {
    // A block of a panel stays in the L1 cache while each token passes over it.
    BLOCK_STEPS = 1024 / LANES,
    // A group of tokens stays in the L2 cache while each panel passes over it.
    GROUP_BYTES = 200000,
    MAX_GROUP = 60,
    PREFETCH_BYTES = 4096, // How far past the next panel
    STREAM_PREFETCH_BYTES = 1024,
    CACHE_LINE = 64,
    TILE_VECTORS = 4, // The columns of a cached block that are multiplied together
};
_Static_assert((int64_t)BLOCK_STEPS * 2 * 128 * INT16_MAX <= INT32_MAX, "a lane must not overflow");

// Vectors. The last of a row may be short, and is then filled up with zeros.

INLINE Floats load(const void *p, int count) {
    Floats x = {0};
    if (count >= LANES) memcpy(&x, p, sizeof x);
    else memcpy(&x, p, (size_t)count * sizeof(float));
    return x;
}

INLINE void store(float *p, int count, Floats x) {
    if (count >= LANES) memcpy(p, &x, sizeof x);
    else memcpy(p, &x, (size_t)count * sizeof(float));
}

INLINE Floats choose(Ints mask, Floats yes, Floats no) {
    return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
}

INLINE int input_bytes(int format) { return format == INT8 ? 2 : 4; }

// For INT8 the register holds shorts, and sums hold integers.
INLINE Floats load_weights(int format, const char *p) {
    if (format == INT8) return (Floats)load_int8(p);
    return format == FP16 ? load_fp16(p) : format == BF16 ? load_bf16(p) : load(p, LANES);
}

// Loads up to LANES weights of a float format, with zeros after them.
INLINE Floats load_some_weights(int format, const char *p, int count) {
    if (count >= LANES) return load_weights(format, p);
    char padded[sizeof(Floats)] = {0};
    memcpy(padded, p, (size_t)count * format_bytes(format));
    return load_weights(format, padded);
}

INLINE Floats add_weighted(int format, Floats sum, Floats weights, Floats inputs) {
    if (format != INT8) return add_product(sum, weights, inputs);
    return (Floats)add_int_products((Ints)sum, (Shorts)weights, (Shorts)inputs);
}

// Matrix products
//
// Everything down to `multiply` computes this loop:
//
//     for (token = 0; token < count; token++)
//         for (row = 0; row < rows; row++)
//             for (column = 0; column < columns; column++)
//                 out[token][row] += inputs[token][column] * matrix[row][column];
//
// Each function cuts the work into smaller parts, and calls the one above it:
//
//     multiply                       groups of tokens, which fit the L2 cache
//     multiply_panels                panels of four rows
//     multiply_panel                 blocks of columns, which fit the L1 cache
//     multiply_tile                  a panel's block times a few tokens, with the sums in registers
//
// A result is the sum of its blocks, in order. Within a block each lane adds up its own columns,
// in order, and then the lanes are added by `sum_lanes`.
//
// A panel's rows are adjacent. With `four_streams`, it takes one from each quarter of the matrix.

// Some columns of a panel of rows, and of the tokens that it multiplies
typedef struct {
    const char *rows[PANEL], *inputs;
    size_t input_stride, steps; // A step is one register of inputs.
    // The weights that come next are fetched a little with each step. So memory and arithmetic
    // work at the same time, and the first few tokens of a pass cost no more than one.
    uintptr_t prefetch, prefetch_step;
    size_t stream_gap; // Bytes from one stream to the next, or 0 if there is only one
} Block;

INLINE size_t step_columns(int format) { return sizeof(Floats) / input_bytes(format); }
INLINE size_t step_bytes(int format) { return step_columns(format) * format_bytes(format); }

// totals[t][r] += inputs[t] . rows[r], for `tokens` tokens from `first` on
INLINE void multiply_tile(int tokens, int format, Block *b, int first, Float4 *totals) {
    const int lines = divide_up(PANEL * step_bytes(format), CACHE_LINE);
    Floats sums[TILE_TOKENS][PANEL], x[TILE_TOKENS];
    UNROLL (t, tokens)
        UNROLL (r, PANEL) sums[t][r] = splat(0);
    for (size_t step = 0; step < b->steps; step++, b->prefetch += b->prefetch_step) {
        UNROLL (line, lines) {
            const size_t stream = (step * lines + line) % PANEL, next = line * CACHE_LINE;
            const size_t offset = b->stream_gap ? stream * b->stream_gap : next;
            __builtin_prefetch((const void *)(b->prefetch + offset), 0, 2);
        }
        const char *inputs = b->inputs + first * b->input_stride + step * sizeof(Floats);
        UNROLL (r, PANEL) {
            const Floats w = load_weights(format, b->rows[r] + step * step_bytes(format));
            UNROLL (t, tokens) {
                // An integer product needs a spare register, which the last input gives up.
                if (r == 0 || (format == INT8 && t == TILE_TOKENS - 1))
                    x[t] = load(inputs + t * b->input_stride, LANES);
                sums[t][r] = in_order(add_weighted(format, sums[t][r], w, x[t]));
            }
        }
    }
    UNROLL (t, tokens) {
        Floats *s = sums[t];
        if (format == INT8)
            UNROLL (r, PANEL) s[r] = __builtin_convertvector((Ints)s[r], Floats);
        totals[first + t] += sum_lanes(s[0], s[1], s[2], s[3]);
    }
}

// The columns that do not fill a step are copied, with zeros after them.
INLINE void multiply_rest(int format, const Block *b, size_t columns, int token, Float4 *total) {
    Floats rows[PANEL] = {0}, input = {0};
    Block rest = {.inputs = (const char *)&input, .steps = 1, .prefetch = b->prefetch};
    for (int r = 0; r < PANEL; r++)
        rest.rows[r] = memcpy(&rows[r], b->rows[r], columns * format_bytes(format));
    memcpy(&input, b->inputs + token * b->input_stride, columns * input_bytes(format));
    multiply_tile(1, format, &rest, 0, total);
}

INLINE void multiply_panel(int format, Block b, int columns, int tokens, Float4 *totals) {
    for (int t = 0; t < tokens; t++) totals[t] = (Float4){0};
    for (int steps = columns / step_columns(format); steps; steps -= b.steps) {
        b.steps = smaller(steps, BLOCK_STEPS);
        for (int t = 0, tile; t < tokens; t += tile) {
            // A tile of one token has too few sums to keep the CPU busy, so the last two are
            // evened.
            tile = tokens - t == TILE_TOKENS + 1 ? TILE_TOKENS / 2 + 1 : TILE_TOKENS;
            WITH_CONSTANT(smaller(tokens - t, tile), multiply_tile, format, &b, t, totals)
        }
        UNROLL (r, PANEL) b.rows[r] += b.steps * step_bytes(format);
        b.inputs += b.steps * sizeof(Floats);
    }
    if (columns % step_columns(format))
        for (int t = 0; t < tokens; t++)
            multiply_rest(format, &b, columns % step_columns(format), t, totals + t);
}

// Scales a panel's totals, adds the bias, and stores them. Its rows are `gap` apart, from `row` on.
INLINE void finish_panel(int rows, int gap, const Matrix *m, int row, const Inputs *x,
                         const Float4 *totals, float *out) {
    Float4 scale = {0}, bias = {0};
    UNROLL (r, PANEL) {
        if (r < rows && m->format == INT8) scale[r] = m->scale[row + r * gap];
        if (r < rows && m->bias) bias[r] = m->bias[row + r * gap];
    }
    for (size_t t = 0; t < (size_t)x->count; t++) {
        const Float4 total =
            (m->format == INT8 ? totals[t] * scale * x->scales[t] : totals[t]) + bias;
        UNROLL (r, PANEL)
            if (r < rows) out[t * m->rows + row + r * gap] = total[r];
    }
}

INLINE void multiply_panels(int format, bool streams, Matrix m, Inputs x, int first, int end,
                            float *out) {
    m.format = format; // As a constant
    const int gap = streams ? panel_count(&m) : 1, tiles = divide_up(x.count, TILE_TOKENS);
    const size_t row_bytes = (size_t)m.columns * format_bytes(format);
    Block b = {
        .inputs = format == INT8 ? (const char *)x.integers : (const char *)x.values,
        .input_stride = (size_t)m.columns * input_bytes(format),
        .prefetch_step =
            streams ? (int)step_bytes(format) : divide_up(PANEL * step_bytes(format), tiles),
        .stream_gap = streams ? gap * row_bytes : 0,
    };
    // This lets the compiler simplify the loops.
    if (streams && (!b.stream_gap || x.count > TILE_TOKENS)) __builtin_unreachable();
    for (int panel = first; panel < end; panel++) {
        const int row = streams ? panel : panel * PANEL;
        UNROLL (r, PANEL) // A short panel repeats the matrix's last row.
            b.rows[r] = (const char *)m.values + smaller(row + r * gap, m.rows - 1) * row_bytes;
        b.prefetch = (uintptr_t)b.rows[0];
        b.prefetch += streams ? STREAM_PREFETCH_BYTES : PANEL * row_bytes + PREFETCH_BYTES;
        Float4 totals[MAX_GROUP];
        multiply_panel(format, b, m.columns, x.count, totals);
        if (row + (PANEL - 1) * gap < m.rows) finish_panel(PANEL, gap, &m, row, &x, totals, out);
        else finish_panel(divide_up(m.rows - row, gap), gap, &m, row, &x, totals, out);
    }
}

static void multiply(const Matrix *m, const Inputs *inputs, int first, int end, float *out) {
    const int fitting =
        GROUP_BYTES / input_bytes(m->format) / m->columns / TILE_TOKENS * TILE_TOKENS;
    // A few tokens always stay together, so that the weights come from memory only once.
    const int least = inputs->count <= 4 * TILE_TOKENS ? inputs->count : 2 * TILE_TOKENS;
    const int group = smaller(larger(fitting, least), MAX_GROUP);
    for (int t = 0; t < inputs->count; t += group) {
        const size_t at = (size_t)t * m->columns;
        Inputs x = {inputs->values + at, NULL, NULL, smaller(inputs->count - t, group), false};
        if (m->format == INT8) {
            x.integers = inputs->integers + at;
            x.scales = inputs->scales + t;
        }
        float *results = out + (size_t)t * m->rows;
        if (inputs->four_streams)
            WITH_FORMAT(m->format, multiply_panels, true, *m, x, first, end, results)
        else WITH_FORMAT(m->format, multiply_panels, false, *m, x, first, end, results)
    }
}

static void read_row(const Matrix *m, int row, float *out) {
    const size_t size = format_bytes(m->format);
    const char *values = (const char *)m->values + (size_t)row * m->columns * size;
    if (m->format == INT8) {
        for (int i = 0; i < m->columns; i++) out[i] = (int8_t)values[i] * m->scale[row];
        return;
    }
    for (int i = 0; i < m->columns; i += LANES) {
        const int rest = m->columns - i;
        store(out + i, rest, load_some_weights(m->format, values + i * size, rest));
    }
}

// Adding this to a float of under 2^22 rounds it, and leaves the integer in the low bits.
#define ROUNDER 0x1.8p23f

// 16 bits, since a row may hold an outlier a thousand times the size of the rest.
static float quantize(const float *x, int size, int16_t *out) {
    union {
        float value;
        uint32_t bits;
    } largest = {1e-30f}, each;
    for (int i = 0; i < size; i++) { // Without their signs, floats sort as their bits do.
        each.value = fabsf(x[i]);
        largest.bits = each.bits > largest.bits ? each.bits : largest.bits;
    }
    const float factor = INT16_MAX / largest.value;
    for (int i = 0; i < size; i++) {
        each.value = x[i] * factor + ROUNDER;
        out[i] = (int16_t)each.bits;
    }
    return largest.value / INT16_MAX;
}

// Attention
//
// Both of its products are this loop, and each sum is made in exactly this order:
//
//     for (query = 0; query < queries; query++)
//         for (column = 0; column < columns; column++)
//             for (k = 0; k < inner; k++)
//                 out[query][column] += left[query][k] * right[k][column];
//
// A slot that a query may not see has a weight of 0, and so leaves the output's bits unchanged.

// Computes `vectors` vectors of columns, each `lanes` wide, for `queries` queries.
INLINE void multiply_cached_tile(int queries, int format, int vectors, int lanes, CacheProduct p,
                                 uintptr_t *prefetch, size_t prefetch_step) {
    const size_t vector_bytes = LANES * format_bytes(format);
    const size_t row_bytes = (size_t)p.columns * format_bytes(format);
    Floats sums[TILE_TOKENS][TILE_VECTORS], left[TILE_TOKENS];
    UNROLL (q, queries)
        UNROLL (v, vectors)
            sums[q][v] =
                p.adds_to_out ? load(p.out + q * p.out_stride + v * LANES, lanes) : splat(0);
    const char *row = p.right;
    uintptr_t ahead = *prefetch;
    for (int k = 0; k < p.inner; k++, row += row_bytes, ahead += prefetch_step) {
        UNROLL (line, divide_up(vectors * vector_bytes, CACHE_LINE))
            __builtin_prefetch((const void *)(ahead + line * CACHE_LINE), 0, 2);
        UNROLL (q, queries) left[q] = splat(p.left[q * p.left_stride + k]);
        UNROLL (v, vectors) {
            const Floats right = load_some_weights(format, row + v * vector_bytes, lanes);
            UNROLL (q, queries) sums[q][v] = in_order(add_product(sums[q][v], left[q], right));
        }
    }
    *prefetch = ahead;
    UNROLL (q, queries)
        UNROLL (v, vectors) store(p.out + q * p.out_stride + v * LANES, lanes, sums[q][v]);
}

INLINE void multiply_cached_as(int format, const CacheProduct *whole) {
    const int wide = TILE_VECTORS * LANES, tiles = divide_up(whole->queries, TILE_TOKENS);
    // The next block is fetched evenly over all the work on this one.
    const size_t step = divide_up(wide * format_bytes(format), tiles);
    uintptr_t prefetch = (uintptr_t)whole->next_right;
    for (int q = 0; q < whole->queries; q += TILE_TOKENS) {
        const int queries = smaller(whole->queries - q, TILE_TOKENS);
        for (int column = 0, rest; (rest = whole->columns - column) > 0;) {
            CacheProduct p = *whole;
            p.left += q * p.left_stride;
            p.right = (const char *)p.right + column * format_bytes(format);
            p.out += q * p.out_stride + column;
            if (rest >= wide)
                WITH_CONSTANT(queries, multiply_cached_tile, format, TILE_VECTORS, LANES, p,
                              &prefetch, step)
            else WITH_CONSTANT(queries, multiply_cached_tile, format, 1, rest, p, &prefetch, 0)
            column += rest >= wide ? wide : LANES;
        }
    }
}

static void multiply_cached(const CacheProduct *product) {
    if (product->format == FP16) multiply_cached_as(FP16, product);
    else multiply_cached_as(FP32, product);
}

// Rounds to the nearest 16-bit float. A number that is too large becomes the largest, 65504.
static void to_fp16(const float *x, int size, size_t out_stride, uint16_t *out) {
    for (int i = 0; i < size; i += LANES) {
        const Floats whole = load(x + i, size - i), magnitude = (Floats)((Bits)whole & 0x7fffffff);
        // The exponent's bias is 112 smaller in 16 bits, and the fraction is 13 bits shorter.
        const Floats scaled = choose(magnitude > 65504, splat(65504), magnitude) * 0x1p-112f;
        const Bits rounded = ((Bits)scaled + 0x1000) >> 13 & 0x7fff;
        const Bits nan = (Bits)(whole != whole) & 0x7e00, sign = (Bits)whole >> 16 & 0x8000;
        const Bits halves = sign | rounded | nan;
        for (int lane = 0; lane < smaller(size - i, LANES); lane++)
            out[(i + lane) * out_stride] = (uint16_t)halves[lane];
    }
}

// e^x = 2^n * e^r, where n is whole and r is small enough for a short Taylor series.
// Below e^-60 it is exactly 0, which also keeps later products clear of slow subnormal numbers.
INLINE Floats exponential(Floats x) {
    x = choose(x > 80, splat(80), x);
    Floats rounded = add_product(splat(ROUNDER), x, splat(1.44269504f)), n = rounded - ROUNDER;
    // ln 2 in two parts, the first so short that its product is exact
    Floats r = add_product(add_product(x, n, splat(-0.693359375f)), n, splat(2.12194440e-4f));
    const float terms[] = {1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1, 1};
    Floats series = splat(1 / 720.f);
    UNROLL (i, 6) series = add_product(splat(terms[i]), series, r);
    return choose(x > -60, (Floats)((Bits)series + ((Bits)rounded << 23)), splat(0));
}

// `size` is a multiple of BLOCK_SLOTS.
static float unscaled_softmax(float *x, int size) {
    Floats tops[TILE_VECTORS]; // Several, so that no comparison waits for the one before it
    UNROLL (v, TILE_VECTORS) tops[v] = splat(-INFINITY);
    for (int i = 0; i < size; i += TILE_VECTORS * LANES)
        UNROLL (v, TILE_VECTORS) {
            const Floats some = load(x + i + v * LANES, LANES);
            tops[v] = choose(some > tops[v], some, tops[v]);
        }
    UNROLL (v, TILE_VECTORS) tops[0] = choose(tops[v] > tops[0], tops[v], tops[0]);
    float top = -INFINITY;
    for (int lane = 0; lane < LANES; lane++) top = tops[0][lane] > top ? tops[0][lane] : top;

    for (int i = 0; i < size; i += LANES)
        store(x + i, LANES, exponential(load(x + i, LANES) - top));
    // In a tree, a token's ancestors lie in other slots than in a chain. A sum of integers is the
    // same in any order.
    int64_t total = 0;
    for (int i = 0; i < size; i++) total += (int32_t)(x[i] * 0x1p30f);
    return 0x1p30f / (float)total;
}

// The rest of a layer

static void norm(const float *x, const float *weight, float eps, int size, float *out) {
    Floats squares = splat(0);
    for (int i = 0; i < size; i += LANES)
        squares = add_product(squares, load(x + i, size - i), load(x + i, size - i));
    const float factor = 1 / sqrtf(sum_lanes(squares, squares, squares, squares)[0] / size + eps);
    for (int i = 0; i < size; i++) out[i] = x[i] * factor * weight[i];
}

// Both activations are g * sigmoid(z), since (1 + tanh(y)) / 2 = sigmoid(2y).
static void gate(int activation, float *gates, const float *up, int size) {
    for (int i = 0; i < size; i += LANES) {
        Floats g = load(gates + i, size - i);
        Floats z = activation == GELU_TANH ? 1.59576912f * g * (1 + 0.044715f * g * g) : g;
        store(gates + i, size - i, g / (1 + exponential(-z)) * load(up + i, size - i));
    }
}

const Kernels KERNELS = {
    NAME,     TILE_TOKENS, multiply, multiply_cached,  to_fp16,
    read_row, quantize,    norm,     unscaled_softmax, gate,
};
