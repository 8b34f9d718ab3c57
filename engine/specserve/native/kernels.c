// The arithmetic, written once for every instruction set.
//
// One rule holds throughout: the order in which a result is summed depends on the model's shape
// alone, and never on which other tokens, rows or threads are there. That is why a token gets
// the same bits with any drafter. The build forbids the compiler to reorder or fuse operations.
#include "kernels.h"

#include <math.h>

#include "simd.h"

#define UNROLLED _Pragma("GCC unroll 8")

// Calls `tile` with `count` as a constant, so that its loops unroll and its sums stay in registers.
#define CASE(n, tile, ...) \
    case n: \
        if (n <= TILE_TOKENS) tile(n <= TILE_TOKENS ? n : 1, __VA_ARGS__); \
        break;
#define WITH_CONSTANT(count, ...) \
    switch (count) { \
        CASE(1, __VA_ARGS__) CASE(2, __VA_ARGS__) CASE(3, __VA_ARGS__) \
        CASE(4, __VA_ARGS__) CASE(5, __VA_ARGS__) CASE(6, __VA_ARGS__) \
    }

enum {
    PANEL = 4,          // Rows of a matrix that are multiplied together
    BLOCK_BYTES = 2048, // Of each row at a time: they stay in the first cache for the next tokens
    GROUP_BYTES = 200000, // Of inputs at a time: they stay in the second cache for the next rows
    MAX_GROUP = 60,       // Tokens in such a group
    PREFETCH_BYTES = 4096,
    SLOT_BLOCK = 64, // Values that attention mixes at a time
};
_Static_assert((int64_t)BLOCK_BYTES / LANES * 128 * INT16_MAX <= INT32_MAX, "a lane must not overflow");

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

// Matrix products

INLINE void add_step(int tokens, int format, const char *const *rows, size_t offset, const char *x,
                     size_t x_stride, Floats sums[][PANEL]) {
    UNROLLED for (int r = 0; r < PANEL; r++) {
        Floats w = load_weights(format, rows[r] + offset);
        UNROLLED for (int t = 0; t < tokens; t++) {
            Floats input = load(x + t * x_stride, LANES);
            sums[t][r] = format == INT8
                             ? (Floats)add_int_products((Ints)sums[t][r], (Shorts)w, (Shorts)input)
                             : add_product(sums[t][r], w, input);
        }
    }
}

// Where the weights that come next are fetched from, a little with each step. So memory and
// arithmetic work at the same time, and the first few tokens of a pass cost no more than one.
typedef struct {
    uintptr_t address, step;
} Prefetch;

// totals[t][r] += x[t] . rows[r], over the columns from `k` up to `end`
INLINE void multiply_tile(int tokens, int format, const char *const *rows, const char *x, size_t x_stride,
                          int k, int end, Prefetch *prefetch, Four *totals) {
    const size_t w_size = weight_bytes(format), x_size = input_bytes(format);
    const int width = sizeof(Floats) / x_size;
    Floats sums[TILE_TOKENS][PANEL];
    UNROLLED for (int t = 0; t < tokens; t++)
        UNROLLED for (int r = 0; r < PANEL; r++) sums[t][r] = splat(0);
    uintptr_t ahead = prefetch->address;
    for (; k + width <= end; k += width, ahead += prefetch->step) {
        UNROLLED for (size_t line = 0; line < PANEL * width * w_size; line += 64)
            __builtin_prefetch((const void *)(ahead + line), 0, 2);
        add_step(tokens, format, rows, k * w_size, x + k * x_size, x_stride, sums);
    }
    prefetch->address = ahead;
    if (k < end) {
        char w_rest[PANEL][sizeof(Floats)] = {0}, x_rest[TILE_TOKENS][sizeof(Floats)] = {0};
        for (int r = 0; r < PANEL; r++) memcpy(w_rest[r], rows[r] + k * w_size, (end - k) * w_size);
        for (int t = 0; t < tokens; t++) memcpy(x_rest[t], x + t * x_stride + k * x_size, (end - k) * x_size);
        const char *rest[PANEL] = {w_rest[0], w_rest[1], w_rest[2], w_rest[3]};
        add_step(tokens, format, rest, 0, (const char *)x_rest, sizeof(Floats), sums);
    }
    UNROLLED for (int t = 0; t < tokens; t++) {
        Floats *s = sums[t];
        if (format == INT8)
            UNROLLED for (int r = 0; r < PANEL; r++) s[r] = __builtin_convertvector((Ints)s[r], Floats);
        totals[t] += sum_lanes(s[0], s[1], s[2], s[3]);
    }
}

INLINE Four load_four(const float *p, int count) {
    Four x = {0};
    for (int i = 0; i < count; i++) x[i] = p[i];
    return x;
}

