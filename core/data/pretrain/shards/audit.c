#include "core/data/pretrain/shards/audit.h"

#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/data/pretrain/distinct.h"

// Real text repeats its headings and boilerplate, so repeats are weighed by their tokens.
static const double NOTABLE_SHARE = 0.01;
enum { LEAST_QUICK_SHARDS = 4, QUICK_TOKENS = 50 << 20 };

// Faults of one kind.
typedef struct {
    size_t count;
    cb_error first;
} fault_list;

enum { DAMAGED, BAD_IDS, BAD_MASKS, SORTED, FAULT_KINDS };

// How one of a row's properties moves from each row to the next.
typedef struct {
    uint64_t last;
    size_t rises, falls;
} trend;

enum { BY_LENGTH, BY_TEXT, BY_LABEL, ORDERS };

typedef struct {
    const char *path;
    size_t rows, marks, unmasked, false_pairs;
    int32_t usual_mask;          // the id at most masked positions, if one is, by majority vote
    size_t lead;                 // its votes less the others'
    uint64_t row_sum, row_chain; // of their hashes: in any order, and in this one
    trend trends[ORDERS];
} shard_statistics;

typedef struct {
    const cb_shard_audit *audit;
    cb_shard_diagnostics *diagnostics;
    int32_t ids[CB_MOST_ROW_TOKENS];
    cb_mark marks[CB_MOST_ROW_TOKENS];
    cb_distinct rows, texts, dev_texts, shared_texts;
    size_t shared_tokens;
    fault_list faults[FAULT_KINDS];
    shard_statistics *statistics; // of each training shard that was read
    shard_statistics whole;       // of them all, in turn
    cb_error *err;
} auditor;

static void add_fault(auditor *a, int kind, const cb_error *fault) {
    if (a->faults[kind].count++ == 0)
        a->faults[kind].first = *fault;
}

static void update_trend(trend *t, uint64_t value, bool is_first) {
    t->rises += !is_first && value > t->last;
    t->falls += !is_first && value < t->last;
    t->last = value;
}

static void add_to_statistics(shard_statistics *f, const cb_example *row, uint64_t hash) {
    uint64_t start = 0; // orders as the first words do
    for (int i = 1; i <= 3; i++)
        start = start << 20 | (i < row->length ? (uint64_t)row->ids[i] : 0);
    update_trend(&f->trends[BY_LENGTH], row->length, f->rows == 0);
    update_trend(&f->trends[BY_TEXT], start, f->rows == 0);
    update_trend(&f->trends[BY_LABEL], row->target == 1, f->rows == 0);
    f->rows++;
    f->row_sum += hash;
    f->row_chain = cb_random(f->row_chain, hash);
    f->false_pairs += row->target == 1;
    f->marks += row->mark_count;
    for (const cb_mark *m = row->marks; m < row->marks + row->mark_count; m++) {
        f->unmasked += row->ids[m->position] == m->id;
        f->usual_mask = f->lead == 0 ? row->ids[m->position] : f->usual_mask;
        f->lead = row->ids[m->position] == f->usual_mask ? f->lead + 1 : f->lead - 1;
    }
}

static cb_status count_row(auditor *a, cb_shard_split split, const cb_example *row, uint64_t hash) {
    cb_shard_diagnostics *d = a->diagnostics;
    for (const cb_mark *m = row->marks; m < row->marks + row->mark_count; m++)
        a->ids[m->position] = m->id;
    const uint64_t text = cb_hash(0, a->ids, row->length * sizeof *a->ids);
    size_t weight;
    if (split == CB_DEV_SHARDS)
        return cb_distinct_add(&a->dev_texts, text, &weight, a->err);
    CB_TRY(cb_distinct_add(&a->rows, hash, &weight, a->err));
    d->distinct_rows += weight;
    d->distinct_tokens += weight * row->length;
    CB_TRY(cb_distinct_add(&a->texts, text, &weight, a->err));
    d->distinct_texts += weight;
    if (!cb_distinct_has(&a->dev_texts, text))
        return CB_OK;
    CB_TRY(cb_distinct_add(&a->shared_texts, text, &weight, a->err));
    d->dev_rows_in_train += weight << a->dev_texts.halvings;
    a->shared_tokens += (weight << a->dev_texts.halvings) * row->length;
    return CB_OK;
}

