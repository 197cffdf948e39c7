// The team lives in one OpenMP region for the whole command. A parallel-for ends when its tasks
// are done, not when every thread has checked in, so a descheduled idle thread stalls nobody.
#include "core/base/thread_pool.h"

#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/clock.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "corebert must see NaN and infinity: build it without -ffast-math and -Ofast"
#endif

// A waiting thread spins and then sleeps. Waking is slow, so it spins for longer than a task takes,
// unless it has lately had to share its core: then spinning would only burn its turn, or hold up
// the very thread that it waits for.
static const double SPIN_SECONDS = 2e-3, CONTENDED_SPIN_SECONDS = 10e-6;
static const double LOST_SECONDS = 1e-3, CONTENDED_SECONDS = 30e-3;
static _Thread_local double contended_until;

enum { SIGNAL_STACK_BYTES = 1 << 16 };

static struct {
    _Alignas(64) atomic_llong unclaimed; // goes below zero when threads race for the last task
    _Alignas(64) atomic_llong unfinished;
    atomic_llong busy_nanoseconds;
    _Alignas(64)
        cb_work_function *run; // the job; stable for as long as a claimed task is unfinished
    void *context;
    size_t count;
    int threads;
    cb_profiler *profiler;
    const char *_Atomic operation;
    atomic_bool closing;
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} pool = {.threads = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static struct { _Alignas(64) double seconds; } in_ledger[CB_MAX_THREADS];

#if defined(__x86_64__)
static const uint64_t FLUSH_SUBNORMALS = 0x8040; // MXCSR: FTZ and DAZ

static uint64_t get_float_mode(void) {
    return _mm_getcsr();
}

static void set_float_mode(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}

static void relax(void) {
    _mm_pause();
}
#elif defined(__aarch64__)
static const uint64_t FLUSH_SUBNORMALS = 1U << 24; // FPCR: FZ

static uint64_t get_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

static void relax(void) {
    __asm__ volatile("yield");
}
#else
#error "corebert runs on x86-64 and AArch64"
#endif

static bool has_work(void) {
    return pool.unclaimed > 0 || pool.closing;
}

static bool job_is_done(void) {
    return pool.unfinished == 0;
}

static void wait_until(bool (*ready)(void)) {
    const double start = cb_wall_seconds();
    const double end = start + (start < contended_until ? CONTENDED_SPIN_SECONDS : SPIN_SECONDS);
    while (!ready() && cb_wall_seconds() < end)
        relax();
    if (ready())
        return;
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (!ready())
        pthread_cond_wait(&pool.changed, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

static void wake_sleepers(void) {
    if (pool.sleepers > 0) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.changed);
        pthread_mutex_unlock(&pool.lock);
    }
}

// Runs tasks until none is left to claim. They count as finished only at the end, so the job
// cannot change under the loop.
static void take_tasks(int thread) {
    long long ticket = pool.unclaimed--;
    if (ticket <= 0)
        return;
    const double start = cb_wall_seconds(), busy_at_start = cb_thread_seconds();
    long long finished = 0;
    for (; ticket > 0; ticket = pool.unclaimed--, finished++)
        pool.run(pool.context, pool.count - (size_t)ticket, thread);
    const double busy = cb_thread_seconds() - busy_at_start, end = cb_wall_seconds();
    if (end - start - busy > LOST_SECONDS)
        contended_until = end + CONTENDED_SECONDS;
    if (pool.profiler)
        in_ledger[thread].seconds += busy;
    pool.busy_nanoseconds += (long long)(1e9 * busy);
    if (atomic_fetch_sub(&pool.unfinished, finished) == finished && thread != 0)
        wake_sleepers();
}

void cb_parallel_work(cb_work work, size_t count, cb_work_function *run, void *context) {
    const double start = cb_wall_seconds(), busy_at_start = cb_pool_busy_seconds();
    pool.operation = work.name;
    pool.run = run;
    pool.context = context;
    pool.count = count;
    pool.unfinished = (long long)count;
    pool.unclaimed = (long long)count;
    wake_sleepers();
    take_tasks(0);
    wait_until(job_is_done);
    pool.operation = NULL;
    if (pool.profiler)
        cb_profiler_add(pool.profiler, work, cb_wall_seconds() - start,
                        cb_pool_busy_seconds() - busy_at_start);
}

void cb_parallel_for(size_t count, cb_work_function *run, void *context) {
    cb_parallel_work((cb_work){.name = "other"}, count, run, context);
}

const char *cb_pool_operation(void) {
    return pool.operation;
}

void cb_pool_set_profiler(cb_profiler *profiler) {
    pool.profiler = profiler;
}

cb_status cb_pool_run(const cb_thread_pool *team, cb_status (*body)(void *context), void *context) {
    cb_status status = CB_OK;
    pool.closing = false;
    omp_set_dynamic(0);
#pragma omp parallel num_threads(team->threads)
    {
        const int thread = omp_get_thread_num();
        const uint64_t float_mode = get_float_mode();
        set_float_mode(float_mode | FLUSH_SUBNORMALS);
        char signal_stack[SIGNAL_STACK_BYTES]; // lets a handler report that the real one overflowed
        stack_t old_stack;
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &old_stack);
        if (team->place)
            team->place(team->context, thread);
        if (thread == 0) {
            pool.threads = omp_get_num_threads();
            status = body(context);
            pool.threads = 1;
            pool.closing = true;
            wake_sleepers();
        }
        while (!pool.closing) {
            wait_until(has_work);
            take_tasks(thread);
        }
        sigaltstack(&old_stack, NULL);
        set_float_mode(float_mode);
    }
    return status;
}

int cb_pool_threads(void) {
    return pool.threads;
}

double cb_pool_busy_seconds(void) {
    return 1e-9 * (double)pool.busy_nanoseconds;
}

double cb_pool_profiled_seconds(int thread) {
    return in_ledger[thread].seconds;
}
