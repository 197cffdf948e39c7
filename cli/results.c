#include "cli/results.h"

#include <stdio.h>

#include "cli/terminal/format.h"
#include "core/io/json.h"
#include "core/train/metrics.h"

cb_status cb_print_json(json_t *value, cb_error *err) {
    cb_buffer line = {0};
    const cb_status status = cb_json_line(value, &line, err);
    if (status == CB_OK)
        fputs(line.bytes, stdout);
    cb_buffer_free(&line);
    json_decref(value);
    return status;
}

enum { MOST_PARTS = 4, MOST_CELLS = (MOST_PARTS + 1) * (CB_METRIC_COUNT + 2) };

typedef struct {
    cb_figure figures[MOST_CELLS];
    const char *cells[MOST_CELLS];
    int count;
} table;

static void add_figure(table *t, cb_figure figure) {
    t->figures[t->count] = figure;
    t->cells[t->count] = t->figures[t->count].text;
    t->count++;
}

// The heading if `part` is NULL. `shown` is the metrics object that decides the columns.
static void add_row(table *t, const json_t *shown, const char *part, const json_t *metrics) {
    t->cells[t->count++] = part ? part : "";
    add_figure(t, part ? cb_format_count(json_integer_value(json_object_get(metrics, "n")))
                       : (cb_figure){"rows"});
    for (const char *const *name = CB_METRIC_NAMES; *name; name++) {
        if (!json_object_get(shown, *name))
            continue;
        const json_t *value = json_object_get(metrics, *name);
        cb_figure figure = {"-"};
        if (!part)
            snprintf(figure.text, sizeof figure.text, "%s", *name);
        else if (json_is_number(value))
            figure = cb_format_score(json_number_value(value));
        add_figure(t, figure);
    }
}

void cb_print_scores(const json_t *results, const char *const *parts) {
    table t = {0};
    const json_t *shown = NULL;
    int rows = 1;
    for (; *parts && rows <= MOST_PARTS; parts++) {
        const json_t *metrics = json_object_get(results, *parts);
        if (!json_is_object(metrics))
            continue;
        if (!shown)
            add_row(&t, shown = metrics, NULL, NULL);
        add_row(&t, shown, *parts, metrics);
        rows++;
    }
    if (shown)
        cb_format_table(stdout, t.cells, rows, t.count / rows);
}
