// The parts of a report that have files of their own. Each leaves out what it has no data for.
#ifndef CB_REPORT_SECTIONS_H
#define CB_REPORT_SECTIONS_H

#include "core/report/run.h"

enum { CB_MOST_REPORTED_RUNS = 64 };

// curves.c
void cb_report_learning(cb_page *page, const cb_reported_run *run);
void cb_report_machine(cb_page *page, const cb_reported_run *run);
void cb_report_compared_curves(cb_page *page, const cb_reported_run *runs, size_t count);

// search.c: all of a search's page but its frame.
void cb_report_search(cb_page *page, const cb_reported_run *run);

// classes.c: the confusions, the classes and the mistakes, on the test set or else the dev set.
void cb_report_classes(cb_page *page, const cb_reported_run *run, bool quotes_rows);

#endif
