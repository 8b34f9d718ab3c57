// The forward pass, for whole decoders and for draft heads. models/ has the same in torch.
//
// Tokens of all sequences lie along one axis. Only attention knows whose they are.
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "threads.h"

enum {
    CHUNK_WEIGHTS = 32768, // About the least work worth handing to a thread
    CHUNK_PANELS = 16,     // With many tokens: enough rows to repay fetching their inputs
    CHUNK_TOKENS = 8,
    CHUNK_QUERIES = 12, // They share one reading of the keys and values.
    ALIGNMENT = 64,
    MAX_BUFFERS = 24,
};

typedef struct {
    const Segment *segment;
    int slot, position;
} Place;

// Some queries that read the same keys. They are counted token by token, and then head by head.
typedef struct {
    int first_token, kv_head, first, count;
} QueryChunk;

// One pass under way. Each float buffer has a row for each token, unless it says otherwise.
typedef struct {
    const Kernels *kernels;
    Pool *pool;
    const Model *model;
    const Pass *pass;
    int layer;
    Place *places;
    QueryChunk *chunks;
    int chunk_count;
    float *x;      // The residual stream
    float *normed; // What the next matrices read
    float *change; // What a block adds to `x`
    float *queries, *keys, *values, *mixed, *gates, *ups;
    float *turns; // RoPE: the cosines, then the sines
    int16_t *integers;
    float *scales;
    float *scratch; // A row for each thread, for attention
    size_t scratch_size;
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
    float *x = row_of(run->x, token, m->hidden);
    run->kernels->read_row(&m->embedding, run->pass->tokens[token], x);
    for (int i = 0; i < m->hidden; i++) x[i] *= m->embedding_scale;
}

static void norm_for_attention(const Run *run, int token) {
    const int size = run->model->hidden;
    const float *weight = run->model->layers[run->layer].input_norm;
    norm(run, row_of(run->x, token, size), weight, size, row_of(run->normed, token, size));
}

static void add_change(const Run *run, int token, const float *norm_weight) {
    const int size = run->model->hidden;
    float *x = row_of(run->x, token, size), *change = row_of(run->change, token, size);
    if (norm_weight) norm(run, change, norm_weight, size, change);
    for (int i = 0; i < size; i++) x[i] += change[i];
}

static void add_attention_and_norm_for_mlp(const Run *run, int token) {
    const int size = run->model->hidden;
    const Layer *layer = &run->model->layers[run->layer];
    add_change(run, token, layer->attention_output_norm);
    norm(run, row_of(run->x, token, size), layer->mlp_norm, size, row_of(run->normed, token, size));
}

static void add_mlp(const Run *run, int token) {
    add_change(run, token, run->model->layers[run->layer].mlp_output_norm);
}

static void apply_gate(const Run *run, int token) {
    const int size = run->model->layers[run->layer].gate.rows;
    run->kernels->gate(run->model->activation, row_of(run->gates, token, size),
                       row_of(run->ups, token, size), size);
}

static void compute_turns(const Run *run, int token) {
    const int half = run->model->head_dim / 2;
    float *turns = row_of(run->turns, token, 2 * half);
    for (int i = 0; i < half; i++) {
        float angle =
            (float)run->places[token].position * run->model->layers[run->layer].frequencies[i];
        turns[i] = cosf(angle);
        turns[half + i] = sinf(angle);
    }
}

// Channel i and channel i + half are one point in a plane, which RoPE turns.
static void norm_and_rotate(const Run *run, int token, const float *norm_weight, float *head) {
    const int half = run->model->head_dim / 2;
    const float *cosines = row_of(run->turns, token, 2 * half), *sines = cosines + half;
    if (norm_weight) norm(run, head, norm_weight, 2 * half, head);
    for (int i = 0; i < half; i++) {
        float a = head[i], b = head[half + i];
        head[i] = a * cosines[i] - b * sines[i];
        head[half + i] = b * cosines[i] + a * sines[i];
    }
}

enum { KEYS, VALUES };

static float *cached(const Run *run, const Segment *segment, int kind, int kv_head) {
    const Model *m = run->model;
    size_t index = ((size_t)kind * m->layer_count + run->layer) * m->kv_heads + kv_head;
    return segment->cache + index * segment->capacity * m->head_dim;
}

