#include "lib/options/options.h"

#include <string.h>

#include "lib/options/spelling.h"
#include "lib/options/value.h"
#include "core/base/arithmetic.h"
#include "core/io/path.h"

// The least over the option's name and its aliases.
static int option_unlikeness(const cb_option *option, cb_text name) {
    int least = cb_unlikeness(name, cb_text_of(option->name));
    for (const char *rest = option->aliases; rest && *rest; rest += strspn(rest, " ")) {
        const cb_text alias = {rest, strcspn(rest, " ")};
        const int unlikeness = alias.size > 0 ? cb_unlikeness(name, alias) : CB_UNLIKE;
        least = unlikeness < least ? unlikeness : least;
        rest += alias.size;
    }
    return least;
}

cb_option_match cb_options_find(const cb_usage *usage, cb_text name) {
    cb_option_match best = {.unlikeness = CB_UNLIKE};
    for (const cb_option_group *group = usage->groups; group && group->title; group++) {
        for (const cb_option *option = group->options; option->name; option++) {
            const int unlikeness = option_unlikeness(option, name);
            if (unlikeness < best.unlikeness)
                best = (cb_option_match){option, group->offset + option->offset, unlikeness};
        }
    }
    return best;
}

cb_status cb_options_set_defaults(const cb_usage *usage, void *settings, cb_error *err) {
    for (const cb_option_group *group = usage->groups; group && group->title; group++) {
        for (const cb_option *option = group->options; option->name; option++) {
            if (option->initial)
                CB_TRY(cb_value_parse(option, cb_text_of(option->name), option->initial,
                                      (char *)settings + group->offset + option->offset, err));
        }
    }
    return CB_OK;
}

static bool has_option(const cb_usage *usage, const char *name) {
    return cb_options_find(usage, cb_text_of(name)).unlikeness == 0;
}

// For a flag that other programs have, and whose nearest spelling here would mislead; or NULL.
static const char *advise_on_habit(const cb_usage *usage, cb_text name) {
    static const struct {
        const char *flag, *given, *advice; // the advice holds for commands with the flag `given`
    } habits[] = {
        {"resume", "stop-after", "Run the same command again: it resumes by itself."},
        {"quiet", "json", "Messages go to standard error: add 2>FILE to put them aside."},
        {"data", "corpus", "Did you mean --corpus?"},
    };
    for (size_t i = 0; i < CB_COUNT(habits); i++)
        if (cb_unlikeness(name, cb_text_of(habits[i].flag)) == 0 &&
            has_option(usage, habits[i].given))
            return habits[i].advice;
    const bool names_input = usage->takes_operands && cb_text_equal(name, cb_text_of("data"));
    return names_input ? "Give the path with no flag before it." : NULL;
}

static cb_status refuse_flag(const cb_usage *usage, cb_text flag, cb_text name,
                             const cb_option *nearest, cb_error *err) {
    const char *advice = advise_on_habit(usage, name);
    cb_error_set(err, "%s has no flag %.*s.", usage->name, (int)CB_MIN(flag.size, 200), flag.bytes);
    if (advice)
        return CB_FAIL(err, CB_BAD_INPUT, "%s %s", err->message, advice);
    if (nearest)
        return CB_FAIL(err, CB_BAD_INPUT, "%s Did you mean --%s?", err->message, nearest->name);
    return CB_FAIL(err, CB_BAD_INPUT, "%s See corebert %s --help.", err->message, usage->name);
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
        return refuse_flag(usage, flag, name, found->option, err);
    const bool lacks_dashes = found->unlikeness == 0 && found->option != previous;
    return refuse_word(usage, word, lacks_dashes ? found->option : NULL, err);
}

static cb_status missing_value(const cb_option *option, const char *flag, cb_error *err) {
    char wanted[512] = "";
    cb_value_describe(option, wanted, sizeof wanted);
    return CB_FAIL(err, CB_BAD_INPUT, "%s needs a value. Follow it with %s.", flag, wanted);
}

static cb_status add_operand(const cb_usage *usage, cb_operands *operands, const char *word,
                             cb_error *err) {
    if (operands->count == CB_COUNT(operands->items))
        return CB_FAIL(err, CB_BAD_INPUT, "%s takes at most %zu paths. Give fewer.", usage->name,
                       operands->count);
    operands->items[operands->count++] = word;
    return CB_OK;
}

cb_status cb_options_read(const cb_usage *usage, int count, char *const *words, void *settings,
                          cb_error *err) {
    cb_option_match found = {0};
    for (int i = 0; i < count; i++) {
        const char *word = words[i];
        if (usage->takes_operands && (word[0] != '-' || !word[1])) {
            CB_TRY(add_operand(usage, settings, word, err));
            continue;
        }
        const cb_text flag = {word, strcspn(word, "=")};
        CB_TRY(find_option(usage, word, flag, &found, err));
        void *field = (char *)settings + found.offset;

        if (word[flag.size] == '=')
            CB_TRY(cb_value_parse(found.option, flag, word + flag.size + 1, field, err));
        else if (found.option->type == CB_SWITCH)
            *(bool *)field = !found.option->negates;
        else if (i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
            CB_TRY(cb_value_parse(found.option, flag, words[++i], field, err));
        else
            return missing_value(found.option, word, err);
        while (found.option->type == CB_LIST && i + 1 < count &&
               strncmp(words[i + 1], "--", 2) != 0)
            CB_TRY(cb_value_parse(found.option, flag, words[++i], field, err));
    }
    return CB_OK;
}

cb_status cb_options_parse(const cb_usage *usage, int count, char *const *words, void *settings,
                           cb_error *err) {
    CB_TRY(cb_options_set_defaults(usage, settings, err));
    return cb_options_read(usage, count, words, settings, err);
}

bool cb_options_have(const cb_usage *usage, int count, char *const *words, const char *name) {
    for (int i = 0; i < count; i++) {
        if (strncmp(words[i], "--", 2) != 0)
            continue;
        const cb_option_match found =
            cb_options_find(usage, (cb_text){words[i] + 2, strcspn(words[i] + 2, "=")});
        if (found.option && found.unlikeness == 0 && strcmp(found.option->name, name) == 0)
            return true;
    }
    return false;
}

bool cb_options_want_help(int count, char *const *words) {
    for (int i = 0; i < count; i++) {
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    }
    return false;
}
