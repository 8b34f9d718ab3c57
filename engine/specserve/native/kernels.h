// The arithmetic. kernels.c is compiled once for each instruction set, and cpu.c chooses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "specserve.h"

// What a matrix multiplies: a row for each token.
typedef struct {
    const float *values;     // [count, columns]
    const int16_t *integers; // The same, rounded, for an INT8 matrix
    const float *scales;     // [count]: what one unit of `integers` is worth
    int count;
    bool four_streams; // See row_order.h. `count` must then be at most `tile_tokens`.
} Inputs;

// A product with one block of a head's keys or values: out = left * right, or out += left * right.
//
//                    left                  right                     out
//   for scores       [queries, head_dim]   [head_dim, BLOCK_SLOTS]   [queries, BLOCK_SLOTS]
//   for the output   [queries, slots]      [slots, head_dim]         [queries, head_dim]
typedef struct {
    const float *left;
    const void *right;
    const void *next_right; // The block that is needed next, to prefetch
    float *out;
    size_t left_stride, out_stride; // In floats, from one query to the next
    int queries, inner, columns, format;
    bool adds_to_out;
} CacheProduct;

struct Kernels {
    const char *name;
    int tile_tokens; // How many tokens a product handles at once
    // out[token, row] = inputs[token] . matrix[row], for the panels from `first` up to `end`
    void (*multiply)(const Matrix *matrix, const Inputs *inputs, int first, int end, float *out);
    void (*multiply_cached)(const CacheProduct *product);
    void (*to_fp16)(const float *x, int size, size_t out_stride, uint16_t *out);
    void (*read_row)(const Matrix *matrix, int row, float *out);
    float (*quantize)(const float *x, int size, int16_t *out); // Returns the scale.
    void (*norm)(const float *x, const float *weight, float eps, int size, float *out);
    // x = exp(x - max(x)). Returns the factor that would make the results add up to 1.
    float (*unscaled_softmax)(float *x, int size);
    // gate = activation(gate) * up
    void (*gate)(int activation, float *gate, const float *up, int size);
};

extern const Kernels kernels_avx512_vnni, kernels_avx512, kernels_avx2, kernels_neon,
    kernels_portable;

static inline int smaller(int a, int b) { return a < b ? a : b; }
static inline int larger(int a, int b) { return a > b ? a : b; }
static inline int divide_up(int a, int b) { return a / b + (a % b > 0); }

static inline int format_bytes(int format) { return format == FP32 ? 4 : format == INT8 ? 1 : 2; }

enum { PANEL = 4 }; // Rows of a matrix that are multiplied together
static inline int panel_count(const Matrix *matrix) { return divide_up(matrix->rows, PANEL); }
