// replay CORES... < LENGTHS: a model of one BERT-base step on machines that we do not have.
//
// The real step is cut as it would be for that many threads, and its work items are run one after
// another and timed. Each then goes, in order, to the modelled core that is free first. A
// parallel-for also takes at least the bytes of its weights, gradients and optimizer state over the
// memory's bandwidth; activations are taken to fit the caches. The model leaves out lines that move
// between caches, and clocks that fall under load. The linker sends the library's calls of the
// parallel-for here (local.am).
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/thread_pool.h"
#include "core/model/model.h"
#include "cpu/cpu.h"

enum { MOST_ROWS = 256, MOST_TASKS = 1 << 20, LONGEST = 512, VOCABULARY = 30522, REPEATS = 2 };

// Assumed, not measured: waking the thread pool and learning that it is done, and one claim of a
// work item, which no two cores can make at once.
static const double BARRIER_SECONDS = 2e-6, CLAIM_SECONDS = 50e-9;

// Also assumed: the bytes a second of two channels of DDR5, or of one for every eight cores.
static double bandwidth_of(int cores) {
    return 40e9 * fmax(2, cores / 8.0);
}

// The step's work items, each with its least time over the repeats. A serial stretch before a
// parallel-for is an entry too.
static struct {
    int cores;
    size_t count;
    bool is_first_repeat;
    double mark;
    struct {
        double seconds;
        bool is_serial;
        double bytes; // that the parallel-for after it moves through memory
    } entries[MOST_TASKS];
} trace = {.cores = 1};

static void note(bool is_serial) {
    const double now = cb_wall_seconds(), seconds = now - trace.mark;
    if (trace.count == MOST_TASKS)
        abort();
    double *least = &trace.entries[trace.count].seconds;
    *least = trace.is_first_repeat ? seconds : fmin(*least, seconds);
    trace.entries[trace.count++].is_serial = is_serial;
    trace.mark = now;
}

int __wrap_cb_pool_threads(void);
void __wrap_cb_parallel_work(cb_work work, size_t count, cb_work_function *run, void *context);

int __wrap_cb_pool_threads(void) {
    return trace.cores;
}

void __wrap_cb_parallel_work(cb_work work, size_t count, cb_work_function *run, void *context) {
    note(true);
    trace.entries[trace.count - 1].bytes = work.memory_bytes;
    for (size_t item = 0; item < count; item++) {
        run(context, item, 0);
        note(false);
    }
}

static double modelled_seconds(void) {
    static double free_at[CB_MAX_THREADS];
    const bool has_pool = trace.cores > 1;
    double end = 0, claimed = 0;
    for (size_t i = 0; i < trace.count; i++) {
        if (trace.entries[i].is_serial) {
            claimed = end += trace.entries[i].seconds + has_pool * BARRIER_SECONDS;
            for (int core = 0; core < trace.cores; core++)
                free_at[core] = end;
            end += trace.entries[i].bytes / bandwidth_of(trace.cores);
            continue;
        }
        double *first = free_at;
        for (int core = 1; core < trace.cores; core++)
            first = free_at[core] < *first ? &free_at[core] : first;
        claimed = fmax(claimed, *first) + has_pool * CLAIM_SECONDS;
        *first = claimed + trace.entries[i].seconds;
        end = fmax(end, *first);
    }
    return end;
}

typedef struct {
    char **cores;
    cb_example batch[MOST_ROWS];
    int rows;
    cb_config config;
    cb_backend *backend;
    cb_model model;
    cb_error err;
} bench;

static double summed_seconds(void) {
    double sum = 0;
    for (size_t i = 0; i < trace.count; i++)
        sum += trace.entries[i].seconds;
    return sum;
}

// The weights are all zero, which takes as long as any others.
static cb_status take_step(bench *b, int key) {
    static const cb_optimizer_step step = {2e-5, 0.01, 0.9, 0.999, 1e-8, 1, 1, .clip = 1};
    cb_update_result result;
    cb_model_gradients(&b->model, b->batch, b->rows, key, NULL);
    return b->backend->update(b->backend, &step, &result, &b->err);
}

static cb_status replay(bench *b, int cores, double *seconds) {
    trace.cores = cores;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        trace.count = 0;
        trace.is_first_repeat = repeat == 0;
        trace.mark = cb_wall_seconds();
        CB_TRY(take_step(b, repeat));
    }
    *seconds = modelled_seconds();
    return CB_OK;
}

// Prints a line for each count of cores: that, the step's seconds, and the share of perfect
// scaling.
static cb_status run(void *context) {
    bench *b = context;
    const cb_model_spec spec = {.config = &b->config,
                                .heads = {{&CB_SEQUENCE_HEAD, 2, .loss = CB_CROSS_ENTROPY}},
                                .head_count = 1,
                                .training = true,
                                .max_length = LONGEST,
                                .token_budget = CB_CPU_TOKEN_BUDGET};
    CB_TRY(cb_config_of_size(&b->config, "base", VOCABULARY, 0, &b->err));
    CB_TRY(cb_cpu_open(CB_ISA_BEST, CB_PRECISION_AUTO, &b->backend, &b->err));
    CB_TRY(cb_model_plan(&b->model, &spec, b->backend, &b->err));
    CB_TRY(cb_model_allocate(&b->model, &b->err));
    double alone, seconds;
    CB_TRY(take_step(b, 0)); // so that each repeat has a deferred update, and the same work items
    CB_TRY(replay(b, 1, &alone));
    for (char **word = b->cores; *word; word++) {
        const long cores = strtol(*word, NULL, 10);
        if (cores < 1 || cores > CB_MAX_THREADS)
            return CB_FAIL(&b->err, CB_BAD_INPUT, "%s is not a number of cores.", *word);
        CB_TRY(replay(b, (int)cores, &seconds));
        // Finer items may cost more. If they seem to cost less, the machine has drifted.
        const double ideal = fmin(alone, summed_seconds()) / (double)cores;
        printf("%ld %g %g\n", cores, seconds, ideal / seconds);
    }
    return CB_OK;
}

int main(int argc, char **argv) {
    static int32_t ids[MOST_ROWS + LONGEST];
    static bench b;
    (void)argc;
    b.cores = argv + 1;
    for (size_t i = 0; i < CB_COUNT(ids); i++)
        ids[i] = (int32_t)(cb_random(0, i) % VOCABULARY);
    for (char line[32]; b.rows < MOST_ROWS && fgets(line, sizeof line, stdin); b.rows++) {
        const long given = strtol(line, NULL, 10);
        const int length = (int)CB_MIN(CB_MAX(given, 1), LONGEST);
        b.batch[b.rows] = (cb_example){ids + b.rows, length, length, .target = (float)(b.rows % 2)};
    }
    if (cb_pool_run(&(cb_thread_pool){.threads = 1}, run, &b) == CB_OK)
        return 0;
    fprintf(stderr, "replay: %s\n", b.err.message);
    return 1;
}
