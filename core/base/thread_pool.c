// A pool lives in one OpenMP region. A parallel-for ends when its items are done, not when every
// thread has checked in, so a descheduled idle thread stalls nobody.
#include "core/base/thread_pool.h"

#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/clock.h"
#include "core/base/memory.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "corebert must see NaN and infinity: build it without -ffast-math and -Ofast"
#endif

// A waiting thread spins and then sleeps. Waking is slow, so it spins for longer than an item
// takes, unless it has lately had to share its core: then spinning would only burn its turn, or
// hold up the very thread that it waits for.
static const double SPIN_SECONDS = 2e-3, CONTENDED_SPIN_SECONDS = 10e-6;
static const double LOST_SECONDS = 1e-3, CONTENDED_SECONDS = 30e-3;
static _Thread_local double contended_until;

enum { SIGNAL_STACK_BYTES = 1 << 16 };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the counters have their own cache lines
typedef struct {
    _Alignas(64) atomic_llong unclaimed; // goes below zero when threads race for the last item
    _Alignas(64) atomic_llong unfinished;
    atomic_llong busy_nanoseconds;

    // The parallel-for; stable for as long as a claimed item is unfinished.
    _Alignas(64) cb_work_function *run;
    void *context;
    size_t count;
    cb_profiler *profiler;

    int threads;
    atomic_bool closing;
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    const cb_thread_pool *spec;
    cb_status (*body)(void *context);
    void *body_context;
    cb_status status;
    uint64_t float_mode;
    locale_t locale;
    cb_memory_account *memory;

    struct {
        _Alignas(64) double seconds;
    } profiled[CB_MAX_THREADS];
} pool;

static _Thread_local pool *current;
static _Thread_local const char *_Atomic operation;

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

static bool has_work(const pool *p) {
    return p->unclaimed > 0 || p->closing;
}

static bool is_done(const pool *p) {
    return p->unfinished == 0;
}

static void wait_until(pool *p, bool (*ready)(const pool *)) {
    const double start = cb_wall_seconds();
    const double end = start + (start < contended_until ? CONTENDED_SPIN_SECONDS : SPIN_SECONDS);
    while (!ready(p) && cb_wall_seconds() < end)
        relax();
    if (ready(p))
        return;
    pthread_mutex_lock(&p->lock);
    p->sleepers++;
    while (!ready(p))
        pthread_cond_wait(&p->changed, &p->lock);
    p->sleepers--;
    pthread_mutex_unlock(&p->lock);
}

static void wake_sleepers(pool *p) {
    if (p->sleepers > 0) {
        pthread_mutex_lock(&p->lock);
        pthread_cond_broadcast(&p->changed);
        pthread_mutex_unlock(&p->lock);
    }
}

// Runs items until none is left to claim. They count as finished only at the end, so the
// parallel-for cannot change under the loop.
static void take_items(pool *p, int thread) {
    long long ticket = p->unclaimed--;
    if (ticket <= 0)
        return;
    const double start = cb_wall_seconds(), busy_at_start = cb_thread_seconds();
    long long finished = 0;
    for (; ticket > 0; ticket = p->unclaimed--, finished++)
        p->run(p->context, p->count - (size_t)ticket, thread);
    const double busy = cb_thread_seconds() - busy_at_start, end = cb_wall_seconds();
    if (end - start - busy > LOST_SECONDS)
        contended_until = end + CONTENDED_SECONDS;
    if (p->profiler)
        p->profiled[thread].seconds += busy;
    p->busy_nanoseconds += (long long)(1e9 * busy);
    if (atomic_fetch_sub(&p->unfinished, finished) == finished && thread != 0)
        wake_sleepers(p);
}

void cb_parallel_work(cb_work work, size_t count, cb_work_function *run, void *context) {
    pool *p = current;
    if (!p) {
        for (size_t item = 0; item < count; item++)
            run(context, item, 0);
        return;
    }
    const double start = cb_wall_seconds(), busy_at_start = cb_pool_busy_seconds();
    operation = work.name;
    p->run = run;
    p->context = context;
    p->count = count;
    p->unfinished = (long long)count;
    p->unclaimed = (long long)count;
    wake_sleepers(p);
    take_items(p, 0);
    wait_until(p, is_done);
    operation = NULL;
    if (p->profiler)
        cb_profiler_add(p->profiler, work, cb_wall_seconds() - start,
                        cb_pool_busy_seconds() - busy_at_start);
}

void cb_parallel_for(size_t count, cb_work_function *run, void *context) {
    cb_parallel_work((cb_work){.name = "other"}, count, run, context);
}

static void run_body_or_items(pool *p, int thread) {
    if (thread == 0) {
        p->threads = omp_get_num_threads();
        p->status = p->body(p->body_context);
        p->closing = true;
        wake_sleepers(p);
    }
    while (!p->closing) {
        wait_until(p, has_work);
        take_items(p, thread);
    }
}

// Leaves the thread as it was, for some OpenMP runtimes lend it to the host next.
static void run_thread(pool *p) {
    const int thread = omp_get_thread_num();
    const uint64_t float_mode = get_float_mode();
    set_float_mode(p->float_mode);
    locale_t locale = uselocale(p->locale);
    char signal_stack[SIGNAL_STACK_BYTES]; // lets a handler report that the real one overflowed
    stack_t old_stack;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &old_stack);
    cb_memory_share(p->memory);
    current = p;
    if (p->spec->place)
        p->spec->place(p->spec->context, thread);

    run_body_or_items(p, thread);

    if (p->spec->release)
        p->spec->release(p->spec->context);
    current = NULL;
    cb_memory_share(NULL);
    sigaltstack(&old_stack, NULL);
    uselocale(locale);
    set_float_mode(float_mode);
}

cb_status cb_pool_run(const cb_thread_pool *spec, cb_status (*body)(void *context), void *context) {
    pool p = {.lock = PTHREAD_MUTEX_INITIALIZER,
              .changed = PTHREAD_COND_INITIALIZER,
              .spec = spec,
              .body = body,
              .body_context = context,
              .float_mode = get_float_mode() | FLUSH_SUBNORMALS,
              .locale = uselocale((locale_t)0),
              .memory = cb_memory_current()};
    omp_set_dynamic(0); // for this thread alone
#pragma omp parallel num_threads(spec->threads)
    run_thread(&p);
    pthread_mutex_destroy(&p.lock);
    pthread_cond_destroy(&p.changed);
    return p.status;
}

int cb_pool_threads(void) {
    return current ? current->threads : 1;
}

double cb_pool_busy_seconds(void) {
    return current ? 1e-9 * (double)current->busy_nanoseconds : 0;
}

double cb_pool_profiled_seconds(int thread) {
    return current ? current->profiled[thread].seconds : 0;
}

void cb_pool_set_profiler(cb_profiler *profiler) {
    if (current)
        current->profiler = profiler;
}

const char *const _Atomic *cb_pool_operation(void) {
    return &operation;
}
