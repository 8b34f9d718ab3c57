// A thread pool that stays quick when other programs want the same cores.
//
// The caller never waits for a worker to arrive: it does every item that nobody has taken. And a
// thread polls only about as long as waking it would take, and then sleeps.
#include "threads.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef _WIN32
#include "windows_threads.h"
#else
#include <pthread.h>
#include <time.h>

typedef void *ThreadResult;

int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
#endif

enum { POLL_NANOSECONDS = 50000, CACHE_LINE = 128 };

// Each thread starts on its own run of items, so that it reads memory in one stream.
typedef struct {
    atomic_int next;
    int end, index;
    Pool *pool;
    pthread_t handle;
    char apart[CACHE_LINE];
} Thread;

struct Pool {
    Task *task;
    const void *job;
    atomic_uint round; // Odd while a job is open to workers
    atomic_int working, sleeping;
    atomic_bool stopping;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int size;
    Thread threads[]; // The first is the caller.
};

typedef bool Condition(Pool *pool, unsigned round);

static bool has_new_job(Pool *pool, unsigned last_round) {
    unsigned round = pool->round;
    return (round % 2 && round != last_round) || pool->stopping;
}

static bool is_idle(Pool *pool, unsigned round) {
    (void)round;
    return !pool->working;
}

static void wait_until(Condition *holds, Pool *pool, unsigned round) {
    int64_t deadline = nanoseconds() + POLL_NANOSECONDS;
    do {
        if (holds(pool, round)) return;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    } while (nanoseconds() < deadline);
    pthread_mutex_lock(&pool->lock);
    pool->sleeping++;
    while (!holds(pool, round)) pthread_cond_wait(&pool->changed, &pool->lock);
    pool->sleeping--;
    pthread_mutex_unlock(&pool->lock);
}

static void wake(Pool *pool) {
    if (!pool->sleeping) return;
    // Whoever holds the lock has yet to start waiting, and would miss the signal.
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
}

// Its own items first, then what the others have left.
static void take_items(Pool *pool, int thread) {
    for (int i = 0; i < pool->size; i++) {
        Thread *owner = &pool->threads[(thread + i) % pool->size];
        for (int item; owner->next < owner->end && (item = owner->next++) < owner->end;)
            pool->task(pool->job, item, thread);
    }
}

static ThreadResult work(void *argument) {
    Thread *self = argument;
    Pool *pool = self->pool;
    for (unsigned round = 0;;) {
        wait_until(has_new_job, pool, round);
        if (pool->stopping) return 0;
        // Counted before it looks, so the job that it finds open cannot end without it.
        pool->working++;
        round = pool->round;
        if (round % 2) take_items(pool, self->index);
        if (--pool->working == 0 && pool->round % 2 == 0) wake(pool);
    }
}

void run_parallel(Pool *pool, Task *task, const void *job, int items) {
    if (pool->size == 1 || items == 1) {
        for (int item = 0; item < items; item++) task(job, item, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    for (int i = 0; i < pool->size; i++) {
        pool->threads[i].next = (int)((int64_t)items * i / pool->size);
        pool->threads[i].end = (int)((int64_t)items * (i + 1) / pool->size);
    }
    pool->round++;
    wake(pool);
    take_items(pool, 0);
    pool->round++;
    wait_until(is_idle, pool, 0);
}

int pool_size(const Pool *pool) { return pool->size; }

// If the system refuses a thread, the pool makes do with those that it has.
Pool *specserve_start_pool(int threads) {
    Pool *pool = calloc(1, sizeof(Pool) + (size_t)threads * sizeof(Thread));
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    for (pool->size = 1; pool->size < threads; pool->size++) {
        Thread *thread = &pool->threads[pool->size];
        thread->pool = pool;
        thread->index = pool->size;
        if (pthread_create(&thread->handle, NULL, work, thread)) break;
    }
    return pool;
}

void specserve_stop_pool(Pool *pool) {
    pool->stopping = true;
    wake(pool);
    for (int i = 1; i < pool->size; i++) pthread_join(pool->threads[i].handle, NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
