// What happened over the steps.
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/report/sections.h"

void cb_report_learning(cb_page *page, const cb_reported_run *run) {
    const cb_series *c = run->curves;
    const cb_line losses[] = {{"train", &c[CB_TRAIN_LOSS]}, {"dev", &c[CB_DEV_LOSS]}};
    const cb_line scores[] = {{"train", &c[CB_TRAIN_SCORE]}, {"dev", &c[CB_DEV_SCORE]}};
    if (c[CB_TRAIN_LOSS].count + c[CB_DEV_LOSS].count == 0)
        return;
    cb_page_put(page, "<h2>Learning curves</h2><div class=\"charts\">\n");
    cb_chart_draw(page, &(cb_chart){"loss", "step", true, losses, .count = CB_COUNT(losses)});
    cb_chart_draw(page, &(cb_chart){run->score, "step", false, scores, .count = CB_COUNT(scores)});
    cb_page_put(page, "</div>\n");
}

static void put_threads(cb_page *page, const json_t *threads) {
    if (json_array_size(threads) == 0)
        return;
    cb_page_put(
        page, "<table><tr><th class=\"text\">core</th><th>useful utilisation</th><th></th></tr>\n");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i), *cpu = json_object_get(thread, "cpu");
        const double share = cb_number_at(thread, "utilization");
        cb_page_put(page, "<tr><td class=\"text\">%s %lld</td><td>%.0f%%</td>",
                    json_is_integer(cpu) ? "CPU" : "unpinned thread",
                    json_is_integer(cpu) ? (long long)json_integer_value(cpu) : (long long)i,
                    100 * CB_MIN(share, 1));
        cb_page_bar(page, share);
        cb_page_put(page, "</tr>\n");
    }
    cb_page_put(page, "</table>\n");
}

void cb_report_machine(cb_page *page, const cb_reported_run *run) {
    if (run->curves[CB_SPEED].count == 0)
        return;
    cb_page_put(page, "<h2>Throughput and utilisation</h2>\n");
    if (cb_string_at(run->summary, "kernels")) {
        cb_page_put(page, "<p class=\"note\">On ");
        cb_page_text(page, cb_string_at(run->summary, "device"));
        cb_page_put(page, ", in ");
        cb_page_text(page, cb_string_at(run->summary, "precision"));
        cb_page_put(page, ", with ");
        cb_page_text(page, cb_string_at(run->summary, "kernels"));
        cb_page_put(page, ". Peak memory %.0f MB. Waiting does not count as use.</p>\n",
                    CB_MIN(cb_number_at(run->summary, "peak_rss_mb"), 1e12));
    }
    cb_page_put(page, "<div class=\"charts\">\n");
    cb_chart_draw(page, &(cb_chart){"tokens a second", "step", true,
                                    &(cb_line){NULL, &run->curves[CB_SPEED]}, .count = 1});
    cb_chart_draw(page, &(cb_chart){"useful utilisation of all cores, %", "step", true,
                                    &(cb_line){NULL, &run->curves[CB_UTILIZATION]}, .count = 1});
    cb_page_put(page, "</div>\n");
    put_threads(page, json_object_get(run->details, "threads"));
}

void cb_report_compared_curves(cb_page *page, const cb_reported_run *runs, size_t count) {
    static const cb_series none = {0};
    char score[128] = "dev ";
    cb_string_append(score, sizeof score, "%s", runs[0].score);
    const struct {
        cb_curve curve;
        const char *title;
    } charts[] = {{CB_DEV_SCORE, score},
                  {CB_DEV_LOSS, "dev loss"},
                  {CB_TRAIN_LOSS, "train loss"},
                  {CB_SPEED, "tokens a second"}};
    cb_page_put(page, "<h2>Learning curves</h2><div class=\"charts\">\n");
    for (size_t i = 0; i < CB_COUNT(charts); i++) {
        const bool is_score = charts[i].curve == CB_DEV_SCORE;
        cb_line lines[CB_MOST_REPORTED_RUNS];
        for (size_t r = 0; r < count; r++)
            lines[r] = (cb_line){runs[r].name, is_score && strcmp(runs[r].score, runs[0].score) != 0
                                                   ? &none
                                                   : &runs[r].curves[charts[i].curve]};
        cb_chart_draw(page, &(cb_chart){charts[i].title, "step", !is_score, lines, .count = count});
    }
    cb_page_put(page, "</div>\n");
}