// One panel of rows, for the tokens from `first` on.
INLINE void multiply_panel(int format, const Matrix *m, int row, int row_count, const Inputs *inputs,
                           int first, int tokens, float *out) {
    const size_t row_bytes = (size_t)m->columns * weight_bytes(format);
    const size_t x_stride = (size_t)m->columns * input_bytes(format);
    const char *x = format == INT8 ? (const char *)inputs->integers : (const char *)inputs->values;
    const char *rows[PANEL]; // A short panel repeats its last row.
    for (int r = 0; r < PANEL; r++) rows[r] = (const char *)m->values + (row + smaller(r, row_count - 1)) * row_bytes;
    const unsigned step_bytes = PANEL * sizeof(Floats) / input_bytes(format) * weight_bytes(format);
    Prefetch prefetch = {(uintptr_t)rows[0] + PANEL * row_bytes + PREFETCH_BYTES,
                         divide_up(step_bytes, divide_up(tokens, TILE_TOKENS))};

    Four totals[MAX_GROUP];
    for (int t = 0; t < tokens; t++) totals[t] = (Four){0};
    for (int k = 0, end; k < m->columns; k = end) {
        end = k + smaller(m->columns - k, BLOCK_BYTES / weight_bytes(format));
        for (int t = 0; t < tokens; t += TILE_TOKENS)
            WITH_CONSTANT(smaller(tokens - t, TILE_TOKENS), multiply_tile, format, rows,
                          x + (first + t) * x_stride, x_stride, k, end, &prefetch, totals + t)
    }
    for (int t = 0; t < tokens; t++) {
        Four total = totals[t];
        if (format == INT8) total *= load_four(m->scale + row, row_count) * inputs->scales[first + t];
        if (m->bias) total += load_four(m->bias + row, row_count);
        float *place = out + (size_t)(first + t) * m->rows + row;
        if (row_count == PANEL) memcpy(place, &total, sizeof total);
        else memcpy(place, &total, row_count * sizeof(float));
    }
}

INLINE void multiply_as(int format, const Matrix *m, const Inputs *inputs, int first, int end, float *out) {
    int fitting = GROUP_BYTES / input_bytes(format) / m->columns / TILE_TOKENS * TILE_TOKENS;
    int group = smaller(larger(fitting, 4 * TILE_TOKENS), MAX_GROUP);
    for (int t = 0; t < inputs->count; t += group)
        for (int row = first; row < end; row += PANEL)
            multiply_panel(format, m, row, smaller(end - row, PANEL), inputs, t,
                           smaller(inputs->count - t, group), out);
}

static void multiply(const Matrix *m, const Inputs *inputs, int first, int end, float *out) {
    if (m->format == FP32) multiply_as(FP32, m, inputs, first, end, out);
    if (m->format == FP16) multiply_as(FP16, m, inputs, first, end, out);
    if (m->format == BF16) multiply_as(BF16, m, inputs, first, end, out);
    if (m->format == INT8) multiply_as(INT8, m, inputs, first, end, out);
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
    union { float value; uint32_t bits; } largest = {1e-30f}, each;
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
    Floats sums[TILE_TOKENS][4];
    UNROLLED for (int q = 0; q < queries; q++)
        UNROLLED for (int v = 0; v < vectors; v++) sums[q][v] = load(out + q * size + v * LANES, lanes);
    for (int slot = 0; slot < count; slot++)
        UNROLLED for (int v = 0; v < vectors; v++) {
            Floats value = load(values + slot * size + v * LANES, lanes);
            UNROLLED for (int q = 0; q < queries; q++)
                sums[q][v] = add_product(sums[q][v], splat(weights[q * slots + slot]), value);
        }
    UNROLLED for (int q = 0; q < queries; q++)
        UNROLLED for (int v = 0; v < vectors; v++) store(out + q * size + v * LANES, lanes, sums[q][v]);
}

static void mix(const float *weights, const float *values, int queries, int slots, int size, float *out) {
    memset(out, 0, (size_t)queries * size * sizeof(float));
    for (int slot = 0; slot < slots; slot += SLOT_BLOCK)
        for (int q = 0; q < queries; q += TILE_TOKENS) {
            const float *w = weights + (size_t)q * slots + slot, *v = values + (size_t)slot * size;
            float *sums = out + (size_t)q * size;
            int tile = smaller(queries - q, TILE_TOKENS), count = smaller(slots - slot, SLOT_BLOCK), i = 0;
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
    UNROLLED for (int i = 0; i < 6; i++) series = add_product(splat(terms[i]), series, r);
    return choose(x > -60, (Floats)((Bits)series + ((Bits)rounded << 23)), splat(0));
}

static void softmax(float *x, int size) {
    Floats tops = splat(-INFINITY);
    float top = -INFINITY;
    int i = 0;
    for (; i + LANES <= size; i += LANES) tops = choose(load(x + i, LANES) > tops, load(x + i, LANES), tops);
    for (; i < size; i++) top = x[i] > top ? x[i] : top;
    for (i = 0; i < LANES; i++) top = tops[i] > top ? tops[i] : top;
    for (i = 0; i < size; i += LANES) store(x + i, size - i, exponential(load(x + i, size - i) - top));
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

static void gate(float *gates, const float *up, int size) {
    for (int i = 0; i < size; i += LANES) {
        Floats g = load(gates + i, size - i);
        store(gates + i, size - i, g / (1 + exponential(-g)) * load(up + i, size - i));
    }
}

const Kernels KERNELS = {NAME, multiply, mix, read_row, quantize, norm, softmax, gate};
