// The commands of corebert.h: each is a table of options, and a function.
#ifndef CB_LIB_COMMAND_H
#define CB_LIB_COMMAND_H

#include "lib/context.h"
#include "lib/options/options.h"

typedef struct {
    cb_usage usage;
    cb_status (*run)(cb_given given, cb_error *err); // on the context's thread
} cb_command;

extern const cb_command CB_TRAIN, CB_EVAL, CB_PREDICT, CB_TOKENIZE, CB_EXPORT, CB_AUDIT, CB_REPORT,
    CB_DOCTOR, CB_VOCAB, CB_PREPARE, CB_PRETRAIN, CB_TUNE, CB_EMBED, CB_RERANK;

// All of those; NULL ends it.
extern const cb_command *const CB_COMMANDS[];

#endif
