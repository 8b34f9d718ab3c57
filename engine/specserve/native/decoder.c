// The forward pass, for whole decoders and for draft heads. models/ has the same in torch.
//
// Tokens of all sequences lie along one axis. Only attention knows whose they are.
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "row_order.h"
#include "threads.h"

enum {
    CHUNK_WEIGHTS = 32768, // About the least work worth handing to a thread
    FEW_TOKENS = 8,
    CHUNK_PANELS = 16, // With more tokens: enough rows to repay fetching their inputs
    CHUNK_TOKENS = 4,
    CHUNK_QUERIES = 24,    // They share one reading of the keys and values.
    QUERY_TILE = 6,        // A multiple of this fills the kernels' tiles.
    CHUNKS_PER_THREAD = 4, // With fewer, some threads would wait long for the last.
    ALIGNMENT = 64,
    MAX_BUFFERS = 24,
};

// Where a new token goes in its cache, and its position in its text
typedef struct {
    const Segment *segment;
    int slot, position;
} TokenSlot;

// Some queries that read the same keys. They are counted token by token, and then head by head.
typedef struct {
    int first_token, kv_head, first, count;
} QueryChunk;

// One pass under way
typedef struct {
    const Kernels *kernels;
    Pool *pool;
    const Model *model;
    const Pass *pass;
    int layer;
    RowOrder row_order;
    TokenSlot *token_slots; // [tokens]
    QueryChunk *chunks;     // [chunk_count]
    int chunk_count;
    float *residual;         // [tokens, hidden]
    float *normed;           // [tokens, columns]: what the next matrices read
    float *block_output;     // [tokens, hidden]: what attention or the MLP adds to the residual
    float *queries;          // [tokens, heads, head_dim]
    float *keys, *values;    // [tokens, kv_heads, head_dim]
    float *attention_output; // [tokens, heads, head_dim]
    float *gates, *ups;      // [tokens, intermediate]
    float *rope_cos_sin;     // [tokens, 2, head_dim / 2]
    int16_t *quantized;      // [tokens, columns]: what the next INT8 matrices read
    float *quantized_scales; // [tokens]
    float *scores;           // [threads, CHUNK_QUERIES, score_stride]
    float *chunk_rows;       // [threads, CHUNK_QUERIES, head_dim]: queries, then their outputs
    size_t score_stride;
    void *buffers[MAX_BUFFERS];
    int buffer_count;
    bool out_of_memory;
} Run;

static float *row_of(const float *rows, int index, size_t size) {
    return (float *)rows + index * size;
}

static void copy(float *to, const float *from, size_t size) {
    memcpy(to, from, size * sizeof(float));
}

static void scale(float *to, const float *from, float factor, int size) {
    for (int i = 0; i < size; i++) to[i] = from[i] * factor;
}

static void norm(const Run *run, const float *x, const float *weight, int size, float *out) {
    run->kernels->norm(x, weight, run->model->norm_eps, size, out);
}

// Steps that treat each token alone

typedef void TokenStep(const Run *run, int token);

typedef struct {
    const Run *run;
    TokenStep *step;
} TokenJob;

static void token_task(const void *argument, int item, int thread) {
    (void)thread;
    const TokenJob *job = argument;
    int end = smaller((item + 1) * CHUNK_TOKENS, job->run->pass->token_count);
    for (int token = item * CHUNK_TOKENS; token < end; token++) job->step(job->run, token);
}

static void for_each_token(const Run *run, TokenStep *step) {
    TokenJob job = {run, step};
    run_parallel(run->pool, token_task, &job, divide_up(run->pass->token_count, CHUNK_TOKENS));
}

static void embed(const Run *run, int token) {
    const Model *m = run->model;
    float *x = row_of(run->residual, token, m->hidden);
    run->kernels->read_row(&m->embedding, run->pass->tokens[token], x);
    scale(x, x, m->embedding_scale, m->hidden);
}

