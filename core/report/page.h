// An HTML page being written. After a failure nothing more is added, so callers check only once.
#ifndef CB_REPORT_PAGE_H
#define CB_REPORT_PAGE_H

#include <jansson.h>

#include "core/base/text.h"

// Start with `err` set.
typedef struct {
    cb_buffer html;
    cb_status status;
    cb_error *err;
} cb_page;

// What every page starts with.
#define CB_PAGE_START                                                                              \
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"generator\" "   \
    "content=\"corebert\">\n"
// What follows, unless the page may quote rows.
#define CB_PAGE_NO_EXAMPLES "<meta name=\"examples\" content=\"none\">\n"

enum { CB_LONGEST_PAGE_TEXT = 800 }; // bytes; enough for a finding's message

void cb_page_open(cb_page *page, const char *title, bool has_examples);
void cb_page_close(cb_page *page);

// Our own markup and numbers. Anybody else's text goes through the functions below.
void cb_page_put(cb_page *page, const char *format, ...) CB_PRINTF(2);
// NULL is nothing, and a long text is cut.
void cb_page_text(cb_page *page, const char *text);
// `start` is a tag's name and attributes: "td class=x".
void cb_page_element(cb_page *page, const char *start, const char *text);
// A string as it is, a count with commas, a fraction to four places, and a dash for anything else.
void cb_page_value(cb_page *page, const char *start, const json_t *value);
// The same, for a number in the user's units.
void cb_page_quantity(cb_page *page, const char *start, const json_t *value);
// The same, for a value of this metric.
void cb_page_metric(cb_page *page, const char *start, const char *metric, const json_t *value);
// A table's cell that is filled to this share.
void cb_page_bar(cb_page *page, double share);
// A figure under "NAME METRIC", if there is a value. The name is our own; the metric and the
// standard error may be NULL.
void cb_page_tile(cb_page *page, const char *name, const char *metric, const json_t *value,
                  const json_t *error);

#endif
