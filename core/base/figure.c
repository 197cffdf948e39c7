#include "core/base/figure.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/text.h"

cb_figure cb_format_count(uint64_t count) {
    uint64_t scale = 1;
    while (count / scale >= 1000)
        scale *= 1000;
    cb_figure figure;
    snprintf(figure.text, sizeof figure.text, "%" PRIu64, count / scale);
    while (scale /= 1000)
        cb_string_append(figure.text, sizeof figure.text, ",%03" PRIu64, count / scale % 1000);
    return figure;
}

cb_figure cb_format_rounded(double count) {
    return cb_format_count((uint64_t)llround(count));
}

cb_figure cb_format_amount(uint64_t count, const char *noun) {
    cb_figure figure = cb_format_count(count);
    cb_string_append(figure.text, sizeof figure.text, " %s%s", noun, cb_plural((double)count));
    return figure;
}

cb_figure cb_format_score(double score) {
    cb_figure figure = {"-"};
    if (isfinite(score))
        snprintf(figure.text, sizeof figure.text, fabs(score) < 1e9 ? "%.4f" : "%.4e", score);
    return figure;
}

cb_figure cb_format_quantity(double value) {
    enum { DIGITS = 4 };
    const double size = fabs(value);
    cb_figure figure = {"-"};
    if (size >= 999.95 && size < 1e9)
        snprintf(figure.text, sizeof figure.text, "%s%.20s", value < 0 ? "-" : "",
                 cb_format_count((uint64_t)llround(size)).text);
    else if (size >= 1e-7 && size < 1e9)
        snprintf(figure.text, sizeof figure.text, "%.*f", DIGITS - 1 - (int)floor(log10(size)),
                 value);
    else if (isfinite(value))
        snprintf(figure.text, sizeof figure.text, "%.*g", DIGITS, value);
    return figure;
}

cb_figure cb_format_metric(const char *name, double value) {
    const bool is_far = value != 0 && (value < 1e-3 || value >= 1e3);
    return strcmp(name, "rmse") == 0 || strcmp(name, "mae") == 0 ||
                   (strcmp(name, "loss") == 0 && is_far)
               ? cb_format_quantity(value)
               : cb_format_score(value);
}

cb_figure cb_format_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    cb_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit > 0 && value < 9.95, value,
             units[unit]);
    return figure;
}

cb_figure cb_format_duration(double seconds) {
    if (!(seconds < 1e12))
        return (cb_figure){"unknown"};
    seconds = seconds > 0 ? seconds : 0;
    const long whole = lround(seconds), minutes = lround(seconds / 60);
    cb_figure figure = {""};
    if (seconds < 9.95)
        cb_string_append(figure.text, sizeof figure.text, "%.1f s", seconds);
    else if (whole < 60)
        cb_string_append(figure.text, sizeof figure.text, "%ld s", whole);
    else if (whole < 3600)
        cb_string_append(figure.text, sizeof figure.text, "%ld min %02ld s", whole / 60,
                         whole % 60);
    else
        cb_string_append(figure.text, sizeof figure.text, "%ld h %02ld min", minutes / 60,
                         minutes % 60);
    return figure;
}
