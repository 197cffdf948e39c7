#include "tokenizer/files/pipeline.h"

#include <string.h>

#define USE_ANOTHER "Use a model with BERT's, RoBERTa's or XLM-RoBERTa's tokenizer."

// ---- Steps

static bool has_type(const json_t *step, const char *type) {
    const char *own = cb_string_at(step, "type");
    return own && strcmp(own, type) == 0;
}

// A stage is null, one step, or a sequence of them. NULL past the last.
static json_t *step_at(const json_t *pipeline, const char *stage, size_t index) {
    json_t *whole = json_object_get(pipeline, stage), *member;
    const char *key;
    if (has_type(whole, "Sequence"))
        json_object_foreach(whole, key,
                            member) if (json_is_array(member)) return json_array_get(member, index);
    return index == 0 && !json_is_null(whole) ? whole : NULL;
}

json_t *cb_find_step(const json_t *pipeline, const char *stage, const char *type) {
    json_t *step;
    for (size_t i = 0; (step = step_at(pipeline, stage, i)) && !has_type(step, type);)
        i++;
    return step;
}

static bool is_among(const json_t *value, const json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++)
        if (json_equal(value, json_array_get(values, i)))
            return true;
    return false;
}

// A field that is missing or null has its default, which we implement.
static cb_status check_fields(const cb_json_file *pipeline, const char *name, json_t *step,
                              const char *fields, cb_error *err) {
    json_t *known = json_loads(fields ? fields : "{}", 0, NULL), *values;
    cb_status status = cb_json_memory(err);
    const char *key;
    json_object_foreach(known, key, values) {
        const json_t *value = json_object_get(step, key);
        if (status != CB_OK || !value || json_is_null(value) || is_among(value, values))
            continue;
        if (pipeline->ignored) {
            cb_note_ignored(pipeline->ignored, key);
            json_object_set(step, key, json_array_get(values, 0));
        } else {
            status = CB_FAIL(err, CB_BAD_INPUT,
                             "%s: \"%s.%s\" is %s, which corebert lacks: it has %s. " USE_ANOTHER,
                             pipeline->path, name, key, cb_json_format(value).text,
                             cb_json_format(json_array_get(values, 0)).text);
        }
    }
    json_decref(known);
    return status;
}

// Keeps the first of a sequence's steps of each known type, in the known order.
static void drop_other_steps(const cb_json_file *pipeline, const char *stage,
                             const cb_pipeline_step *steps) {
    json_t *whole = json_object_get(pipeline->root, stage);
    const char *key = json_object_get(whole, "normalizers") ? "normalizers" : "pretokenizers";
    json_t *list = json_object_get(whole, key);
    if (!json_is_array(list))
        return;
    json_t *kept = json_array();
    for (; steps->type; steps++) {
        size_t i = 0;
        while (i < json_array_size(list) && !has_type(json_array_get(list, i), steps->type))
            i++;
        json_array_append(kept, json_array_get(list, i));
        json_array_remove(list, i);
    }
    for (size_t i = 0; i < json_array_size(list); i++)
        cb_note_ignored(pipeline->ignored,
                        cb_json_format(json_object_get(json_array_get(list, i), "type")).text);
    json_object_set_new(whole, key, kept);
}

cb_status cb_check_steps(const cb_json_file *pipeline, const char *stage,
                         const cb_pipeline_step *steps, cb_error *err) {
    if (pipeline->ignored)
        drop_other_steps(pipeline, stage, steps);
    CB_TRY(cb_json_memory(err));
    const cb_pipeline_step *next = steps;
    json_t *step;
    for (size_t i = 0; (step = step_at(pipeline->root, stage, i)); i++, next++) {
        while (next->type && !has_type(step, next->type))
            next++;
        if (!next->type)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: \"%s.type\" is %s, a step that corebert lacks in this kind of "
                           "tokenizer. " USE_ANOTHER,
                           pipeline->path, stage,
                           cb_json_format(json_object_get(step, "type")).text);
        CB_TRY(check_fields(pipeline, next->type, step, next->fields, err));
    }
    for (; steps->type; steps++)
        if (!steps->is_optional && !cb_find_step(pipeline->root, stage, steps->type))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: \"%s\" has no %s step, without which corebert cannot run this kind "
                           "of tokenizer. " USE_ANOTHER,
                           pipeline->path, stage, steps->type);
    return CB_OK;
}

cb_status cb_check_model(const cb_json_file *pipeline, const char *fields, cb_error *err) {
    return check_fields(pipeline, "model", json_object_get(pipeline->root, "model"), fields, err);
}

// ---- The template

// The ids around one text and around a pair, with any token type but 0: "2 A 3, 2 A 3 B:1 3:1".
typedef struct {
    char text[160];
} pair_template;

