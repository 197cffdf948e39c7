#include "lib/command.h"

typedef struct {
    const cb_command *command;
    cb_given given;
} invocation;

static cb_status invoke(void *argument, cb_error *err) {
    const invocation *i = argument;
    return i->command->run(i->given ? i->given : (const char *const[]){NULL}, err);
}

corebert_status corebert_train(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_TRAIN, options});
}

corebert_status corebert_pretrain(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_PRETRAIN, options});
}

corebert_status corebert_tune(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_TUNE, options});
}

corebert_status corebert_eval(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_EVAL, options});
}

corebert_status corebert_predict(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_PREDICT, options});
}

corebert_status corebert_tokenize(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_TOKENIZE, options});
}

corebert_status corebert_export(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_EXPORT, options});
}

corebert_status corebert_vocab(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_VOCAB, options});
}

corebert_status corebert_prepare(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_PREPARE, options});
}

corebert_status corebert_audit(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_AUDIT, options});
}

corebert_status corebert_report(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_REPORT, options});
}

corebert_status corebert_doctor(corebert_context *context, const char *const *options) {
    return cb_context_call(context, invoke, &(invocation){&CB_DOCTOR, options});
}
