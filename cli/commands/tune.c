// The result of `corebert tune`: a table of the trials, and the winner.
#include <stdlib.h>

#include "cli/commands/command.h"
#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "core/base/memory.h"
#include "core/io/json.h"

enum { FIXED_COLUMNS = 5 }; // beside one for each searched flag

static void set_cell(cb_json_excerpt *cell, const char *text) {
    snprintf(cell->text, sizeof cell->text, "%s", text);
}

static void set_value(cb_json_excerpt *cell, const json_t *value) {
    if (json_is_number(value))
        snprintf(cell->text, sizeof cell->text, "%.15g", json_number_value(value));
    else
        set_cell(cell, json_is_string(value) ? json_string_value(value) : "");
}

static void fill_heading(cb_json_excerpt *cell, json_t *flags, const char *metric) {
    const char *flag;
    json_t *value;
    set_cell(cell++, "trial");
    set_cell(cell++, "status");
    json_object_foreach(flags, flag, value) {
        set_cell(cell++, flag);
    }
    set_cell(cell++, "epoch");
    set_cell(cell++, metric);
    set_cell(cell, "best");
}

static void fill_row(cb_json_excerpt *cell, json_t *flags, const char *metric,
                     const json_t *trial) {
    const char *flag;
    json_t *value;
    set_value(cell++, json_object_get(trial, "id"));
    set_value(cell++, json_object_get(trial, "status"));
    json_object_foreach(flags, flag, value) {
        set_value(cell++, json_object_get(json_object_get(trial, "config"), flag));
    }
    snprintf(cell++->text, sizeof cell->text, "%.3g", cb_score_at(trial, "epoch"));
    set_cell(cell++, cb_format_metric(metric, cb_score_at(trial, "score")).text);
    set_cell(cell,
             cb_format_metric(metric, cb_score_at(json_object_get(trial, "dev"), metric)).text);
}

// Without memory there is no table.
static void print_trials(const json_t *trials, const char *metric) {
    json_t *flags = json_object_get(json_array_get(trials, 0), "config");
    const size_t rows = 1 + json_array_size(trials),
                 columns = FIXED_COLUMNS + json_object_size(flags);
    cb_error ignored;
    cb_json_excerpt *texts = NULL;
    const char **cells = NULL;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers is meant
    if (columns <= CB_MOST_TABLE_COLUMNS && CB_NEW(cells, rows * columns, &ignored) == CB_OK &&
        CB_NEW(texts, rows * columns, &ignored) == CB_OK) {
        fill_heading(texts, flags, metric);
        for (size_t i = 1; i < rows; i++)
            fill_row(texts + i * columns, flags, metric, json_array_get(trials, i - 1));
        for (size_t i = 0; i < rows * columns; i++)
            cells[i] = texts[i].text;
        cb_format_table(stdout, cells, (int)rows, (int)columns);
    }
    free(texts);
    free(cells);
}

static void print_winner(const json_t *best, const char *metric) {
    const json_t *dev = json_object_get(best, "dev"), *test = json_object_get(best, "test");
    cb_print_line(
        "Trial %lld is the best, with %s %s on the %s that it was chosen on, which flatters it.",
        (long long)cb_integer_at(best, "id"), metric,
        cb_format_metric(metric, cb_score_at(dev, metric)).text,
        cb_format_amount(cb_integer_at(dev, "n"), "row").text);
    if (test)
        printf("On %s it has %s, with a standard error of %s.\n",
               cb_format_amount(cb_integer_at(test, "n"), "other row").text,
               cb_format_metric(metric, cb_score_at(test, metric)).text,
               cb_format_metric(metric, cb_score_at(best, "standard_error")).text);
    cb_print_line("Its model is in %s, with report.html.", cb_string_at(best, "model"));
    cb_print_line("To train it again: corebert train --config %s/settings.yaml",
                  cb_string_at(best, "model"));
}

void cb_print_tune(const json_t *result) {
    const char *metric = cb_string_at(result, "metric");
    const json_t *best = json_object_get(result, "best");
    if (!metric) // a dry run, whose facts are its result
        return;
    print_trials(json_object_get(result, "trials"), metric);
    printf("\n%s and %s, in %s at %s tokens a second.\n",
           cb_format_amount(cb_integer_at(result, "checkpoints"), "checkpoint").text,
           cb_format_amount(cb_integer_at(result, "perturbations"), "perturbation").text,
           cb_format_duration(cb_score_at(result, "seconds")).text,
           cb_format_rounded(cb_number_at(result, "tokens_per_second")).text);
    if (json_is_object(best))
        print_winner(best, metric);
}
