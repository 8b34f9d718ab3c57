// The arithmetic. kernels.c is compiled once for each instruction set, and cpu.c chooses.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "specserve.h"

// What a matrix multiplies: a row for each token.
typedef struct {
    const float *values;     // [count, columns]
    const int16_t *integers; // The same, rounded, for an INT8 matrix
    const float *scales;     // [count]: what one unit of `integers` is worth
    int count;
} Inputs;

struct Kernels {
    const char *name;
    // out[token, row] = inputs[token] . matrix[row], for the panels from `first` up to `end`
    void (*multiply)(const Matrix *matrix, const Inputs *inputs, int first, int end, float *out);
    // out[query] = the sum over slots of weights[query, slot] * values[slot]
    void (*mix)(const float *weights, const float *values, int queries, int slots, int size,
                float *out);
    void (*read_row)(const Matrix *matrix, int row, float *out);
    float (*quantize)(const float *x, int size, int16_t *out); // Returns the scale.
    void (*norm)(const float *x, const float *weight, float eps, int size, float *out);
    void (*softmax)(float *x, int size);
    // gate = activation(gate) * up
    void (*gate)(int activation, float *gate, const float *up, int size);
};

extern const Kernels kernels_avx512_vnni, kernels_avx512, kernels_avx2, kernels_neon,
    kernels_portable;

static inline int smaller(int a, int b) { return a < b ? a : b; }
static inline int larger(int a, int b) { return a > b ? a : b; }
static inline int divide_up(int a, int b) { return a / b + (a % b > 0); }

enum { PANEL = 4 }; // Rows of a matrix that are multiplied together
static inline int panel_count(const Matrix *matrix) { return divide_up(matrix->rows, PANEL); }
