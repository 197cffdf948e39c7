#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/formats/conversions.h"
#include "core/io/json.h"

// Each question is read with its own copy of its context, so a small file can stand for a huge one.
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
    cb_buffer *rows;
    size_t room;  // for contexts and titles, in bytes
    cb_text rest; // of the file, after the last question
} conversion;

static cb_status refuse(const conversion *c, const char *lack, cb_error *err) {
    return CB_FAIL(
        err, CB_BAD_INPUT,
        "%s: article %zu, paragraph %zu lacks %s, which SQuAD's format has. Repair the file.",
        c->path, c->article, c->paragraph, lack);
}

// On the line where its question stands in the file.
static cb_status put_row(conversion *c, const json_t *row, cb_error *err) {
    const cb_text next = after_key(c->rest, "\"question\"");
    for (; next.bytes && c->rest.bytes < next.bytes; c->rest.bytes++, c->rest.size--)
        if (*c->rest.bytes == '\n')
            CB_TRY(cb_buffer_append(c->rows, "\n", 1, err));
    CB_TRY(cb_json_line(row, c->rows, err));
    c->rows->bytes[c->rows->size - 1] = ' ';
    return CB_OK;
}

static cb_status add_paragraph(conversion *c, json_t *title, const json_t *paragraph,
                               cb_error *err) {
    json_t *context = json_object_get(paragraph, "context");
    const json_t *questions = json_object_get(paragraph, "qas");
    if (!json_is_string(context) || !json_is_array(questions))
        return refuse(c, "a \"context\" or a list \"qas\"", err);
    const size_t size = json_string_length(context) + json_string_length(title);
    if (size > c->room / CB_MAX(json_array_size(questions), 1))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: article %zu, paragraph %zu has %zu questions about %zu bytes of "
                       "context. Counted once for each question, the contexts may fill %d MiB, or "
                       "%d times the file's size. Divide it into shorter paragraphs.",
                       c->path, c->article, c->paragraph, json_array_size(questions), size,
                       FREE_CONTEXT_BYTES >> 20, MOST_GROWTH);
    c->room -= size * json_array_size(questions);
    for (size_t i = 0; i < json_array_size(questions); i++) {
        const json_t *entry = json_array_get(questions, i),
                     *answers = json_object_get(entry, "answers");
        json_t *question = json_object_get(entry, "question");
        const bool is_impossible = json_is_true(json_object_get(entry, "is_impossible"));
        if (!json_is_string(question) || (answers && !json_is_array(answers)))
            return refuse(c, "a \"question\" or a list \"answers\"", err);
        json_t *row = json_pack(
            "{s:O*, s:O*, s:O, s:O, s:o*}", "id", json_object_get(entry, "id"), "title",
            json_is_string(title) ? title : NULL, "question", question, "context", context,
            "answers",
            answers || is_impossible ? describe_answers(is_impossible ? NULL : answers) : NULL);
        const cb_status status = put_row(c, row, err);
        json_decref(row);
        CB_TRY(status);
    }
    return CB_OK;
}

static cb_status add_articles(conversion *c, const json_t *articles, cb_error *err) {
    for (c->article = 1; c->article <= json_array_size(articles); c->article++) {
        const json_t *article = json_array_get(articles, c->article - 1);
        const json_t *paragraphs = json_object_get(article, "paragraphs");
        c->paragraph = 1;
        if (!json_is_array(paragraphs))
            return refuse(c, "a list \"paragraphs\" around it", err);
        for (; c->paragraph <= json_array_size(paragraphs); c->paragraph++)
            CB_TRY(add_paragraph(c, json_object_get(article, "title"),
                                 json_array_get(paragraphs, c->paragraph - 1), err));
    }
    if (c->rows->size == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: there are no questions under \"data\". Add some.",
                       c->path);
    return CB_OK;
}

cb_status cb_squad_convert(cb_text text, const char *path, cb_buffer *rows, cb_error *err) {
    enum { TREE_BYTES = 4 }; // for each of the text's; Jansson's own memory is not counted
    char *room;
    CB_TRY(CB_NEW(room, TREE_BYTES * text.size, err));
    free(room);
    json_t *file =
        *cb_text_trim(text).bytes == '[' ? json_loadb(text.bytes, text.size, 0, NULL) : NULL;
    if (!file)
        CB_TRY(cb_json_parse(text, path, &file, err));
    const cb_status status = add_articles(
        &(conversion){.path = path,
                      .rows = rows,
                      .room = CB_MAX((size_t)FREE_CONTEXT_BYTES, MOST_GROWTH * text.size),
                      .rest = text},
        json_is_array(file) ? file : json_object_get(file, "data"), err);
    json_decref(file);
    return status;
}
