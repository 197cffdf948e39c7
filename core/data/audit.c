#include "core/data/audit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/census.h"
#include "core/data/draft.h"
#include "core/data/missing.h"
#include "core/data/script.h"

enum { FEW_ROWS = 5 }; // of a class
static const double MANY_TRUNCATED = 0.1, MANY_UNKNOWN = 0.05, MANY_REPEATED = 0.5;
static const double TOKENS_A_LETTER = 0.7; // from here on, words are being spelled out
static const double FAR_OUTSIDE = 10;      // times the range of the other labels

static double percent(size_t part, size_t whole) {
    return 100 * (double)part / (double)CB_MAX(whole, 1);
}

static cb_status check_overlap(const cb_audited *d, cb_data_part part, cb_findings *findings,
                               cb_error *err) {
    const cb_records *records = &d->records[part];
    cb_keys keys = {0};
    CB_TRY(cb_keys_of(&keys, records, err));
    const cb_overlap overlap = cb_keys_overlap(&keys, d->train_keys);
    free(keys.items);
    if (overlap.count > 0)
        cb_finding_fix(cb_findings_add(findings, "eval-overlap",
                                       "%zu of the %zu %s rows (%.1f%%) also stand%s in train, the "
                                       "first at %.300s:%zu. Such rows flatter the score.",
                                       overlap.count, records->count, CB_PART_NAMES[part],
                                       percent(overlap.count, records->count),
                                       overlap.count == 1 ? "s" : "", records->path,
                                       records->items[overlap.first_row].line),
                       "Remove them from one side, or give --data one file, whose split keeps "
                       "equal texts together.");
    return CB_OK;
}

static bool have_same_classes(const cb_audited *d, size_t row, size_t other) {
    const cb_record *records = d->records[CB_TRAIN_PART].items;
    if (cb_has_windows(d->labels->task))
        return cb_text_equal(records[row].label, records[other].label);
    const cb_example *a = &d->train->examples[row], *b = &d->train->examples[other];
    return a->marks ? a->mark_count == b->mark_count &&
                          memcmp(a->marks, b->marks, a->mark_count * sizeof *a->marks) == 0
                    : a->target == b->target;
}

static void check_equal_texts(const cb_audited *d, cb_findings *findings) {
    const cb_records *train = &d->records[CB_TRAIN_PART];
    const cb_keyed_row *keyed = d->train_keys->items;
    size_t distinct = 0, conflicts = 0, example[2] = {SIZE_MAX, 0};
    for (size_t first = 0, end; first < train->count; first = end, distinct++) {
        end = cb_keys_group_end(d->train_keys, first);
        size_t other = first + 1;
        while (other < end && have_same_classes(d, keyed[first].row, keyed[other].row))
            other++;
        conflicts += other < end;
        if (other < end && keyed[first].row < example[0])
            example[0] = keyed[first].row, example[1] = keyed[other].row;
    }
    if ((double)distinct < MANY_REPEATED * (double)train->count)
        cb_finding_fix(cb_findings_add(findings, "duplicate-rows",
                                       "The %zu training rows have only %zu different texts.",
                                       train->count, distinct),
                       "Remove the repeats, or check that --text names the right column.");
    if (conflicts == 0 || d->labels->count == 0)
        return;
    const cb_record *a = &train->items[example[0]], *b = &train->items[example[1]];
    cb_finding_fix(cb_findings_add(findings, "conflicting-labels",
                                   "%zu text%s more than one labelling in train. In %.200s, the "
                                   "same text is '%s' on line %zu and '%s' on line %zu.",
                                   conflicts, conflicts == 1 ? " has" : "s have", train->path,
                                   cb_cell_excerpt(a->label).text, a->line,
                                   cb_cell_excerpt(b->label).text, b->line),
                   "Settle on one, or list a text's labels in one row if it may have several.");
}

static cb_status check_rare_classes(const cb_audited *d, cb_findings *findings, cb_error *err) {
    enum { SHOWN = 5 };
    size_t *rows;
    CB_TRY(CB_NEW(rows, (size_t)d->labels->count, err));
    cb_dataset_count_classes(d->train, rows);
    char list[512] = "";
    int rare = 0;
    for (int id = 0; id < d->labels->count; id++)
        if (rows[id] < FEW_ROWS && rare++ < SHOWN)
            cb_string_append(list, sizeof list, "%s'%s' (%zu)", rare > 1 ? ", " : "",
                             cb_cell_excerpt(cb_text_of(d->labels->names[id])).text, rows[id]);
    free(rows);
    if (rare > 0)
        cb_finding_fix(
            cb_findings_add(
                findings, "rare-classes",
                "%d class%s fewer than %d training rows, too few to learn or to score: %s%s.", rare,
                rare == 1 ? " has" : "es have", FEW_ROWS, list, rare > SHOWN ? ", ..." : ""),
            "Correct any that are misspelt, add rows, or merge such classes with others. "
            "--class-weights balanced gives them more "
            "say.");
    return CB_OK;
}

