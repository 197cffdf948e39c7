#include "lib/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/io/file.h"

static bool is_bounded(const cb_option *option) {
    return option->least != 0 || option->most != 0;
}

static bool is_in_range(const cb_option *option, double value) {
    return !is_bounded(option) || (value >= option->least && value <= option->most);
}

// Reads a finite decimal number and returns what follows it, or NULL. Left alone, strtod would
// also take spaces, "nan" and hexadecimal.
static const char *read_decimal(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    const bool decimal = end > text && end <= text + strspn(text, "+-.0123456789eE");
    return decimal && isfinite(*value) ? end : NULL;
}

static bool parse_number(const cb_option *option, const char *text, double *field) {
    double value;
    const char *rest = read_decimal(text, &value);
    if (!rest || *rest || !is_in_range(option, value))
        return false;
    *field = value;
    return true;
}

static bool parse_integer(const cb_option *option, const char *text, int64_t *field) {
    char *rest;
    errno = 0;
    const int64_t value = strtoll(text, &rest, 10);
    if (errno || *rest || isspace((unsigned char)*text) || !is_in_range(option, (double)value))
        return false;
    *field = value;
    return true;
}

static bool parse_size(const char *text, uint64_t *field) {
    static const char prefixes[] = "KMGT";
    double bytes;
    const char *unit = read_decimal(text, &bytes);
    if (!unit)
        return false;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        const bool binary = unit[1] == 'i' || unit[1] == 'I';
        bytes *= pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
        unit += 1 + binary;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || bytes < 1 || bytes >= 0x1p63)
        return false;
    *field = (uint64_t)llround(bytes);
    return true;
}

static bool parse_character(const char *text, char *field) {
    if (strcasecmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    if (strcasecmp(text, "space") == 0)
        text = " ";
    if (text[1] || (text[0] & 0x80))
        return false;
    *field = text[0];
    return true;
}

static bool parse_choice(const cb_option *option, const char *text, int *field) {
    for (int i = 0; option->choices[i]; i++) {
        if (cb_edit_distance(cb_text_of(text), option->choices[i]) == 0) {
            *field = i;
            return true;
        }
    }
    return false;
}

static bool parse_switch(const cb_option *option, const char *text, bool *field) {
    if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
        return false;
    *field = (text[0] == 't') != option->negates;
    return true;
}

static bool add_item(const char *text, cb_list *list) {
    if (list->count == CB_COUNT(list->items))
        return false;
    list->items[list->count++] = text;
    return true;
}

// Only a string may be empty.
static bool parse(const cb_option *option, const char *text, void *field) {
    switch (option->type) {
    case CB_STRING:
        *(const char **)field = text;
        return true;
    case CB_CHARACTER:
        return parse_character(text, field);
    case CB_INTEGER:
        return parse_integer(option, text, field);
    case CB_NUMBER:
        return parse_number(option, text, field);
    case CB_SIZE:
        return parse_size(text, field);
    case CB_CHOICE:
        return parse_choice(option, text, field);
    case CB_LIST:
        return add_item(text, field);
    case CB_SWITCH:
        return parse_switch(option, text, field);
    }
    return false;
}

cb_status cb_value_parse(const cb_option *option, cb_text flag, const char *text, void *field,
                         cb_error *err) {
    if ((*text || option->may_be_empty) && parse(option, text, field))
        return CB_OK;
    char wanted[512] = "";
    cb_value_describe(option, wanted, sizeof wanted);
    const char *nearest = option->type == CB_CHOICE ? cb_nearest(text, option->choices) : NULL;
    cb_error_set(err, "%.*s takes %s, not \"%.200s\".", (int)flag.size, flag.bytes, wanted, text);
    if (nearest)
        cb_error_set(err, "%s Did you mean %s?", err->message, nearest);
    return CB_BAD_INPUT;
}

bool cb_value_format(const cb_option *option, const void *field, char *text) {
    switch (option->type) {
    case CB_SWITCH:
        snprintf(text, CB_PATH_SIZE, "true");
        return *(const bool *)field;
    case CB_STRING: {
        const char *string = *(const char *const *)field;
        if (string && option->is_path)
            cb_path_absolute(text, string);
        else if (string)
            snprintf(text, CB_PATH_SIZE, "%s", string);
        return string != NULL;
    }
    case CB_CHARACTER:
        snprintf(text, CB_PATH_SIZE, "%c", *(const char *)field);
        return text[0] != '\0';
    case CB_INTEGER:
        snprintf(text, CB_PATH_SIZE, "%lld", (long long)*(const int64_t *)field);
        return is_in_range(option, (double)*(const int64_t *)field);
    case CB_NUMBER:
        cb_format_exactly(text, CB_PATH_SIZE, *(const double *)field);
        return is_in_range(option, *(const double *)field);
    case CB_SIZE:
        snprintf(text, CB_PATH_SIZE, "%llu", (unsigned long long)*(const uint64_t *)field);
        return *(const uint64_t *)field > 0;
    case CB_CHOICE:
        snprintf(text, CB_PATH_SIZE, "%s",
                 *(const int *)field >= 0 ? option->choices[*(const int *)field] : "");
        return text[0] != '\0';
    case CB_LIST: // no list is among the settings that a run saves
        break;
    }
    return false;
}

static void describe_range(const cb_option *option, char *string, size_t capacity) {
    const double no_bound = 1e15; // a bound beyond this only stands for "any"
    const bool from = is_bounded(option) && option->least > -no_bound;
    const bool to = is_bounded(option) && option->most < no_bound;
    cb_string_append(string, capacity, option->type == CB_INTEGER ? "a whole number" : "a number");
    if (from)
        cb_string_append(string, capacity, " %s %.15g", to ? "from" : "of at least", option->least);
    if (to)
        cb_string_append(string, capacity, " %s %.15g", from ? "to" : "of at most", option->most);
}

void cb_value_describe(const cb_option *option, char *string, size_t capacity) {
    switch (option->type) {
    case CB_INTEGER:
    case CB_NUMBER:
        describe_range(option, string, capacity);
        break;
    case CB_CHOICE:
        for (const char *const *choice = option->choices; *choice; choice++) {
            const char *separator = choice[1] ? ", " : " or ";
            cb_string_append(string, capacity, "%s%s", choice > option->choices ? separator : "",
                             *choice);
        }
        break;
    case CB_CHARACTER:
        cb_string_append(string, capacity, "one ASCII character or \"tab\"");
        break;
    case CB_SIZE:
        cb_string_append(string, capacity, "a size such as 512M, 4G or 4Gi");
        break;
    case CB_STRING:
        cb_string_append(string, capacity, "%s", option->value ? option->value : "some text");
        break;
    case CB_LIST:
        cb_string_append(string, capacity, "%s (at most %zu)", option->value,
                         CB_COUNT(((cb_list *)NULL)->items));
        break;
    case CB_SWITCH:
        cb_string_append(string, capacity, "true or false");
        break;
    }
}
