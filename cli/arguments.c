#include "cli/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/io/path.h"
#include "lib/options/value.h"

static bool has_option(const cb_usage *usage, const char *name) {
    return cb_options_find(usage, cb_text_of(name)).unlikeness == 0;
}

// The flag that a file or a folder was probably meant for, or NULL.
static const char *flag_for_path(const cb_usage *usage, const char *path) {
    if (cb_has_file(path, "config.json"))
        return has_option(usage, "model") ? "model" : NULL;
    if (!cb_is_file(path) && !cb_is_folder(path))
        return NULL;
    return has_option(usage, "data") ? "data" : has_option(usage, "corpus") ? "corpus" : NULL;
}

// `namesake` is the option that the word would be with dashes, or NULL.
static cb_status refuse_word(const cb_usage *usage, const char *word, const cb_option *namesake,
                             cb_error *err) {
    const char *flag = namesake ? namesake->name : flag_for_path(usage, word);
    cb_error_set(err,
                 "unexpected word \"%.200s\". Each value follows its own flag, in quotes if it has "
                 "spaces.",
                 word);
    if (flag)
        return CB_FAIL(err, CB_BAD_INPUT, "%s Did you mean --%s?", err->message, flag);
    return CB_FAIL(err, CB_BAD_INPUT, "%s See corebert %s --help.", err->message, usage->name);
}

// Finds the option that a word names. `flag` is the word up to any '='. On entry, `found` is the
// option before it.
static cb_status find_option(const cb_usage *usage, const char *word, cb_text flag,
                             cb_option_match *found, cb_error *err) {
    const size_t dashes = strspn(word, "-");
    const cb_text name = {word + dashes, flag.size - dashes};
    const cb_option *previous = found->option;
    *found = cb_options_find(usage, name);
    if (dashes == 2 && found->option && found->unlikeness == 0)
        return CB_OK;
    if (dashes > 0 && name.size > 0 && !strchr(".0123456789", name.bytes[0]))
        return cb_options_refuse(usage, flag, err);
    const bool lacks_dashes = found->unlikeness == 0 && found->option != previous;
    return refuse_word(usage, word, lacks_dashes ? found->option : NULL, err);
}

static cb_status missing_value(const cb_option *option, const char *flag, cb_error *err) {
    char wanted[512] = "";
    cb_value_describe(option, wanted, sizeof wanted);
    return CB_FAIL(err, CB_BAD_INPUT, "%s needs a value. Follow it with %s.", flag, wanted);
}

static cb_status add(cb_arguments *a, cb_text name, const char *value, cb_error *err) {
    const cb_text texts[] = {name, cb_text_of(value)};
    for (int i = 0; i < 2; i++) {
        CB_TRY(CB_RESERVE(a->items, a->capacity, a->count + 2, err));
        if (!(a->items[a->count] = cb_text_copy(texts[i], err)))
            return CB_FAILED;
        a->items[++a->count] = NULL;
    }
    return CB_OK;
}

static bool is_value(int index, int count, char *const *words) {
    return index < count && strncmp(words[index], "--", 2) != 0;
}

cb_status cb_arguments_parse(cb_arguments *a, const cb_usage *usage, int count, char *const *words,
                             cb_error *err) {
    cb_option_match found = {0};
    for (int i = 0; i < count; i++) {
        const char *word = words[i];
        if (a->operand && (word[0] != '-' || !word[1])) {
            CB_TRY(add(a, cb_text_of(usage->takes_operands ? "" : a->operand), word, err));
            continue;
        }
        if (strcmp(word, "--json") == 0) {
            a->json = true;
            if (!has_option(usage, "json"))
                continue;
        }
        const cb_text flag = {word, strcspn(word, "=")};
        CB_TRY(find_option(usage, word, flag, &found, err));
        if (found.option->type == CB_SWITCH && word[flag.size] == '=')
            return cb_value_parse(found.option, flag, word + flag.size + 1, NULL, err);
        if (word[flag.size] == '=')
            CB_TRY(add(a, flag, word + flag.size + 1, err));
        else if (found.option->type == CB_SWITCH) {
            // Ray's example lets a truth follow --smoke-test.
            const bool may_follow = strcmp(found.option->name, "smoke-test") == 0 && i + 1 < count;
            const bool is_false = may_follow && strcasecmp(words[i + 1], "false") == 0;
            i += is_false || (may_follow && strcasecmp(words[i + 1], "true") == 0);
            CB_TRY(add(a, flag, is_false ? "false" : "true", err));
        } else if (is_value(i + 1, count, words))
            CB_TRY(add(a, flag, words[++i], err));
        else
            return missing_value(found.option, word, err);
        while (found.option->type == CB_LIST && is_value(i + 1, count, words))
            CB_TRY(add(a, flag, words[++i], err));
    }
    return CB_OK;
}

void cb_arguments_free(cb_arguments *a) {
    for (size_t i = 0; i < a->count; i++)
        free(a->items[i]);
    free(a->items);
    *a = (cb_arguments){0};
}

bool cb_arguments_want_help(int count, char *const *words) {
    for (int i = 0; i < count; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}