static void norm_for_attention(const Run *run, int token) {
    const int size = run->model->hidden;
    const float *weight = run->model->layers[run->layer].input_norm;
    norm(run, row_of(run->residual, token, size), weight, size, row_of(run->normed, token, size));
}

static void add_block_output(const Run *run, int token, const float *norm_weight) {
    const int size = run->model->hidden;
    float *x = row_of(run->residual, token, size),
          *block_output = row_of(run->block_output, token, size);
    if (norm_weight) norm(run, block_output, norm_weight, size, block_output);
    for (int i = 0; i < size; i++) x[i] += block_output[i];
}

static void add_attention_and_norm_for_mlp(const Run *run, int token) {
    const int size = run->model->hidden;
    const Layer *layer = &run->model->layers[run->layer];
    add_block_output(run, token, layer->attention_output_norm);
    norm(run, row_of(run->residual, token, size), layer->mlp_norm, size,
         row_of(run->normed, token, size));
}

static void add_mlp(const Run *run, int token) {
    add_block_output(run, token, run->model->layers[run->layer].mlp_output_norm);
}

static void apply_gate(const Run *run, int token) {
    const int size = run->model->layers[run->layer].gate.rows;
    run->kernels->gate(run->model->activation, row_of(run->gates, token, size),
                       row_of(run->ups, token, size), size);
}

static void compute_rope(const Run *run, int token) {
    const int half = run->model->head_dim / 2;
    float *rope_cos_sin = row_of(run->rope_cos_sin, token, 2 * half);
    for (int i = 0; i < half; i++) {
        float angle =
            (float)run->token_slots[token].position * run->model->layers[run->layer].frequencies[i];
        rope_cos_sin[i] = cosf(angle);
        rope_cos_sin[half + i] = sinf(angle);
    }
}

// Channel i and channel i + half are one point in a plane, which RoPE rotates.
static void norm_and_rotate(const Run *run, int token, const float *norm_weight, float *head) {
    const int half = run->model->head_dim / 2;
    const float *cosines = row_of(run->rope_cos_sin, token, 2 * half), *sines = cosines + half;
    if (norm_weight) norm(run, head, norm_weight, 2 * half, head);
    for (int i = 0; i < half; i++) {
        float a = head[i], b = head[half + i];
        head[i] = a * cosines[i] - b * sines[i];
        head[half + i] = b * cosines[i] + a * sines[i];
    }
}

enum { KEYS, VALUES };

// Returns one head's keys or values in one block of the cache, for the current layer.
static char *cached(const Run *run, const Segment *segment, int block, int kv_head, int kind) {
    const Model *m = run->model;
    const size_t index = ((size_t)run->layer * m->kv_heads + kv_head) * 2 + kind;
    const size_t bytes = (size_t)BLOCK_SLOTS * m->head_dim * format_bytes(m->cache_format);
    return (char *)segment->blocks[block] + index * bytes;
}

static void write_to_cache(const Run *run, const TokenSlot *to, int kv_head, int kind,
                           const float *head) {
    const int size = run->model->head_dim, offset = to->slot % BLOCK_SLOTS;
    void *block = cached(run, to->segment, to->slot / BLOCK_SLOTS, kv_head, kind);
    // A key is a column of its block, and a value is a row.
    const size_t start = kind == KEYS ? (size_t)offset : (size_t)offset * size;
    const size_t stride = kind == KEYS ? BLOCK_SLOTS : 1;
    if (run->model->cache_format == FP16)
        run->kernels->to_fp16(head, size, stride, (uint16_t *)block + start);
    else
        for (int i = 0; i < size; i++) ((float *)block)[start + i * stride] = head[i];
}

static void cache_key_and_value(const Run *run, int token) {
    const Model *m = run->model;
    for (int h = 0; h < m->kv_heads; h++) {
        const size_t at = ((size_t)token * m->kv_heads + h) * m->head_dim;
        norm_and_rotate(run, token, m->layers[run->layer].key_norm, run->keys + at);
        write_to_cache(run, &run->token_slots[token], h, KEYS, run->keys + at);
        write_to_cache(run, &run->token_slots[token], h, VALUES, run->values + at);
    }
}