static void rotate_and_cache(const Run *run, int token) {
    const Model *m = run->model;
    const Layer *layer = &m->layers[run->layer];
    const Place *place = &run->places[token];
    const size_t size = m->head_dim;
    for (int h = 0; h < m->heads; h++)
        norm_and_rotate(run, token, layer->query_norm,
                        row_of(run->queries, token, m->heads * size) + h * size);
    for (int h = 0; h < m->kv_heads; h++) {
        size_t at = ((size_t)token * m->kv_heads + h) * size;
        norm_and_rotate(run, token, layer->key_norm, run->keys + at);
        copy(row_of(cached(run, place->segment, KEYS, h), place->slot, size), run->keys + at, size);
        copy(row_of(cached(run, place->segment, VALUES, h), place->slot, size), run->values + at,
             size);
    }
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
        run->scales[t] =
            run->kernels->quantize(job->inputs.values + t * size, size, run->integers + t * size);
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
    if (tokens > CHUNK_TOKENS) panels = larger(panels, CHUNK_PANELS);
    ProductJob job = {run, products, {x, run->integers, run->scales, tokens}, panels};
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

static int oldest_position_seen(const Run *run, const Place *place) {
    return larger(place->position - run->model->layers[run->layer].window + 1, 0);
}

// A token sees the slots before the tree, its ancestors in the tree, and itself, as far back as
// its window goes. `scores` are for the slots from `first` up to `end`.
static void hide_others(const Run *run, const Place *place, float *scores, int first, int end) {
    const Segment *segment = place->segment;
    const int start = segment->length - segment->nodes, oldest = oldest_position_seen(run, place);
    for (int slot = first; slot < smaller(oldest, start); slot++) scores[slot - first] = -INFINITY;
    for (int slot = place->slot + 1; slot < end; slot++) scores[slot - first] = -INFINITY;
    int ancestor = place->slot, position = place->position;
    for (int slot = place->slot; slot >= larger(start, first); slot--) {
        if (slot == ancestor && position-- >= oldest)
            ancestor = start + segment->parents[slot - start];
        else scores[slot - first] = -INFINITY;
    }
}

static void attention_task(const void *argument, int item, int thread) {
    const Run *run = argument;
    const Model *m = run->model;
    const QueryChunk *chunk = &run->chunks[item];
    const int size = m->head_dim, group = m->heads / m->kv_heads, count = chunk->count;
    float *rows = row_of(run->scratch, thread, run->scratch_size),
          *scores = row_of(rows, CHUNK_QUERIES, size);

    const Place *places[CHUNK_QUERIES] = {0};
    size_t offsets[CHUNK_QUERIES];
    const float factor = m->layers[run->layer].score_scale;
    for (int q = 0; q < count; q++) {
        int token = chunk->first_token + (chunk->first + q) / group;
        int head = chunk->kv_head * group + (chunk->first + q) % group;
        places[q] = &run->places[token];
        offsets[q] = ((size_t)token * m->heads + head) * size;
        for (int i = 0; i < size; i++)
            row_of(rows, q, size)[i] = run->queries[offsets[q] + i] * factor;
    }
    const Segment *segment = places[count - 1]->segment;
    // No slot holds a later position than its own index, so those before `first` are never seen.
    int end = places[count - 1]->slot + 1, first = end;
    for (int q = 0; q < count; q++) first = smaller(first, oldest_position_seen(run, places[q]));
    const int slots = end - first;
    const float *keys = row_of(cached(run, segment, KEYS, chunk->kv_head), first, size);
    const float *values = row_of(cached(run, segment, VALUES, chunk->kv_head), first, size);
    const Matrix key_matrix = {keys, NULL, NULL, slots, size, FP32};
    run->kernels->multiply(&key_matrix, &(Inputs){.values = rows, .count = count}, 0,
                           panel_count(&key_matrix), scores);
    for (int q = 0; q < count; q++) {
        hide_others(run, places[q], row_of(scores, q, slots), first, end);
        run->kernels->softmax(row_of(scores, q, slots), slots);
    }
    run->kernels->mix(scores, values, count, slots, size, rows);
    for (int q = 0; q < count; q++) copy(run->mixed + offsets[q], row_of(rows, q, size), size);
}

// The model

// Until a prompt's last chunk, all that is wanted of the last layer is its keys and values.
static bool needs_final_state(const Run *run) {
    const Pass *pass = run->pass;
    bool needed = run->model->head;
    for (int i = 0; i < pass->segment_count; i++) needed |= pass->segments[i].outputs > 0;
    for (int i = 0; i < pass->tap_count; i++)
        needed |= pass->taps[i] == run->model->layer_count || pass->taps[i] == LAST_OUTPUT;
    return needed;
}

// The layer after its first norm: x += attention(normed), then x += mlp(norm(x)).
static void run_layer(const Run *run) {
    const Layer *layer = &run->model->layers[run->layer];
    const int tokens = run->pass->token_count;
    if (run->layer == 0 || layer->frequencies != layer[-1].frequencies)
        for_each_token(run, compute_turns);

    multiply(run, run->normed, tokens, 3,
             (Product[]){{&layer->query, run->queries},
                         {&layer->key, run->keys},
                         {&layer->value, run->values}});
    for_each_token(run, rotate_and_cache);
    if (run->layer == run->model->layer_count - 1 && !needs_final_state(run)) return;
    run_parallel(run->pool, attention_task, run, run->chunk_count);
    multiply(run, run->mixed, tokens, 1, &(Product){&layer->output, run->change});
    for_each_token(run, add_attention_and_norm_for_mlp);

    multiply(run, run->normed, tokens, 2,
             (Product[]){{&layer->gate, run->gates}, {&layer->up, run->ups}});
    for_each_token(run, apply_gate);
    multiply(run, run->gates, tokens, 1, &(Product){&layer->down, run->change});
    for_each_token(run, add_mlp);
}

// Takes the embedding in `x` and the state in `change`. Leaves both, normed, side by side in
// `normed`, and the state in `x`.
static void join_token_and_state(const Run *run, int token) {
    const Head *head = run->model->head;
    const int size = run->model->hidden;
    float *x = row_of(run->x, token, size), *state = row_of(run->change, token, size);
    float *pair = row_of(run->normed, token, 2 * (size_t)size);
    float *normed_state = head->state_first ? pair : pair + size;
    norm(run, x, head->token_norm, size, head->state_first ? pair + size : pair);
    norm(run, state, head->state_norm, size, normed_state);
    copy(x, head->norm_before_residual ? normed_state : state, size);
}

static void norm_final_state(const Run *run, int token) {
    float *x = row_of(run->x, token, run->model->hidden);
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
                 &(Product){&head->fuse, run->change});
    } else copy(run->change, pass->states, all);
    for_each_token(run, join_token_and_state);
    if (head->projection.values) {
        multiply(run, run->normed, pass->token_count, 1, &(Product){&head->projection, run->x});
        for_each_token(run, norm_for_attention);
    }
    run_layer(run);
    if (!head->feeds_back_normed) copy(pass->new_states, run->x, all);
    for_each_token(run, norm_final_state);
    if (head->feeds_back_normed) copy(pass->new_states, run->x, all);
}