// Among quantities -1 may be a value, so its rows are kept.
static void check_marked_values(const cb_audited *d, cb_findings *findings) {
    const cb_records *train = &d->records[CB_TRAIN_PART];
    size_t marked = 0, first_line = 0;
    for (const cb_record *r = train->items; r < train->items + train->count; r++) {
        double value;
        if (cb_missing_may_mark(r->label))
            first_line = marked++ == 0 ? r->line : first_line;
        else if (cb_cell_number(r->label, &value) && value < 0)
            return;
    }
    if (marked > 1)
        cb_finding_fix(cb_findings_add(findings, "placeholder-values",
                                       "The only negative labels, in %zu training rows from "
                                       "%.300s:%zu on, are numbers that often mark a missing one. "
                                       "They are learnt as values.",
                                       marked, train->path, first_line),
                       "If those rows have no label, empty their cells.");
}

// Of the largest label, or with a `sign` of -1 the smallest. Up to 1% of the rows may share it.
static void check_outlier(const cb_audited *d, double sign, cb_findings *findings) {
    const cb_record *outlier = NULL;
    const char *path = NULL;
    double most = -INFINITY, next = -INFINITY, least = INFINITY, value;
    size_t rows = 0, copies = 0;
    for (const cb_records *part = d->records; part < d->records + CB_PARTS; part++) {
        for (size_t row = 0; row < part->count; row++) {
            if (!cb_cell_number(part->items[row].label, &value))
                continue;
            value *= sign;
            if (value > most)
                next = most, most = value, copies = 0, outlier = &part->items[row],
                path = part->path;
            else if (value < most)
                next = CB_MAX(next, value);
            least = CB_MIN(least, value);
            rows++, copies += value == most;
        }
    }
    if (!outlier || rows < 10 || copies > 1 + rows / 100 || next <= least ||
        most - next <= FAR_OUTSIDE * (next - least))
        return;
    cb_finding_fix(
        cb_findings_add(findings, "outlying-label",
                        "The label '%s' at %.300s:%zu is far outside the others, which "
                        "lie from %g to %g. It would outweigh them in training or in a score.",
                        cb_cell_excerpt(outlier->label).text, path, outlier->line,
                        CB_MIN(sign * least, sign * next), CB_MAX(sign * least, sign * next)),
        "Correct it, or remove the row if it is a total.");
}

// Of the part that has the largest share cut.
static void check_truncation(const cb_audited *d, cb_findings *findings) {
    cb_data_part worst = CB_TRAIN_PART;
    double share = 0;
    for (cb_data_part part = 0; part < CB_PARTS; part++)
        if (percent(d->data[part].truncated, d->records[part].count) > share)
            share = percent(d->data[part].truncated, d->records[part].count), worst = part;
    if (share <= 100 * MANY_TRUNCATED)
        return;
    cb_finding *finding = cb_findings_add(
        findings, "truncation",
        "%.1f%% of the %s rows are longer than %d tokens, and the model does not see their %s.",
        share, worst == CB_TRAIN_PART ? "training" : CB_PART_NAMES[worst], d->max_length,
        d->tokenizer->truncates_left ? "beginnings" : "ends");
    if (d->max_length < d->longest)
        cb_finding_fix(finding, "Give a larger --max-length, up to the model's limit of %d.",
                       d->longest);
    else
        cb_finding_fix(finding, "That is the model's limit. If what matters lies beyond it, "
                                "shorten the texts, or divide them into rows.");
}

static void check_vocabulary(const cb_audited *d, cb_findings *findings) {
    const cb_records *train = &d->records[CB_TRAIN_PART];
    const size_t tokens =
        d->train->tokens - d->train->count * cb_framing(d->tokenizer, train->is_pair);
    const cb_script script = cb_script_of(train);
    const bool is_unknown = (double)d->train->unknown_tokens > MANY_UNKNOWN * (double)tokens;
    const bool is_spelled_out = script.has_words && d->train->count == train->count &&
                                (double)tokens > TOKENS_A_LETTER * script.letters;
    cb_finding *finding = NULL;
    if (is_unknown)
        finding = cb_findings_add(
            findings, "unknown-tokens",
            "%.1f%% of the tokens are unknown to this model. The text is mostly in %s script.",
            percent(d->train->unknown_tokens, tokens), script.name);
    else if (is_spelled_out)
        finding = cb_findings_add(findings, "unknown-tokens",
                                  "This model knows few of the text's words, and spells them out "
                                  "letter by letter. The text is mostly in %s script.",
                                  script.name);
    if (finding)
        cb_finding_fix(finding, "Use a model that knows it, such as --model %s.", script.model);
}

cb_status cb_audit(const cb_audited *data, cb_findings *findings, cb_error *err) {
    for (int part = CB_DEV_PART; part < CB_PARTS; part++)
        CB_TRY(check_overlap(data, part, findings, err));
    check_equal_texts(data, findings);
    CB_TRY(cb_census_report_merges(data->labels, data->records, CB_PARTS, findings, err));
    cb_census_report_similar(data->labels, findings);
    if (data->labels->task == CB_TASK_REGRESS) {
        check_marked_values(data, findings);
        check_outlier(data, 1, findings);
        check_outlier(data, -1, findings);
    }
    if (data->labels->count > 0)
        CB_TRY(check_rare_classes(data, findings, err));
    check_truncation(data, findings);
    if (data->has_vocabulary)
        check_vocabulary(data, findings);
    return CB_OK;
}