static void rotate_and_cache(const Run *run, int token) {
    const Model *m = run->model;
    for (int h = 0; h < m->heads; h++)
        norm_and_rotate(run, token, m->layers[run->layer].query_norm,
                        row_of(run->queries, token * m->heads + h, m->head_dim));
    cache_key_and_value(run, token);
}

// Matrix products. Threads share out the rows, so no sum is ever split between them.

typedef struct {
    const Matrix *matrix;
    float *out;
} Product;

typedef struct {
    const Run *run;
    const Product *products;
    Inputs inputs;
    int chunk_panels;
} ProductJob;

static void quantize_task(const void *argument, int item, int thread) {
    (void)thread;
    const ProductJob *job = argument;
    const Run *run = job->run;
    const size_t size = job->products->matrix->columns;
    for (int t = item * CHUNK_TOKENS; t < smaller((item + 1) * CHUNK_TOKENS, job->inputs.count);
         t++)
        run->quantized_scales[t] =
            run->kernels->quantize(job->inputs.values + t * size, size, run->quantized + t * size);
}

static void product_task(const void *argument, int item, int thread) {
    (void)thread;
    const ProductJob *job = argument;
    const Product *product = job->products;
    for (int chunks; item >= (chunks = divide_up(panel_count(product->matrix), job->chunk_panels));
         product++)
        item -= chunks;
    int first = item * job->chunk_panels,
        end = smaller(first + job->chunk_panels, panel_count(product->matrix));
    job->run->kernels->multiply(product->matrix, &job->inputs, first, end, product->out);
}

// Multiplies the same `tokens` rows of `x` by each of `count` matrices.
static void multiply(const Run *run, const float *x, int tokens, int count,
                     const Product *products) {
    int panels = divide_up(CHUNK_WEIGHTS / PANEL, products->matrix->columns), items = 0;
    if (tokens > FEW_TOKENS) panels = larger(panels, CHUNK_PANELS);
    const bool four_streams = run->row_order.four_streams;
    const Inputs inputs = {x, run->quantized, run->quantized_scales, tokens, four_streams};
    ProductJob job = {run, products, inputs, panels};
    bool needs_integers = false;
    for (int i = 0; i < count; i++) {
        items += divide_up(panel_count(products[i].matrix), panels);
        needs_integers |= products[i].matrix->format == INT8;
    }
    if (needs_integers)
        run_parallel(run->pool, quantize_task, &job, divide_up(tokens, CHUNK_TOKENS));
    run_parallel(run->pool, product_task, &job, items);
}

// Attention

static int oldest_position_seen(const Run *run, const TokenSlot *token) {
    return larger(token->position - run->model->layers[run->layer].window + 1, 0);
}

static int last_slot_seen(const Run *run, const TokenSlot *token) {
    return run->model->layers[run->layer].causal ? token->slot : token->segment->length - 1;
}

// A token sees the slots before the tree, its ancestors in the tree, and itself, as far back as
// its window goes. `scores` are for the slots from `first` up to `end`.
static void mask_scores(const Run *run, const TokenSlot *token, float *scores, int first, int end) {
    const Segment *segment = token->segment;
    const int start = segment->length - segment->nodes, oldest = oldest_position_seen(run, token);
    for (int slot = first; slot < smaller(oldest, start); slot++) scores[slot - first] = -INFINITY;
    for (int slot = last_slot_seen(run, token) + 1; slot < end; slot++)
        scores[slot - first] = -INFINITY;
    int ancestor = token->slot, position = token->position;
    for (int slot = token->slot; slot >= larger(start, first); slot--) {
        if (slot == ancestor && position-- >= oldest)
            ancestor = start + segment->parents[slot - start];
        else scores[slot - first] = -INFINITY;
    }
}

