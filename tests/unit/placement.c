// Real threads on this machine. OpenMP reads its variables before main, so each case runs in a
// new process of this program, which prints what its threads' masks were.
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/thread_pool.h"
#include "cpu/machine/affinity.h"
#include "cpu/machine/plan.h"
#include "cpu/machine/procfs.h"
#include "tests/support/unit.h"

// The child's process has two CPUs at most, which its report calls a and b.
static int cpu_a, cpu_b;

typedef struct {
    char text[4];
} mask;

static mask own_mask(void) {
    mask own = {""};
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    if (cpus && cb_affinity_get(cpus)) {
        const int a = hwloc_bitmap_isset(cpus, cpu_a), b = hwloc_bitmap_isset(cpus, cpu_b);
        snprintf(own.text, sizeof own.text, "%s%s%s", a ? "a" : "", b ? "b" : "",
                 hwloc_bitmap_weight(cpus) > a + b ? "+" : "");
    }
    hwloc_bitmap_free(cpus);
    return own;
}

static mask masks[3];
static atomic_int arrived;

// Holds each thread until all have an item, so that every one reports.
static void note_mask(void *context, size_t item, int thread) {
    (void)context, (void)item;
    masks[thread] = own_mask();
    for (arrived++; arrived < cb_pool_threads();)
        sched_yield();
}

static cb_status report_pool(void *context) {
    const cb_thread_plan *plan = context;
    arrived = 0;
    cb_parallel_for((size_t)cb_pool_threads(), note_mask, NULL);
    printf("%s", plan->pinned ? "pinned" : "free");
    for (int thread = 0; thread < plan->threads; thread++)
        printf(" %s", masks[thread].text);
    printf("; ");
    return CB_OK;
}

// Each character of `script` runs a pool of that size; '!' makes the second CPU one that is
// refused.
static int run_child(const char *script) {
    cb_machine machine;
    cb_status status = cb_machine_examine(&machine, NULL, &err);
    for (; status == CB_OK && *script; script++) {
        if (*script == '!') {
            machine.cpus[1] = CB_MAX_CPUS - 1;
            continue;
        }
        machine.cores_allowed = machine.cpus_allowed; // whether or not a and b are siblings
        const mask before = own_mask();
        cb_thread_plan plan = cb_plan_threads(&machine, *script - '0');
        status = cb_plan_run(&machine, &plan, report_pool, &plan);
        if (strcmp(before.text, own_mask().text) != 0)
            printf("not restored; ");
    }
    cb_machine_free(&machine);
    return (int)status;
}

static cb_machine here;
static const char *program;

static void start_child(bool on_both, char *variable, const char *script, int output) {
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_set(cpus, cpu_b);
    if (on_both)
        hwloc_bitmap_set(cpus, cpu_a);
    char a[16], b[16];
    snprintf(a, sizeof a, "%d", cpu_a);
    snprintf(b, sizeof b, "%d", cpu_b);
    for (const char **name = (const char *[]){"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                              "OMP_THREAD_LIMIT", NULL};
         *name; name++)
        unsetenv(*name);
    if (cb_affinity_set(here.topology, cpus) && putenv(variable) == 0 &&
        dup2(output, STDOUT_FILENO) >= 0)
        execl(program, program, a, b, script, (char *)NULL);
    _exit(127);
}

static void check_child(bool on_both, char *variable, const char *script, const char *want) {
    if (here.cpus_allowed < 2 || !here.topology)
        skip();
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        start_child(on_both, variable, script, ends[1]);
    close(ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    char report[256] = "";
    assert_true(read(ends[0], report, sizeof report - 1) > 0);
    close(ends[0]);
    assert_string_equal(report, want);
    assert_int_equal(status, 0);
}

static const char FOUR_POOLS[] = "pinned a b; free ab; free ab ab ab; pinned a b; ";

static void pools_follow_one_another(void **state) {
    (void)state;
    check_child(true, "OMP_DYNAMIC=true", "2132", FOUR_POOLS);
}

static void openmp_binding_does_not_shrink_the_run(void **state) {
    (void)state;
    char list[64];
    snprintf(list, sizeof list, "GOMP_CPU_AFFINITY=%d %d", cpu_b, cpu_a);
    check_child(true, "OMP_PROC_BIND=true", "2132", FOUR_POOLS);
    check_child(true, "OMP_PROC_BIND=master", "2132", FOUR_POOLS);
    check_child(true, "OMP_PLACES=cores", "2132", FOUR_POOLS);
    check_child(true, list, "2132", FOUR_POOLS);
}

static void threads_stay_inside_the_mask(void **state) {
    (void)state;
    check_child(false, "OMP_PROC_BIND=false", "12", "pinned b; free b b; ");
    check_child(false, "OMP_PROC_BIND=true", "12", "pinned b; free b b; ");
    check_child(false, "OMP_PLACES=cores", "12", "pinned b; free b b; ");
}

static void listed_cpus_narrow_the_run(void **state) {
    (void)state;
    char list[64];
    snprintf(list, sizeof list, "GOMP_CPU_AFFINITY=%d", cpu_a);
    check_child(true, list, "12", "pinned a; free a a; ");
}

static void a_refused_bind_is_survived_and_not_claimed(void **state) {
    (void)state;
    check_child(true, "OMP_PROC_BIND=false", "!2", "free a a; ");
}

static void a_described_machine_binds_nothing(void **state) {
    (void)state;
    check_child(true, "HWLOC_SYNTHETIC=core:3 pu:1", "3", "free ab ab ab; ");
}

static void a_smaller_pool_is_recorded(void **state) {
    (void)state;
    check_child(true, "OMP_MAX_ACTIVE_LEVELS=0", "2", "free ab; ");
}

int main(int count, char **words) {
    if (count == 4) {
        cpu_a = (int)strtol(words[1], NULL, 10);
        cpu_b = (int)strtol(words[2], NULL, 10);
        return run_child(words[3]);
    }
    program = words[0];
    if (cb_machine_examine(&here, NULL, &err) != CB_OK)
        return 1;
    cpu_a = here.cpus[0];
    cpu_b = here.cpus[here.cpus_allowed > 1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_follow_one_another),
        cmocka_unit_test(openmp_binding_does_not_shrink_the_run),
        cmocka_unit_test(threads_stay_inside_the_mask),
        cmocka_unit_test(listed_cpus_narrow_the_run),
        cmocka_unit_test(a_refused_bind_is_survived_and_not_claimed),
        cmocka_unit_test(a_described_machine_binds_nothing),
        cmocka_unit_test(a_smaller_pool_is_recorded),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_machine_free(&here);
    return failures;
}
