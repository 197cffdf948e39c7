// Checks whether a tokenizer can stand in for the one that a model was trained with.
#include <stdlib.h>
#include <string.h>

#include "tokenizer/open.h"

// BERT's unused tokens are there to be renamed.
static bool is_unused(const char *token) {
    return token[0] == '\0' || strncmp(token, "[unused", strlen("[unused")) == 0;
}

static cb_status compare_rules(const cb_tokenizer *own, const cb_tokenizer *other,
                               cb_tokens tokens[2], cb_error *err) {
    const cb_text probe = CB_LITERAL(" The caf\xC3\xA9 of \xE4\xB8\xAD\xE5\x9B\xBD.");
    CB_TRY(own->encode(own, probe, &tokens[0], err));
    CB_TRY(other->encode(other, probe, &tokens[1], err));
    bool is_same = tokens[0].count == tokens[1].count;
    for (size_t i = 0; is_same && i < tokens[0].count; i++)
        is_same = tokens[0].items[i].id == tokens[1].items[i].id;
    if (!is_same)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "the tokens are the same, but not the rules for case, accents or spaces");
    if (own->cls_id != other->cls_id || own->sep_id != other->sep_id ||
        own->unknown_id != other->unknown_id || own->doubles_sep != other->doubles_sep)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "it has other special tokens, or another template for a pair");
    return CB_OK;
}

cb_status cb_tokenizer_compare(const cb_tokenizer *own, const cb_tokenizer *other, cb_error *err) {
    for (int32_t id = 0; id < own->size && other->fingerprint != own->fingerprint; id++) {
        const char *wanted = own->id_to_token(own, id), *given = other->id_to_token(other, id);
        if (strcmp(wanted, given) != 0 && !is_unused(wanted))
            return CB_FAIL(err, CB_BAD_INPUT, "id %d is \"%.60s\", and to the model \"%.60s\"", id,
                           given, wanted);
    }
    cb_tokens tokens[2] = {0};
    const cb_status status = compare_rules(own, other, tokens, err);
    free(tokens[0].items);
    free(tokens[1].items);
    return status;
}
