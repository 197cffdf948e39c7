#include "lib/train/profile.h"

#include <math.h>
#include <stdlib.h>

#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "core/io/json.h"

static int longest_first(const void *a, const void *b) {
    const double x = ((const cb_profile_entry *)a)->seconds,
                 y = ((const cb_profile_entry *)b)->seconds;
    return CB_ORDER(y, x);
}

static json_t *rate(double amount, double seconds) {
    return amount > 0 ? cb_json_number(amount / seconds / 1e9) : NULL;
}

static json_t *describe(cb_profile_entry a, const cb_progress *progress, int threads) {
    const double steps = (double)progress->steps;
    // clang-format off
    return json_pack("{s:s, s:o, s:o, s:o, s:o*, s:o*, s:o}",
        "operation", a.work.name,
        "calls", cb_json_number((double)a.calls / steps),
        "milliseconds", cb_json_number(1e3 * a.seconds / steps),
        "percent", cb_json_number(100 * a.seconds / progress->seconds),
        "gflops", rate(a.work.flops, a.seconds),
        "gbytes", rate(a.work.bytes, a.seconds),
        "waiting_milliseconds",
        cb_json_number(1e3 * fmax(a.seconds - a.busy_seconds / threads, 0) / steps));
    // clang-format on
}

json_t *cb_profile_json(const cb_profiler *profiler, const cb_progress *progress, int threads) {
    cb_profiler sorted = *profiler;
    qsort(sorted.entries, sorted.count, sizeof *sorted.entries, longest_first);
    json_t *profile = json_array();
    for (int i = 0; i < sorted.count; i++)
        json_array_append_new(profile, describe(sorted.entries[i], progress, threads));

    cb_profile_entry total = cb_profiler_total(profiler);
    const double serial = progress->seconds - total.seconds;
    const cb_profile_entry between = {
        {.name = "serial"}, .seconds = serial, .busy_seconds = serial};
    total.seconds += serial, total.busy_seconds += serial, total.work.bytes = 0;
    json_array_append_new(profile, describe(between, progress, threads));
    json_array_append_new(profile, describe(total, progress, threads));
    return profile;
}

void cb_profile_print(const json_t *profile) {
    static const struct {
        const char *heading, *key;
        int decimals;
    } figures[] = {{"calls", "calls", 0}, {"ms", "milliseconds", 2},
                   {"%", "percent", 1},   {"GFLOP/s", "gflops", 1},
                   {"GB/s", "gbytes", 1}, {"ms waiting", "waiting_milliseconds", 2}};
    enum { MOST_ROWS = CB_MOST_PROFILE_ENTRIES + 2, COLUMNS = 1 + CB_COUNT(figures) };
    const char *cells[1 + MOST_ROWS][COLUMNS] = {{"in one step"}};
    cb_figure texts[MOST_ROWS][CB_COUNT(figures)] = {0};
    const int rows = (int)CB_MIN(json_array_size(profile), MOST_ROWS);
    for (size_t j = 0; j < CB_COUNT(figures); j++)
        cells[0][1 + j] = figures[j].heading;
    for (int i = 0; i < rows; i++) {
        const json_t *row = json_array_get(profile, i);
        const char *name = cb_string_at(row, "operation");
        cells[1 + i][0] = name ? name : "";
        for (size_t j = 0; j < CB_COUNT(figures); j++) {
            const json_t *value = json_object_get(row, figures[j].key);
            if (json_is_number(value))
                snprintf(texts[i][j].text, sizeof texts[i][j].text, "%.*f", figures[j].decimals,
                         json_number_value(value));
            cells[1 + i][1 + j] = texts[i][j].text;
        }
    }
    if (rows > 0) {
        putchar('\n');
        cb_format_table(stdout, (const char *const *)cells, 1 + rows, COLUMNS);
    }
}
