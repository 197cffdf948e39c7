#include "cli/terminal/crash.h"

#include "cli/terminal/signals.h"
#include "config.h"

#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/error.h"

#define CORE_SWITCH "COREBERT_CORE_DUMP"

static const struct {
    int number;
    const char *cause, *advice;
} FATAL[] = {
    {SIGSEGV, "a segmentation fault (SIGSEGV)", ""},
    {SIGBUS, "a bus error (SIGBUS)", "The machine may be out of memory, or a disk failing. "},
    {SIGILL, "an illegal instruction (SIGILL)",
     "The processor may lack an instruction set that it claims: try a lower --isa. "},
    {SIGFPE, "an arithmetic fault (SIGFPE)", ""},
    {SIGABRT, "a failed internal check (SIGABRT)", ""},
};

static struct {
    const corebert_context *_Atomic context;
    bool wants_core;
    atomic_flag is_reporting;
} known = {.is_reporting = ATOMIC_FLAG_INIT};

// Formatting strings and integers takes no lock and no memory.
static CB_PRINTF(1) void put(const char *format, ...) {
    char text[512];
    CB_FORMAT_INTO(text, format);
    const ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written; // there is nowhere else to report
}

static void report(size_t kind) {
    long long step = 0, checkpoint_step = -1;
    const char *operation = NULL, *kernels = NULL;
    const corebert_context *context = known.context;
    if (context)
        corebert_activity(context, &step, &checkpoint_step, &operation, &kernels);
    put("\nerror: corebert " PACKAGE_VERSION " was ended by %s.\n", FATAL[kind].cause);
    if (step > 0)
        put("  step       %lld\n", step);
    put("  operation  %s\n  kernels    %s\n", operation ? operation : "none: between operations",
        kernels ? kernels : "not chosen yet");
    void *frames[48];
    put("Backtrace (addr2line -f -e corebert OFFSET names a line):\n");
    backtrace_symbols_fd(frames, backtrace(frames, CB_COUNT(frames)), STDERR_FILENO);
    if (step > 0 && checkpoint_step >= 0)
        put("Run the same command again to resume from the checkpoint of step %lld.\n",
            checkpoint_step);
    else if (step > 0)
        put("There is no checkpoint to resume from yet: the same command starts again.\n");
    put("%sIf it happens again, please report it with these lines.%s\n", FATAL[kind].advice,
        known.wants_core ? "" : " " CORE_SWITCH "=1 also leaves a core file.");
}

static void die(int number) {
    while (atomic_flag_test_and_set(&known.is_reporting))
        pause(); // another thread has the same trouble, and will end us all
    if (!known.wants_core)
        prctl(PR_SET_DUMPABLE, 0); // unlike a limit of 0, this also stops a piped core
    alarm(5);                      // should the backtrace hang on a lock that the fault left
    for (size_t kind = 0; kind < CB_COUNT(FATAL); kind++)
        if (FATAL[kind].number == number)
            report(kind);
    cb_die_of(number);
}

void cb_catch_crashes(void) {
    const char *wish = getenv(CORE_SWITCH);
    struct rlimit limit;
    known.wants_core = wish && *wish && strcmp(wish, "0") != 0;
    if (known.wants_core && getrlimit(RLIMIT_CORE, &limit) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    void *frame;
    backtrace(&frame, 1); // the first call loads a library, which a handler could not do

    struct sigaction catch = {.sa_handler = die, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < CB_COUNT(FATAL); i++)
        sigaddset(&catch.sa_mask, FATAL[i].number);
    for (size_t i = 0; i < CB_COUNT(FATAL); i++)
        sigaction(FATAL[i].number, &catch, NULL);
}

void cb_report_crashes_of(const corebert_context *context) {
    known.context = context;
}
