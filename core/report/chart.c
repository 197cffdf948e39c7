#include "core/report/chart.h"

#include <math.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"

enum { WIDTH = 520, HEIGHT = 270, LEFT = 64, RIGHT = 20, TOP = 10, BOTTOM = 40 };
enum { COLOURS = 8, MOST_POINTS = 200, MOST_DOTS = 40, TICKS = 5 };
static const double LARGEST = 1e100; // so that no difference overflows

cb_status cb_series_add(cb_series *series, double x, double y, cb_error *err) {
    if (!(fabs(x) < LARGEST && fabs(y) < LARGEST))
        return CB_OK;
    CB_TRY(CB_RESERVE(series->points, series->capacity, series->count + 1, err));
    series->points[series->count++] = (cb_point){x, y};
    return CB_OK;
}

static size_t drawn_count(const cb_series *series) {
    return CB_MIN(series->count, MOST_POINTS);
}

static cb_point drawn_point(const cb_series *series, size_t index) {
    const size_t first = index * series->count / drawn_count(series),
                 end = (index + 1) * series->count / drawn_count(series);
    cb_point mean = {0};
    for (size_t i = first; i < end; i++) {
        mean.x += series->points[i].x / (double)(end - first);
        mean.y += series->points[i].y / (double)(end - first);
    }
    return mean;
}

typedef struct {
    double least, step;
    int steps;
} axis;

// With ticks at round numbers.
static axis axis_over(double least, double most, double finest) {
    if (most - least <= 1e-6 * fabs(most) + 1e-30)
        most += 0.05 * fmax(fabs(most), 1), least -= least == 0 ? 0 : 0.05 * fmax(fabs(least), 1);
    const double rough = (most - least) / TICKS, power = pow(10, floor(log10(rough)));
    const double step = fmax(finest, power * (rough > 5 * power   ? 10
                                              : rough > 2 * power ? 5
                                              : rough > power     ? 2
                                                                  : 1));
    const double start = floor(least / step + 1e-9) * step;
    return (axis){start, step, (int)fmax(ceil((most - start) / step - 1e-9), 1)};
}

static double share_of(axis a, double value) {
    return (value - a.least) / (a.step * a.steps);
}

static cb_point place(const axis axes[2], cb_point p) {
    return (cb_point){LEFT + share_of(axes[0], p.x) * (WIDTH - LEFT - RIGHT),
                      HEIGHT - BOTTOM - share_of(axes[1], p.y) * (HEIGHT - TOP - BOTTOM)};
}

static bool find_axes(const cb_chart *chart, axis axes[2]) {
    cb_point least = {chart->is_scatter ? INFINITY : 0, chart->starts_at_zero ? 0 : INFINITY},
             most = {-INFINITY, -INFINITY};
    for (const cb_line *line = chart->lines; line < chart->lines + chart->count; line++) {
        const cb_series *s = line->series;
        for (size_t i = 0; i < (chart->is_scatter ? s->count : drawn_count(s)); i++) {
            const cb_point p = chart->is_scatter ? s->points[i] : drawn_point(s, i);
            least = (cb_point){fmin(least.x, p.x), fmin(least.y, p.y)};
            most = (cb_point){fmax(most.x, p.x), fmax(most.y, p.y)};
        }
    }
    if (most.x < least.x)
        return false;
    axes[0] = axis_over(least.x, most.x, chart->is_scatter ? 0 : 1);
    axes[1] = axis_over(least.y, fmax(most.y, least.y), 0);
    return true;
}

static void draw_axes(cb_page *page, const axis axes[2], const char *x_name) {
    for (int i = 0; i <= axes[1].steps; i++) {
        const double value = axes[1].least + i * axes[1].step,
                     y = place(axes, (cb_point){0, value}).y;
        cb_page_put(page,
                    "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
                    "text-anchor=\"end\">%.6g</text>\n",
                    LEFT, y, WIDTH - RIGHT, LEFT - 6, y + 4,
                    fabs(value) < axes[1].step / 2 ? 0 : value);
    }
    for (int i = 0; i <= axes[0].steps; i++) {
        const double value = axes[0].least + i * axes[0].step;
        cb_page_put(page, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.9g</text>\n",
                    place(axes, (cb_point){value, 0}).x, HEIGHT - BOTTOM + 17, value);
    }
    cb_page_put(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">", (LEFT + WIDTH - RIGHT) / 2,
                HEIGHT - 5);
    cb_page_text(page, x_name);
    cb_page_put(page, "</text>\n");
}

static void draw_line(cb_page *page, const axis axes[2], const cb_series *series, size_t colour,
                      bool is_scatter) {
    cb_page_put(page, "<polyline style=\"stroke:var(--c%zu)\" points=\"", colour);
    for (size_t i = 0; i < drawn_count(series) && !is_scatter; i++) {
        const cb_point p = place(axes, drawn_point(series, i));
        cb_page_put(page, "%.1f,%.1f ", p.x, p.y);
    }
    cb_page_put(page, "\"/>\n");
    for (size_t i = 0; i < series->count && (is_scatter || series->count <= MOST_DOTS); i++) {
        const cb_point value = series->points[i], p = place(axes, value);
        cb_page_put(page,
                    "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" "
                    "style=\"fill:var(--c%zu)\"><title>%.9g: %.4g</title></circle>\n",
                    p.x, p.y, colour, value.x, value.y);
    }
}

void cb_chart_draw(cb_page *page, const cb_chart *chart) {
    axis axes[2];
    if (!find_axes(chart, axes))
        return;
    cb_page_put(page, "<figure><figcaption>");
    cb_page_element(page, "b", chart->title);
    for (size_t i = 0; i < chart->count; i++) {
        if (!chart->lines[i].name || chart->lines[i].series->count == 0)
            continue;
        cb_page_put(page, " <span class=\"key\"><i style=\"background:var(--c%zu)\"></i>",
                    i % COLOURS);
        cb_page_text(page, chart->lines[i].name);
        cb_page_put(page, "</span>");
    }
    cb_page_put(page, "</figcaption>\n<svg role=\"img\" viewBox=\"0 0 %d %d\">\n", WIDTH, HEIGHT);
    draw_axes(page, axes, chart->x_name);
    for (size_t i = 0; i < chart->count; i++)
        draw_line(page, axes, chart->lines[i].series, i % COLOURS, chart->is_scatter);
    cb_page_put(page, "</svg></figure>\n");
}
