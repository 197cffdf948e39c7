// corebert tokenize
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/io/escape.h"
#include "core/io/json.h"
#include "lib/command.h"
#include "lib/model_files.h"
#include "lib/predict/lines.h"

typedef struct {
    cb_model_names model;
    const char *encoding;
    bool json;

    cb_tokenizer *tokenizer;
    cb_lines input;
    cb_tokens tokens;
    cb_buffer output;
} command;

static const cb_option OPTIONS[] = {
    {"encoding", "NAME", "of standard input, such as windows-1252 (default: UTF-8)", CB_STRING,
     CB_FIELD(command, encoding)},
    {"json", NULL, "a JSON object with ids and tokens for each line", CB_SWITCH,
     CB_FIELD(command, json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model", CB_TRAINED_MODEL_OPTIONS, offsetof(command, model)},
    {"Text and result", OPTIONS, 0},
    {0},
};

// Of the line with its special tokens: `index` runs up to the count of tokens plus 1.
static int32_t token_id(const command *c, size_t index) {
    if (index == 0)
        return c->tokenizer->cls_id;
    return index <= c->tokens.count ? c->tokens.items[index - 1].id : c->tokenizer->sep_id;
}

static cb_status append_json(command *c, cb_error *err) {
    json_t *ids = json_array(), *tokens = json_array();
    const size_t count = c->tokens.count + 2;
    for (size_t i = 0; i < count; i++) {
        const int32_t id = token_id(c, i);
        json_array_append_new(ids, json_integer(id));
        json_array_append_new(tokens, cb_json_string(c->tokenizer->id_to_token(c->tokenizer, id)));
    }
    json_t *row = json_pack("{s:o, s:o}", "ids", ids, "tokens", tokens);
    const cb_status status = cb_display_json(row, &c->output, err);
    json_decref(row);
    return status;
}

static cb_status append_plain(command *c, cb_error *err) {
    for (size_t i = 0; i < c->tokens.count + 2; i++)
        CB_TRY(cb_buffer_printf(&c->output, err, "%s%c",
                                c->tokenizer->id_to_token(c->tokenizer, token_id(c, i)),
                                i <= c->tokens.count ? ' ' : '\n'));
    return CB_OK;
}

static cb_status tokenize_lines(command *c, cb_error *err) {
    CB_TRY(cb_lines_open(&c->input, c->encoding, err));
    while (!cb_cancel_reason()) {
        cb_text lines[128];
        size_t count;
        CB_TRY(cb_lines_next(&c->input, lines, CB_COUNT(lines), &count, err));
        if (count == 0)
            return CB_OK;
        c->output.size = 0;
        for (size_t i = 0; i < count; i++) {
            c->tokens.count = 0;
            CB_TRY(c->tokenizer->encode(c->tokenizer, lines[i], &c->tokens, err));
            CB_TRY(c->json ? append_json(c, err) : append_plain(c, err));
        }
        CB_TRY(cb_send_output(cb_buffer_text(&c->output), err));
    }
    return CB_STOPPED;
}

static cb_status run(cb_given given, cb_error *err) {
    command c = {0};
    CB_TRY(cb_options_parse(&CB_TOKENIZE.usage, given, &c, err));
    const char *name = c.model.tokenizer ? c.model.tokenizer : c.model.model;
    if (!name)
        return CB_FAIL(err, CB_BAD_INPUT, "no tokenizer was named. Give --model or --tokenizer.");
    CB_TRY(cb_tokenizer_find(name, &c.tokenizer, err));
    const cb_status status = tokenize_lines(&c, err);
    free(c.tokens.items);
    cb_buffer_free(&c.output);
    cb_text_reader_close(&c.input.reader);
    c.tokenizer->destroy(c.tokenizer);
    return status;
}

const cb_command CB_TOKENIZE = {{"tokenize", .groups = GROUPS}, run};
