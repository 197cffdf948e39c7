// A search: its winner, its trials, their scores over time and against each setting, and who copied
// whom.
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"
#include "core/report/sections.h"

static json_t *at(const json_t *object, const char *key) {
    return json_object_get(object, key);
}

static const char *metric_of(const cb_reported_run *run) {
    const char *metric = cb_string_at(at(run->record, "settings"), "metric");
    return metric ? metric : "score";
}

// Four places would hide a learning rate.
static void put_setting(cb_page *page, const json_t *value) {
    if (json_is_real(value))
        cb_page_put(page, "%.6g", json_real_value(value));
    else
        cb_page_text(page,
                     json_is_string(value) ? json_string_value(value) : cb_json_format(value).text);
}

void cb_report_winner(cb_page *page, const cb_reported_run *run) {
    const json_t *best = at(at(run->search, "facts"), "best"), *scored = at(run->summary, "best");
    cb_page_put(page, "<p class=\"note\">A search by ");
    cb_page_text(page, cb_string_at(run->search, "search"));
    cb_page_put(page, " &middot; ");
    cb_page_text(page, cb_reported_status(run));
    cb_page_put(
        page,
        ". The trials were chosen on the dev rows, so their score flatters the winner; the test "
        "rows had no say.</p>\n<dl class=\"tiles\">");
    cb_page_tile(page, "best trial", NULL, at(best, "id"), NULL);
    cb_page_tile(page, "dev", metric_of(run), at(at(best, "dev"), metric_of(run)), NULL);
    cb_page_tile(page, "test", metric_of(run), at(at(scored, "test"), metric_of(run)),
                 at(scored, "standard_error"));
    cb_page_tile(page, "checkpoints", NULL, at(run->summary, "checkpoints"), NULL);
    cb_page_tile(page, "perturbations", NULL, at(run->summary, "perturbations"), NULL);
    cb_page_put(page, "</dl>\n");
}

static void put_trials(cb_page *page, const cb_reported_run *run) {
    const json_t *trials = at(run->search, "trials");
    const char *flag;
    json_t *range;
    cb_page_put(page, "<h2>Trials</h2><div class=\"wide\"><table><tr><th>trial</th><th "
                      "class=\"text\">status</th>");
    json_object_foreach(at(run->search, "space"), flag, range) cb_page_element(page, "th", flag);
    cb_page_put(page, "<th>rounds</th><th>latest</th><th>best</th><th></th></tr>\n");
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i), *facts = at(trial, "facts");
        cb_page_put(page, "<tr><td>%zu</td>", i);
        cb_page_value(page, "td class=\"text\"", at(trial, "status"));
        json_object_foreach(at(run->search, "space"), flag, range) {
            cb_page_put(page, "<td>");
            put_setting(page, at(at(trial, "config"), flag));
            cb_page_put(page, "</td>");
        }
        cb_page_value(page, "td", at(trial, "rounds"));
        cb_page_metric(page, "td", metric_of(run), at(trial, "score"));
        cb_page_metric(page, "td", metric_of(run), at(at(facts, "dev"), metric_of(run)));
        cb_page_element(page, "td class=\"text\"", cb_string_at(facts, "reason"));
        cb_page_put(page, "</tr>\n");
    }
    cb_page_put(page, "</table></div>\n");
}

// Each trial's scores against that flag's value at the time, or without one, against the epoch.
static void draw_scores(cb_page *page, const cb_reported_run *run, const char *flag) {
    enum { MOST_NAMED = 16 };
    const json_t *trials = at(run->search, "trials");
    const size_t count = json_array_size(trials);
    char names[MOST_NAMED][8];
    cb_series *series = NULL;
    cb_line *lines = NULL;
    if (page->status == CB_OK && (page->status = CB_NEW(series, count, page->err)) == CB_OK)
        page->status = CB_NEW(lines, count, page->err);
    for (size_t id = 0; lines && id < count; id++) {
        const json_t *history = at(at(json_array_get(trials, id), "facts"), "history");
        for (size_t i = 0; i < json_array_size(history) && page->status == CB_OK; i++) {
            const json_t *point = json_array_get(history, i),
                         *x = flag ? at(at(point, "config"), flag) : at(point, "epoch");
            if (json_is_number(x) && json_is_number(at(point, "score")))
                page->status = cb_series_add(&series[id], json_number_value(x),
                                             cb_number_at(point, "score"), page->err);
        }
        lines[id].series = &series[id];
        if (!flag && count <= MOST_NAMED &&
            snprintf(names[id], sizeof names[id], "%d", (int)id % MOST_NAMED) > 0)
            lines[id].name = names[id];
    }
    if (lines)
        cb_chart_draw(page, &(cb_chart){metric_of(run), flag ? flag : "epoch", false, lines, count,
                                        flag != NULL});
    for (size_t id = 0; series && id < count; id++)
        free(series[id].points);
    free(series);
    free(lines);
}

