// Rows of a question, a context and the answers that stand in it.
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/data/annotations.h"
#include "core/data/schema/cell.h"
#include "core/io/json.h"

static cb_status find_texts(const cb_table *table, const cb_layout *layout, cb_columns *text,
                            cb_error *err) {
    CB_TRY(cb_annotations_find(table, "--text", layout->text, layout->remembered_text,
                               "question,query", text, err));
    if (layout->text || text->count != 1)
        return CB_OK;
    const cb_columns context =
        cb_annotations_usual(table, "context,passage,paragraph,document,text");
    text->at[1] = context.at[0], text->count += context.count;
    return CB_OK;
}

cb_status cb_questions_choose(cb_records *records, const cb_layout *layout, cb_labelling labelling,
                              cb_error *err) {
    const cb_table *table = &records->table;
    const bool must_be = layout->label_type == CB_LABEL_SPAN;
    cb_selection found = {0};
    const cb_columns starts =
        cb_annotations_usual(table, "answers.answer_start,answer_start,answer.answer_start");
    const cb_columns lists =
        cb_annotations_usual(table, "answers.text,answers,answer.text,answer_text,answer");
    const cb_text sample = cb_annotations_sample(table, &lists);
    if (!must_be && starts.count == 0 &&
        !memmem(sample.bytes, sample.size, "answer_start", strlen("answer_start")))
        return CB_OK;
    CB_TRY(find_texts(table, layout, &found.text, err));
    if (labelling == CB_LABELLED)
        CB_TRY(cb_annotations_find(table, "--label", layout->label, layout->remembered_label, "",
                                   &found.label, err));
    if (labelling == CB_LABELLED && found.label.count == 0)
        found.label = lists;
    if (!must_be && !cb_columns_hold(&lists, found.label.at[0]))
        return CB_OK;
    if (found.text.count == 2 && found.label.count == (labelling == CB_LABELLED)) {
        records->columns = found, records->label_type = CB_LABEL_SPAN;
        records->columns.starts = starts;
    } else if (must_be) {
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: answering needs %s, or a SQuAD file. %s. Give --text QUESTION,CONTEXT%s.",
            table->path,
            labelling == CB_LABELLED ? "questions, contexts and answers" : "questions and contexts",
            cb_columns_describe(table).text, labelling == CB_LABELLED ? " and --label ANSWER" : "");
    }
    return CB_OK;
}

// Where the answer first stands from byte `from` on; or SIZE_MAX.
static size_t find_from(cb_text context, cb_text answer, size_t from) {
    const char *at = memmem(context.bytes + from, context.size - from, answer.bytes, answer.size);
    return at ? (size_t)(at - context.bytes) : SIZE_MAX;
}

// Where the answer stands nearest to that character, in bytes; or SIZE_MAX.
static size_t locate(cb_text context, cb_text answer, double character, bool *is_exact) {
    size_t wanted = 0, before = SIZE_MAX;
    for (size_t passed = 0; (double)passed < character && wanted < context.size; passed++)
        for (wanted++; wanted < context.size && cb_is_continuation_byte(context.bytes[wanted]);)
            wanted++;
    const size_t after = find_from(context, answer, wanted);
    *is_exact = after == wanted && character >= 0;
    for (size_t at = 0; !*is_exact && (at = find_from(context, answer, at)) < wanted;
         at += answer.size)
        before = at;
    if (before == SIZE_MAX || after == SIZE_MAX)
        return CB_MIN(before, after);
    return cb_count_characters((cb_text){context.bytes + before, wanted - before}) <=
                   cb_count_characters((cb_text){context.bytes + wanted, after - wanted})
               ? before
               : after;
}