static cb_status read_rows(auditor *a, cb_shard_split split, cb_shard *shard,
                           shard_statistics *statistics) {
    cb_shard_totals *totals = &a->diagnostics->splits[split];
    CB_TRY(a->audit->is_quick ? shard->format->open(shard, a->err)
                              : cb_shard_open_checked(shard, a->err));
    const int32_t vocabulary = shard->vocabulary ? shard->vocabulary : a->audit->vocabulary;
    for (size_t i = 0; i < shard->rows; i++) {
        cb_example row;
        CB_TRY(shard->format->read(
            shard, i, (cb_example_buffer){a->ids, a->marks, CB_MOST_ROW_TOKENS}, &row, a->err));
        const uint64_t hash = cb_row_hash(&row);
        totals->rows++;
        totals->tokens += row.length;
        totals->longest = CB_MAX(totals->longest, row.length);
        totals->row_sum += hash;
        const cb_row_fault fault = cb_shard_check_row(shard, i, &row, vocabulary, a->err);
        if (fault != CB_VALID_ROW) {
            add_fault(a, fault == CB_BAD_IDS ? BAD_IDS : BAD_MASKS, a->err);
            row.mark_count = 0;
        }
        add_to_statistics(statistics, &row, hash);
        if (split == CB_TRAIN_SHARDS)
            add_to_statistics(&a->whole, &row, hash);
        CB_TRY(count_row(a, split, &row, hash));
    }
    return CB_OK;
}

// What the rows are sorted by, or NULL. Chance hardly ever gives ten rises with no fall.
static const char *find_order(const shard_statistics *f) {
    enum { MANY = 20 };
    for (int order = BY_LENGTH; order <= BY_TEXT; order++) {
        const trend *t = &f->trends[order];
        if (CB_MAX(t->rises, t->falls) >= MANY * CB_MIN(t->rises, t->falls) + MANY / 2)
            return order == BY_LENGTH ? "length" : "text";
    }
    const bool has_both = CB_MIN(f->false_pairs, f->rows - f->false_pairs) >= MANY;
    return has_both && f->trends[BY_LABEL].rises + f->trends[BY_LABEL].falls == 1 ? "label" : NULL;
}

static cb_status read_shard(auditor *a, cb_shard_split split, cb_shard *shard) {
    enum { MANY_MARKS = 40 };
    shard_statistics f = {.path = shard->path};
    cb_error fault;
    if (shard->is_unlisted && cb_shard_refuse_unlisted(shard, &fault) != CB_OK)
        add_fault(a, DAMAGED, &fault);
    const cb_status status = read_rows(a, split, shard, &f);
    cb_shard_close(shard);
    if (status == CB_BAD_INPUT)
        add_fault(a, DAMAGED, a->err);
    if (f.marks >= MANY_MARKS && 2 * f.unmasked > f.marks) {
        cb_error_set(&fault,
                     "%s: %zu of its %zu masked positions show their answer, where a tenth should.",
                     f.path, f.unmasked, f.marks);
        add_fault(a, BAD_MASKS, &fault);
    } else if (f.marks >= MANY_MARKS && 5 * f.lead < f.marks) {
        cb_error_set(&fault,
                     "%s: its masked positions do not mostly hold one mask token, so they are "
                     "probably misplaced.",
                     f.path);
        add_fault(a, BAD_MASKS, &fault);
    }
    if (split == CB_TRAIN_SHARDS && find_order(&f)) {
        cb_error_set(&fault, "%s: its rows are sorted by %s.", f.path, find_order(&f));
        add_fault(a, SORTED, &fault);
    }
    if (split == CB_TRAIN_SHARDS)
        a->statistics[a->diagnostics->splits[split].shards] = f;
    a->diagnostics->splits[split].shards++;
    return status == CB_BAD_INPUT ? CB_OK : status;
}

static cb_status read_split(auditor *a, cb_shard_split split, cb_shard_set *set) {
    const cb_shard_audit *audit = a->audit;
    const bool samples = audit->is_quick && set->is_masked && set->count > LEAST_QUICK_SHARDS;
    for (size_t i = 0; i < set->count; i++) {
        if (samples && i >= LEAST_QUICK_SHARDS &&
            a->diagnostics->splits[split].tokens >= QUICK_TOKENS)
            break;
        if (audit->on_progress)
            CB_TRY(
                audit->on_progress(split == CB_TRAIN_SHARDS ? (double)i / (double)set->count : 0));
        const size_t index = samples ? cb_random_permuted(0, set->count, i) : i;
        CB_TRY(read_shard(a, split, cb_shard_set_at(set, index)));
    }
    return CB_OK;
}

static void report_faults(const auditor *a, cb_findings *findings) {
    static const struct {
        const char *id, *noun, *fix;
    } kinds[FAULT_KINDS] = {
        [DAMAGED] = {"damaged-shard", "shard", "Replace or remove each such shard."},
        [BAD_IDS] =
            {"bad-ids", "row",
             "Give --tokenizer the one that the shards were made with, or prepare them again."},
        [BAD_MASKS] = {"bad-masks", "fault", "Prepare the shards again."},
        [SORTED] = {"sorted-order", "shard",
                    "Shuffle the rows for a trainer that reads them in order. `corebert pretrain` "
                    "shuffles by itself, unless given --no-shuffle."},
    };
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        const fault_list *list = &a->faults[kind];
        if (list->count == 0)
            continue;
        cb_finding *finding =
            cb_findings_add(findings, kinds[kind].id, "%.640s", list->first.message);
        if (list->count > 1)
            cb_string_append(finding->message, sizeof finding->message, " That is the first of %s.",
                             cb_format_amount(list->count, kinds[kind].noun).text);
        cb_finding_fix(finding, "%s", kinds[kind].fix);
        if (kind != SORTED && !a->diagnostics->unusable)
            a->diagnostics->unusable = finding;
    }
}

