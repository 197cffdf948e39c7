#include <math.h>
#include <stdio.h>

#include "cli/commands/command.h"
#include "cli/terminal/results.h"
#include "core/base/figure.h"
#include "core/io/json.h"

enum { BAR_COLUMNS = 20, MOST_SINGLE_BARS = 16 };

static int int_at(const json_t *object, const char *key) {
    return (int)cb_integer_at(object, key);
}

static bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static cb_figure amount_at(const json_t *object, const char *key, const char *noun) {
    return cb_format_amount(cb_integer_at(object, key), noun);
}

// ---- The machine

static cb_figure cache_size_at(const json_t *machine, const char *key) {
    const double bytes = cb_number_at(machine, key);
    const bool is_large = bytes >= 1 << 20;
    cb_figure figure = {"unknown"};
    if (bytes > 0)
        snprintf(figure.text, sizeof figure.text, "%.4g %s", bytes / (is_large ? 1 << 20 : 1 << 10),
                 is_large ? "MiB" : "KiB");
    return figure;
}

static cb_figure bytes_at(const json_t *object, const char *key) {
    const json_int_t bytes = cb_integer_at(object, key);
    return bytes > 0 ? cb_format_bytes(bytes) : (cb_figure){"unknown"};
}

static void print_machine(const json_t *result) {
    const json_t *machine = json_object_get(result, "machine");
    printf("Machine\n");
    cb_print_line("  processor  %s", cb_string_at(result, "processor"));
    printf("  topology   %s, %s\n", amount_at(machine, "cores", "core").text,
           amount_at(machine, "cpus", "hardware thread").text);
    printf("  caches     L1 %s, L2 %s, L3 %s\n", cache_size_at(machine, "l1_bytes").text,
           cache_size_at(machine, "l2_bytes").text, cache_size_at(machine, "l3_bytes").text);
    printf("  allowed    CPU%s %s: %s in %s and %s\n", cb_plural(int_at(result, "cpus_allowed")),
           cb_string_at(machine, "allowed_list"), amount_at(result, "cores_allowed", "core").text,
           amount_at(machine, "packages_allowed", "package").text,
           amount_at(result, "numa_nodes", "NUMA node").text);
    if (cb_number_at(result, "cpu_quota") > 0)
        printf("  quota      %.3g CPUs\n", cb_number_at(result, "cpu_quota"));
    else
        printf("  quota      none\n");
    printf("  memory     %s available of %s\n", bytes_at(result, "memory_available_bytes").text,
           bytes_at(machine, "memory_bytes").text);
    printf("  GPUs       %d from NVIDIA; libcuda.so.1 is %s\n", int_at(result, "gpus"),
           flag_at(result, "libcuda") ? "installed" : "absent");
}

static void print_plan(const json_t *result) {
    printf("\nPlan\n");
    cb_print_line("  device     %s", cb_string_at(result, "device_name"));
    printf("  threads    %d, %s (%s)\n", int_at(result, "threads"),
           flag_at(result, "pinned") ? "pinned" : "unpinned",
           cb_string_at(result, "threads_reason"));
    printf("  kernels    %s\n", cb_string_at(result, "kernels"));
    printf("  precision  %s\n", cb_string_at(result, "precision"));
}

static void print_speed(const json_t *result, const json_t *speed) {
    printf("\nSpeed\n  peak       %.0f GFLOP/s in %s\n", cb_number_at(speed, "gflops"),
           cb_string_at(result, "gpu") ? "fp32, on the CPU" : cb_string_at(result, "precision"));
    printf("  scaling    %.2f times one thread's, with %d\n", cb_number_at(speed, "scaling"),
           int_at(result, "threads"));
    printf("  memory     %.1f GB/s read\n", cb_number_at(speed, "memory_gbytes"));
}

static void print_model(const json_t *model) {
    printf("\nModel (estimates, for batches of %d rows of %d tokens)\n",
           int_at(model, "batch_size"), int_at(model, "max_length"));
    cb_print_line("  name       %s: %.1f million weights", cb_string_at(model, "name"),
                  cb_number_at(model, "weights") / 1e6);
    if (cb_number_at(model, "tokens_per_second") > 0)
        printf("  training   %s tokens/s\n  predicting %s tokens/s\n",
               cb_format_rounded(cb_number_at(model, "tokens_per_second")).text,
               cb_format_rounded(cb_number_at(model, "predict_tokens_per_second")).text);
    printf("  memory     %s to train\n",
           cb_format_bytes(llround(1e6 * cb_number_at(model, "memory_mb"))).text);
}

static void print_machine_report(const json_t *result) {
    const json_t *speed = json_object_get(result, "speed"),
                 *model = json_object_get(result, "model");
    print_machine(result);
    print_plan(result);
    if (json_is_object(speed))
        print_speed(result, speed);
    if (json_is_object(model))
        print_model(model);
    cb_print_findings_json(
        json_object_get(result, "findings"),
        "This machine is healthy: nothing keeps corebert from using all of its cores.");
}

// ---- A process

static void print_bar(const json_t *cpu) {
    const double own = cb_number_at(cpu, "own"), busy = own + cb_number_at(cpu, "others");
    const double ends[] = {own, busy, busy + cb_number_at(cpu, "steal"), 1};
    char bar[BAR_COLUMNS + 1] = "";
    for (int segment = 0, column = 0; segment < 4; segment++)
        for (; column < lround(fmin(ends[segment], 1) * BAR_COLUMNS); column++)
            bar[column] = "#+!."[segment];
    printf(" %4d%c [%s] %3.0f%%", int_at(cpu, "cpu"), flag_at(cpu, "allowed") ? ' ' : 'x', bar,
           100 * busy);
}

static void print_cpus(const json_t *cpus) {
    const size_t count = json_array_size(cpus);
    const size_t rows = count > MOST_SINGLE_BARS ? (count + 1) / 2 : count;
    if (rows > 0)
        printf("\nCPUs  (# this process, + others, ! stolen, . idle; x not allowed)\n");
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = row; i < count; i += rows)
            print_bar(json_array_get(cpus, i));
        putchar('\n');
    }
}

static void print_process(const json_t *result) {
    cb_print_line("Process %d, \"%s\", over %.1f s", int_at(result, "pid"),
                  cb_string_at(result, "name"), cb_number_at(result, "seconds"));
    if (int_at(result, "processes") > 1)
        cb_print_line("  children   %d; the busiest of all is %d, \"%s\"",
                      int_at(result, "processes") - 1, int_at(result, "worker_pid"),
                      cb_string_at(result, "worker_name"));
    printf("  threads    %d working%s, of %d\n", int_at(result, "working_threads"),
           flag_at(result, "pinned") ? " and pinned" : "", int_at(result, "threads"));
    printf("  allowed    CPU%s %s: %s\n", cb_plural(int_at(result, "cpus_allowed")),
           cb_string_at(result, "allowed_list"), amount_at(result, "cores_allowed", "core").text);
    if (cb_number_at(result, "cpu_quota") > 0)
        printf("  quota      %.3g CPUs\n", cb_number_at(result, "cpu_quota"));
    printf("  used       %.2f CPUs; %.2f threads queued for one\n",
           cb_number_at(result, "cpus_used"), cb_number_at(result, "threads_queued"));
    print_cpus(json_object_get(result, "cpus"));
    cb_print_findings_json(json_object_get(result, "findings"),
                           "This process is healthy: nothing keeps it from the cores.");
}

void cb_print_doctor(const json_t *result) {
    (json_object_get(result, "pid") ? print_process : print_machine_report)(result);
}
