// The program's commands.
#ifndef CB_LIB_COMMAND_H
#define CB_LIB_COMMAND_H

#include "lib/options/options.h"

typedef struct {
    cb_usage usage;
    // Takes the words after the command's name.
    cb_status (*run)(int count, char *const *words, cb_error *err);
} cb_command;

extern const cb_command CB_TRAIN, CB_EVAL, CB_PREDICT, CB_TOKENIZE, CB_EXPORT, CB_AUDIT, CB_REPORT,
    CB_DOCTOR, CB_VOCAB, CB_PREPARE, CB_PRETRAIN, CB_TUNE;

// version.c: with the libraries, the modules and the kernels.
void cb_print_version(void);

#endif