// What one thread works on while it attends for one chunk of queries
typedef struct {
    const Segment *segment;
    int kv_head, queries;
    int first_block, end_block, end_slot; // The part of the cache that any of the queries sees
    float *rows, *scores;                 // This thread's `chunk_rows` and `scores`
} Attention;

// scores = rows * keys. The last block's unused slots give garbage, which is masked afterwards.
static void score_keys(const Run *run, const Attention *a) {
    const int size = run->model->head_dim;
    for (int block = a->first_block; block < a->end_block; block++)
        run->kernels->multiply_cached(&(CacheProduct){
            .left = a->rows,
            .right = cached(run, a->segment, block, a->kv_head, KEYS),
            .next_right = block + 1 < a->end_block
                              ? cached(run, a->segment, block + 1, a->kv_head, KEYS)
                              : cached(run, a->segment, a->first_block, a->kv_head, VALUES),
            .out = a->scores + (block - a->first_block) * BLOCK_SLOTS,
            .left_stride = size,
            .out_stride = run->score_stride,
            .queries = a->queries,
            .inner = size,
            .columns = BLOCK_SLOTS,
            .format = run->model->cache_format,
        });
}

// rows = scores * values
static void weigh_values(const Run *run, const Attention *a) {
    const int size = run->model->head_dim;
    for (int block = a->first_block; block < a->end_block; block++) {
        const int next = smaller(block + 1, a->end_block - 1);
        run->kernels->multiply_cached(&(CacheProduct){
            .left = a->scores + (block - a->first_block) * BLOCK_SLOTS,
            .right = cached(run, a->segment, block, a->kv_head, VALUES),
            .next_right = cached(run, a->segment, next, a->kv_head, VALUES),
            .out = a->rows,
            .left_stride = run->score_stride,
            .out_stride = size,
            .queries = a->queries,
            .inner = smaller(a->end_slot - block * BLOCK_SLOTS, BLOCK_SLOTS),
            .columns = size,
            .format = run->model->cache_format,
            .adds_to_out = block > a->first_block,
        });
    }
}

// attention_output = softmax(queries * keys) * values, for one chunk of queries
static void attention_task(const void *argument, int item, int thread) {
    const Run *run = argument;
    const Model *m = run->model;
    const QueryChunk *chunk = &run->chunks[item];
    const int size = m->head_dim, group = m->heads / m->kv_heads, count = chunk->count;
    float *rows = row_of(run->chunk_rows, thread * CHUNK_QUERIES, size);
    float *scores = row_of(run->scores, thread * CHUNK_QUERIES, run->score_stride);

    const TokenSlot *tokens[CHUNK_QUERIES] = {0};
    size_t offsets[CHUNK_QUERIES]; // In `queries`, and in `attention_output`
    const float score_scale = m->layers[run->layer].score_scale;
    for (int q = 0; q < count; q++) {
        const int token = chunk->first_token + (chunk->first + q) / group;
        const int head = chunk->kv_head * group + (chunk->first + q) % group;
        tokens[q] = &run->token_slots[token];
        offsets[q] = ((size_t)token * m->heads + head) * size;
        scale(row_of(rows, q, size), run->queries + offsets[q], score_scale, size);
    }
    // No slot holds a later position than its own index, so those before `oldest` are never seen.
    int end_slot = last_slot_seen(run, tokens[count - 1]) + 1, oldest = end_slot;
    for (int q = 0; q < count; q++) oldest = smaller(oldest, oldest_position_seen(run, tokens[q]));
    const Attention attention = {
        .segment = tokens[0]->segment,
        .kv_head = chunk->kv_head,
        .queries = count,
        .first_block = oldest / BLOCK_SLOTS,
        .end_block = divide_up(end_slot, BLOCK_SLOTS),
        .end_slot = end_slot,
        .rows = rows,
        .scores = scores,
    };
    const int first = attention.first_block * BLOCK_SLOTS, end = attention.end_block * BLOCK_SLOTS;

    float factors[CHUNK_QUERIES];
    score_keys(run, &attention);
    for (int q = 0; q < count; q++) {
        float *row = row_of(scores, q, run->score_stride);
        mask_scores(run, tokens[q], row, first, end);
        factors[q] = run->kernels->unscaled_softmax(row, end - first);
    }
    weigh_values(run, &attention);
    for (int q = 0; q < count; q++)
        scale(run->attention_output + offsets[q], row_of(rows, q, size), factors[q], size);
}

