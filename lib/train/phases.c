// Recipe flags from elsewhere than the command line: --phases, and a search's trials.
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "lib/options/options.h"
#include "lib/train/settings.h"

static const char *const CHANGEABLE[] = {"lr",         "weight-decay", "batch-size",
                                         "accumulate", "beta1",        "beta2",
                                         "epsilon",    "momentum",     "clip"};

// The schedule follows the rows seen, which a count of steps stands for only at one batch size.
bool cb_recipe_flag_can_change(const char *name, bool counts_steps) {
    if (counts_steps && (strcmp(name, "batch-size") == 0 || strcmp(name, "accumulate") == 0))
        return false;
    for (size_t i = 0; i < CB_COUNT(CHANGEABLE); i++)
        if (strcmp(name, CHANGEABLE[i]) == 0)
            return true;
    return false;
}

cb_status cb_recipe_flag_find(cb_text name, const cb_option **option, cb_error *err) {
    const cb_option_group groups[] = {{"", CB_RECIPE_OPTIONS, 0}, {0}};
    const cb_option_match found = cb_options_find(&(cb_usage){.groups = groups}, name);
    *option = found.option;
    if (found.option && found.distance == 0)
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT, "\"%.*s\" is no flag of the recipe. %s%s%s",
                   (int)CB_MIN(name.size, 100), name.bytes,
                   found.option ? "Did you mean " : "corebert train --help lists them.",
                   found.option ? found.option->name : "", found.option ? "?" : "");
}

cb_status cb_recipe_flag_set(cb_recipe *recipe, const cb_option *option, const char *text,
                             cb_error *err) {
    return cb_value_parse(option, cb_text_of(option->name), text, (char *)recipe + option->offset,
                          err);
}

// "FLAG=VALUE,FLAG=VALUE"
static cb_status read_changes(char *changes, cb_recipe *phase, cb_error *err) {
    for (char *change; (change = strsep(&changes, ","));) {
        const char *name = strsep(&change, "=");
        const cb_option *option;
        CB_TRY(cb_recipe_flag_find(cb_text_trim(cb_text_of(name)), &option, err));
        if (!cb_recipe_flag_can_change(option->name, false))
            return CB_FAIL(err, CB_BAD_INPUT, "%s cannot change during a run. Give it as a flag.",
                           option->name);
        if (!cb_recipe_flag_can_change(option->name, cb_recipe_counts_steps(phase)))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s cannot change in a run that is measured in steps. Give --epochs and "
                           "--warmup-ratio instead.",
                           option->name);
        CB_TRY(cb_recipe_flag_set(phase, option, change ? change : "", err));
    }
    return CB_OK;
}

static cb_status read_phases(char *text, cb_recipe *last, cb_recipe *next, cb_error *err) {
    int64_t before = 0;
    for (char *phase, *rest; (phase = strsep(&text, ";"));
         before = last->next_from, last = next++) {
        *next = *last;
        last->next = next;
        last->next_from = strtoll(phase, &rest, 10);
        if (*rest != ':' || last->next_from <= before)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "\"%.60s\" does not start with a count of rows above the last one. "
                           "Write it as in 2000:lr=1e-5,batch-size=16;4000:lr=2e-5",
                           phase);
        CB_TRY(read_changes(rest + 1, next, err));
    }
    return CB_OK;
}

cb_status cb_phases_read(const char *given, cb_recipe *recipe, cb_recipe **phases, cb_error *err) {
    if (!given)
        return CB_OK;
    size_t count = 1;
    for (const char *c = given; *c; c++)
        count += *c == ';';
    CB_TRY(CB_NEW(*phases, count, err));
    char *text = cb_text_copy(cb_text_of(given), err);
    const cb_status status = text ? read_phases(text, recipe, *phases, err) : CB_FAILED;
    free(text);
    return status == CB_BAD_INPUT ? CB_FAIL(err, status, "--phases: %s", err->message) : status;
}
