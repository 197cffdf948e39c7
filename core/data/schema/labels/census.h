#include "core/data/schema/labels/label_counts.h" // TRANSITIONAL
#define cb_census_report_merges cb_labels_report_merges