// The model

// Until a prompt's last chunk, all that is wanted of the last layer is its keys and values.
static bool needs_final_state(const Run *run) {
    const Pass *pass = run->pass;
    bool needed = false;
    for (int i = 0; i < pass->segment_count; i++) needed |= pass->segments[i].outputs > 0;
    for (int i = 0; i < pass->tap_count; i++)
        needed |= pass->taps[i] == run->model->layer_count || pass->taps[i] == LAST_OUTPUT;
    return needed;
}

static void update_rope(const Run *run) {
    const Layer *layer = &run->model->layers[run->layer];
    if (run->layer == 0 || layer->frequencies != layer[-1].frequencies)
        for_each_token(run, compute_rope);
}

static void cache_keys_and_values(const Run *run) {
    const Layer *layer = &run->model->layers[run->layer];
    update_rope(run);
    multiply(run, run->normed, run->pass->token_count, 2,
             (Product[]){{&layer->key, run->keys}, {&layer->value, run->values}});
    for_each_token(run, cache_key_and_value);
}

// The layer after its first norm: x += attention(normed), then x += mlp(norm(x)).
static void run_layer(const Run *run) {
    const Layer *layer = &run->model->layers[run->layer];
    const int tokens = run->pass->token_count;
    if (run->layer == run->model->layer_count - 1 && !needs_final_state(run)) {
        cache_keys_and_values(run);
        return;
    }
    update_rope(run);
    multiply(run, run->normed, tokens, 3,
             (Product[]){{&layer->query, run->queries},
                         {&layer->key, run->keys},
                         {&layer->value, run->values}});
    for_each_token(run, rotate_and_cache);
    run_parallel(run->pool, attention_task, run, run->chunk_count);
    multiply(run, run->attention_output, tokens, 1, &(Product){&layer->output, run->block_output});
    for_each_token(run, add_attention_and_norm_for_mlp);

    multiply(run, run->normed, tokens, 2,
             (Product[]){{&layer->gate, run->gates}, {&layer->up, run->ups}});
    for_each_token(run, apply_gate);
    multiply(run, run->gates, tokens, 1, &(Product){&layer->down, run->block_output});
    for_each_token(run, add_mlp);
}

// Takes the embedding in `residual` and the state in `block_output`. Leaves both, normed, side by
// side in `normed`, and the state in `residual`.
static void join_token_and_state(const Run *run, int token) {
    const Head *head = run->model->head;
    const int size = run->model->hidden;
    float *x = row_of(run->residual, token, size), *state = row_of(run->block_output, token, size);
    float *pair = row_of(run->normed, token, 2 * (size_t)size);
    float *normed_state = head->state_first ? pair : pair + size;
    norm(run, x, head->token_norm, size, head->state_first ? pair + size : pair);
    norm(run, state, head->state_norm, size, normed_state);
    copy(x, head->norm_before_residual ? normed_state : state, size);
}

static void norm_final_state(const Run *run, int token) {
    float *x = row_of(run->residual, token, run->model->hidden);
    norm(run, x, run->model->final_norm, run->model->hidden, x);
}

static void norm_for_fusing(const Run *run, int token) {
    const Head *head = run->model->head;
    const int width = head->fuse.columns, size = head->fuse_norm_size;
    for (int i = 0; i < width; i += size)
        norm(run, row_of(run->pass->states, token, width) + i, head->fuse_norms + i, size,
             row_of(run->normed, token, width) + i);
}

