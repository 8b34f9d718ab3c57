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
    case FP32: function(FP32, __VA_ARGS__); break; \
    case FP16: function(FP16, __VA_ARGS__); break; \
    case BF16: function(BF16, __VA_ARGS__); break; \
    case INT8: function(INT8, __VA_ARGS__); break; \
    }

enum {
    // A block of a panel stays in the first cache while each token passes over it.
    BLOCK_STEPS = 1024 / LANES,
    // A group of tokens stays in the second cache while each panel passes over it.
    GROUP_BYTES = 200000,
    MAX_GROUP = 60,
    PREFETCH_BYTES = 4096, // How far past the next panel
    STREAM_PREFETCH_BYTES = 1024,
    CACHE_LINE = 64,
    SLOT_BLOCK = 64, // Values that attention mixes at a time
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

INLINE int weight_bytes(int format) { return format == FP32 ? 4 : format == INT8 ? 1 : 2; }
INLINE int input_bytes(int format) { return format == INT8 ? 2 : 4; }

// For INT8 the register holds shorts, and sums hold integers.
INLINE Floats load_weights(int format, const char *p) {
    if (format == INT8) return (Floats)load_int8(p);
    return format == FP16 ? load_fp16(p) : format == BF16 ? load_bf16(p) : load(p, LANES);
}

INLINE Floats add_weighted(int format, Floats sum, Floats weights, Floats inputs) {
    if (format != INT8) return add_product(sum, weights, inputs);
    return (Floats)add_int_products((Ints)sum, (Shorts)weights, (Shorts)inputs);
}

// Matrix products
//
// A result is the sum of its blocks, in order. Within a block each lane adds up its own columns,
// in order, and then the lanes are added by `sum_lanes`.
//
// With one tile of tokens, the product waits for memory, which delivers four streams faster than
// one. So a panel then takes a row from each quarter of the matrix. With more tokens its rows are
// neighbours, which suits the caches.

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
INLINE size_t step_bytes(int format) { return step_columns(format) * weight_bytes(format); }

// totals[t][r] += inputs[t] . rows[r], for `tokens` tokens from `first` on
INLINE void multiply_tile(int tokens, int format, Block *b, int first, Four *totals) {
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
INLINE void multiply_rest(int format, const Block *b, size_t columns, int token, Four *total) {
    Floats rows[PANEL] = {0}, input = {0};
    Block rest = {.inputs = (const char *)&input, .steps = 1, .prefetch = b->prefetch};
    for (int r = 0; r < PANEL; r++)
        rest.rows[r] = memcpy(&rows[r], b->rows[r], columns * weight_bytes(format));
    memcpy(&input, b->inputs + token * b->input_stride, columns * input_bytes(format));
    multiply_tile(1, format, &rest, 0, total);
}

INLINE void multiply_panel(int format, Block b, int columns, int tokens, Four *totals) {
    for (int t = 0; t < tokens; t++) totals[t] = (Four){0};
    for (int steps = columns / step_columns(format); steps; steps -= b.steps) {
        b.steps = smaller(steps, BLOCK_STEPS);
        for (int t = 0; t < tokens; t += TILE_TOKENS)
            WITH_CONSTANT(smaller(tokens - t, TILE_TOKENS), multiply_tile, format, &b, t, totals)
        UNROLL (r, PANEL) b.rows[r] += b.steps * step_bytes(format);
        b.inputs += b.steps * sizeof(Floats);
    }
    if (columns % step_columns(format))
        for (int t = 0; t < tokens; t++)
            multiply_rest(format, &b, columns % step_columns(format), t, totals + t);
}

// Scales a panel's totals, adds the bias, and stores the first `count` of each four.
INLINE void finish_panel(int count, const Matrix *m, int row, const Inputs *x, const Four *totals,
                         float *out) {
    Four scale = {0}, bias = {0};
    if (m->format == INT8) memcpy(&scale, m->scale + row, count * sizeof(float));
    if (m->bias) memcpy(&bias, m->bias + row, count * sizeof(float));
    for (size_t t = 0; t < (size_t)x->count; t++) {
        const Four total =
            (m->format == INT8 ? totals[t] * scale * x->scales[t] : totals[t]) + bias;
        memcpy(out + t * m->rows + row, &total, count * sizeof(float));
    }
}

INLINE void multiply_neighbours(int format, Matrix m, Inputs x, int first, int end, float *out) {
    m.format = format; // As a constant
    const size_t row_bytes = (size_t)m.columns * weight_bytes(format);
    Block b = {
        .inputs = format == INT8 ? (const char *)x.integers : (const char *)x.values,
        .input_stride = (size_t)m.columns * input_bytes(format),
        .prefetch_step = divide_up(PANEL * step_bytes(format), divide_up(x.count, TILE_TOKENS)),
    };
    end = smaller(end * PANEL, m.rows);
    for (int row = first * PANEL; row < end; row += PANEL) {
        UNROLL (r, PANEL) // A short panel repeats its last row.
            b.rows[r] = (const char *)m.values + smaller(row + r, end - 1) * row_bytes;
        b.prefetch = (uintptr_t)b.rows[0] + PANEL * row_bytes + PREFETCH_BYTES;
        Four totals[MAX_GROUP];
        multiply_panel(format, b, m.columns, x.count, totals);
        if (row + PANEL <= end) finish_panel(PANEL, &m, row, &x, totals, out);
        else finish_panel(end - row, &m, row, &x, totals, out);
    }
}

INLINE void multiply_streams(int format, Matrix m, Inputs x, int first, int end, float *out) {
    m.format = format;
    const int gap = panel_count(&m);
    const size_t row_bytes = (size_t)m.columns * weight_bytes(format);
    Block b = {
        .inputs = format == INT8 ? (const char *)x.integers : (const char *)x.values,
        .input_stride = (size_t)m.columns * input_bytes(format),
        .prefetch_step = step_bytes(format),
        .stream_gap = gap * row_bytes,
    };
    if (!b.stream_gap || x.count > TILE_TOKENS) __builtin_unreachable(); // So the loops get simpler.
    for (int row = first; row < end; row++) {
        UNROLL (r, PANEL)
            b.rows[r] = (const char *)m.values + smaller(row + r * gap, m.rows - 1) * row_bytes;
        b.prefetch = (uintptr_t)b.rows[0] + STREAM_PREFETCH_BYTES;
        Four totals[TILE_TOKENS];
        multiply_panel(format, b, m.columns, x.count, totals);
        for (int r = 0; r < PANEL && row + r * gap < m.rows; r++) {
            Four one[TILE_TOKENS];
            for (int t = 0; t < x.count; t++) one[t] = (Four){totals[t][r]};
            finish_panel(1, &m, row + r * gap, &x, one, out);
        }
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
        Inputs x = {inputs->values + at, NULL, NULL, smaller(inputs->count - t, group)};
        if (m->format == INT8) {
            x.integers = inputs->integers + at;
            x.scales = inputs->scales + t;
        }
        float *results = out + (size_t)t * m->rows;
        if (inputs->count <= TILE_TOKENS)
            WITH_FORMAT(m->format, multiply_streams, *m, x, first, end, results)
        else WITH_FORMAT(m->format, multiply_neighbours, *m, x, first, end, results)
    }
}

static void read_row(const Matrix *m, int row, float *out) {
    const size_t size = weight_bytes(m->format);
    const char *values = (const char *)m->values + (size_t)row * m->columns * size;
    if (m->format == INT8) {
        for (int i = 0; i < m->columns; i++) out[i] = (int8_t)values[i] * m->scale[row];
        return;
    }
    for (int i = 0; i < m->columns; i += LANES) {
        char some[sizeof(Floats)] = {0};
        memcpy(some, values + i * size, smaller(m->columns - i, LANES) * size);
        store(out + i, m->columns - i, load_weights(m->format, some));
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

// Adds slot after slot. A slot that a query may not see has a weight of 0, and so changes nothing.
INLINE void mix_tile(int queries, int vectors, int lanes, const float *weights, size_t slots,
                     const float *values, int count, size_t size, float *out) {
    Floats sums[TILE_TOKENS][4], w[TILE_TOKENS];
    UNROLL (q, queries)
        UNROLL (v, vectors) sums[q][v] = load(out + q * size + v * LANES, lanes);
    for (int slot = 0; slot < count; slot++) {
        UNROLL (q, queries) w[q] = splat(weights[q * slots + slot]);
        UNROLL (v, vectors) {
            Floats value = load(values + slot * size + v * LANES, lanes);
            UNROLL (q, queries) sums[q][v] = in_order(add_product(sums[q][v], w[q], value));
        }
    }
    UNROLL (q, queries)
        UNROLL (v, vectors) store(out + q * size + v * LANES, lanes, sums[q][v]);
}

static void mix(const float *weights, const float *values, int queries, int slots, int size,
                float *out) {
    memset(out, 0, (size_t)queries * size * sizeof(float));
    for (int slot = 0; slot < slots; slot += SLOT_BLOCK)
        for (int q = 0; q < queries; q += TILE_TOKENS) {
            const float *w = weights + (size_t)q * slots + slot, *v = values + (size_t)slot * size;
            float *sums = out + (size_t)q * size;
            const int tile = smaller(queries - q, TILE_TOKENS);
            const int count = smaller(slots - slot, SLOT_BLOCK);
            int i = 0;
            for (; i + 4 * LANES <= size; i += 4 * LANES)
                WITH_CONSTANT(tile, mix_tile, 4, LANES, w, slots, v + i, count, size, sums + i)
            for (; i < size; i += LANES)
                WITH_CONSTANT(tile, mix_tile, 1, size - i, w, slots, v + i, count, size, sums + i)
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

static void softmax(float *x, int size) {
    Floats tops = splat(-INFINITY);
    float top = -INFINITY;
    int i = 0;
    for (; i + LANES <= size; i += LANES)
        tops = choose(load(x + i, LANES) > tops, load(x + i, LANES), tops);
    for (; i < size; i++) top = x[i] > top ? x[i] : top;
    for (i = 0; i < LANES; i++) top = tops[i] > top ? tops[i] : top;
    for (i = 0; i < size; i += LANES)
        store(x + i, size - i, exponential(load(x + i, size - i) - top));
    // In a tree, a token's ancestors lie in other slots than in a chain. A sum of integers is the
    // same in any order.
    int64_t total = 0;
    for (i = 0; i < size; i++) total += (int32_t)(x[i] * 0x1p30f);
    const float factor = 0x1p30f / (float)total;
    for (i = 0; i < size; i++) x[i] *= factor;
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

const Kernels KERNELS = {NAME, multiply, mix, read_row, quantize, norm, softmax, gate};
