// Stand in for the commands that still print by themselves.
#include "cli/commands/command.h"

__attribute__((weak)) void cb_print_train(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_tune(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_eval(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_export(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_vocab(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_prepare(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_audit(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_report(const json_t *result) {
    (void)result;
}

__attribute__((weak)) void cb_print_doctor(const json_t *result) {
    (void)result;
}

__attribute__((weak)) cb_status cb_check_train(const json_t *result, cb_error *err) {
    (void)result, (void)err;
    return CB_OK;
}

__attribute__((weak)) cb_status cb_check_audit(const json_t *result, cb_error *err) {
    (void)result, (void)err;
    return CB_OK;
}

__attribute__((weak)) void cb_prepare_predict(const char *const *options) {
    (void)options;
}