static void keep_if_tapped(const Run *run, int layer) {
    const Pass *pass = run->pass;
    const size_t size = run->model->hidden;
    for (int tap = 0; tap < pass->tap_count; tap++)
        for (int token = 0; token < pass->token_count && pass->taps[tap] == layer; token++)
            copy(row_of(pass->new_states, token, pass->tap_count * size) + tap * size,
                 run->x + token * size, size);
}

static void run_decoder(Run *run) {
    for (; run->layer < run->model->layer_count; run->layer++) {
        keep_if_tapped(run, run->layer);
        for_each_token(run, norm_for_attention);
        run_layer(run);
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
        copy(row_of(run->normed, rows, size), row_of(run->x, end - s->outputs, size),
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

    run->places = allocate(run, tokens, sizeof(Place));
    run->chunks = allocate(run, tokens * m->heads, sizeof(QueryChunk));
    run->x = allocate(run, m->hidden, floats);
    run->normed = allocate(run, normed, floats);
    run->change = allocate(run, m->hidden, floats);
    run->queries = allocate(run, queries, floats);
    run->keys = allocate(run, keys, floats);
    run->values = allocate(run, keys, floats);
    run->mixed = allocate(run, queries, floats);
    run->gates = allocate(run, inner, floats);
    run->ups = allocate(run, inner, floats);
    run->turns = allocate(run, m->head_dim, floats);
    run->integers =
        allocate(run, larger(normed, larger(queries, inner)), tokens * sizeof(int16_t));
    run->scales = allocate(run, 1, floats);
    run->scratch_size = ((size_t)m->head_dim + slots + 15) / 16 * 16 * CHUNK_QUERIES;
    run->scratch = allocate(run, pool_size(run->pool), run->scratch_size * sizeof(float));
}

// A node's position is that of its parent, plus one, wherever its slot is.
static int position_of(const Segment *segment, int slot) {
    const int start = segment->length - segment->nodes;
    int position = smaller(slot, start - 1);
    for (int node = slot - start; node >= 0; node = segment->parents[node]) position++;
    return position;
}

static void place_tokens(Run *run) {
    const Model *m = run->model;
    const Pass *pass = run->pass;
    int token = 0;
    for (const Segment *s = pass->segments; s < pass->segments + pass->segment_count; s++) {
        const int queries = s->count * (m->heads / m->kv_heads);
        for (int h = 0; h < m->kv_heads; h++)
            for (int q = 0; q < queries; q += CHUNK_QUERIES)
                run->chunks[run->chunk_count++] =
                    (QueryChunk){token, h, q, smaller(queries - q, CHUNK_QUERIES)};
        for (int slot = s->length - s->count; slot < s->length; slot++)
            run->places[token++] = (Place){s, slot, position_of(s, slot)};
    }
}

int specserve_forward(const Kernels *kernels, Pool *pool, const Model *model, const Pass *pass) {
    Run run = {.kernels = kernels, .pool = pool, .model = model, .pass = pass};
    allocate_buffers(&run);
    if (!run.out_of_memory) {
        place_tokens(&run);
        for_each_token(&run, embed);
        if (model->head) run_head(&run);
        else run_decoder(&run);
        compute_logits(&run);
    }
    free_buffers(&run);
    return run.out_of_memory;
}
