#include "lib/options/options.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/io/path.h"
#include "lib/options/spelling.h"
#include "lib/options/value.h"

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

static cb_text without_dashes(cb_text name) {
    while (name.size > 0 && name.bytes[0] == '-')
        name.bytes++, name.size--;
    return name;
}

cb_status cb_options_refuse(const cb_usage *usage, cb_text spelled, cb_error *err) {
    const cb_option *nearest = cb_options_find(usage, without_dashes(spelled)).option;
    const char *advice = advise_on_habit(usage, without_dashes(spelled));
    cb_error_set(err, "%s has no flag %.*s.", usage->name, (int)CB_MIN(spelled.size, 200),
                 spelled.bytes);
    if (advice)
        return CB_FAIL(err, CB_BAD_INPUT, "%s %s", err->message, advice);
    if (nearest)
        return CB_FAIL(err, CB_BAD_INPUT, "%s Did you mean --%s?", err->message, nearest->name);
    return CB_FAIL(err, CB_BAD_INPUT, "%s See corebert %s --help.", err->message, usage->name);
}

static cb_status add_operand(const cb_usage *usage, cb_operands *operands, const char *word,
                             cb_error *err) {
    if (operands->count == CB_COUNT(operands->items))
        return CB_FAIL(err, CB_BAD_INPUT, "%s takes at most %zu paths. Give fewer.", usage->name,
                       operands->count);
    operands->items[operands->count++] = word;
    return CB_OK;
}

cb_status cb_options_read(const cb_usage *usage, cb_given given, void *settings, cb_error *err) {
    for (; given[0]; given += 2) {
        const cb_text name = cb_text_of(given[0]);
        const char *value = given[1];
        if (!value)
            return CB_FAIL(err, CB_BAD_INPUT, "%.200s has no value. Follow each name with one.",
                           given[0]);
        if (usage->takes_operands && name.size == 0) {
            CB_TRY(add_operand(usage, settings, value, err));
            continue;
        }
        const cb_option_match found = cb_options_find(usage, without_dashes(name));
        if (!found.option || found.unlikeness > 0)
            return cb_options_refuse(usage, name, err);
        void *field = (char *)settings + found.offset;
        if (found.option->type == CB_SWITCH &&
            (strcmp(value, "true") == 0 || strcmp(value, "false") == 0))
            *(bool *)field = (value[0] == 't') != found.option->negates;
        else
            CB_TRY(cb_value_parse(found.option, name, value, field, err));
    }
    return CB_OK;
}

cb_status cb_options_parse(const cb_usage *usage, cb_given given, void *settings, cb_error *err) {
    CB_TRY(cb_options_set_defaults(usage, settings, err));
    return cb_options_read(usage, given, settings, err);
}

bool cb_options_have(const cb_usage *usage, cb_given given, const char *name) {
    for (; given && given[0] && given[1]; given += 2) {
        const cb_option_match found = cb_options_find(usage, without_dashes(cb_text_of(given[0])));
        if (found.option && found.unlikeness == 0 && strcmp(found.option->name, name) == 0)
            return true;
    }
    return false;
}