static void run_head(const Run *run) {
    const Head *head = run->model->head;
    const Pass *pass = run->pass;
    const size_t all = (size_t)pass->token_count * run->model->hidden;
    if (pass->from_target && head->fuse.values) {
        if (head->fuse_norms) for_each_token(run, norm_for_fusing);
        multiply(run, head->fuse_norms ? run->normed : pass->states, pass->token_count, 1,
                 &(Product){&head->fuse, run->block_output});
    } else copy(run->block_output, pass->states, all);
    for_each_token(run, join_token_and_state);
    if (head->projection.values) {
        multiply(run, run->normed, pass->token_count, 1,
                 &(Product){&head->projection, run->residual});
        for_each_token(run, norm_for_attention);
    }
    run_layer(run);
    if (!head->feeds_back_normed) copy(pass->new_states, run->residual, all);
    for_each_token(run, norm_final_state);
    if (head->feeds_back_normed) copy(pass->new_states, run->residual, all);
}

static void norm_context(const Run *run, int token) {
    float *x = row_of(run->normed, token, run->model->hidden);
    norm(run, x, run->model->context_norm, run->model->hidden, x);
}

// DFlash runs no layer on the text so far. Each layer's keys and values come straight from the
// target's states.
static void cache_context(Run *run) {
    const Model *m = run->model;
    const int tokens = run->pass->token_count;
    multiply(run, run->pass->states, tokens, 1, &(Product){&m->context_fuse, run->normed});
    for_each_token(run, norm_context);
    for (; run->layer < m->layer_count; run->layer++) cache_keys_and_values(run);
}

static void keep_if_tapped(const Run *run, int layer) {
    const Pass *pass = run->pass;
    const size_t size = run->model->hidden;
    for (int tap = 0; tap < pass->tap_count; tap++)
        for (int token = 0; token < pass->token_count && pass->taps[tap] == layer; token++)
            copy(row_of(pass->new_states, token, pass->tap_count * size) + tap * size,
                 run->residual + token * size, size);
}

static void run_decoder(Run *run) {
    for (; run->layer < run->model->layer_count; run->layer++) {
        keep_if_tapped(run, run->layer);
        for_each_token(run, norm_for_attention);
        run_layer(run);
        next_row_order(&run->row_order);
    }
    keep_if_tapped(run, LAST_OUTPUT);
    for_each_token(run, norm_final_state);
    keep_if_tapped(run, run->model->layer_count);
}

static void compute_logits(const Run *run) {
    const Pass *pass = run->pass;
    const size_t size = run->model->hidden;
    int rows = 0, end = 0;
    for (const Segment *s = pass->segments; s < pass->segments + pass->segment_count; s++) {
        end += s->count;
        copy(row_of(run->normed, rows, size), row_of(run->residual, end - s->outputs, size),
             s->outputs * size);
        rows += s->outputs;
    }
    if (rows) multiply(run, run->normed, rows, 1, &(Product){&run->model->output, pass->logits});
    const float cap = run->model->logit_cap;
    for (size_t i = 0; cap && i < (size_t)rows * run->model->output.rows; i++)
        pass->logits[i] = cap * tanhf(pass->logits[i] / cap);
}

// Setting up

static void *allocate(Run *run, size_t count, size_t size) {
    if (run->buffer_count == MAX_BUFFERS) {
        run->out_of_memory = true;
        return NULL;
    }
    void *buffer = NULL;
#ifdef _WIN32
    buffer = _aligned_malloc(count * size, ALIGNMENT);
#else
    if (posix_memalign(&buffer, ALIGNMENT, count * size)) buffer = NULL;
#endif
    run->out_of_memory |= !buffer;
    return run->buffers[run->buffer_count++] = buffer;
}

static void free_buffers(Run *run) {
#ifdef _WIN32
    while (run->buffer_count) _aligned_free(run->buffers[--run->buffer_count]);
#else
    while (run->buffer_count) free(run->buffers[--run->buffer_count]);
#endif
}

