#pragma once

#include <stdint.h>

#include "specserve.h"

int64_t nanoseconds(void); // Since some fixed time

// Does one item of a job. `thread` is below `pool_size`, and picks scratch memory.
typedef void Task(const void *job, int item, int thread);

int pool_size(const Pool *pool);

// Runs items 0 to `items` - 1, on any threads and in any order, and returns when all are done.
void run_parallel(Pool *pool, Task *task, const void *job, int items);
