#include "row_order.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "threads.h"

enum {
    CLEAR_LEAD = 16,
    LARGEST_LEAD = 32,
    TRIAL_EVERY = 64, // Passes, even with a clear lead: a busy machine may have set it.
};

static atomic_int lead; // The pairs of layers that four streams have won, less those they lost
static atomic_uint passes;

RowOrder first_row_order(bool has_few_tokens) {
    if (!has_few_tokens) return (RowOrder){0};
    const bool is_trial = abs(atomic_load(&lead)) < CLEAR_LEAD || passes++ % TRIAL_EVERY == 0;
    return (RowOrder){lead > 0, is_trial, nanoseconds(), 0};
}

// Neighbouring layers do the same work at almost the same time, so their times compare well.
void next_row_order(RowOrder *order) {
    if (!order->is_trial) return;
    const int64_t now = nanoseconds(), took = now - order->layer_started;
    order->layer_started = now;
    if (!order->earlier_layer_took) {
        order->earlier_layer_took = took;
        order->four_streams = !order->four_streams;
        return;
    }
    const int vote = (took < order->earlier_layer_took) == order->four_streams ? 1 : -1;
    if (abs(lead + vote) <= LARGEST_LEAD) lead += vote;
    order->earlier_layer_took = 0;
}
