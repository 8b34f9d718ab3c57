// With few tokens, a product waits for memory. It can read a matrix's rows in one stream, or in
// four. Four are a third faster on Zen 3 and a fifth slower on Zen 5, so the library times both.
// They give the same bits.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The order for one pass. In a trial it changes from layer to layer.
typedef struct {
    bool four_streams, is_trial;
    int64_t layer_started, earlier_layer_took; // In nanoseconds
} RowOrder;

RowOrder first_row_order(bool has_few_tokens);

// Is called after each layer.
void next_row_order(RowOrder *order);
