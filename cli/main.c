#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands/command.h"
#include "cli/terminal/console.h"
#include "cli/terminal/crash.h"
#include "cli/terminal/results.h"
#include "cli/terminal/signals.h"
#include "core/base/arithmetic.h"
#include "lib/command.h"

static const cb_command *const LIBRARY[] = {&CB_TRAIN,    &CB_EVAL,  &CB_PREDICT, &CB_TOKENIZE,
                                            &CB_EXPORT,   &CB_VOCAB, &CB_PREPARE, &CB_AUDIT,
                                            &CB_PRETRAIN, &CB_TUNE,  &CB_REPORT,  &CB_DOCTOR};
#define COMMANDS LIBRARY
typedef cb_cli_command entry;

static cb_usage usage_of(const entry *c) {
    const cb_usage *usage = &LIBRARY[c - CB_CLI_COMMANDS]->usage;
    return (cb_usage){c->name,     c->synopsis,   c->summary,
                      c->examples, usage->groups, usage->takes_operands};
}

static void print_overview(FILE *stream) {
    fprintf(stream, "corebert trains BERT models on the CPU.\n\n"
                    "Usage: corebert COMMAND [flags]\n\nCommands:\n");
    for (size_t i = 0; i < CB_COUNT(COMMANDS); i++)
        fprintf(stream, "  %-10s%s\n", CB_CLI_COMMANDS[i].name, CB_CLI_COMMANDS[i].summary);
    fprintf(stream, "\n`corebert COMMAND --help` explains a command's flags.\n");
}

static cb_status find_command(const char *name, const entry **command, cb_error *err) {
    const char *names[CB_COUNT(COMMANDS) + 1] = {0};
    if (strcmp(name, "experiment") == 0) // Ludwig's name for it
        name = CB_TRAIN.usage.name;
    for (size_t i = 0; i < CB_COUNT(COMMANDS); i++) {
        *command = &CB_CLI_COMMANDS[i];
        names[i] = CB_CLI_COMMANDS[i].name;
        if (strcmp(name, names[i]) == 0)
            return CB_OK;
    }
    const bool means_fine_tuning = strncasecmp(name, "fine", 4) == 0; // which is not `tune`
    const char *nearest = means_fine_tuning ? CB_TRAIN.usage.name : cb_nearest(name, names);
    if (nearest)
        return CB_FAIL(err, CB_BAD_INPUT, "there is no command \"%s\". Did you mean \"%s\"?", name,
                       nearest);
    return CB_FAIL(err, CB_BAD_INPUT, "there is no command \"%s\". `corebert --help` lists them.",
                   name);
}

// `help --man` and `help --completion`, which `make install` installs.
static bool print_generated(const char *flag) {
    cb_usage all[CB_COUNT(COMMANDS)];
    const cb_usage *usages[CB_COUNT(COMMANDS) + 1] = {0};
    for (size_t i = 0; i < CB_COUNT(COMMANDS); i++)
        all[i] = usage_of(&CB_CLI_COMMANDS[i]), usages[i] = &all[i];
    const bool is_man = strcmp(flag, "--man") == 0;
    if (!is_man && strcmp(flag, "--completion") != 0)
        return false;
    (is_man ? cb_options_man_page : cb_options_completion)(usages);
    return true;
}

static int stop_signal, output_errno;

static cb_status run(const entry *command, int count, char *const *words, cb_error *err) {
    cb_arguments arguments = {.operand = command->operand};
    const cb_usage usage = usage_of(command);
    corebert_context *context = NULL;
    cb_status status = cb_arguments_parse(&arguments, &usage, count, words, err);
    if (status == CB_OK && !(context = corebert_context_new()))
        status = CB_FAIL(err, CB_FAILED, "out of memory, or of threads. Close other programs.");
    if (status == CB_OK) {
        corebert_on_log(context, cb_console_log, NULL);
        corebert_on_progress(context, cb_console_show_progress, NULL);
        corebert_on_output(context, cb_print_output, &output_errno);
        cb_console_facts_are_results(
            !arguments.json && (command->facts_are_results ||
                                cb_options_have(&usage, (cb_given)arguments.items, "dry-run")));
        if (command->prepare)
            command->prepare((cb_given)arguments.items);
        cb_cancel_on_signals(context);
        status = (cb_status)command->run(context, (const char *const *)arguments.items);
        cb_error_set(err, "%s", corebert_error(context));
        if (output_errno)
            cb_error_set(err, "cannot write the result: %s. Check where it is sent.",
                         strerror(output_errno));
        stop_signal = corebert_cancel_reason(context);
        cb_cancel_on_signals(NULL);
        json_t *result = command->print && corebert_result(context)
                             ? json_loads(corebert_result(context), JSON_ALLOW_NUL, NULL)
                             : NULL;
        if (result && arguments.json)
            cb_print_json(json_incref(result), err);
        else if (result)
            command->print(result);
        if (result && status == CB_OK && command->check)
            status = command->check(result, err);
        json_decref(result);
    }
    corebert_context_free(context);
    cb_arguments_free(&arguments);
    return status;
}

static cb_status dispatch(int count, char *const *words, cb_error *err) {
    if (strcmp(words[0], "--version") == 0) {
        cb_print_version();
        return CB_OK;
    }
    const bool is_help = strcmp(words[0], "help") == 0 || cb_arguments_want_help(1, words);
    if (is_help && count == 1) {
        print_overview(stdout);
        return CB_OK;
    }
    if (is_help && print_generated(words[1]))
        return CB_OK;
    const entry *command;
    CB_TRY(find_command(words[is_help], &command, err));
    if (!is_help && !cb_arguments_want_help(count - 1, words + 1))
        return run(command, count - 1, words + 1, err);
    const cb_usage usage = usage_of(command);
    cb_options_help(&usage);
    return CB_OK;
}

// Otherwise the first files that we open would take their numbers, and receive our messages.
static void fill_closed_streams(void) {
    int descriptor = open("/dev/null", O_RDWR);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO)
        descriptor = dup(descriptor);
    if (descriptor >= 0)
        close(descriptor);
}

int main(int argc, char **argv) {
    fill_closed_streams();
    if (argc < 2) {
        print_overview(stderr);
        return CB_BAD_INPUT;
    }
    cb_catch_crashes();
    cb_cancel_on_signals(NULL);
    cb_error err;
    cb_status status = dispatch(argc - 1, argv + 1, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CB_OK && errno != EPIPE)
        status = CB_FAIL(&err, CB_FAILED, "cannot write the result: %s. Check where it is sent.",
                         strerror(errno));
    cb_console_progress_end();
    if (status != CB_OK && status != CB_STOPPED) {
        if (err.message[0]) // else a rank has told it
            cb_console_error(&err);
        return status == CB_DIVERGED ? CB_FAILED : status;
    }
    return stop_signal ? 128 + stop_signal : (int)status;
}
