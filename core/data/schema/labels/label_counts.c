#include "core/data/schema/labels/label_counts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"

cb_status cb_label_counts_add(cb_label_counts *c, cb_text name, cb_error *err) {
    if (!c->rows)
        CB_TRY(CB_NEW(c->rows, CB_MAX_CLASSES + 1, err));
    int id = cb_labels_find_exactly(&c->spellings, name);
    if (id < 0 && c->spellings.count > CB_MAX_CLASSES)
        return CB_OK;
    if (id < 0) {
        id = c->spellings.count;
        CB_TRY(cb_labels_add(&c->spellings, name, err));
    }
    c->rows[id]++;
    return CB_OK;
}

cb_status cb_label_counts_add_rows(cb_label_counts *c, const cb_labels *how,
                                   const cb_records *records, cb_error *err) {
    for (size_t row = 0; row < records->count; row++) {
        cb_class_names items = cb_labels_of(how, &records->items[row]);
        for (cb_text name; cb_class_names_next(&items, &name);)
            CB_TRY(cb_label_counts_add(c, name, err));
    }
    return CB_OK;
}

void cb_label_counts_free(cb_label_counts *c) {
    cb_labels_free(&c->spellings);
    free(c->rows);
}

// Pairs of names, as many as a finding can hold.
typedef struct {
    char text[640];
    int shown, count;
} pair_list;

static void list_pair(pair_list *list, const char *name, const char *between, const char *other) {
    if (list->count++ > list->shown ||
        strlen(list->text) + 3 * sizeof(cb_excerpt) > sizeof list->text)
        return;
    cb_string_append(list->text, sizeof list->text, "%s'%s' %s '%s'", list->shown++ ? ", " : "",
                     cb_cell_excerpt(cb_text_of(name)).text, between,
                     cb_cell_excerpt(cb_text_of(other)).text);
}

static const char *end_list(pair_list *list) {
    if (list->count > list->shown)
        cb_string_append(list->text, sizeof list->text, " and %d more", list->count - list->shown);
    return list->text;
}

static cb_status list_merges(const cb_labels *labels, const cb_label_counts *c,
                             cb_findings *findings, cb_error *err) {
    int *spellings; // of each class, after those of none
    CB_TRY(CB_NEW(spellings, (size_t)labels->count + 1, err));
    char *const *names = c->spellings.names;
    for (int i = 0; i < c->spellings.count; i++)
        spellings[1 + cb_labels_find(labels, cb_text_of(names[i]))]++;
    pair_list merges = {0};
    for (int i = 0; i < c->spellings.count; i++) {
        const int id = cb_labels_find(labels, cb_text_of(names[i]));
        if (id < 0 || spellings[1 + id] == 1 || strcmp(names[i], labels->names[id]) == 0)
            continue;
        char between[48] = "";
        cb_string_append(between, sizeof between, "(%zu) as", c->rows[i]);
        list_pair(&merges, names[i], between, labels->names[id]);
    }
    free(spellings);
    if (merges.count > 0)
        cb_finding_fix(cb_findings_add(findings, "merged-labels",
                                       "Different spellings are read as one class: %s.",
                                       end_list(&merges)),
                       "Spell them alike, or train with --exact-labels to keep them apart.");
    return CB_OK;
}

void cb_labels_report_similar(const cb_labels *labels, cb_findings *findings) {
    pair_list twins = {0};
    for (int id = 0; id < labels->count && !labels->is_exact; id++) {
        const cb_text name = cb_text_of(labels->names[id]);
        const int twin = cb_labels_find_similar(labels, name);
        double value;
        const bool is_rounded = cb_cell_number(name, &value) && fabs(value) >= 0x1p53;
        if (twin != id && !is_rounded)
            list_pair(&twins, labels->names[twin], "and", labels->names[id]);
    }
    if (twins.count > 0)
        cb_finding_fix(cb_findings_add(findings, "similar-labels",
                                       "These are kept apart, though they are spelled nearly "
                                       "alike: %s.",
                                       end_list(&twins)),
                       "If they are one class, spell them alike. If not, --exact-labels says so.");
}

cb_status cb_labels_report_merges(const cb_labels *labels, const cb_records *files,
                                  size_t file_count, cb_findings *findings, cb_error *err) {
    if (labels->count == 0)
        return CB_OK;
    cb_label_counts counts = {0};
    cb_status status = CB_OK;
    for (size_t i = 0; i < file_count && status == CB_OK; i++)
        status = cb_label_counts_add_rows(&counts, labels, &files[i], err);
    if (status == CB_OK)
        status = list_merges(labels, &counts, findings, err);
    cb_label_counts_free(&counts);
    return status;
}
