#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/base/arithmetic.h"

static atomic_int received;

static void note_signal(int number) {
    if (atomic_exchange(&received, number) != 0 && number == SIGINT)
        _exit(128 + SIGINT);
}

static void quit(int number) {
    _exit(128 + number);
}

static void handle_with(void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    const struct sigaction catch = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < CB_COUNT(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (numbers[i] != SIGHUP || before.sa_handler != SIG_IGN) // nohup must keep working
            sigaction(numbers[i], &catch, NULL);
    }
}

void cb_obey_stop_signals(void) {
    if (getpid() == 1)
        handle_with(quit);
    signal(SIGXFSZ, SIG_IGN); // the write fails instead, and is reported
}

void cb_catch_stop_signals(void) {
    handle_with(note_signal);
}

int cb_stop_signal(void) {
    return received;
}