static void report_repeats(const auditor *a, cb_findings *findings) {
    cb_shard_diagnostics *d = a->diagnostics;
    const cb_shard_totals *train = &d->splits[CB_TRAIN_SHARDS], *dev = &d->splits[CB_DEV_SHARDS];
    d->is_estimate = a->rows.halvings > 0;
    d->distinct_rows = CB_MIN(d->distinct_rows, train->rows);
    d->distinct_texts = CB_MIN(d->distinct_texts, d->distinct_rows);
    const double repeated =
        train->tokens ? 1 - (double)d->distinct_tokens / (double)train->tokens : 0;
    if (repeated >= NOTABLE_SHARE) {
        cb_finding *finding = cb_findings_add(
            findings, "duplicate-rows",
            "Only %s%s of the %s rows%s are distinct: %.0f%% of the tokens are in exact repeats.",
            d->is_estimate ? "about " : "", cb_format_count(d->distinct_rows).text,
            cb_format_count(train->rows).text,
            train->shards < a->audit->train->count ? " that were sampled" : "", 100 * repeated);
        cb_finding_fix(finding, "Check the step that shuffled or split the data, or remove the "
                                "repeats from the corpus.");
        d->gross = repeated >= 0.5 ? finding : NULL;
    }
    if (a->shared_tokens > 0 && (double)a->shared_tokens >= NOTABLE_SHARE * (double)dev->tokens)
        cb_finding_fix(cb_findings_add(findings, "eval-overlap",
                                       "The texts of %s of the %s held-out rows are also among the "
                                       "training rows, which flatters the score.",
                                       cb_format_count(d->dev_rows_in_train).text,
                                       cb_format_count(dev->rows).text),
                       "Set the held-out documents aside before cutting or masking any.");
}

static int compare_rows(const void *a, const void *b) {
    const shard_statistics *x = a, *y = b;
    return x->row_sum != y->row_sum ? CB_ORDER(x->row_sum, y->row_sum) : strcmp(x->path, y->path);
}

static void report_identical_shards(const auditor *a, cb_findings *findings) {
    const size_t shards = a->diagnostics->splits[CB_TRAIN_SHARDS].shards;
    qsort(a->statistics, shards, sizeof *a->statistics, compare_rows);
    const shard_statistics *first = NULL;
    size_t copies = 0;
    for (const shard_statistics *f = a->statistics + 1; f < a->statistics + shards; f++) {
        if (f->rows > 0 && f->rows == f[-1].rows && f->row_sum == f[-1].row_sum) {
            first = first ? first : f;
            copies++;
        }
    }
    if (!first)
        return;
    cb_finding *finding =
        cb_findings_add(findings, "identical-shards",
                        "%s of the %s shards that were read only repeat another. %.200s has "
                        "the rows of %.200s, in %s order.",
                        cb_format_count(copies).text, cb_format_count(shards).text,
                        cb_path_name(first->path), cb_path_name(first[-1].path),
                        first->row_chain == first[-1].row_chain ? "the same" : "another");
    cb_finding_fix(
        finding,
        "Write the shards again. A shuffle that never advances its offset between shards does "
        "this, as MLPerf's shuffle_samples.py did.");
    // If every shard is there twice, half the share that was sampled is that of copies among them.
    if (!a->diagnostics->gross && 2 * copies * a->audit->train->count >= shards * shards)
        a->diagnostics->gross = finding;
}

static cb_status run(auditor *a, cb_findings *findings) {
    CB_TRY(CB_NEW(a->statistics, a->audit->train->count, a->err));
    CB_TRY(read_split(a, CB_DEV_SHARDS, a->audit->dev));
    CB_TRY(read_split(a, CB_TRAIN_SHARDS, a->audit->train));
    if (a->faults[SORTED].count == 0 && find_order(&a->whole)) {
        cb_error_set(a->err, "From one shard to the next, the rows are sorted by %s.",
                     find_order(&a->whole));
        add_fault(a, SORTED, a->err);
    }
    report_repeats(a, findings);
    report_identical_shards(a, findings);
    report_faults(a, findings);
    return CB_OK;
}

cb_status cb_audit_shards(const cb_shard_audit *audit, cb_shard_diagnostics *diagnostics,
                          cb_findings *findings, cb_error *err) {
    auditor *a;
    CB_TRY(CB_NEW(a, 1, err));
    *diagnostics = (cb_shard_diagnostics){0};
    a->audit = audit, a->diagnostics = diagnostics, a->err = err;
    const cb_status status = run(a, findings);
    free(a->rows.slots);
    free(a->texts.slots);
    free(a->dev_texts.slots);
    free(a->shared_texts.slots);
    free(a->statistics);
    free(a);
    return status;
}