static void allocate_buffers(Run *run) {
    const Model *m = run->model;
    const Pass *pass = run->pass;
    const size_t tokens = pass->token_count, floats = tokens * sizeof(float);
    const int queries = m->heads * m->head_dim, keys = m->kv_heads * m->head_dim;
    int inner = 0, slots = 0;
    for (int i = 0; i < m->layer_count; i++) inner = larger(inner, m->layers[i].gate.rows);
    for (int i = 0; i < pass->segment_count; i++) slots = larger(slots, pass->segments[i].length);
    const int normed = m->head ? larger(2 * m->hidden, m->head->fuse.columns) : m->hidden;

    run->token_slots = allocate(run, tokens, sizeof(TokenSlot));
    run->chunks = allocate(run, tokens * m->heads, sizeof(QueryChunk));
    run->residual = allocate(run, m->hidden, floats);
    run->normed = allocate(run, normed, floats);
    run->block_output = allocate(run, m->hidden, floats);
    run->queries = allocate(run, queries, floats);
    run->keys = allocate(run, keys, floats);
    run->values = allocate(run, keys, floats);
    run->attention_output = allocate(run, queries, floats);
    run->gates = allocate(run, inner, floats);
    run->ups = allocate(run, inner, floats);
    run->rope_cos_sin = allocate(run, m->head_dim, floats);
    const int widest = larger(larger(normed, m->context_fuse.columns), larger(queries, inner));
    run->quantized = allocate(run, widest, tokens * sizeof(int16_t));
    run->quantized_scales = allocate(run, 1, floats);
    const size_t chunk_floats = (size_t)pool_size(run->pool) * CHUNK_QUERIES * sizeof(float);
    // One cache line more, so that the rows do not all compete for the same sets of the L1 cache
    run->score_stride = divide_up(slots, BLOCK_SLOTS) * BLOCK_SLOTS + ALIGNMENT / sizeof(float);
    run->scores = allocate(run, run->score_stride, chunk_floats);
    run->chunk_rows = allocate(run, m->head_dim, chunk_floats);
}

// A node's position is that of its parent, plus one, wherever its slot is.
static int position_of(const Segment *segment, int slot) {
    const int start = segment->length - segment->nodes;
    int position = smaller(slot, start - 1);
    for (int node = slot - start; node >= 0; node = segment->parents[node]) position++;
    return position;
}

static void assign_slots(Run *run) {
    const Pass *pass = run->pass;
    int token = 0;
    for (const Segment *s = pass->segments; s < pass->segments + pass->segment_count; s++)
        for (int slot = s->length - s->count; slot < s->length; slot++)
            run->token_slots[token++] = (TokenSlot){s, slot, position_of(s, slot)};
}

static void split_queries_into_chunks(Run *run) {
    const Model *m = run->model;
    const Pass *pass = run->pass;
    const int even_share = pass->token_count * m->heads / pool_size(run->pool) / CHUNKS_PER_THREAD;
    const int size = smaller(larger(even_share / QUERY_TILE, 1) * QUERY_TILE, CHUNK_QUERIES);
    int token = 0;
    for (const Segment *s = pass->segments; s < pass->segments + pass->segment_count; s++) {
        const int queries = s->count * (m->heads / m->kv_heads);
        for (int h = 0; h < m->kv_heads; h++)
            for (int q = 0; q < queries; q += size)
                run->chunks[run->chunk_count++] =
                    (QueryChunk){token, h, q, smaller(queries - q, size)};
        token += s->count;
    }
}

int specserve_forward(const Kernels *kernels, Pool *pool, const Model *model, const Pass *pass) {
    Run run = {.kernels = kernels, .pool = pool, .model = model, .pass = pass};
    allocate_buffers(&run);
    if (!run.out_of_memory) {
        assign_slots(&run);
        split_queries_into_chunks(&run);
        for_each_token(&run, embed);
        run.row_order = first_row_order(pass->token_count <= kernels->tile_tokens);
        if (model->head) run_head(&run);
        else if (pass->from_target) cache_context(&run);
        else run_decoder(&run);
        compute_logits(&run);
    }
    free_buffers(&run);
    return run.out_of_memory;
}
