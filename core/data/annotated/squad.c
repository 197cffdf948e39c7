#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/annotated/file.h"

// A context is tokenized for each of its questions, so a small file can stand for a huge one.
enum { FREE_CONTEXT_BYTES = 32 << 20, MOST_GROWTH = 100 };

// The text after the next such key; NULL bytes if there is none. In a string its quotes are
// escaped.
static cb_text after_key(cb_text text, const char *key) {
    for (const char *at; (at = memmem(text.bytes, text.size, key, strlen(key)));) {
        text = (cb_text){at + strlen(key), text.size - (size_t)(at - text.bytes) - strlen(key)};
        if (cb_text_starts_with(cb_text_trim(text), cb_text_of(":")))
            return text;
    }
    return (cb_text){0};
}

bool cb_squad_recognise(cb_text text) {
    const cb_text start = cb_text_trim((cb_text){text.bytes, CB_MIN(text.size, 1 << 20)});
    return start.size > 0 && strchr("{[", *start.bytes) &&
           after_key(start, "\"paragraphs\"").bytes && after_key(text, "\"qas\"").bytes;
}

static json_t *describe_answers(const json_t *answers) {
    json_t *texts = json_array(), *starts = json_array();
    for (size_t i = 0; i < json_array_size(answers); i++) {
        json_t *text = json_object_get(json_array_get(answers, i), "text");
        json_t *start = json_object_get(json_array_get(answers, i), "answer_start");
        json_array_append(texts, text ? text : json_null());
        json_array_append(starts, start ? start : json_null());
    }
    return json_pack("{s:o, s:o}", "text", texts, "answer_start", starts);
}

typedef struct {
    const char *path;
    size_t article, paragraph; // from 1
    cb_annotated *file;
    size_t line;
    size_t budget; // for contexts and titles, in bytes
    cb_text rest;  // of the file, after the last question
} reader;

static cb_status refuse(const reader *r, const char *lack, cb_error *err) {
    return CB_FAIL(
        err, CB_BAD_INPUT,
        "%s: article %zu, paragraph %zu lacks %s, which SQuAD's format has. Repair the file.",
        r->path, r->article, r->paragraph, lack);
}

static void add_column(cb_annotated *file, const char *name) {
    for (size_t column = 0; column < file->columns; column++)
        if (strcmp(file->names[column], name) == 0)
            return;
    snprintf(file->names[file->columns++], sizeof *file->names, "%s", name);
}

// Takes over the row. Its line is that of its question.
static cb_status add_row(reader *r, json_t *row, cb_error *err) {
    cb_annotated *file = r->file;
    json_array_append_new(file->questions, row);
    CB_TRY(cb_json_memory(err));
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value) {
        if (strcmp(key, "answers") == 0)
            add_column(file, "answers.text"), add_column(file, "answers.answer_start");
        else
            add_column(file, key);
    }
    const cb_text next = after_key(r->rest, "\"question\"");
    for (; next.bytes && r->rest.bytes < next.bytes; r->rest.bytes++, r->rest.size--)
        r->line += *r->rest.bytes == '\n';
    CB_TRY(CB_RESERVE(file->rows, file->capacity, file->count + 1, err));
    file->rows[file->count++] = (cb_annotated_row){.line = r->line};
    return CB_OK;
}

static cb_status add_paragraph(reader *r, json_t *title, const json_t *paragraph, cb_error *err) {
    json_t *context = json_object_get(paragraph, "context");
    const json_t *questions = json_object_get(paragraph, "qas");
    if (!json_is_string(context) || !json_is_array(questions))
        return refuse(r, "a \"context\" or a list \"qas\"", err);
    const size_t size = json_string_length(context) + json_string_length(title);
    if (size > r->budget / CB_MAX(json_array_size(questions), 1))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: article %zu, paragraph %zu has %zu questions about %zu bytes of "
                       "context. Counted once for each question, the contexts may fill %d MiB, or "
                       "%d times the file's size. Divide it into shorter paragraphs.",
                       r->path, r->article, r->paragraph, json_array_size(questions), size,
                       FREE_CONTEXT_BYTES >> 20, MOST_GROWTH);
    r->budget -= size * json_array_size(questions);
    for (size_t i = 0; i < json_array_size(questions); i++) {
        const json_t *entry = json_array_get(questions, i),
                     *answers = json_object_get(entry, "answers");
        json_t *question = json_object_get(entry, "question");
        const bool is_impossible = json_is_true(json_object_get(entry, "is_impossible"));
        if (!json_is_string(question) || (answers && !json_is_array(answers)))
            return refuse(r, "a \"question\" or a list \"answers\"", err);
        json_t *row = json_pack(
            "{s:O*, s:O*, s:O, s:O, s:o*}", "id", json_object_get(entry, "id"), "title",
            json_is_string(title) ? title : NULL, "question", question, "context", context,
            "answers",
            answers || is_impossible ? describe_answers(is_impossible ? NULL : answers) : NULL);
        CB_TRY(add_row(r, row, err));
    }
    return CB_OK;
}

static cb_status add_articles(reader *r, const json_t *articles, cb_error *err) {
    for (r->article = 1; r->article <= json_array_size(articles); r->article++) {
        const json_t *article = json_array_get(articles, r->article - 1);
        const json_t *paragraphs = json_object_get(article, "paragraphs");
        r->paragraph = 1;
        if (!json_is_array(paragraphs))
            return refuse(r, "a list \"paragraphs\" around it", err);
        for (; r->paragraph <= json_array_size(paragraphs); r->paragraph++)
            CB_TRY(add_paragraph(r, json_object_get(article, "title"),
                                 json_array_get(paragraphs, r->paragraph - 1), err));
    }
    if (r->file->count == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: there are no questions under \"data\". Add some.",
                       r->path);
    return CB_OK;
}

cb_status cb_squad_read(cb_annotated *file, cb_text text, const char *path, cb_error *err) {
    enum { TREE_BYTES = 4 }; // for each of the text's; Jansson's own memory is not counted
    char *probe;
    CB_TRY(CB_NEW(probe, TREE_BYTES * text.size, err));
    free(probe);
    json_t *root =
        *cb_text_trim(text).bytes == '[' ? json_loadb(text.bytes, text.size, 0, NULL) : NULL;
    if (!root)
        CB_TRY(cb_json_parse(text, path, &root, err));
    file->questions = json_array();
    reader r = {.path = path,
                .file = file,
                .line = 1,
                .budget = CB_MAX((size_t)FREE_CONTEXT_BYTES, MOST_GROWTH * text.size),
                .rest = text};
    const cb_status status =
        add_articles(&r, json_is_array(root) ? root : json_object_get(root, "data"), err);
    json_decref(root);
    return status;
}
