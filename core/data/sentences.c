// Rows of words, each with a tag. A cell has them as a list, or with spaces between them.
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/data/annotations.h"
#include "core/data/schema/cell.h"
#include "core/data/schema/names.h"
#include "core/data/tags.h"
#include "core/io/json.h"

// Of the column's first list; -1 if it holds none.
static int64_t list_size(const cb_table *table, const cb_columns *columns) {
    json_t *list = cb_annotations_list(cb_annotations_sample(table, columns));
    const int64_t size = list ? (int64_t)json_array_size(list) : -1;
    json_decref(list);
    return size;
}

// A text's own labels may well stand beside its tokens.
static bool has_tags(const cb_table *table, const cb_selection *found) {
    const cb_columns text = cb_annotations_usual(table, "text");
    const int64_t tags = list_size(table, &found->label);
    return tags >= 0 && (text.count == 0 || tags == list_size(table, &found->text));
}

static size_t count_words(cb_text text) {
    size_t count = 0;
    cb_items words = {.rest = text, .separator = ' '};
    for (cb_text word; cb_items_next(&words, &word);)
        count++;
    return count;
}

// Whether plain texts have a tag for each word: tags such as B-PER, or as many of any kind as each
// text has words, where the texts differ in length.
static bool has_tagged_prose(const cb_table *table, const cb_selection *found) {
    enum { SAMPLED_ROWS = 100, SEVERAL_LENGTHS = 3 };
    if (found->text.count != 1 || found->label.count != 1)
        return false;
    bool have_scheme = true, fit = true, has_entity = false;
    uint64_t lengths = 0; // a bit for each, modulo 64
    for (size_t row = 0; row < CB_MIN(table->rows, SAMPLED_ROWS); row++) {
        size_t count = 0, outside = 0;
        cb_items tags =
            cb_items_of(cb_cell_trim(cb_table_cell(table, row, found->label.at[0])), ' ');
        for (cb_text tag; cb_items_next(&tags, &tag); count++)
            have_scheme &= cb_tag_of(tag).has_scheme, outside += cb_tag_of(tag).prefix == 'O';
        fit &= count == 0 || count == count_words(cb_table_cell(table, row, found->text.at[0]));
        has_entity |= outside > 0 && outside < count;
        lengths |= (uint64_t)(count > 1) << count % 64;
    }
    return (have_scheme && has_entity) || (fit && __builtin_popcountll(lengths) >= SEVERAL_LENGTHS);
}

cb_status cb_sentences_choose(cb_records *records, const cb_layout *layout, cb_labelling labelling,
                              cb_error *err) {
    const cb_table *table = &records->table;
    const bool must_be = layout->task == CB_TASK_TAG && labelling == CB_LABELLED;
    cb_selection found = {0};
    CB_TRY(cb_annotations_find(table, "--text", layout->text, layout->remembered_text,
                               labelling == CB_LABELLED ? CB_WORD_LIST_NAMES ",sentence,text"
                                                        : CB_WORD_LIST_NAMES,
                               &found.text, err));
    const bool has_lists = list_size(table, &found.text) >= 0;
    if (!has_lists && (labelling == CB_UNLABELLED || layout->glue))
        return cb_json_memory(err);
    if (labelling == CB_LABELLED)
        CB_TRY(cb_annotations_find(table, "--label", layout->label, layout->remembered_label,
                                   "ner_tags,tags,labels,ner,upos,pos_tags,label", &found.label,
                                   err));
    if (must_be && (found.text.count != 1 || found.label.count != 1))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: tagging needs one column of words and one of tags, or a CoNLL file. %s. Name "
            "them with --text and --label.",
            table->path, cb_columns_describe(table).text);
    if (must_be || labelling == CB_UNLABELLED ||
        (has_lists ? has_tags : has_tagged_prose)(table, &found))
        records->columns = found, records->task = CB_TASK_TAG;
    return cb_json_memory(err);
}

static cb_status put_item(cb_buffer *out, cb_text item, size_t *count, cb_error *err) {
    CB_TRY(cb_buffer_append(out, "\n", (*count)++ > 0, err));
    CB_TRY(cb_buffer_append(out, item.bytes, item.size, err));
    for (size_t i = out->size - item.size; i < out->size; i++)
        out->bytes[i] = out->bytes[i] == '\n' ? ' ' : out->bytes[i];
    return CB_OK;
}

static cb_status put_listed(const cb_records *records, const cb_record *record, const json_t *list,
                            bool are_tags, cb_buffer *out, size_t *count, cb_error *err) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *value = json_array_get(list, i);
        cb_json_excerpt number;
        const char *item = cb_annotations_item(value, &number);
        if (!item || (are_tags && cb_cell_is_blank(cb_text_of(item))))
            return CB_FAIL(err, CB_BAD_INPUT, "%s:%zu: %s %zu is %s. %s", records->path,
                           record->line, are_tags ? "tag" : "word", i + 1,
                           cb_json_format(value).text,
                           are_tags ? "Give each word a tag, and O to those outside any entity."
                                    : "Make it a string.");
        CB_TRY(put_item(out, cb_text_of(item), count, err));
    }
    return CB_OK;
}

static cb_status put_cell(cb_records *records, cb_record *record, bool are_tags, size_t *count,
                          cb_error *err) {
    const cb_columns *column = are_tags ? &records->columns.label : &records->columns.text;
    const cb_text cell = cb_table_cell(&records->table, record->row, column->at[0]);
    cb_buffer *out = are_tags ? &records->listed : &records->joined;
    const size_t start = out->size;
    if (are_tags && cell.size > 2 && cell.bytes[0] == '[' && strchr("[{(", cell.bytes[1]))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: the tags are lists within a list, as for spans of text. Give each "
                       "row its \"tokens\", and their \"tags\" with one for each.",
                       records->path, record->line);
    json_t *list = cb_annotations_list(cell);
    cb_status status = put_listed(records, record, list, are_tags, out, count, err);
    for (size_t at = 0, end = 0; !list && status == CB_OK && at < cell.size; at = ++end) {
        while (end < cell.size && !strchr(" \t\r\n", cell.bytes[end]))
            end++;
        if (end > at)
            status = put_item(out, (cb_text){cell.bytes + at, end - at}, count, err);
    }
    json_decref(list);
    *(are_tags ? &record->label : &record->first) = (cb_text){NULL, out->size - start};
    return status == CB_OK ? cb_json_memory(err) : status;
}

cb_status cb_sentences_take(cb_records *records, cb_record *record, cb_error *err) {
    size_t words = 0, tags = 0;
    CB_TRY(put_cell(records, record, false, &words, err));
    if (records->columns.label.count == 0)
        return CB_OK;
    CB_TRY(put_cell(records, record, true, &tags, err));
    if (tags == 0)
        records->joined.size -= record->first.size; // the row is skipped
    else if (tags != words)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: this row has %zu word%s but %zu tag%s. Give each word one tag, or "
                       "name another --task.",
                       records->path, record->line, words, cb_plural((double)words), tags,
                       cb_plural((double)tags));
    return CB_OK;
}

cb_status cb_sentences_check(const cb_records *records, cb_error *err) {
    enum { FEW_ROWS = 10 };
    for (size_t i = 0; i < records->count; i++)
        if (cb_cell_holds(records->items[i].first, '\n'))
            return CB_OK;
    if (records->count < FEW_ROWS)
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: every row has one word, so there are no sentences. Write it as CoNLL: a "
                   "word, a tab and its tag on each line, and a blank line between sentences.",
                   records->path);
}
