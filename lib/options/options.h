// Each command has one table of options, which gives its flags, its YAML keys and its help.
#ifndef CB_LIB_OPTIONS_OPTIONS_H
#define CB_LIB_OPTIONS_OPTIONS_H

#include <jansson.h>

#include "core/base/spelling.h"

typedef enum {
    CB_SWITCH,    // bool; "true" or "false"
    CB_STRING,    // const char *
    CB_CHARACTER, // char; "tab" and "\t" mean a tab
    CB_INTEGER,   // int64_t
    CB_NUMBER,    // double
    CB_SIZE,      // uint64_t bytes, written 4G or 4Gi
    CB_CHOICE,    // int or an enum: the index of the value in `choices`
    CB_LIST,      // cb_list; given again for each item
} cb_option_type;

typedef struct {
    const char *items[4096];
    size_t count;
} cb_list;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of a table's row
typedef struct {
    const char *name;  // with hyphens and no leading dashes; NULL ends a table
    const char *value; // what --help calls the value: "N", "FILE"
    const char *help;
    cb_option_type type;
    size_t offset, size; // of the field, in the group's struct: write CB_FIELD()
    // Parsed into the field first, and shown by --help. Without one the field is left as it was.
    const char *initial;
    double least, most;         // inclusive bounds of an integer or a number; none if both are 0
    const char *const *choices; // ends with NULL; any case is taken
    const char *aliases;        // other names, between spaces
    bool is_path;               // its value may name a file or a folder
    bool may_be_empty;          // a string for which "" means something
    bool negates;               // a switch that clears its field
} cb_option;

// The field that an option fills. A test compares its size with that of the option's type.
#define CB_FIELD(settings, field)                                                                  \
    .offset = offsetof(settings, field), .size = sizeof((settings *)0)->field

// The title of a group that only --help-all shows.
#define CB_ADVANCED_GROUP "For programs"

// Options that several commands can share.
typedef struct {
    const char *title; // NULL ends a list
    const cb_option *options;
    size_t offset; // of the group's struct, in the command's settings
} cb_option_group;

typedef struct {
    const char *name; // the command's, or the function's
    const cb_option_group *groups;
} cb_usage;

// Names and values in turn, as corebert.h takes them; NULL ends the list.
typedef const char *const *cb_given;

// Fills `settings` with the defaults, and then with what is given.
cb_status cb_options_parse(const cb_usage *usage, cb_given given, void *settings, cb_error *err);

// Only the second of those.
cb_status cb_options_read(const cb_usage *usage, cb_given given, void *settings, cb_error *err);

typedef struct {
    const cb_option *option; // NULL if none is close
    size_t offset;           // of its field, in the command's settings
    int distance;            // 0 if the name is the option's, or one of its aliases
} cb_option_match;

// The option nearest to a name, before which dashes may stand.
cb_option_match cb_options_find(const cb_usage *usage, cb_text name);
// The same, but it refuses a name that is no option's.
cb_status cb_options_resolve(const cb_usage *usage, const char *name, cb_option_match *found,
                             cb_error *err);
// Whether the option of this name is given, under any of its names.
bool cb_options_have(const cb_usage *usage, cb_given given, const char *name);

// Appends an object for each option to the list, as corebert_options() has them.
cb_status cb_options_describe(const cb_usage *usage, json_t *list, cb_error *err);

// ---- value.c: the value of one option

// Fills the option's field. An error starts with `flag`, the option as typed.
cb_status cb_value_parse(const cb_option *option, cb_text flag, const char *text, void *field,
                         cb_error *err);

// The reverse, in CB_PATH_SIZE bytes. Returns false if the field holds no value
// that the option could have given it. A path is made absolute.
bool cb_value_format(const cb_option *option, const void *field, char *text);

// Appends what the option takes: "a whole number from 1 to 512", "auto, cpu or cuda".
void cb_value_describe(const cb_option *option, char *string, size_t capacity);

#endif
