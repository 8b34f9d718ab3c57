// The library's interface. interface.py mirrors it, field for field.
//
// Nothing here is checked again in C: backends/native.py checks every shape and index first.
#pragma once

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum { FP32, FP16, BF16, INT8 };
enum { SILU, GELU_TANH };
enum { BLOCK_SLOTS = 64 }; // The tokens in one block of a KV cache
enum { LAST_OUTPUT = -1 }; // A tap: the last layer's output, before the final norm

typedef struct {
    const void *values; // [rows, columns], as they lie in the file. NULL if there is no matrix.
    const float *scale; // [rows], for INT8
    const float *bias;  // [rows], or NULL
    int rows, columns, format;
} Matrix;

typedef struct {
    Matrix query, key, value, output, gate, up, down;
    const float *input_norm, *mlp_norm;                   // [hidden]
    const float *attention_output_norm, *mlp_output_norm; // [hidden], or NULL
    const float *query_norm, *key_norm;                   // [head_dim], or NULL
    const float *frequencies; // [head_dim / 2]: RoPE's angles at position 1. Zeros mean no RoPE.
    float score_scale;        // What attention multiplies query . key by
    int window;               // A token sees this many tokens, itself among them.
    int causal;               // If not, it also sees the later tokens of its segment.
} Layer;

// What makes a one-layer model a draft head: it reads a state beside each token.
typedef struct {
    Matrix fuse;       // EAGLE3: the target's tapped states -> one state
    Matrix projection; // MTP: token and state -> the layer's input. Else attention reads both.
    const float *token_norm, *state_norm;
    const float *fuse_norms; // [fuse.columns], or NULL: norms for what `fuse` reads, side by side
    int fuse_norm_size;      // The size of each
    int state_first, norm_before_residual, feeds_back_normed;
} Head;

typedef struct {
    Matrix embedding, output;
    Matrix context_fuse; // DFlash: the target's tapped states -> what each layer caches of a token
    const Layer *layers;
    const Head *head; // NULL for a whole decoder
    const float *final_norm;
    const float *context_norm; // [hidden]: after `context_fuse`
    int layer_count, hidden, heads, kv_heads, head_dim, activation;
    int cache_format; // FP32 or FP16
    float norm_eps, embedding_scale;
    float logit_cap; // If not 0, logits are squeezed between it and its negative.
} Model;

// New tokens for one sequence. They take the last `count` of the cache's `length` slots.
typedef struct {
    // The cache. For each layer and KV head, a block has keys as [head_dim, BLOCK_SLOTS], and
    // then values as [BLOCK_SLOTS, head_dim].
    void *const *blocks;
    const int *parents; // The last `nodes` slots are a tree. -1 is the slot before them.
    int length, count, nodes;
    int outputs; // How many of the last tokens get logits
} Segment;

typedef struct {
    const int *tokens;
    const Segment *segments;
    const int *taps;     // The layers whose inputs are kept. `layer_count` is the final state.
    const float *states; // A drafter's input, a row for each token
    float *new_states;   // [tokens, taps * hidden], or [tokens, hidden] from a head
    float *logits;       // [outputs, output.rows]
    int token_count, segment_count, tap_count;
    int from_target; // Whether `states` are the target's, and not the head's own
} Pass;

typedef struct Pool Pool;
typedef struct Kernels Kernels;

// The instruction sets that this CPU can run, fastest first. NULL after the last.
EXPORT const Kernels *specserve_kernels(int index);
EXPORT const char *specserve_kernels_name(const Kernels *kernels);

// `threads` counts the caller. A pool serves one pass at a time. NULL if memory ran out.
EXPORT Pool *specserve_start_pool(int threads);
EXPORT void specserve_stop_pool(Pool *pool);

// Returns 0, or 1 if memory ran out.
EXPORT int specserve_forward(const Kernels *kernels, Pool *pool, const Model *model,
                             const Pass *pass);