// The first answer is the one to learn, so only it has to be found.
static cb_status add_answer(cb_records *records, cb_record *record, const json_t *text,
                            const json_t *start, cb_error *err) {
    cb_json_excerpt number;
    const char *string = cb_annotations_item(text, &number);
    if (!string)
        return CB_FAIL(err, CB_BAD_INPUT, "%s:%zu: an answer is %s. Make it a string.",
                       records->path, record->line, cb_json_format(text).text);
    const cb_text whole = cb_text_of(string), answer = cb_text_trim(whole);
    if (answer.size == 0)
        return CB_OK;
    if (record->label.list.count == 0) {
        double character = json_number_value(start);
        const bool is_given = json_is_number(start) ||
                              (json_is_string(start) &&
                               cb_cell_number(cb_text_of(json_string_value(start)), &character));
        bool is_exact;
        const size_t at = locate(record->second, answer,
                                 character + (double)(answer.bytes - whole.bytes), &is_exact);
        if (at >= UINT32_MAX - answer.size)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s:%zu: the answer '%s' to '%s' is not in its context. Copy it from "
                           "there letter for letter, or leave it empty if the context has none.",
                           records->path, record->line, cb_cell_excerpt(answer).text,
                           cb_cell_excerpt(record->first).text);
        if (is_given && !is_exact && !records->has_moved_answers)
            cb_log(CB_WARNING,
                   "%s:%zu: the answer '%s' is not at character %.0f, counting from 0. Here and "
                   "below, the nearest place where it stands is taken.",
                   records->path, record->line, cb_cell_excerpt(answer).text, character);
        records->has_moved_answers |= is_given && !is_exact;
        record->label.span = (cb_range){(uint32_t)at, (uint32_t)(at + answer.size)};
    }
    // A dataset's fingerprint covers the text of the answers, each with a NUL after it.
    cb_label *label = &record->label;
    CB_TRY(cb_store_add_item(&records->labels, &label->text, &label->list, answer, err));
    return cb_store_append(&records->labels, &label->text, (cb_text){"", 1}, err);
}

// From a Python dictionary, as pandas writes Hugging Face's: {'text': ['a'], 'answer_start': [0]}.
static json_t *list_under(cb_text cell, const char *key) {
    const char *end = cell.bytes + cell.size,
               *at = cb_text_starts_with(cell, cb_text_of("{"))
                         ? memmem(cell.bytes, cell.size, key, strlen(key))
                         : NULL;
    at = at ? memchr(at, '[', (size_t)(end - at)) : NULL;
    return at ? cb_annotations_python_list((cb_text){at, (size_t)(end - at)}) : NULL;
}

static cb_text cell_of(const cb_records *records, size_t row, const cb_columns *column) {
    return column->count ? cb_table_cell(&records->table, row, column->at[0]) : cb_text_of("");
}

// A cell that holds no list is one item.
static json_t *list_at(const cb_records *records, size_t row, const cb_columns *column) {
    json_t *list = column->count ? cb_annotations_list_at(records, row, column->at[0]) : NULL;
    return list ? list : json_pack("[o]", cb_json_text(cell_of(records, row, column)));
}

cb_status cb_questions_take(cb_records *records, cb_record *record, cb_error *err) {
    const cb_text cell = cell_of(records, record->row, &records->columns.label);
    record->second = cb_table_cell(&records->table, record->row, records->columns.text.at[1]);
    // An answer may itself stand in brackets.
    const bool is_quotation =
        records->annotated.count == 0 && cell.size > 2 &&
        memmem(record->second.bytes, record->second.size, cell.bytes, cell.size);
    json_t *answers =
        is_quotation ? json_pack("[o]", cb_json_text(cell)) : list_under(cell, "'text':");
    json_t *starts = list_under(cell, "'answer_start':");
    answers = answers ? answers : list_at(records, record->row, &records->columns.label);
    starts = starts ? starts : list_at(records, record->row, &records->columns.starts);
    cb_status status = cb_json_memory(err);
    for (size_t i = 0; i < json_array_size(answers) && status == CB_OK; i++) {
        const json_t *answer = json_array_get(answers, i);
        status = json_is_object(answer)
                     ? add_answer(records, record, json_object_get(answer, "text"),
                                  json_object_get(answer, "answer_start"), err)
                     : add_answer(records, record, answer, json_array_get(starts, i), err);
    }
    json_decref(answers);
    json_decref(starts);
    return status;
}

bool cb_questions_have_lists(const cb_records *records) {
    const cb_text sample = cb_annotations_sample(&records->table, &records->columns.label);
    return sample.size > 0 && strchr("[{", *sample.bytes);
}

cb_status cb_questions_check(const cb_records *records, cb_error *err) {
    size_t unanswered = 0, first_line = 0;
    for (const cb_record *r = records->items; r < records->items + records->count; r++)
        if (r->label.list.count == 0 && unanswered++ == 0)
            first_line = r->line;
    if (unanswered == records->count)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: no question has an answer in column '%s'. Fill it in, or name another "
                       "column with --label.",
                       records->path, records->label);
    if (unanswered > 0)
        cb_log(CB_NOTE,
               "%s: reading %zu question%s as having no answer in the context, from line %zu on.",
               records->path, unanswered, cb_plural((double)unanswered), first_line);
    return CB_OK;
}
