#include "core/base/thread_pool.h"

#include <float.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "core/base/clock.h"
#include "tests/support/unit.h"

enum { MOST_ITEMS = 97, JOBS = 3000 };

typedef struct {
    size_t count;
    int runs[MOST_ITEMS]; // not atomic: the parallel-for must order the writes
    atomic_int strays;
} job;

static void count_run(void *context, size_t item, int thread) {
    job *work = context;
    if (item < work->count && thread >= 0 && thread < cb_pool_threads())
        work->runs[item]++;
    else
        work->strays++;
    if (item % 32 == 31)
        sched_yield(); // lets other threads in, even on one core
}

// cmocka cannot jump out of a pool, so bodies return a status.
static cb_status run_many_jobs(void *context) {
    (void)context;
    for (size_t i = 0; i < JOBS; i++) {
        job work = {.count = i * i % (MOST_ITEMS + 1)};
        cb_parallel_for(work.count, count_run, &work);
        for (size_t item = 0; item < work.count; item++)
            work.strays += work.runs[item] != 1;
        if (work.strays)
            return CB_FAIL(&err, CB_FAILED, "job %zu did not run each item once", i);
    }
    return CB_OK;
}

static void every_item_runs_once(void **state) {
    (void)state;
    assert_ok(run_many_jobs(NULL));
    const int sizes[] = {1, 2, 3, 8, 64};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        assert_ok(cb_pool_run(&(cb_thread_pool){.threads = sizes[i]}, run_many_jobs, NULL));
    assert_int_equal(cb_pool_threads(), 1);
}

typedef struct {
    int threads;
    atomic_int arrived;
    int placed[8];
    bool flushed[8];
} meeting;

static bool flushes_subnormals(void) {
    volatile float tiny = FLT_MIN;
    tiny = tiny / 4;
    return tiny == 0;
}

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static void note_placed(void *context, int thread) {
    ((meeting *)context)->placed[thread]++;
}

// Ends only if every thread takes an item.
static void meet(void *context, size_t item, int thread) {
    (void)item;
    meeting *all = context;
    all->flushed[thread] = flushes_subnormals();
    for (all->arrived++; all->arrived < all->threads;)
        sched_yield();
    if (thread != 0)
        nap(); // the caller falls asleep in turn
}

static cb_status meet_after_a_nap(void *context) {
    meeting *all = context;
    all->threads = cb_pool_threads();
    nap();
    cb_parallel_for((size_t)all->threads, meet, all);
    nap();
    return CB_BAD_INPUT;
}

static void sleeping_threads_wake_placed_and_flushing(void **state) {
    (void)state;
    meeting all = {0};
    const cb_thread_pool pool = {.threads = 8, .place = note_placed, .context = &all};
    assert_int_equal(cb_pool_run(&pool, meet_after_a_nap, &all), CB_BAD_INPUT);
    assert_in_range(all.threads, 1, 8);
    for (int thread = 0; thread < all.threads; thread++) {
        assert_int_equal(all.placed[thread], 1);
        assert_true(all.flushed[thread]);
    }
    assert_false(flushes_subnormals());
}

static void burn(void *context, size_t item, int thread) {
    (void)context, (void)item, (void)thread;
    for (const double start = cb_thread_seconds(); cb_thread_seconds() - start < 0.001;)
        continue;
}

static cb_status burn_then_wait(void *context) {
    const double before = cb_pool_busy_seconds();
    cb_parallel_for(10, burn, NULL);
    const double after = cb_pool_busy_seconds();
    nap();
    double *seconds = context;
    seconds[0] = after - before;
    seconds[1] = cb_pool_busy_seconds() - after;
    return CB_OK;
}

static void items_count_as_busy_and_waiting_does_not(void **state) {
    (void)state;
    double seconds[2];
    assert_ok(cb_pool_run(&(cb_thread_pool){.threads = 4}, burn_then_wait, seconds));
    assert_true(seconds[0] > 0.00999);
    assert_near(seconds[1], 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_item_runs_once),
        cmocka_unit_test(sleeping_threads_wake_placed_and_flushing),
        cmocka_unit_test(items_count_as_busy_and_waiting_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
