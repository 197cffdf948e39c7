#include "core/data/schema/labels/missing.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/data/schema/labels/spellings.h"
#include "core/data/schema/names.h"

typedef enum {
    NO_MARK,
    SURE_MARK,
    WORD_MARK,   // a class among words
    CODE_MARK,   // a class among regions and other codes of two letters
    SIGN_MARK,   // a class among other signs
    NUMBER_MARK, // a class among negative numbers
    MINUS_ONE,   // and on the scale -1, 0, 1
    MARK_KINDS
} mark_kind;

static const struct {
    cb_text text;
    mark_kind kind;
} MARKS[] = {
    {CB_LITERAL("n/a"), SURE_MARK},       {CB_LITERAL("#n/a"), SURE_MARK},
    {CB_LITERAL("n.a."), SURE_MARK},      {CB_LITERAL("<na>"), SURE_MARK},
    {CB_LITERAL("nan"), SURE_MARK},       {CB_LITERAL("null"), SURE_MARK},
    {CB_LITERAL("(null)"), SURE_MARK},    {CB_LITERAL("\\n"), SURE_MARK},
    {CB_LITERAL("unlabeled"), SURE_MARK}, {CB_LITERAL("unlabelled"), SURE_MARK},
    {CB_LITERAL("no label"), SURE_MARK},  {CB_LITERAL("no_label"), SURE_MARK},
    {CB_LITERAL("none"), WORD_MARK},      {CB_LITERAL("nil"), WORD_MARK},
    {CB_LITERAL("unknown"), WORD_MARK},   {CB_LITERAL("missing"), WORD_MARK},
    {CB_LITERAL("undefined"), WORD_MARK}, {CB_LITERAL("tbd"), WORD_MARK},
    {CB_LITERAL("na"), CODE_MARK},        {CB_LITERAL("\xe2\x80\x93"), SIGN_MARK},
    {CB_LITERAL("-9"), NUMBER_MARK},      {CB_LITERAL("\xe2\x80\x94"), SIGN_MARK},
    {CB_LITERAL("-99"), NUMBER_MARK},     {CB_LITERAL("-100"), NUMBER_MARK},
    {CB_LITERAL("-999"), NUMBER_MARK},    {CB_LITERAL("-9999"), NUMBER_MARK},
    {CB_LITERAL("-1"), MINUS_ONE},
};

enum { LONGEST_MARK = 16 };

static bool is_made_of(cb_text label, const char *signs) {
    for (size_t i = 0; i < label.size; i++)
        if (!label.bytes[i] || !strchr(signs, label.bytes[i]))
            return false;
    return label.size > 0;
}

static mark_kind kind_of(cb_text label) {
    if (label.size == 0 || label.size > LONGEST_MARK)
        return NO_MARK;
    if (is_made_of(label, "-?._"))
        return SIGN_MARK;
    label = label.bytes[0] == '-' ? cb_spelling_without_zero_fraction(label) : label;
    for (size_t i = 0; i < CB_COUNT(MARKS); i++)
        if (MARKS[i].text.size == label.size &&
            strncasecmp(MARKS[i].text.bytes, label.bytes, label.size) == 0)
            return MARKS[i].kind;
    return NO_MARK;
}

bool cb_missing_may_mark(cb_text label) {
    return kind_of(label) != NO_MARK;
}

// What the labels that are no marks are like.
typedef struct {
    cb_text first;
    size_t count, numbers;
    bool are_several, has_codes, has_signs;
    double least, most; // of the numbers and 0
} others;

static void add_other(others *o, cb_text label) {
    double value;
    if (kind_of(label) != NO_MARK)
        return;
    o->first = o->count++ == 0 ? label : o->first;
    o->are_several |= !cb_text_equal(o->first, label);
    if (cb_cell_number(label, &value)) {
        o->numbers++, o->least = CB_MIN(o->least, value), o->most = CB_MAX(o->most, value);
        return;
    }
    o->has_signs |= is_made_of(label, "+=!,;:*/<>");
    o->has_codes |=
        label.size == 2
            ? isalpha((unsigned char)label.bytes[1]) && !cb_name_is_listed(label, "no,ok")
            : label.size <= 5 && cb_name_is_listed(label, "EMEA,APAC,LATAM");
}

// Which kinds of mark stand for no label.
static void judge(const cb_labels *labels, const cb_records *records, bool skips[MARK_KINDS]) {
    others o = {0};
    for (int id = 0; id < labels->count; id++)
        add_other(&o, cb_text_of(labels->names[id]));
    for (size_t row = 0; row < records->count && labels->count == 0; row++)
        add_other(&o, records->items[row].label);
    const bool regresses = labels->task == CB_TASK_REGRESS;
    const bool is_settled = labels->count > 0 || regresses;
    const bool is_among_numbers = 2 * o.numbers > o.count;
    const bool has_classes = labels->task != CB_TASK_DETECT && !regresses;
    skips[SURE_MARK] = true;
    skips[WORD_MARK] = regresses || (is_among_numbers && (is_settled || o.are_several));
    skips[CODE_MARK] = regresses || (!o.has_codes && (is_settled || o.are_several));
    skips[SIGN_MARK] = regresses || (!o.has_signs && (is_settled || o.are_several));
    skips[NUMBER_MARK] = has_classes && o.least == 0 && (is_settled || o.are_several);
    skips[MINUS_ONE] = skips[NUMBER_MARK] && (is_settled || !is_among_numbers || o.most > 1);
}

void cb_missing_skip(const cb_labels *labels, cb_records *records) {
    size_t kept = 0;
    while (kept < records->count && kind_of(records->items[kept].label) == NO_MARK)
        kept++;
    if (kept == records->count || cb_has_windows(records->task))
        return;
    bool skips[MARK_KINDS] = {0};
    judge(labels, records, skips);
    char marks[128] = "";
    size_t first_line = 0;
    for (size_t row = kept; row < records->count; row++) {
        const cb_record record = records->items[row];
        if (!skips[kind_of(record.label)] || cb_labels_find(labels, record.label) >= 0) {
            records->items[kept++] = record;
            continue;
        }
        char mark[LONGEST_MARK + sizeof "''"] = "";
        cb_string_append(mark, sizeof mark, "'%.*s'", (int)record.label.size, record.label.bytes);
        if (!strstr(marks, mark))
            cb_string_append(marks, sizeof marks, "%s%s", first_line ? " or " : "", mark);
        first_line = first_line ? first_line : record.line;
    }
    const size_t skipped = records->count - kept;
    records->count = kept, records->skipped += skipped;
    if (skipped > 0)
        cb_log(CB_WARNING, "%s: skipping %zu row%s with %s for no label, from line %zu on.%s",
               records->path, skipped, cb_plural((double)skipped), marks, first_line,
               labels->count > 0 || labels->task == CB_TASK_REGRESS
                   ? ""
                   : " If that is a class, pass --exact-labels.");
}