static pair_template template_of(json_int_t cls, json_int_t sep, bool doubles_sep, bool has_types) {
    pair_template f = {""};
    const char *type = has_types ? ":1" : "";
    cb_string_append(f.text, sizeof f.text, "%lld A %lld, %lld A %lld ", cls, sep, cls, sep);
    if (doubles_sep)
        cb_string_append(f.text, sizeof f.text, "%lld ", sep);
    cb_string_append(f.text, sizeof f.text, "B%s %lld%s", type, sep, type);
    return f;
}

static void append_template(pair_template *f, const json_t *step, const char *key, bool has_types) {
    const json_t *items = json_object_get(step, key);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *special = json_object_get(json_array_get(items, i), "SpecialToken");
        const json_t *item =
            special ? special : json_object_get(json_array_get(items, i), "Sequence");
        const char *name = cb_string_at(item, "id") ? cb_string_at(item, "id") : "?";
        const json_t *ids =
            json_object_get(json_object_get(json_object_get(step, "special_tokens"), name), "ids");
        cb_string_append(
            f->text, sizeof f->text, "%s%s", i > 0 ? " " : "",
            !special
                ? name
                : cb_json_format(json_array_size(ids) == 1 ? json_array_get(ids, 0) : ids).text);
        if (has_types && cb_integer_at(item, "type_id") != 0)
            cb_string_append(f->text, sizeof f->text, ":%lld", cb_integer_at(item, "type_id"));
    }
}

// ByteLevel only trims offsets.
static pair_template read_template(const json_t *pipeline, bool has_types) {
    pair_template f = {""};
    const json_t *step;
    for (size_t i = 0; (step = step_at(pipeline, "post_processor", i)); i++) {
        const bool is_robertas = has_type(step, "RobertaProcessing");
        if (is_robertas || has_type(step, "BertProcessing")) {
            const pair_template own =
                template_of(json_integer_value(json_array_get(json_object_get(step, "cls"), 1)),
                            json_integer_value(json_array_get(json_object_get(step, "sep"), 1)),
                            is_robertas, has_types && !is_robertas);
            cb_string_append(f.text, sizeof f.text, "%s", own.text);
        } else if (has_type(step, "TemplateProcessing")) {
            append_template(&f, step, "single", has_types);
            cb_string_append(f.text, sizeof f.text, ", ");
            append_template(&f, step, "pair", has_types);
        } else if (!has_type(step, "ByteLevel")) {
            cb_string_append(f.text, sizeof f.text, "%s",
                             cb_json_format(json_object_get(step, "type")).text);
        }
    }
    return f;
}

bool cb_pipeline_has_template(const json_t *pipeline) {
    return read_template(pipeline, false).text[0] != '\0';
}

// Without "model_input_names", the generic class has token types in Transformers 4 and none in 5.
// Its name shows which of them saved the model.
static bool gives_token_types(const cb_tokenizer_files *files, const cb_tokenizer *tokenizer) {
    const json_t *names = json_object_get(files->settings.root, CB_INPUTS_KEY);
    if (json_is_array(names))
        return cb_json_lists(names, "token_type_ids");
    return files->is_generic ? strcmp(files->class, "TokenizersBackend") != 0
                             : !tokenizer->lacks_token_types;
}

cb_status cb_read_template(const cb_tokenizer_files *files, cb_tokenizer *t, cb_error *err) {
    const bool has_types = gives_token_types(files, t);
    const pair_template given = read_template(files->pipeline.root, has_types);
    t->lacks_token_types = t->doubles_sep || !has_types;
    const pair_template usual =
        template_of(t->cls_id, t->sep_id, t->doubles_sep, !t->lacks_token_types);
    if (strcmp(given.text, usual.text) == 0 || (!given.text[0] && !files->is_generic))
        return CB_OK;
    static const struct {
        bool doubles_sep, lacks_token_types;
    } others[] = {{false, true}, {false, false}, {true, true}};
    for (size_t i = 0; files->is_generic && i < sizeof others / sizeof *others; i++) {
        t->doubles_sep = others[i].doubles_sep;
        t->lacks_token_types = others[i].lacks_token_types;
        if (strcmp(given.text,
                   template_of(t->cls_id, t->sep_id, t->doubles_sep, !t->lacks_token_types).text) ==
            0)
            return CB_OK;
    }
    if (files->pipeline.ignored && !files->is_generic) {
        cb_note_ignored(files->pipeline.ignored, "post_processor");
        json_object_del(files->pipeline.root, "post_processor");
        return CB_OK;
    }
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: \"post_processor\" has the templates [%s], where corebert has "
                   "[%s]. " USE_ANOTHER,
                   files->pipeline.path, given.text[0] ? given.text : "A, A B", usual.text);
}
