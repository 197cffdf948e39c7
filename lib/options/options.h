// Command lines, parsed and explained from one table per command.
#ifndef CB_LIB_OPTIONS_OPTIONS_H
#define CB_LIB_OPTIONS_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/text.h"

typedef enum {
    CB_SWITCH,    // bool; takes no value
    CB_STRING,    // const char *
    CB_CHARACTER, // char; "tab" and "\t" mean a tab
    CB_INTEGER,   // int64_t
    CB_NUMBER,    // double
    CB_SIZE,      // uint64_t bytes, written 4G or 4Gi
    CB_CHOICE,    // int or an enum: the index of the value in `choices`
    CB_LIST,      // cb_list; takes the words up to the next flag, and may be given again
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
    size_t offset; // of the field, in the group's struct
    // Parsed into the field first, and shown by --help. Without one the field is left as it was.
    const char *initial;
    double least, most;         // inclusive bounds of an integer or a number; none if both are 0
    const char *const *choices; // ends with NULL; any case is taken
    const char *aliases;        // other names, between spaces: the peers' spellings
    bool is_path;               // its value may name a file or a folder
    bool negates;               // a switch that clears its field
} cb_option;

// Options that several commands can share.
typedef struct {
    const char *title; // NULL ends a list
    const cb_option *options;
    size_t offset; // of the group's struct, in the command's settings
} cb_option_group;

// The words that belong to no flag.
typedef struct {
    const char *items[64];
    size_t count;
} cb_operands;

typedef struct {
    const char *name;
    const char *synopsis; // what follows the name: "--model M --data FILE [flags]"
    const char *summary;  // one line
    const char *example;  // a whole command line, or several
    const cb_option_group *groups;
    bool takes_operands; // then its settings start with a cb_operands
} cb_usage;

// Prints the usage to standard output.
void cb_options_help(const cb_usage *usage);
// What that says of one flag, with its choices and its default.
typedef struct {
    char text[1024];
} cb_option_text;
cb_option_text cb_option_explain(const cb_option *option);
// manual.c: print the man page, and bash's completion, of commands whose list ends with NULL.
void cb_options_man_page(const cb_usage *const *commands);
void cb_options_completion(const cb_usage *const *commands);

// Names and values in turn, as corebert.h takes them; NULL ends the list.
typedef const char *const *cb_given;

// Fills `settings` with the defaults, and then with what is given.
cb_status cb_options_parse(const cb_usage *usage, cb_given given, void *settings, cb_error *err);

// That is these two, between which settings from elsewhere can go.
cb_status cb_options_set_defaults(const cb_usage *usage, void *settings, cb_error *err);
cb_status cb_options_read(const cb_usage *usage, cb_given given, void *settings, cb_error *err);

typedef struct {
    const cb_option *option; // NULL if none is close
    size_t offset;           // of its field, in the command's settings
    int unlikeness;          // 0 if the name is the option's, or one of its aliases
} cb_option_match;

// `name` has no leading dashes.
cb_option_match cb_options_find(const cb_usage *usage, cb_text name);
// Whether the option of this name is given, under any of its spellings.
bool cb_options_have(const cb_usage *usage, cb_given given, const char *name);
// For a name that is no option's.
cb_status cb_options_refuse(const cb_usage *usage, cb_text spelled, cb_error *err);

// The candidate closest to a mistyped word, or NULL if none is close. `candidates` ends with NULL.
const char *cb_nearest(const char *word, const char *const *candidates);

#endif