// A lane for each trial, and a line from the donor's wherever one took another's weights.
static void draw_lineage(cb_page *page, const cb_reported_run *run) {
    enum { LEFT = 60, LANE = 22, WIDTH = 640 };
    const json_t *trials = at(run->search, "trials"), *lineage = at(run->search, "lineage");
    const double step = (WIDTH - LEFT - 10) / CB_MAX(cb_number_at(run->search, "rounds"), 1);
    cb_page_put(page,
                "<div class=\"charts\"><figure><figcaption><b>who copied whom, round by "
                "round</b></figcaption><svg role=\"img\" viewBox=\"0 0 %d %zu\">\n",
                WIDTH, LANE * (json_array_size(trials) + 1));
    for (size_t id = 0; id < json_array_size(trials); id++)
        cb_page_put(page,
                    "<text x=\"0\" y=\"%zu\">trial %zu</text><path class=\"grid\" "
                    "style=\"stroke-width:4\" d=\"M%d %zuh%.1f\"/>\n",
                    LANE * (id + 1) + 4, id, LEFT, LANE * (id + 1),
                    step * cb_number_at(json_array_get(trials, id), "rounds"));
    for (size_t i = 0; i < json_array_size(lineage); i++) {
        const json_t *copy = json_array_get(lineage, i);
        const double x = LEFT + step * cb_number_at(copy, "round"),
                     y = LANE * (cb_number_at(copy, "trial") + 1);
        cb_page_put(page,
                    "<polyline style=\"stroke:var(--c0)\" points=\"%.1f,%.1f %.1f,%.1f\"/><circle "
                    "cx=\"%.1f\" cy=\"%.1f\" r=\"4\" style=\"fill:var(--c0)\"/>\n",
                    x, LANE * (cb_number_at(copy, "donor") + 1), x + step / 4, y, x + step / 4, y);
    }
    cb_page_put(page, "</svg></figure></div>\n");
}

static void put_lineage(cb_page *page, const cb_reported_run *run) {
    const json_t *lineage = at(run->search, "lineage");
    if (json_array_size(lineage) == 0)
        return;
    cb_page_put(page, "<h2>Lineage</h2>\n");
    draw_lineage(page, run);
    cb_page_put(
        page, "<div class=\"wide\"><table><tr><th>after round</th><th>trial</th><th>copied</th><th "
              "class=\"text\">and changed</th></tr>\n");
    for (size_t i = 0; i < json_array_size(lineage); i++) {
        const json_t *copy = json_array_get(lineage, i);
        const char *flag, *separator = "";
        json_t *value;
        cb_page_put(page, "<tr>");
        cb_page_value(page, "td", at(copy, "round"));
        cb_page_value(page, "td", at(copy, "trial"));
        cb_page_value(page, "td", at(copy, "donor"));
        cb_page_put(page, "<td class=\"text\">");
        json_object_foreach(at(copy, "to"), flag, value) {
            if (json_equal(value, at(at(copy, "from"), flag)))
                continue;
            cb_page_put(page, "%s", separator);
            cb_page_text(page, flag);
            cb_page_put(page, " ");
            put_setting(page, at(at(copy, "from"), flag));
            cb_page_put(page, " &rarr; ");
            put_setting(page, value);
            separator = ", ";
        }
        cb_page_put(page, "</td></tr>\n");
    }
    cb_page_put(page, "</table></div>\n");
}

void cb_report_search(cb_page *page, const cb_reported_run *run) {
    const char *flag;
    json_t *range;
    put_trials(page, run);
    cb_page_put(page, "<h2>Dev scores of each trial</h2><div class=\"charts\">\n");
    draw_scores(page, run, NULL);
    json_object_foreach(at(run->search, "space"), flag, range) draw_scores(page, run, flag);
    cb_page_put(page, "</div>\n");
    put_lineage(page, run);
}
