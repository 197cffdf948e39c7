// Numbers as people read them.
#ifndef CB_BASE_FIGURE_H
#define CB_BASE_FIGURE_H

#include <stdint.h>

// Returned by value, so that several can stand in one printf: cb_format_count(n).text.
typedef struct {
    char text[48];
} cb_figure;

cb_figure cb_format_count(uint64_t count); // 67,349
cb_figure cb_format_rounded(double count); // the same, to the nearest whole number
cb_figure cb_format_amount(uint64_t count, const char *noun); // 1 step, 2,500 steps
cb_figure cb_format_score(double score);                      // 0.9243, or - where it is undefined
cb_figure cb_format_bytes(uint64_t bytes);                    // 440 MB, 2.1 GB
cb_figure cb_format_duration(double seconds);                 // 0.4 s, 12 s, 3 min 20 s, 1 h 05 min

// Four digits or more, at any scale: 1,200,000, 12.35, 0.00003000.
cb_figure cb_format_quantity(double value);
// A score; or a quantity, for a metric that is in the labels' units or a loss that is far from 1.
cb_figure cb_format_metric(const char *name, double value);

static inline const char *cb_plural(double count) {
    return count == 1 ? "" : "s";
}

#endif
